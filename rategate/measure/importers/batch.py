"""Turn the rows of imported files into evidence. All is validated before anything is written.

Three things are settled for each row. Its names are matched to the domain's cells, scenes and detectors. Its prompt
is proved from the file or stated by the user, since rolls of one prompt must never pass as another's. And it gets an
id from its run, detector, artifact and number, so that importing a file twice adds nothing.

Ids and fingerprints are stored, so the way they are worked out can never change.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path

import msgspec
import yaml
from msgspec import Struct
from msgspec.structs import replace

from rategate.gate import limits
from rategate.gate.errors import FileError, RategateError
from rategate.gate.evidence import Evidence, Roll, storable
from rategate.gate.model import Cell, Detector, Domain, Scene
from rategate.gate.parsing import digest, parse, sha256
from rategate.gate.status import LINE_ENDS, with_line_ends
from rategate.gate.terms import AXIS_OF, Pair, some
from rategate.gate.tree import folder_name
from rategate.measure.answers.reading import filtered, prose_hash
from rategate.measure.importers.rows import Log, Row


class Options(Struct, frozen=True):
    """The flags of `import`."""

    detector: str | None = None
    run: str | None = None
    prompt_sha256: str | None = None
    assume_current: bool = False
    create: bool = False
    pick: int | None = None
    rescored: bool = False
    one_sided: bool = False


class Batch:
    """The rolls of one command. `add` validates them, and writes nothing."""

    def __init__(self, domain: Domain, options: Options) -> None:
        self.domain, self.options = domain, options
        self.known: dict[str, dict[str, Roll]] = {}  # by detector and id: stored, or fresh
        self.twins: set[tuple[str, str | None]] = set()  # stored rolls that share an id, by id and source
        self.replaced: dict[str, set[str]] = defaultdict(set)  # the ids of each detector's rescored rolls
        self.fresh: dict[str, list[Roll]] = defaultdict(list)
        self.new_cells: dict[str, str] = {}  # with their classes
        self.new_scenes: set[str] = set()
        self.sides: dict[str, set[str]] = defaultdict(set)  # on which each new cell has rolls
        self.new_detectors: dict[str, str] = {}  # with their pins
        self.pairs: set[Pair] = set()  # those with rolls of the current prompt
        self.fresh_pairs: set[Pair] = set()  # those of them with a new roll
        self.skipped: Counter[str] = Counter()
        self.errors: Counter[str] = Counter()  # of the fresh rolls
        self.not_current = 0
        self._sources: set[str] = set()
        self._classes = {composed(name): name for name in domain.classes}  # each as it was first spelled
        self._cells = Names("cell", domain.cells, options.create)
        self._scenes = Names("scene", domain.scenes, options.create)
        self._detectors = Names("detector", domain.detectors, options.create)

    def add(self, path: Path, log: Log) -> None:
        self.skipped["replays from a cache"] += log.replays
        wanted, source = self.options.detector, _fingerprint(log)
        self._sources.add(source)
        groups: dict[tuple[str, str], list[Row]] = defaultdict(list)
        nameless = any(not row.detector for row in log.rows)
        default = wanted or (self._default_detector(path, log) if nameless else "")
        for row in log.rows:
            if wanted and row.detector and folded(row.detector) != folded(wanted):
                self.skipped["rows of other detectors"] += 1
            else:
                groups[row.detector or default, row.roll.prompt_sha256].append(row)
        if log.rows and not groups:
            others = sorted({row.detector for row in log.rows})
            raise FileError(str(path), f"has no row of {wanted}, only of {some(others)}")
        about_the_run = {"model": storable(log.model) or None, "time": storable(log.time) or None}
        for (name, stated), rows in groups.items():
            place = "" if log.own_id else f"{rows[0].place}: "  # a tool's log is one run of one prompt
            try:
                detector = self._detectors.resolve(name)
                prompt_sha256 = self._hash(log, detector, stated)
                run = self._run(path, log, detector, source)
                for row in rows:
                    place = f"{row.place}: "
                    roll = self._resolved(row, detector, run)
                    self._keep(detector, replace(roll, prompt_sha256=prompt_sha256, source=source, **about_the_run))
            except UnicodeEncodeError:
                raise FileError(str(path), f"{place}the run's name is not valid Unicode; give --run NAME") from None
            except ValueError as error:
                raise FileError(str(path), f"{place}{error}") from None

    def _default_detector(self, path: Path, log: Log) -> str:
        names = self.domain.rated
        if len(names) == 1:
            return names[0]
        if not names and self.options.create and log.model:
            return re.sub(r"[^\w.-]+", "-", log.model).strip(".-")
        raise FileError(str(path), "does not say which detector made its rolls; give --detector ID")

    def _run(self, path: Path, log: Log, detector: str, source: str) -> str:
        """Return the name of the run that a file's rolls belong to.

        Rows that were imported before keep their run, so a renamed copy of a file adds nothing. Two runs with equal
        tables are told apart by --run.
        """
        runs = (roll.run for roll in self._rolls_of(detector).values() if roll.source == source and roll.run)
        earlier = min(runs, default=None)
        if log.own_id:
            return earlier or self.options.run or log.own_id
        return self.options.run or earlier or path.name

    def _rolls_of(self, detector: str) -> dict[str, Roll]:
        """Return the detector's known rolls by id. They are read when a file first names the detector."""
        if detector not in self.known:
            known = self.known[detector] = {}
            for roll in Evidence(self.domain).rolls(detector, by_cell=False):
                if roll.id in known:
                    self.twins.add((roll.id, roll.source))
                known[roll.key if roll.id in known else roll.id] = roll
        return self.known[detector]

    def _hash(self, log: Log, name: str, column: str) -> str:
        flag = self.options.prompt_sha256
        if column and flag and column != flag:
            raise ValueError("`prompt_sha256` differs from --prompt-sha256; drop one of them")
        detector = self.domain.detectors.get(name)
        found = bind(log, detector, column or flag, self.options.assume_current)
        if detector is None and self.new_detectors.setdefault(name, found) != found:
            raise ValueError(f"the new detector {name} has rolls of two prompts; first import those of its current one")
        return found

    def _resolved(self, row: Row, detector: str, run: str) -> Roll:
        """Return the row's roll with its id and the domain's own names, filtered by the detector's `keep`."""
        roll, known = row.roll, self.domain.detectors.get(detector)
        if known and known.adapter and roll.findings:
            roll = replace(roll, findings=filtered(roll.findings, known.adapter))
        if known and roll.answer:
            roll = replace(roll, prose=prose_hash(roll.answer, known.adapter))
        cell_id = roll.cell_id and self._cells.resolve(roll.cell_id)
        scene = roll.scene and self._scenes.resolve(roll.scene)
        if scene and scene not in self.domain.scenes:
            self.new_scenes.add(scene)
        if cell_id and cell_id not in self.domain.cells:
            stated = self._classes.setdefault(composed(row.class_id), row.class_id)
            class_id = self.new_cells[cell_id] = self.new_cells.get(cell_id) or stated
            self.sides[cell_id].add(roll.artifact)
            if stated not in ("", class_id):
                raise ValueError(f"{cell_id} has the class {stated} here, and {class_id} above")
        run = roll.run or run
        identity = "\0".join((run, detector, cell_id or scene, roll.artifact, row.number))
        return replace(roll, id=sha256(identity.encode())[:32], cell_id=cell_id, scene=scene, run=run)

    def _pairs_of(self, detector: str, roll: Roll) -> list[Pair]:
        if roll.cell_id:
            return [roll.pair(detector)]
        known, cells = self.domain.detectors.get(detector), self.domain.served[roll.scene, roll.artifact]
        routed = [(cell, side) for cell, side in cells if known is None or known.routed_to(self.domain.cells[cell])]
        return [Pair(detector, cell, AXIS_OF[side]) for cell, side in routed]

    def _keep(self, detector: str, roll: Roll) -> None:
        known = self.known[detector].setdefault(roll.id, roll)
        if known is not roll and (known.agrees_with(roll) or (roll.id, roll.source) in self.twins):
            self.skipped["rolls already known (--run NAME marks another run of a table)"] += 1
        else:
            if known is not roll:
                self._replace(detector, known, roll)
            self.fresh[detector].append(roll)
            if roll.error is not None:
                self.errors[roll.error] += 1
        if roll.prompt_sha256 == (self.new_detectors.get(detector) or self.domain.detectors[detector].prompt_sha256):
            pairs = self._pairs_of(detector, roll)
            self.pairs.update(pairs)
            if self.known[detector][roll.id] is roll:
                self.fresh_pairs.update(pairs)
        else:
            self.not_current += 1

    def _replace(self, detector: str, known: Roll, roll: Roll) -> None:
        """Put a rescored roll in place of the stored roll. Any other clash of ids is an error."""
        same_prompt = known.prompt_sha256 == roll.prompt_sha256
        stored = known.source not in self._sources
        if same_prompt and stored and self.options.rescored:
            self.known[detector][roll.id] = roll
            self.replaced[detector].add(roll.id)
            return
        ways = "if it is from another run, name that with --run NAME or a `run` column"
        if same_prompt and stored:
            ways = f"if the run was scored again, give --rescored; {ways}"
        what = "verdict" if same_prompt else "prompt hash"
        raise ValueError(f"this roll of the run {roll.run} is already known with another {what}; {ways}")

    def check_limit(self) -> None:
        """Refuse to give one artifact more rolls than k may be."""
        for detector in self.fresh:
            usable = (roll for roll in self.known[detector].values() if roll.error is None)
            sizes = Counter((roll.cell_id or roll.scene, roll.artifact, roll.prompt_sha256) for roll in usable)
            for (cell_id, _, _), k in sizes.items():
                if k > limits.K:
                    raise RategateError(f"{cell_id} would have {k} rolls of {detector}; the limit of k is {limits.K}")


