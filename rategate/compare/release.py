"""A new release of an agent's program: name both releases, and tell a fall that it caused from one that an edit did.

The release is in no hash, as it changes nearly daily. So there are up to three sets of rolls: the base's own, today's,
and the *control*, which is the base's prompt on today's release. A fall that the control shares is the release's.
"""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

from msgspec.structs import replace

from rategate.compare import advice
from rategate.compare.before import Before
from rategate.compare.results import Change, Diff, Result


def releases(diff: Diff) -> Iterator[Result]:
    """Name the releases of each detector whose two sides were not made by the same ones."""
    by_detector = defaultdict(list)
    for change in diff.cells:
        if change.new_release:
            by_detector[change.pair.detector].append(change)
    for name, changes in by_detector.items():
        old, new = _releases_of(changes)
        text = f"the program of {name} was release {' and '.join(old)} before, and is {' and '.join(new)} after"
        row = {"detector": name, "before": old, "after": new}
        yield Result("release", "noted", text=text, data={"releases": [row]})


def with_blame(result: Result, diff: Diff, before: Before) -> Result:
    """Add to a failure across two releases whether the release or the edit caused it, and the cure for a release."""
    if not result.fails or result.kind == "coverage":
        return result
    pairs = set(result.pairs)
    changes = [change for change in diff.cells if change.pair in pairs and change.new_release]
    if not changes:
        return result
    old, new = _releases_of(changes)
    release = f"release {' and '.join(new)} of the program (the base had {' and '.join(old)})"
    is_release = None if result.kind == "noise" or result.state == "open" else release_is_to_blame(changes)
    if not any(_edited(change, before) for change in changes):
        cause = f"The prompt is the same, but it ran on {release}"
    elif is_release is None:
        cause = f"The cause may be the edit, or {release}"
    elif is_release:
        cause = f"The cause is {release}, and not the edit: the base's prompt falls on it too"
    else:
        return replace(result, text=f"{result.text}. The cause is the edit: the base's prompt holds up on {release}")
    manifest = before.today.detectors[changes[0].pair.detector].manifest_path
    earlier = min(old, key=lambda version: version in new)
    pin = f'install it, set "version": "{earlier}" in {manifest} and run {advice.command(before, "roll")}'
    return replace(result, text=f"{result.text}. {cause}", fix=f"{result.fix}. To stay on release {earlier}, {pin}")


def _releases_of(changes: list[Change]) -> tuple[list[str], list[str]]:
    old = {version for change in changes for version in change.before.versions}
    new = {version for change in changes for version in change.after.versions}
    return sorted(old), sorted(new)


def _edited(change: Change, before: Before) -> bool:
    return change.rehashed and not before.versions[change.pair.detector].only_version_changed


def release_is_to_blame(changes: list[Change]) -> bool | None:
    """Whether the control is nearer to today's rates than to the base's. Return None if no fall has a control.

    Pairs that regressed by themselves decide, if there are any. Each weighs as much as its control has rolls.
    """
    controlled = [change for change in changes if change.control and change.drop > 0]
    lean = 0.0
    for change in [change for change in controlled if change.state == "regressed"] or controlled:
        good, answered = change.control or (0, 0)
        lean += answered * fmean(change.rates) - good
    return lean > 0 if controlled else None
