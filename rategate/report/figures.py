"""The verification record's pictures, and the two groupings that they share with its tables.

Shape says whatever colour says, and a caption says what was left out. Detectors are only ever ranked over cells
that they all measured on both axes, since a mean over other cells would compare the cells and not the detectors.
"""

import base64
import io
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Literal, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rategate.compare.check import Check
from rategate.compare.results import Diff
from rategate.gate.snapshot import Snapshot
from rategate.gate.terms import Axis, Pair, Status, decimal, plural, some
from rategate.gate.verdicts import GateResult
from rategate.report.document import Block, Fold, Html, aside, clip, filled, page, plain

State = Literal["failed", "below floor", "pending", "measured"]
GREEN, AMBER, RED, GREY, RULE = "#15693c", "#b97a00", "#b3261e", "#566170", "#e4e8ed"
LOOKS: dict[State, tuple[str, str, str]] = {  # marker, edge, face
    "measured": ("o", GREEN, GREEN),
    "below floor": ("v", AMBER, AMBER),
    "failed": ("X", RED, RED),
    "pending": ("s", GREY, "white"),
}
MOST_ROWS, MOST_COLUMNS, MOST_LABELS = 30, 10, 8
UNRATED = 0.999  # what has no rate comes after all that is flawed, and before what is perfect
ROW = 0.23  # inches
NOTHING = "Nothing is routed or measured, so there is nothing to draw."


class Score(NamedTuple):
    detector: str
    recall: float
    precision: float


class Cohort(NamedTuple):
    cells: list[str]
    scores: list[Score]  # the best sum first


class Picture(NamedTuple):
    figure: Figure
    title: str
    caption: str
    partial: bool = False  # it shows only the worst, and is folded


def states_of(result: GateResult) -> dict[Pair, State]:
    """Return the state of each routed pair, as the gate found it."""
    states: dict[Pair, State] = dict.fromkeys(result.expected, "pending")
    states.update(dict.fromkeys(result.failed, "failed"))
    for pair in states.keys() & result.rates.keys():
        states[pair] = "measured" if result.rates[pair].verdict.status is Status.OK else "below floor"
    return states


def cohorts(head: Snapshot) -> list[Cohort]:
    """Group the detectors that can be ranked together: those that share the most-measured cell, then the rest."""
    rates = head.rates()
    measured = defaultdict(set)
    for pair in head.recall.rates:
        if Pair(pair.detector, pair.cell_id, Axis.PRECISION) in rates:
            measured[pair.detector].add(pair.cell_id)
    found = []
    while measured:
        [(popular, sharing)] = Counter(cell for cells in measured.values() for cell in sorted(cells)).most_common(1)
        if sharing < 2:
            break
        members = {name: measured.pop(name) for name in list(measured) if popular in measured[name]}
        shared = sorted(set.intersection(*members.values()))
        scores = []
        for name in members:
            recall, precision = (fmean(rates[Pair(name, cell, axis)].record.rate for cell in shared) for axis in Axis)
            scores.append(Score(name, recall, precision))
        found.append(Cohort(shared, sorted(scores, key=lambda score: -round(score.recall + score.precision, 9))))
    return found


def coverage_map(check: Check) -> Picture | None:
    """Draw the state of every pair. Cells go down and detectors across, unless there are more detectors."""
    states = states_of(check.snapshot.recall) | states_of(check.snapshot.precision)
    if not states:
        return None
    cells = _worst_first(check, states, lambda pair: pair.cell_id)
    detectors = _worst_first(check, states, lambda pair: pair.detector)
    flip = len(detectors) > max(len(cells), MOST_COLUMNS)
    places = {pair: (pair.detector, pair.cell_id) if flip else (pair.cell_id, pair.detector) for pair in states}
    down, across = (detectors, cells) if flip else (cells, detectors)
    rows = down[:MOST_ROWS]
    with_marks = {place[1] for pair, place in places.items() if place[0] in rows and states[pair] != "pending"}
    columns = sorted(across, key=lambda name: name not in with_marks)[:MOST_COLUMNS]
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
    figure.legend(handles=panel.get_lines(), loc="upper left", bbox_to_anchor=(1, 1), frameon=False, handletextpad=0.1)
    nouns = ("detectors", "cells") if flip else ("cells", "detectors")
    caption = "Failed records come first, then the lowest mean rates. A blank means no such side, or not routed."
    caption += _left_out(len(rows), len(down), nouns[0]) + _left_out(len(columns), len(across), nouns[1])
    return Picture(figure, "What is measured", caption, len(rows) < len(down))


def intervals(result: GateResult) -> Picture | None:
    """Draw each rate with its interval. When there are many rates, equal counts share a row."""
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
    return Picture(figure, title, caption + _left_out(len(shown), len(rates), noun), len(shown) < len(rates))


