"""An agent's instructions: the files of today's tree that the program would load by itself.

They shape a review as the prompt does, so they are hashed, and they are copied into every checkout. What cannot reach
a review is left out, so that editing it costs no call. So is what git ignores, since CI would not have it. Every path
here starts at the repository's top. `tests/agents/` holds these rules against the real programs.
"""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import filterfalse, pairwise
from pathlib import Path, PurePosixPath

from msgspec import Struct

from rategate.gate import agent_settings, globs, limits
from rategate.gate.errors import FileError
from rategate.gate.manifests import KnownAgent
from rategate.gate.tree import Tree

LOADED = {
    "claude-code": {"CLAUDE.md", ".claude", "AGENTS.md", "REVIEW.md"},
    "codex": {"AGENTS.md", "AGENTS.override.md", ".agents", ".codex"},
}
AGENT_FILES = LOADED["claude-code"] | LOADED["codex"] | {"CLAUDE.local.md", ".mcp.json"}
SEALED_OUT = {"claude-code": (".claude/hooks", ".mcp.json"), "codex": (".codex/hooks.json", ".codex/config.toml")}
PERSONAL = re.compile(r"\.local\.[^/]*$")
NEVER = re.compile(PERSONAL.pattern + r"|(^|/)\.(claude|codex)/(worktrees|hooks|hooks\.json|[^/]*\.lock)(/|$)")
IN_A_DOMAIN = re.compile(r"domains/[^/]+/(corpus|scenes|detectors|solutions)/")
# A command or a subagent counts as a skill here.
IN_A_SKILL = re.compile(r"(?:^|/)(?:skills/([^/]+)/|(?:commands|agents)/(?:.*/)?([^/]+)\.md$)")
SKILL = re.compile(r"(.*/)?(skills/[^/]+/SKILL|(commands|agents)/.+)\.md")
FALLBACKS = re.compile(r"project_doc_fallback_filenames *= *\[(.*?)\]")  # Codex's other names for AGENTS.md
SETTINGS = re.compile(r"(^|/)\.claude/settings\.json$")
NAMES_A_PATH = re.compile(
    r"--(?!debug-file)[\w-]+-file|--(plugin-dir|output-schema|settings|agents|mcp-config|image)|-i"
    r"|[\w.]+_(file|json)|(prompt-file|output-schema-file|settings):"  # a key of Codex's `-c`, or a workflow's input
)
JOINED = re.compile(r"^-[cC](?=[^=])|^-i(?=[^=\s]+\.\w+$)")  # a short flag that touches its value, as in `-Csrc`
OWN_NAME = re.compile(r"(?m)^name: *[\"']?([\w.-]+)")
ONLY_BY_NAME = re.compile(r"(?im)^disable-model-invocation: *[\"']?(true|yes)\b")
NOT_PROSE = re.compile(r"^ *(`{3,}|~{3,})[^`\n]*$.*?^ *\1|(?<!\\)`[^`\n]*`|<!--.*?-->", re.DOTALL | re.MULTILINE)
IMPORTS_NOTHING = re.compile(r"\.claude/(?!rules/|commands/|agents/|skills/[^/]+/SKILL\.md|CLAUDE\.md|AGENTS\.md)")
IMPORT = re.compile(r"(?<![^\s*_\[>])@((?:\\ |[^\s\\*#])+?)[.,;:!?_*]*(?=\s|$|#|\]\()")
# A prompt or a skill is not read as Markdown: it takes in a file that it names anywhere, or prints with `cat`.
MENTION = re.compile(r'(?<!\S)@"([^"#]+)|(?<!\S)@([^\s#]*[A-Za-z0-9])|!`cat ([^\s`]+\.(?:md|txt))')


class Instructions(Struct, frozen=True):
    files: dict[str, bytes] = {}
    named: tuple[str, ...] = ()  # the entries of `instructions`, and the paths in `args`
    imported: frozenset[str] = frozenset()  # whether or not today's tree has them
    essential: frozenset[str] = frozenset()  # the files and folders that the prompt or `args` name, and their imports
    invoked: frozenset[str] = frozenset()  # the words of the prompt and `args`: any could name a skill or a subagent
    left_out: tuple[str, ...] = ()  # what today's tree gives the agent in production, and a sealed run does not

    def claims(self, path: str) -> bool:
        """Say whether an agent could load an old file at this path, so that no checkout may keep it."""
        if path in self.imported or not AGENT_FILES.isdisjoint(path.split("/")):
            return True
        return any(path.startswith(f"{entry}/") or globs.matches(entry, path) for entry in self.named)

    def is_essential(self, path: str) -> bool:
        """Say whether a file, which may be gone, is part of the review itself, so that no waiver covers its edit."""
        skill = IN_A_SKILL.search(path)
        if path.endswith("REVIEW.md") or SETTINGS.search(path) or (skill and (skill[1] or skill[2]) in self.invoked):
            return True
        return any(f"{path}/".startswith(f"{entry}/") for entry in self.essential)


