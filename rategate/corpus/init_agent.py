"""`init --agent`: make Claude Code or Codex a detector of a domain, which may exist already.

The detector's prompt is the repository's own review workflow, if there is exactly one. A new domain has no sample
cell, since an agent reviews the repository's own changes.
"""

import json
import posixpath
from contextlib import suppress
from itertools import chain, count

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from rategate.corpus.init import DOMAIN, PACKAGES, STARTER, Initialized, init
from rategate.gate import limits
from rategate.gate.errors import FileError, RategateError
from rategate.gate.loading import load_domain
from rategate.gate.manifests import KnownAgent
from rategate.gate.model import Detector, Domain
from rategate.gate.parsing import dump
from rategate.gate.terms import DEFAULT_DOMAIN
from rategate.gate.tree import Tree
from rategate.history.session import sound_domain
from rategate.measure.adapters.agent import installed
from rategate.measure.workflow import as_run, read_workflow


class AgentAdded(Struct, frozen=True):
    done: Initialized
    domain: Domain
    detector: Detector
    workflows: list[str]  # those that review pull requests with the agent's action
    refusal: FileError | None  # why the detector's workflow cannot be measured as it is


def init_agent(tree: Tree, name: str | None, github: bool, agent: KnownAgent) -> AgentAdded:
    """Add the agent to the named domain, or else to the only one. Nothing that exists is overwritten."""
    if name is None:
        name = tree.domains()[0] if len(tree.domains()) == 1 else DEFAULT_DOMAIN
    agent, workflows = _as_installed(agent), _review_workflows(tree, agent)
    detector_id, files = _agents_files(tree, name, agent, workflows)
    done = init(tree, name, github, agent, files)
    domain = sound_domain(tree, name, may_be_empty=True)
    detector = domain.detectors[detector_id]
    try:
        as_run(detector, detector.adapter or agent)
    except FileError as refusal:
        return AgentAdded(done, domain, detector, workflows, refusal)
    return AgentAdded(done, domain, detector, workflows, None)


def _as_installed(agent: KnownAgent) -> KnownAgent:
    """Return the agent with the version of its installed program."""
    try:
        _, version = installed(agent.program)
    except RategateError as error:  # its own cure is for a manifest, and there is none yet
        raise RategateError(error.what, f"`npm install --global {PACKAGES[type(agent)]}`, and run this again") from None
    return replace(agent, version=version)


def _agents_files(tree: Tree, domain: str, agent: KnownAgent, workflows: list[str]) -> tuple[str, dict[str, bytes]]:
    """Return the id of the agent's detector, and the files that the domain needs for it.

    A detector that already runs this program on this model is left as it is.
    """
    folder = f"domains/{domain}/detectors"
    kind = to_builtins(agent)["type"]
    adapter = {"type": kind, "model": agent.model}
    if agent.price:
        adapter["price"] = to_builtins(agent.price)
    files = {"judge.json": dump({"adapter": adapter})}
    known = load_domain(tree, domain).detectors
    for detector in known.values():
        if isinstance(detector.adapter, type(agent)) and detector.adapter.model == agent.model:
            return detector.id, files
    taken = {*known, *tree.folders(folder)}
    names = chain(["reviewer", kind], (f"{kind}-{number}" for number in count(2)))
    name = next(name for name in names if name not in taken)
    if len(workflows) == 1:
        prompt = posixpath.relpath(f"{tree.root}/{workflows[0]}", f"{tree.root}/{folder}/{name}")
    else:
        prompt = f"{name}.prompt.txt"
        files[f"detectors/{name}/{prompt}"] = (STARTER / "agent.prompt.txt").read_bytes()
    major_minor = ".".join(str(agent.version).split(".")[:2])  # patch releases come nearly daily
    manifest = json.loads((DOMAIN / "detectors/reviewer/detector.json").read_bytes())
    manifest |= {"id": name, "prompt": prompt, "adapter": adapter | {"version": major_minor}}
    return name, files | {f"detectors/{name}/detector.json": dump(manifest)}


def _review_workflows(tree: Tree, agent: KnownAgent) -> list[str]:
    """List the workflows that give the agent's action a prompt on each pull request."""
    folder = tree.name(tree.top / ".github/workflows")
    paths = [f"{folder}/{name}" for name in tree.entries(folder) if name.endswith((".yml", ".yaml"))]
    found = []
    for path in paths:
        with suppress(FileError):  # GitHub does not run a broken workflow either
            if read_workflow(path, tree.read(path, limits.MANIFEST_BYTES)).reviews_with(agent):
                found.append(path)
    return found
