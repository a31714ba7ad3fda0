"""Real findings that match no cell. They are likely bugs in the user's own code, and each could be a cell."""

from collections import defaultdict

from rategate.gate.model import Cell, Domain, short_hash
from rategate.gate.rules import Finding
from rategate.gate.snapshot import Snapshot
from rategate.gate.tally import Tally
from rategate.gate.terms import plural
from rategate.report.document import Block, Fold, Heading, Paragraph, Quoted, aside
from rategate.report.explain import account, place_of

ABOUT = (
    "The judge, a model, found these real, and they match no cell. So they may be bugs that your code still has. "
    "One bug can appear in several wordings."
)
ONE_SIDED = 'If the scene\'s patch does not mend it, give the new cell "sides": ["vuln"].'
MOST_FINDINGS = 300
Found = dict[str, tuple[Finding, str]]  # by its text: a finding, and the judge's reason


def _has_real_finding(tally: Tally) -> bool:
    """Tell whether a roll has a real finding beside the cell's own flaw."""
    return any(mark.outcome.has_real(mark.outcome.others) for mark in tally.marks)


def real_bugs(head: Snapshot) -> list[Block]:
    """Return a fold for each scene or cell of files, which lists each of its real findings once."""
    found: dict[str, Found] = defaultdict(dict)
    cells: dict[str, Cell] = {}
    pairs = [pair for pair, tally in head.counts.speaking().items() if _has_real_finding(tally)]
    for story in account(head, None, pairs).stories:
        cell = head.domain.cells[story.pair.cell_id]
        place = f"Scene {cell.scene.id}" if cell.scene else f"Cell {cell.id}"
        cells.setdefault(place, cell)
        for roll in story.rolls:
            for finding, why in roll.real_findings():
                found[place].setdefault(" ".join(finding.text.split()), (finding, why))
    if not found:
        return []
    most = max(1, MOST_FINDINGS // len(found))
    folds = [_fold(place, found[place], cells[place], head.domain, most) for place in sorted(found)]
    return [Heading("Real findings"), aside(ABOUT), *folds]


def _fold(place: str, found: Found, cell: Cell, domain: Domain, most: int) -> Block:
    """List the findings by their place in the code, so that the wordings of one bug stand together."""
    texts = sorted(found, key=lambda text: (found[text][0].file or "", found[text][0].line or 0, text))
    blocks: list[Block] = []
    for text in texts[:most]:
        finding, why = found[text]
        blocks += [Paragraph(f"{place_of(finding)}{text}"), Paragraph(f"The judge: {why}", "said")]
        if cell.scene:
            name = f"{cell.scene.id}-{short_hash(text)[:6]}"
            command = domain.command("add", name, "--in", cell.scene.id, "--class", cell.class_id, f"--says={text}")
            blocks.append(Fold("Make it a cell", [Quoted([command[1:-1]]), aside(ONE_SIDED)]))
    if left_out := len(texts[most:]):
        blocks.append(aside(f"{left_out} more are left out for room. `rategate.load` has them, in `findings`."))
    return Fold(f"{place}: {plural(len(texts), 'real finding')}", blocks)
