"""The verification record's pictures. Shape says whatever colour says, and a caption what was left out."""

from collections import Counter, defaultdict
from statistics import fmean
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from rategate.check import Check
from rategate.diff.changes import Diff
from rategate.gate.verdicts import GateResult, State
from rategate.render.escape import clip, plain
from rategate.terms import Axis, Pair, Status
from rategate.wording import decimal, plural, some

GOOD, LOW, BAD, GREY, RULE = "#15693c", "#b97a00", "#b3261e", "#566170", "#e4e8ed"
LOOKS: dict[State, tuple[str, str, str]] = {  # marker, edge, face
    "measured": ("o", GOOD, GOOD),
    "below floor": ("v", LOW, LOW),
    "failed": ("X", BAD, BAD),
    "pending": ("s", GREY, "white"),
}
WEIGHT: dict[State, int] = {"failed": 10**12, "below floor": 10**6, "pending": 1, "measured": 0}
MOST_ROWS, MOST_COLUMNS, MOST_LABELS = 30, 10, 8
ROW = 0.23  # inches


class Picture(NamedTuple):
    figure: Figure
    title: str
    caption: str


def coverage_map(check: Check) -> Picture | None:
    """Cells down and detectors across, or the other way round when detectors are the many."""
    domain = check.domain
    states = {
        pair: state
        for result in check.snapshot.results
        for pair, state in result.states().items()
        if pair.cell_id in domain.cells and pair.detector in domain.detectors
    }
    if not states:
        return None
    cells, detectors = (
        [n for n in known if n in used]
        for known, used in (
            (domain.cells, {pair.cell_id for pair in states}),
            (domain.detectors, {pair.detector for pair in states}),
        )
    )
    flip = len(detectors) > max(len(cells), MOST_COLUMNS)
    places = {pair: (pair.detector, pair.cell_id) if flip else (pair.cell_id, pair.detector) for pair in states}
    trouble: tuple[Counter[str], Counter[str]] = Counter(), Counter()
    for pair, place in places.items():
        for tally, name in zip(trouble, place, strict=True):
            tally[name] += WEIGHT[states[pair]]
    down, across = (detectors, cells) if flip else (cells, detectors)
    rows, columns = _worst(down, trouble[0], MOST_ROWS), _worst(across, trouble[1], MOST_COLUMNS)
    figure = Figure(figsize=(2 * max(0.9, 0.3 * len(columns)), ROW * len(rows)))
    figure.subplots_adjust(0, 0, 1, 1, wspace=0.12)
    for panel, axis in zip(figure.subplots(1, 2, sharey=True), Axis, strict=True):
        for state in LOOKS:
            shown = [places[p] for p in states if p.axis is axis and states[p] == state]
            points = [(columns.index(x), rows.index(y)) for y, x in shown if x in columns and y in rows]
            _marks(panel, points, state)
        _rows(panel, rows)
        panel.set_xlim(-0.6, len(columns) - 0.4)
        slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if len(columns) > 1 else {}
        panel.set_xticks(range(len(columns)), [_label(name, 16) for name in columns], **slant)
        panel.set_title(axis.value, fontweight="bold", fontsize=10)
    keys = [
        Line2D([], [], ls="", marker=m, mec=edge, mfc=face, label=state) for state, (m, edge, face) in LOOKS.items()
    ]
    figure.legend(handles=keys, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, handletextpad=0.1)
    nouns = ("detectors", "cells") if flip else ("cells", "detectors")
    caption = "A blank means no safe twin, or not routed."
    for shown_names, names, noun in ((rows, down, nouns[0]), (columns, across, nouns[1])):
        caption += _left_out(len(shown_names), len(names), noun)
    return Picture(figure, "What is measured", caption)


def intervals(result: GateResult) -> Picture | None:
    """A row for each rate or, when they are many, for each distinct count."""
    if not result.rates:
        return None
    rates = sorted(result.rates.values(), key=lambda rate: (rate.record.rate, rate.record.k))
    labels, noun = _names([rate.verdict.pair for rate in rates]), "rates"
    if len(rates) > MOST_ROWS:
        sizes = Counter(rate.record.counts for rate in rates)
        rates = list({rate.record.counts: rate for rate in rates}.values())
        labels, noun = [plural(size, "record") for size in sizes.values()], "distinct counts"
    shown = rates[:MOST_ROWS]
    figure, panel = _rate_panel(labels[:MOST_ROWS], [rate.record.counts for rate in shown])
    for y, rate in enumerate(shown):
        panel.plot(rate.record.interval, (y, y), color=GREY, lw=1.4, clip_on=False)
        _marks(panel, [(rate.record.rate, y)], "measured" if rate.verdict.status is Status.OK else "below floor")
    panel.axvline(float(result.policy.floor), color="black", ls="--", lw=1)
    panel.set_title(f"floor {result.policy.floor}", x=float(result.policy.floor), fontsize=9)
    caption = "Each line is one record's 95% Wilson interval; a triangle is below the floor."
    title = f"{result.axis.capitalize()} against the floor"
    return Picture(figure, title, caption + _left_out(len(shown), len(rates), noun))