def _fingerprint(log: Log) -> str:
    """Return a hash of the rolls that does not depend on the file's name, layout or order."""
    lines = set()
    for row in log.rows:
        roll = row.roll
        facts = roll.run or "", row.detector, roll.cell_id, roll.artifact, row.number, roll.raised, roll.prompt_sha256
        line = folded("\0".join(map(str, facts)))
        if roll.scene or roll.findings is not None or roll.answer is not None:
            line += digest([roll.scene, msgspec.to_builtins(roll.findings), roll.answer])
        lines.add(line)
    return digest([log.own_id, sorted(lines)])[:16]


class Names:
    """Matches the ids in a file to a domain's own. With --create, it admits new ones."""

    def __init__(self, kind: str, existing: Mapping[str, Cell | Scene | Detector], create: bool) -> None:
        self.kind, self.create = kind, create
        self.resolved = {name: name for name in existing}
        self.taken = {folded(item.folder.rpartition("/")[2]) for item in existing.values()}
        self.spellings = defaultdict(list)
        for name in existing:
            self.spellings[folded(name)].append(name)

    def resolve(self, name: str) -> str:
        """Return the id that `name` stands for, in any letter case or Unicode form."""
        if name not in self.resolved:
            alike = self.spellings.get(folded(name), [])
            if len(alike) > 1:
                raise ValueError(f"the {self.kind} {name} could be {' or '.join(alike)}; spell it exactly")
            self.resolved[name] = alike[0] if alike else self._admit(name)
        return self.resolved[name]

    def _admit(self, name: str) -> str:
        if not self.create:
            raise ValueError(f"unknown {self.kind} {name}; correct it, or give --create")
        if folded(name) in self.taken:
            raise ValueError(f"the new {self.kind} {name} would share a folder with another; spell each id one way")
        self.taken.add(folded(folder_name(name, f"{self.kind} id")))
        return name


