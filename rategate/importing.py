"""Turn rolls made elsewhere into evidence. All is validated before anything is written."""

import re
from collections import Counter, defaultdict
from pathlib import Path

from msgspec import Struct

from rategate import limits
from rategate.binding import bind
from rategate.domain import Domain
from rategate.evidence import Evidence, Roll, encode, folder_of, storable
from rategate.logs.rows import Log, Row
from rategate.model import AXIS_OF, Pair, Problem, RategateError, some
from rategate.parsing import digest, dump, sha256
from rategate.tree import folder_name

ROLLS_A_FILE = 100_000  # keeps each file well under what git hosts take
UNCLASSIFIED = "unclassified"


class Options(Struct, frozen=True):
    detector: str | None = None
    run: str | None = None
    prompt_sha256: str | None = None
    assume_current: bool = False
    create: bool = False


class Batch:
    """The rolls of one command. `add` validates them and joins them to `evidence`; `write` stores them."""

    def __init__(self, domain: Domain, evidence: Evidence, options: Options) -> None:
        self.domain, self.evidence, self.options = domain, evidence, options
        self.fresh: dict[str, list[Roll]] = defaultdict(list)
        self.new_cells: dict[str, str] = {}  # with their classes
        self.new_detectors: dict[str, str] = {}  # with their pins
        self.pairs: set[Pair] = set()  # those with rolls of the current prompt
        self.skipped: Counter[str] = Counter()
        self.not_current = 0
        self._taken = {
            "cell": {name.casefold() for cell in domain.cells.values() for name in (cell.id, cell.folder.name)},
            "detector": {name.casefold() for d in domain.detectors.values() for name in (d.id, d.folder.name)},
        }

    def add(self, path: Path, log: Log) -> None:
        self.skipped["replays from a cache"] += log.replays
        groups: dict[str, list[Row]] = defaultdict(list)
        for row in log.rows:
            groups[row.detector].append(row)
        wanted = self.options.detector
        if wanted and groups and not groups.keys() & {"", wanted}:
            raise Problem(str(path), f"has no row of {wanted}; its detectors are {some(sorted(groups))}")
        for name, rows in groups.items():
            if wanted and name not in ("", wanted):
                self.skipped["rows of other detectors"] += len(rows)
            else:
                self._add_rows(path, log, name or wanted or self._default_detector(path, log), rows)

    def _default_detector(self, path: Path, log: Log) -> str:
        names = [d.id for d in self.domain.detectors.values() if not d.deterministic]
        if len(names) == 1:
            return names[0]
        if not names and self.options.create and log.model:
            return re.sub(r"[^\w.-]+", "-", log.model).strip(".-")
        raise Problem(str(path), "does not say which detector made its rolls; give --detector ID")

    def _add_rows(self, path: Path, log: Log, detector: str, rows: list[Row]) -> None:
        known = self.evidence.rolls.setdefault(detector, {})
        source = _fingerprint(log, rows)
        earlier = min((roll.run for roll in known.values() if roll.source == source and roll.run), default=None)
        # Rows seen before keep their run, so a renamed copy adds nothing. --run tells equal tables apart.
        run = (earlier if log.own_id else None) or self.options.run or log.own_id or earlier or path.name
        firsts = {row.prompt_sha256: row for row in reversed(rows)}
        hashes = {}
        for stated, row in reversed(firsts.items()):
            try:
                hashes[stated] = self._hash(log, detector, stated)
            except ValueError as error:  # only a table's rows differ in their detector or hash
                raise Problem(str(path), str(error) if log.model else f"{row.place}: {error}") from None
        for row in rows:
            try:
                self._check_cell(row)
                self._keep(detector, _roll(row, detector, row.run or run, hashes[row.prompt_sha256], source, log))
            except UnicodeEncodeError:
                raise Problem(str(path), f"{row.place}: a name holds a lone surrogate") from None
            except ValueError as error:
                raise Problem(str(path), f"{row.place}: {error}") from None

    def _hash(self, log: Log, name: str, column: str) -> str:
        flag = self.options.prompt_sha256
        if column and flag and column != flag:
            raise ValueError("`prompt_sha256` differs from --prompt-sha256; drop one of them")
        detector = self.domain.detectors.get(name)
        if detector is None and name not in self.new_detectors:
            self._claim("detector", name)
        found = bind(log, detector, column or flag, self.options.assume_current)
        if detector is None and self.new_detectors.setdefault(name, found) != found:
            raise ValueError(f"the new detector {name} has rolls of two prompts; first import those of its current one")
        return found

    def _check_cell(self, row: Row) -> None:
        if row.cell_id in self.domain.cells:
            return
        if row.cell_id not in self.new_cells:
            self._claim("cell", row.cell_id)
        known = self.new_cells[row.cell_id] = self.new_cells.get(row.cell_id) or row.class_id
        if row.class_id not in ("", known):
            raise ValueError(f"{row.cell_id} has the class {row.class_id} here, and {known} above")

    def _claim(self, kind: str, name: str) -> None:
        if name.casefold() in self._taken[kind]:
            raise ValueError(
                f"unknown {kind} {name}; another is spelled like it but for letter case, or has its folder"
            )
        if not self.options.create:
            raise ValueError(f"unknown {kind} {name}; correct it, or give --create")
        self._taken[kind].add(folder_name(name, f"{kind} id").casefold())

    def _keep(self, detector: str, roll: Roll) -> None:
        known = self.evidence.rolls[detector].setdefault(roll.id, roll)
        if known is roll:
            self.fresh[detector].append(roll)
        elif known.agrees_with(roll):
            self.skipped["rolls already known"] += 1
        else:
            what = "verdict" if known.prompt_sha256 == roll.prompt_sha256 else "prompt hash"
            raise ValueError(
                f"this roll of the run {roll.run} is already known with another {what}; "
                "if it is from another run, name that with --run NAME or a `run` column"
            )
        if roll.prompt_sha256 == (self.new_detectors.get(detector) or self.domain.detectors[detector].prompt_sha256):
            self.pairs.add(Pair(detector, roll.cell_id, AXIS_OF[roll.artifact]))
        else:
            self.not_current += 1

    def check_limit(self) -> None:
        for detector in self.fresh:
            usable = (roll for roll in self.evidence.rolls[detector].values() if roll.raised is not None)
            sizes = Counter((roll.cell_id, roll.artifact, roll.prompt_sha256) for roll in usable)
            for (cell_id, _, _), k in sizes.items():
                if k > limits.K:
                    raise RategateError(f"{cell_id} would have {k} rolls of {detector}; the limit of k is {limits.K}")

    def write(self) -> None:
        tree, folder = self.domain.tree, self.domain.folder
        drafts = {
            folder / "corpus" / name / "canonical.json": dump({"id": name, "class": class_id or UNCLASSIFIED})
            for name, class_id in self.new_cells.items()
        } | {
            folder / "detectors" / name / "detector.json": dump({"id": name, "prompt_sha256": pin})
            for name, pin in self.new_detectors.items()
        }
        for path in [*drafts, *(folder_of(self.domain, detector) for detector in self.fresh)]:
            tree.confine(path)
        for path, data in drafts.items():
            tree.create(path.parent, {path.name: data})
        for detector, rolls in self.fresh.items():
            for start in range(0, len(rolls), ROLLS_A_FILE):
                data = encode(rolls[start : start + ROLLS_A_FILE])
                tree.write(folder_of(self.domain, detector) / f"import-{sha256(data)[:16]}.jsonl", data)


def _fingerprint(log: Log, rows: list[Row]) -> str:
    """The same for the same rolls, whatever the file's name, layout or order."""
    lines = sorted(
        {f"{row.run}\0{row.cell_id}\0{row.artifact}\0{row.number}\0{row.raised}\0{row.prompt_sha256}" for row in rows}
    )
    return digest([log.own_id, lines])[:16]


def _roll(row: Row, detector: str, run: str, prompt_sha256: str, source: str, log: Log) -> Roll:
    identity = "\0".join((run, detector, row.cell_id, row.artifact, row.number))
    return Roll(
        id=sha256(identity.encode())[:32],
        cell_id=row.cell_id,
        artifact=row.artifact,
        provenance="imported",
        prompt_sha256=prompt_sha256,
        raised=row.raised,
        error=storable(row.error[:500]) if row.raised is None else None,
        model=storable(log.model) or None,
        time=storable(log.time) or None,
        run=run,
        source=source,
    )
