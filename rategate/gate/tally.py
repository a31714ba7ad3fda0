"""Count the rolls that still hold. The gate, `rebuild`, `roll` and `diff` all count here."""

from collections import defaultdict

from msgspec import Struct

from rategate.domain.evidence import Evidence, Provenance, Roll
from rategate.domain.findings import raises
from rategate.domain.model import Cell, Detector, Domain
from rategate.terms import AXIS_OF, MIN_K, Pair

NO_RULE = "the cell has no `canonical_symbol` or `match` to judge findings by"


class Tally(Struct, frozen=True):
    """A pair's current rolls of one provenance. An error is in neither `catches` nor `k`."""

    provenance: Provenance
    rolls: list[Roll]
    catches: int
    k: int
    errors: list[str]

    @property
    def makes_record(self) -> bool:
        return self.k >= MIN_K

    def may_replace(self, provenance: object, measured_against: object, detector: Detector) -> bool:
        """Imports see no change of model or artifact, so they cannot freshen a record rolled on this prompt."""
        rolled_here = provenance == "rolled" and str(measured_against).lower() == detector.prompt_sha256
        return self.makes_record and not (rolled_here and self.provenance == "imported")


def is_current(roll: Roll, detector_id: str, domain: Domain) -> bool:
    """A rolled roll is bound to the prompt, the artifact and the settings; an imported one to the prompt."""
    detector, cell = domain.detectors[detector_id], domain.cells.get(roll.cell_id)
    if cell is None or roll.prompt_sha256 != detector.prompt_sha256:
        return False
    return roll.provenance == "imported" or (
        roll.settings_sha256 == detector.settings_sha256
        and roll.artifact_sha256 == cell.artifact_sha256(AXIS_OF[roll.artifact])
    )


def count(domain: Domain, evidence: Evidence, provenance: Provenance) -> dict[Pair, Tally]:
    tallies = {}
    for detector, rolls in evidence.rolls.items():
        groups = defaultdict(list)
        for roll in rolls.values():
            if roll.provenance == provenance and is_current(roll, detector, domain):
                groups[roll.cell_id, roll.artifact].append(roll)
        for (cell_id, side), group in groups.items():
            tallies[Pair(detector, cell_id, AXIS_OF[side])] = _tally(group, domain.cells[cell_id])
    return tallies


def current(domain: Domain, evidence: Evidence) -> dict[Pair, Tally]:
    """The tally that speaks for each pair: rolled before imported, never pooled."""
    tallies = count(domain, evidence, "imported")
    for pair, rolled in count(domain, evidence, "rolled").items():
        rivals = rolled, tallies.get(pair, rolled)
        tallies[pair] = max(rivals, key=lambda tally: (tally.makes_record, tally.k > 0))
    return tallies


def _tally(rolls: list[Roll], cell: Cell) -> Tally:
    catches, errors = 0, []
    for roll in rolls:
        if roll.error is not None:
            errors.append(roll.error)
        elif roll.findings is None:
            catches += roll.raised == (roll.artifact == "vuln")
        elif cell.rule is None:
            errors.append(NO_RULE)
        else:
            catches += any(raises(finding, cell.rule) for finding in roll.findings) == (roll.artifact == "vuln")
    return Tally(rolls[0].provenance, rolls, catches, len(rolls) - len(errors), errors)