def trade_off(check: Check) -> Picture | None:
    """Draw recall against green-on-safe, over the cells that every detector shown has measured on both axes."""
    found = cohorts(check.snapshot)
    if not found:
        return None
    common, measured = found[0]
    spots = defaultdict(list)
    for name, recall, precision in measured:
        spots[float(decimal(recall, 2)), float(decimal(precision, 2))].append(name)
    figure = Figure(figsize=(3.6, 3.3))
    panel = figure.add_axes((0, 0, 1, 1), xlim=(-0.05, 1.05), ylim=(-0.05, 1.05))
    panel.set(xlabel="recall", ylabel="green on safe")
    panel.grid(color=RULE)
    for rank, ((x, y), names) in enumerate(sorted(spots.items(), key=lambda spot: -sum(spot[0]))):
        size = min(6 + 2 * (len(names) - 1) ** 0.5, 20)
        if rank < MOST_LABELS:
            label = f"{some([_label(name) for name in names], 1)} ({decimal(x, 2)}, {decimal(y, 2)})"
            panel.plot(x, y, "osD^vP*X"[rank], ms=size, color=f"C{rank}", label=label, zorder=3)
        else:
            panel.plot(x, y, "o", ms=size, color="#aab2bd", zorder=2)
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
    if absent := len(check.snapshot.recall.standings()) - len(measured):
        caption += f" Left out: {plural(absent, 'detector')} that did not."
    return Picture(figure, "Recall against green-on-safe", caption)


def before_after(diff: Diff) -> Picture | None:
    moved = [change for change in diff.changes if change.drop]
    changes = moved[:MOST_ROWS]
    if not changes:
        return None
    labels = [f"{name} · {c.pair.axis}" for name, c in zip(_names([c.pair for c in changes]), changes, strict=True)]
    figure, panel = _rate_panel(labels, ["{}/{} → {}/{}".format(*c.table) for c in changes])
    for y, change in enumerate(changes):
        colour, head = (RED, "<") if change.drop > 0 else (GREEN, ">")
        panel.plot(change.rates, (y, y), color=colour, lw=1.6, clip_on=False)
        panel.plot(change.rates[0], y, "o", mec=GREY, mfc="white", clip_on=False)
        panel.plot(change.rates[1], y, head, color=colour, ms=8, clip_on=False)
    caption = "The ring is the rate before and the arrowhead the rate after: pointing left is worse."
    return Picture(figure, "Cells that moved", caption + _left_out(len(changes), len(moved), "changes"))


def _rate_panel(labels: list[str], counts: list[str]) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(2.8, ROW * (len(labels) + 0.5)))
    panel = figure.add_axes((0, 0, 1, 1), xlim=(-0.03, 1.03), xticks=[0, 0.25, 0.5, 0.75, 1])
    _rows(panel, labels, 70)
    for y, words in enumerate(counts):
        panel.text(1.07, y, words, va="center")
    return figure, panel


def _rows(panel: Axes, names: list[str], width: int = 32) -> None:
    panel.set_yticks(range(len(names)), [_label(name, width) for name in names])
    panel.set_ylim(len(names) - 0.4, -0.6)
    panel.tick_params(length=0)
    panel.grid(axis="y", color=RULE)
    panel.spines[:].set_visible(False)


def _marks(panel: Axes, points: Sequence[tuple[float, int]], state: State) -> None:
    marker, edge, face = LOOKS[state]
    xs, ys = [x for x, _ in points], [y for _, y in points]
    panel.plot(xs, ys, marker, mec=edge, mfc=face, ms=8, clip_on=False, label=state)


def _worst_first(check: Check, states: dict[Pair, State], name_of: Callable[[Pair], str]) -> list[str]:
    """Sort names by their failed records, then by their mean rate. What is pending says nothing of quality."""
    failed = Counter(name_of(pair) for pair, state in states.items() if state == "failed")
    rates = defaultdict(list)
    for pair, rate in check.snapshot.rates().items():
        rates[name_of(pair)].append(rate.record.rate)
    names = dict.fromkeys(map(name_of, states))
    return sorted(names, key=lambda name: (-failed[name], fmean(rates[name] or [UNRATED])))


def _names(pairs: list[Pair]) -> list[str]:
    """Return a label for each pair. It names the detector only if there are several."""
    several = len({pair.detector for pair in pairs}) > 1
    return [clip(pair.cell_id, 28) + (f" · {clip(pair.detector, 28)}" if several else "") for pair in pairs]


def _label(text: str, width: int = 32) -> str:
    return clip(plain(text), width).replace("$", r"\$")


def _left_out(shown: int, total: int, noun: str) -> str:
    return f" Shown: the worst {shown} of {total} {noun}; {total - shown} are left out." if shown < total else ""


def pictures(*found: Picture | None, empty: str = NOTHING) -> Html:
    drawn = [_picture(picture) for picture in found if picture]
    return page(*drawn) if drawn else page(aside(empty))


def _picture(picture: Picture) -> Block:
    """Render a picture as SVG, with a fixed salt and no date, so that the same data gives the same page."""
    svg = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "rategate", "svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
        picture.figure.savefig(svg, format="svg", bbox_inches="tight", metadata={"Date": None, "Creator": None})
    source = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
    template = '<figure><img alt="{0}. {1}" src="{2}"><figcaption>{1}</figcaption></figure>'
    figure = filled(template, picture.title, picture.caption, Html(source))
    return Fold(picture.title, [figure], is_open=not picture.partial)