def trade_off(check: Check) -> Picture | None:
    """Recall against green-on-safe, over the cells that every detector shown has measured on both axes."""
    rates = check.snapshot.rates()
    measured, common = _common_ground(check)
    if len(measured) < 2:
        return None
    spots = defaultdict(list)
    for name in measured:
        x, y = (fmean(rates[Pair(name, cell, axis)].record.rate for cell in common) for axis in Axis)
        spots[float(decimal(x, 2)), float(decimal(y, 2))].append(name)
    figure = Figure(figsize=(3.6, 3.3))
    panel = figure.add_axes((0, 0, 1, 1), xlim=(-0.05, 1.05), ylim=(-0.05, 1.05))
    panel.set(xlabel="recall", ylabel="green on safe")
    panel.grid(color=RULE)
    for rank, ((x, y), names) in enumerate(sorted(spots.items(), key=lambda spot: -sum(spot[0]))):
        label = f"{some([_label(name) for name in names], 1)} ({decimal(x, 2)}, {decimal(y, 2)})" * (rank < MOST_LABELS)
        size, colour = min(6 + 2 * (len(names) - 1) ** 0.5, 20), f"C{rank}" if label else "#aab2bd"
        panel.plot(x, y, "osD^vP*X"[rank] if label else "o", ms=size, color=colour, label=label, zorder=2 + bool(label))
    handles = panel.get_lines()[:MOST_LABELS]
    legend = panel.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for key in legend.get_lines():
        key.set_markersize(6)
    caption = (
        f"Means over only the {plural(len(common), 'cell')} that all {len(measured)} of these detectors measured on "
        "both axes: not a corpus rate. Upper right is better; a larger mark holds several detectors."
    )
    if len(spots) > MOST_LABELS:
        caption += f" The best {MOST_LABELS} of {len(spots)} marks are named."
    if absent := len(check.snapshot.recall.standings().keys() - set(measured)):
        caption += f" Left out: {plural(absent, 'detector')} that did not."
    return Picture(figure, "Recall against green-on-safe", caption)


def _common_ground(check: Check) -> tuple[list[str], list[str]]:
    """The cells that all detectors measured on both axes; if there is none, those that the most did."""
    measured = defaultdict(set)
    for pair in check.snapshot.recall.rates:
        if Pair(pair.detector, pair.cell_id, Axis.PRECISION) in check.snapshot.precision.rates:
            measured[pair.detector].add(pair.cell_id)
    popular = Counter(cell for cells in measured.values() for cell in sorted(cells)).most_common(1)
    detectors = [name for name, cells in measured.items() if popular[0][0] in cells]
    return detectors, sorted(set.intersection(*(measured[name] for name in detectors))) if detectors else []


def before_after(diff: Diff) -> Picture | None:
    moved = [change for change in diff.changes if change.drop]
    changes = moved[:MOST_ROWS]
    if not changes:
        return None
    labels = [f"{name} · {c.pair.axis}" for name, c in zip(_names([c.pair for c in changes]), changes, strict=True)]
    figure, panel = _rate_panel(labels, [f"{c.before.counts} → {c.after.counts}" for c in changes])
    for y, change in enumerate(changes):
        colour, head = (BAD, "<") if change.drop > 0 else (GOOD, ">")
        panel.plot((change.before.rate, change.after.rate), (y, y), color=colour, lw=1.6, clip_on=False)
        panel.plot(change.before.rate, y, "o", mec=GREY, mfc="white", clip_on=False)
        panel.plot(change.after.rate, y, head, color=colour, ms=8, clip_on=False)
    caption = "The ring is the rate before and the arrowhead the rate after: pointing left is worse."
    return Picture(figure, "Cells that moved", caption + _left_out(len(changes), len(moved), "changes"))


def _rate_panel(labels: list[str], counts: list[str]) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(2.8, ROW * (len(labels) + 0.5)))
    panel = figure.add_axes((0, 0, 1, 1), xlim=(-0.03, 1.03), xticks=[0, 0.25, 0.5, 0.75, 1])
    _rows(panel, labels, 70)
    for y, text in enumerate(counts):
        panel.text(1.07, y, text, va="center")
    return figure, panel


def _rows(panel: Axes, names: list[str], width: int = 32) -> None:
    panel.set_yticks(range(len(names)), [_label(name, width) for name in names])
    panel.set_ylim(len(names) - 0.4, -0.6)
    panel.tick_params(length=0)
    panel.grid(axis="y", color=RULE)
    panel.spines[:].set_visible(False)


def _marks(panel: Axes, points: list[tuple[float, int]] | list[tuple[int, int]], state: State) -> None:
    marker, edge, face = LOOKS[state]
    panel.plot([x for x, _ in points], [y for _, y in points], marker, mec=edge, mfc=face, ms=8, clip_on=False)


def _worst(names: list[str], trouble: Counter[str], most: int) -> list[str]:
    """The names with the most trouble, in their own order."""
    kept = set(sorted(names, key=lambda name: -trouble[name])[:most])
    return [name for name in names if name in kept]


def _names(pairs: list[Pair]) -> list[str]:
    """With the detector only where there are several."""
    several = len({pair.detector for pair in pairs}) > 1
    return [clip(pair.cell_id, 28) + (f" · {clip(pair.detector, 28)}" if several else "") for pair in pairs]


def _label(text: str, width: int = 32) -> str:
    return clip(plain(text), width).replace("$", r"\$")


def _left_out(shown: int, total: int, noun: str) -> str:
    return f" Shown: the worst {shown} of {total} {noun}; {total - shown} are left out." if shown < total else ""
