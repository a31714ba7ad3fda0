"""`init`: a domain that works as it is, copied from `starter/`, and the workflows that gate it.

Nothing that exists is overwritten, so it is safe to run again, and then adds only what is missing.
"""

import json
import os
from pathlib import Path

from msgspec import Struct

from rategate.gate import limits
from rategate.gate.loading import load_domain
from rategate.gate.manifests import ClaudeCode, Codex, KnownAgent
from rategate.gate.parsing import dump
from rategate.gate.terms import DEFAULT_DOMAIN, Axis
from rategate.gate.tree import Tree
from rategate.history.rebuild import empty_document
from rategate.history.writing import create, store_file

STARTER = Path(__file__).parent / "starter"
DOMAIN = STARTER / "domain"
WHY = "# rategate hashes these files byte for byte, so git must leave their line ends alone.\n"
PACKAGES = {ClaudeCode: "@anthropic-ai/claude-code", Codex: "@openai/codex"}
RECHECK_STEP = "      - name: Recheck\n"
INSTALL_STEP = """\
      - name: Install the agent
        env:
          VERSION: {version}
        run: npm install --global --allow-scripts={package} "{package}@$VERSION"
"""
SANDBOX_STEP = """\
      - name: Allow the user namespaces that Codex's sandbox needs
        run: sudo sysctl --ignore kernel.unprivileged_userns_clone=1 kernel.apparmor_restrict_unprivileged_userns=0
"""


class Initialized(Struct):
    created: list[str]
    kept: list[str]
    outdated: list[str]  # the kept workflows whose base can lag behind a pull request's merge


def init(
    tree: Tree, name: str | None, github: bool, agent: KnownAgent | None = None, files: dict[str, bytes] | None = None
) -> Initialized:
    """Write what is missing. An agent's `files` take the place of the sample domain, or go into the existing one."""
    done = Initialized([], [], [])
    wanted = _attributes(tree)
    for domain in [name] if name else tree.domains() or [DEFAULT_DOMAIN]:
        folder = f"domains/{domain}"
        if tree.entries(folder):
            done.kept.append(folder)
            wanted |= {f"{folder}/{path}": data for path, data in (files or {}).items()}
        else:
            create(tree, folder, files or _sample_domain())
            done.created.append(folder)
        for axis in Axis:
            wanted[f"{folder}/recall/{axis.filename}"] = dump(empty_document())
    if github:
        agent = agent or _agent_in(tree)
        for source, target in (("workflow.yml", "rategate.yml"), ("recheck.yml", "rategate-recheck.yml")):
            wanted[tree.name(tree.top / ".github/workflows" / target)] = _workflow(tree, source, agent)
    for path, data in wanted.items():
        if tree.exists(path):
            done.kept.append(path)
            if path.endswith(".yml") and b"pull_request.base.sha" in (tree.root / path).read_bytes():
                done.outdated.append(path)
        else:
            store_file(tree, path, data)
            done.created.append(path)
    return done


def _sample_domain() -> dict[str, bytes]:
    return {path.relative_to(DOMAIN).as_posix(): path.read_bytes() for path in DOMAIN.rglob("*") if path.is_file()}


def _agent_in(tree: Tree) -> KnownAgent | None:
    for name in tree.domains():
        for detector in load_domain(tree, name).detectors.values():
            if isinstance(detector.adapter, KnownAgent):
                return detector.adapter
    return None


def _workflow(tree: Tree, source: str, agent: KnownAgent | None) -> bytes:
    """Return a starter workflow, fitted to the agent and to the project's folder in its repository."""
    here = json.dumps(tree.root.relative_to(tree.top).as_posix(), ensure_ascii=False)
    text = (STARTER / source).read_text()
    if agent:
        install = INSTALL_STEP.format(package=PACKAGES[type(agent)], version=json.dumps(agent.version or "latest"))
        if isinstance(agent, Codex):
            install += SANDBOX_STEP
        text = text.replace(RECHECK_STEP, install + RECHECK_STEP)
        text = text.replace("OPENAI_API_KEY", agent.api_key_env or "OPENAI_API_KEY")
    return os.fsencode(text.replace('"."', here))


def _attributes(tree: Tree) -> dict[str, bytes]:
    """Return the .gitattributes to write. If the user has one without the rule, the rule goes into domains/."""
    rule = "domains/** -text"
    if tree.exists(".gitattributes") and rule.encode() not in tree.read(".gitattributes", limits.MANIFEST_BYTES):
        return {"domains/.gitattributes": f"{WHY}* -text\n".encode()}
    return {".gitattributes": f"{WHY}{rule}\n".encode()}