def named_paths(args: Sequence[str]) -> list[str]:
    """List the files and folders that a program's arguments tell it to read."""
    words = [word.strip(" \"'") for arg in args for word in JOINED.sub(r"\g<0>=", arg).split("=", 2)]
    after = dict(pairwise(words))
    working_folder = after.get("--cd") or after.get("-C") or ""
    paths = []
    for flag, value in pairwise(words):
        if NAMES_A_PATH.fullmatch(flag) and value and not value.startswith("{"):
            is_setting = flag.endswith(("_file", "_json"))  # Codex reads these from `--cd`, and its flags from the top
            paths.append(posixpath.normpath(posixpath.join(working_folder if is_setting else "", value)))
    return paths


class Search:
    """Finds the instructions of one agent. An error names `manifest`, the detector.json that holds the agent."""

    def __init__(self, tree: Tree, read: Callable[[str], bytes], manifest: str, agent: KnownAgent) -> None:
        self.tree, self.read, self.manifest, self.agent = tree, read, manifest, agent
        self.program = str(agent.__struct_config__.tag)
        self.listed = tree.all_files()
        parents = {posixpath.dirname(path) for path in self.listed}
        self.folders = parents.union(*(map(str, PurePosixPath(folder).parents) for folder in parents))
        self.is_claude = self.program == "claude-code"
        self.imported: set[str] = set()
        self.left_out = [path for path in SEALED_OUT[self.program] if self._is_kept(path)]

    def instructions(self, prompt_path: str, prompt: bytes, bound: Collection[str]) -> Instructions:
        """Search the tree. `bound` has the paths at which `binds` already puts a file into each checkout."""
        asked = prompt.decode(errors="replace")
        in_args = [path for path in named_paths(self.agent.args) if path not in bound]
        if ".github/workflows/" in prompt_path:  # the gate reads no YAML, so it goes by the words
            asked = re.sub(r"[\"']|\\n", " ", asked)
            words = re.findall(r"[^\s\[\],\\]+", asked)
            in_args += [path for path in named_paths(words) if path != "." and self._is_kept(path)]
        for folders in re.findall(r"--add-dir[=\0]((?:[^-\0][^\0]*\0?)+)", "\0".join(self.agent.args)):
            self._refuse_outside(folders.split("\0"))  # a folder inside is the scene's own code, and is not copied
        essential = self._required(in_args)
        asked += "".join(f"\n{self._text(path)}" for path in in_args if path.endswith((".md", ".txt")))  # more prompts
        entries = [posixpath.normpath(entry) for entry in self.agent.instructions or ()]
        words_given = " ".join([asked, *self.agent.args])
        fallbacks = re.findall(r"[\w.-]+", " ".join(FALLBACKS.findall(words_given)))
        found = self._everywhere(fallbacks) if self.agent.instructions is None else self._required(entries)
        invoked = frozenset(re.findall(r"(?:@agent-)?([\w-]+(?:\.[\w-]+)*)", words_given))
        by_name = Instructions(invoked=invoked)
        for path in sorted(filter(SKILL.fullmatch, found)):
            skill = {inner for inner in found if inner.startswith(path.removesuffix("SKILL.md"))}
            head = self._front_matter(path)
            if by_name.is_essential(path) or invoked.intersection(OWN_NAME.findall(head)):
                essential |= skill
            elif self.is_claude and ONLY_BY_NAME.search(head):
                found -= skill
        essential |= set(filter(by_name.is_essential, found))
        essential |= self._imports(asked, prompt_path, None).keys()
        sources = self._with_imports(essential)
        essential_paths = frozenset([*sources, *in_args, *self.imported])
        files = dict(self._contents(sources | self._with_imports(found)))
        named, imported = (*entries, *in_args, *(f"**/{name}" for name in fallbacks)), frozenset(self.imported)
        return Instructions(files, named, imported, essential_paths, invoked, tuple(self.left_out))

    def _everywhere(self, fallbacks: list[str]) -> set[str]:
        """Find what the program loads by itself, at any depth."""
        found: set[str] = set()
        loaded = LOADED[self.program].union(fallbacks)
        for path in self.listed:
            if not loaded.isdisjoint(path.split("/")) and not IN_A_DOMAIN.match(self._name(path)):
                found.update(self._below(path))
        if not self.is_claude or any("claudeMdExcludes" in self._text(path) for path in filter(SETTINGS.search, found)):
            return found
        for path in found.copy():  # AGENTS.md gives way to a CLAUDE.md that says something
            folder, _, name = path.rpartition("/")
            rivals = {posixpath.join(at, own) for at in ("", folder) for own in ("CLAUDE.md", ".claude/CLAUDE.md")}
            if (
                name == "AGENTS.md"
                and ".claude/" not in path
                and any(self._text(own).strip() for own in rivals & found)
            ):
                found.remove(path)
        return found

    def _required(self, entries: list[str]) -> set[str]:
        """Find the files that these paths and globs name. Only a default of `instructions` may name none."""
        self._refuse_outside(entries)
        found: set[str] = set()
        for entry in entries:
            paths = [entry] if self._is_kept(entry) else globs.select(entry, self.listed)
            files = [file for path in paths for file in self._below(path)]
            if not files and entry not in self.agent.DEFAULT_INSTRUCTIONS:
                what = f"`{entry}` names no file, but for those that git ignores or that are personal"
                raise FileError(self.manifest, what, "write its path from the repository's top, or take it out")
            found.update(files)
        return found

    def _refuse_outside(self, paths: list[str]) -> None:
        for path in filter(_is_outside, paths):
            fix = "keep it in the repository, and write its path from the top"
            raise FileError(self.manifest, f"`{path}` is not a path in the repository, so it cannot be hashed", fix)

    def _below(self, path: str, never: re.Pattern[str] = NEVER) -> Iterator[str]:
        """Yield the files at or below a path, through links and into submodules."""
        name = self._name(path)
        if never.search(path) or not self._is_kept(path) or not self.tree.exists(name):
            return
        if not self._is_kept(self._real(path)):
            return
        if self.tree.is_folder(name) and path.count("/") < 20:  # a loop of links ends as a file that cannot be read
            for inner in self.tree.entries(name):
                yield from self._below(f"{path}/{inner}")
        else:
            yield path

    def _with_imports(self, paths: set[str]) -> dict[str, str]:
        """Follow imports, and map each file's path in a checkout to its path today.

        The two differ for what a link imports: the link's copy is a plain file, and looks for its imports beside it.
        """
        sources = {path: path for path in paths}
        waiting = sorted(path for path in paths if path.endswith(".md") and not IMPORTS_NOTHING.search(path))
        for path in waiting:
            homes = posixpath.dirname(path), posixpath.dirname(self._real(sources[path]))
            text = self._text(sources[path])
            for inner, source in self._imports(
                text, self._name(path), None if SKILL.fullmatch(path) else homes
            ).items():
                sources.setdefault(inner, source)
                if inner not in waiting:
                    waiting.append(inner)
        return sources

    def _imports(self, text: str, importer: str, homes: tuple[str, str] | None) -> dict[str, str]:
        """Find the files that a text names with `@`. Codex imports nothing, and `@/lib/db` is no import.

        `homes` are the text's folder in a checkout and today. A prompt or a skill has none, and starts from the top.
        """
        names = IMPORT.findall(NOT_PROSE.sub(" ", text))
        if homes is None:
            names += filterfalse(_is_outside, map("".join, MENTION.findall(text)))
        sources = {}
        for written in names if self.is_claude else ():
            if written.startswith("/") and not written.endswith((".md", ".txt")):
                continue
            target = written.replace("\\ ", " ")
            path, source = (posixpath.normpath(posixpath.join(at, target)) for at in homes or ("", ""))
            if _is_outside(path) or target.startswith("~/"):
                fix = "move that file into the repository, or import it from CLAUDE.local.md"
                raise FileError(importer, f"imports `{target}`, which is outside the repository and not hashed", fix)
            self.imported.add(path)
            if source not in self.folders and source in self._below(source, PERSONAL):
                sources[path] = source
        return sources

    def _contents(self, sources: dict[str, str]) -> Iterator[tuple[str, bytes]]:
        for path, source in sorted(sources.items()):
            data: bytes | None = self.read(self._name(source))
            if data and SETTINGS.search(path):
                data, missed = agent_settings.filtered(data, self._name(path))
                self.left_out += [f"`{key}` in {path}" for key in missed]
            if data is not None:
                yield path, data

    def _is_kept(self, path: str) -> bool:
        """Say whether git has a path or would add it. A link or a submodule stands for all that is below it."""
        if path in self.listed or path in self.folders:
            return True
        return any(str(parent) in self.listed for parent in PurePosixPath(path).parents)

    def _name(self, path: str) -> str:
        return self.tree.name(self.tree.top / path)

    def _real(self, path: str) -> str:
        return Path(self.tree.locate(self._name(path))).relative_to(self.tree.top).as_posix()

    def _text(self, path: str) -> str:
        return self.tree.read(self._name(path), limits.ARTIFACT_BYTES).decode("utf-8-sig", "replace")

    def _front_matter(self, path: str) -> str:
        text = self._text(path)
        return text.partition("\n---")[0] if text.startswith("---") else ""


def _is_outside(path: str) -> bool:
    return f"{posixpath.normpath(path)}/".startswith(("/", "../", "~/"))
