"""The verification record's account of the scenes."""

from collections import defaultdict

from pandas import DataFrame

from rategate.check import Check
from rategate.domain.manifests import SceneManifest
from rategate.render.record.html import Html, aside, heading, table
from rategate.terms import Axis
from rategate.wording import some


def scenes(check: Check) -> Html | None:
    domain = check.domain
    if not domain.scenes:
        return None
    flaws: dict[str, list[str]] = defaultdict(list)
    traps: dict[str, list[str]] = defaultdict(list)
    for cell in domain.cells.values():
        if cell.scene:
            (flaws if cell.counts_on(Axis.RECALL) else traps)[cell.scene.id].append(cell.id)
    rows = []
    for name, scene in domain.scenes.items():
        cells = some(flaws[name], 20), some(traps[name], 20)
        rows.append([name, scene.manifest.title, _commits(scene.manifest), scene.patch is not None, *cells])
    frame = DataFrame(rows, columns=["scene", "title", "reviewed", "patch", "cells", "traps"], dtype=object)
    about = (
        "A scene is a checkout that a detector reviews whole, so one roll serves all of its cells. "
        "Its patch makes the safe twin. A trap looks like a flaw and is none."
    )
    return Html(heading("Scenes") + aside(about) + table(frame).markup)


def _commits(manifest: SceneManifest) -> str:
    if manifest.head is None:
        return "elsewhere: its rolls are imported"
    return f"{manifest.base[:10]}..{manifest.head[:10]}" if manifest.base else f"all of {manifest.head[:10]}"
