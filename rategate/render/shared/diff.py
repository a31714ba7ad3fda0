"""A diff's tables and notes."""

from collections import Counter

from rategate.diff.changes import Change, Comparison, Diff, Entry, Noise, grouped
from rategate.diff.margin import margin_words, unseen_words
from rategate.render.shared.rates import doubts
from rategate.terms import Axis, Grid, Pair
from rategate.wording import plural, some

_CAUTION = "At small k the test can miss one collapse among many flaky cells: look at every SUSPECT cell."


def axes_table(diff: Diff) -> Grid:
    """Both axes side by side, one row a detector, regressions first."""
    rows: dict[str, dict[Axis, str]] = {}
    for comparison in sorted(diff.comparisons, key=lambda comparison: comparison.p_value):
        rows.setdefault(comparison.detector, {})[comparison.axis] = _outcome(comparison)
    body = [[detector, *(row.get(axis, "not compared") for axis in Axis)] for detector, row in rows.items()]
    return [["detector", "recall", "precision"], *body]


def changes_table(changes: list[Change]) -> Grid:
    return [["cell", "detector", "axis", "before", "after", "change"]] + [
        [c.pair.cell_id, c.pair.detector, c.pair.axis.value, c.before.told, c.after.told, _remarks(c)] for c in changes
    ]


def net_line(diff: Diff) -> str:
    """Which of two detectors is better, on each axis. Empty for a diff against a base."""
    parts = []
    for one in diff.comparisons if diff.between else ():
        if net := one.net:
            interval = f"95% {net.low:+.2f} to {net.high:+.2f}"
            parts.append(f"{one.axis} {net.verdict}, net {net.mean:+.2f} ({interval}; {_moved(one)})")
    return f"{diff.title}: {'; '.join(parts)}" if parts else ""


def promises(diff: Diff) -> list[str]:
    """What each comparison that passes has shown, or could not have seen."""
    lines = []
    for one in () if diff.between else diff.comparisons:
        if one.margin and not one.margin_fails:
            accepted = f"; accepted: {one.margin_waived}" if one.margin_waived else ""
            lines.append(f"on {one.axis}, {one.detector}: {margin_words(one.margin)}{accepted}")
        elif one.net and not one.margin and not one.regressed:
            lines.append(f"on {one.axis}, {one.detector}: {unseen_words(one.net.mean, one.net.low)}")
    return lines


def listed(diff: Diff) -> list[str]:
    """What passes, but a reviewer must see."""
    lines = entry_lines("accepted", diff.accepted) + entry_lines("dropped", diff.dropped)
    for one in diff.overrulings:
        lines.append(f"new overruling: roll {one.roll} ({one.cell_id}, {one.detector}) as {one.verdict}: {one.reason}")
    lines += entry_lines("recounted", diff.recounted)
    lines += [_noise_line(one) for one in diff.noise if one.before or one.after]
    if pairs := [change.pair for one in diff.comparisons for change in one.cells if change.unmatched_rose]:
        show = diff.before.today.command("show", pairs[0].cell_id) if diff.before else "`rategate show`"
        lines.append(unmatched_warning(pairs, show))
    return lines


def unmatched_warning(pairs: list[Pair], show: str) -> str:
    cells = some(list(dict.fromkeys(pair.cell_id for pair in pairs)))
    why = "the rule may be missing their wording"
    return f"warning: unmatched findings rose on the safe twin of {cells}: {why}; read them with {show}"


def entry_lines(label: str, entries: list[Entry]) -> list[str]:
    lines = []
    for entry, cells in grouped(entries):
        lines.append(f"{label}: {entry.pair.detector} {entry.pair.axis} ({some(cells)}): {entry.reason}")
    return lines


def caution(diff: Diff) -> str:
    """What to add to a pass that has SUSPECT cells; else nothing."""
    return _CAUTION if diff.passed and any(change.suspect and not change.left_out for change in diff.changes) else ""


def _noise_line(noise: Noise) -> str:
    line = f"noise of {noise.detector}: {noise.before:.2f} -> {noise.after:.2f} findings a roll"
    if noise.allowed is not None:
        line += f", where a rise of {noise.allowed:g} is allowed"
    return f"{line}; accepted: {noise.waived}" if noise.waived else line


def _moved(comparison: Comparison) -> str:
    return f"{len(comparison.fell)} fell, {len(comparison.rose)} rose of {plural(len(comparison.cells), 'cell')}"


def _outcome(comparison: Comparison) -> str:
    left_out = Counter(change.left_out for change in comparison.cells if change.left_out)
    apart = "".join(f", {count} left out ({why})" for why, count in sorted(left_out.items()))
    return f"{'REGRESSION: ' if comparison.regressed else ''}{_moved(comparison)}{apart}; {comparison.p_text}"


def _remarks(change: Change) -> str:
    remarks = [_direction(change)]
    if change.label:
        remarks.append(f"before: {change.label}")
    if change.left_out:
        remarks.append(f"left out ({change.left_out})")
    rose = change.after.errors > change.before.errors
    if rose:
        remarks.append(f"errors rose from {change.before.errors} to {change.after.errors}")
    remarks += [doubt for doubt in doubts(change.after) if not (rose and "error" in doubt)]
    return ", ".join(remarks)


def _direction(change: Change) -> str:
    if change.state in ("regressed", "open"):
        return f"{change.state.upper()}, {change.evidence_text}"
    if change.suspect:
        return "SUSPECT"
    if change.drop > 0:
        return "fell"
    return "rose" if change.drop else "same"