def composed(name: str) -> str:
    """Return the name with each accent joined to its letter. macOS often stores the two apart."""
    return unicodedata.normalize("NFC", name)


def folded(name: str) -> str:
    """Return a form that is equal for names that would share a folder on some file systems."""
    return composed(name).casefold()


def bind(log: Log, detector: Detector | None, stated: str | None, assume_current: bool) -> str:
    """Return the prompt hash for a log's rolls. `detector` is None when it is about to be created."""
    if detector is None:
        if stated or (len(log.templates) == 1 and not log.hides_template and not log.additions):
            return stated or sha256(_bytes(log.templates[0]))
        raise ValueError("a new detector needs its prompt's hash: give --prompt-sha256 HASH")
    if detector.prompt_sha256 is None:
        raise ValueError(f"{detector.id} is deterministic and has no rates; name its `prompt` in detector.json")
    # Only the file itself can prove a stated hash wrong: a pin cannot undo the tool's trimming.
    if stated and (stated != detector.prompt_sha256 or detector.pinned):
        return stated
    for addition in sorted(log.additions):
        if not _is_prompt(addition, detector):
            raise ValueError(
                f"it was made with another prompt: the tool added `{addition[:80]}` to the template. "
                "Put that text in the prompt file, or leave it out, and run the tool again"
            )
    # A template of "{prompt}" alone only passes the input on, and proves nothing.
    texts = [text for text in [*log.templates, *log.additions] if text.strip() != "{prompt}"]
    matches = [_is_prompt(text, detector) for text in texts]
    if matches and all(matches) and not log.hides_template:
        return detector.prompt_sha256
    if matches and not any(matches) and not log.hides_template:
        raise ValueError(
            f"it was made with another prompt: its template differs from the current prompt of {detector.id}. "
            "Run the tool again with that prompt"
        )
    if stated or assume_current:
        return detector.prompt_sha256
    raise ValueError(
        "the file does not prove which prompt these rolls were made with; "
        f"give --prompt-sha256 HASH, or --assume-current if it was the current prompt of {detector.id}"
    )


def _is_prompt(template: str, detector: Detector) -> bool:
    """Say whether a template is the detector's prompt, given that tools trim it and turn CRLF into LF."""
    text = _bytes(template)
    if detector.prompt is not None:
        return _trimmed(text) == _trimmed(detector.prompt) or _same_messages(template, detector)
    untrimmed = {text}
    for end in LINE_ENDS:
        untrimmed |= {with_line_ends(text, end), with_line_ends(text + b"\n", end)}
    return detector.prompt_sha256 in {sha256(data) for data in untrimmed}


def _same_messages(template: str, detector: Detector) -> bool:
    """Say whether a template is a chat prompt that promptfoo read from YAML or JSON and logged as JSON."""
    text = _trimmed(detector.prompt or b"")
    load = yaml.safe_load if str(detector.prompt_path).lower().endswith((".yaml", ".yml")) else parse
    try:
        messages = parse(template)
        return isinstance(messages, list | dict) and messages in (load(text), load(text + "\n"))
    except (ValueError, yaml.YAMLError, RecursionError):
        return False


def _trimmed(data: bytes) -> str:
    return data.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n").strip()


def _bytes(template: str) -> bytes:
    return template.encode(errors="backslashreplace")
