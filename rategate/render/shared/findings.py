"""A roll's findings, each with what became of it."""

from rategate.domain.findings import Finding
from rategate.domain.model import Cell
from rategate.explain.account import Judged


def finding_lines(judged: Judged) -> list[tuple[str, str]]:
    """Each finding with its mark, those that match first."""
    lines = []
    for position, (finding, _) in enumerate(judged.findings):
        mark = "the rest" if finding.rest else "other"
        if finding.dropped:
            mark = "dropped"
        if position in judged.outcome.matched:
            mark = "MATCH"
        lines.append((mark, _place(finding) + " · ".join(finding.text.splitlines())))
    return sorted(lines, key=lambda line: line[0] != "MATCH")


def judges_reasons(judged: Judged) -> list[str]:
    """Those for a match first."""
    in_order = sorted(enumerate(judged.findings), key=lambda one: one[0] not in judged.outcome.matched)
    return list(dict.fromkeys(why for _, (_, why) in in_order if why))


def _place(finding: Finding) -> str:
    lines = "-".join(str(line) for line in (finding.line, finding.end_line) if line)
    place = f"{finding.file}:{lines}" if finding.file and lines else finding.file or (lines and f"line {lines}")
    return f"({place}) " if place else ""


def where_is(cell: Cell) -> str:
    if cell.scene is None:
        return cell.file
    return f"{'a trap ' if cell.sides == ['safe'] else ''}in the scene {cell.scene.id}"
