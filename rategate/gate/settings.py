"""Name the settings that changed under a record, and say whether `waive --instructions` may cover them.

A record keeps a short hash of each setting. An agent's instruction files are settings too, and a person may vouch for
an edit of one, unless that file is what tells the agent how to review.
"""

from rategate.gate.manifests import Carried
from rategate.gate.model import Detector
from rategate.gate.parsing import digest
from rategate.gate.records import Record
from rategate.gate.terms import some

BOUND = "binds "  # how the setting of a bound file begins
INSTRUCTION = "binds /"  # and that of an instruction file
MOST_NAMED_BINDS = 20  # every record repeats their names


def settings_parts(detector: Detector) -> dict[str, str]:
    """Return a short hash of each setting, as it was measured. Many `binds` share one hash."""
    settings = detector.settings
    binds = {name: settings[name] for name in settings if name.startswith(BOUND) and not name.startswith(INSTRUCTION)}
    if len(binds) > MOST_NAMED_BINDS:
        settings = {name: settings[name] for name in settings if name not in binds} | {"binds": digest(binds)}
    parts: dict[str, str | None] = dict(settings)
    if detector.carried:
        parts |= {INSTRUCTION + path: measured for path, measured in detector.carried.files.items()}
    return {name: value[:8] for name, value in parts.items() if value}


def changed_settings(record: Record, detector: Detector) -> list[str]:
    """Name the settings that differ from the record's. A record that lists none gives no names."""
    if record.settings_parts is None:
        return []
    return sorted({name for name, _ in record.settings_parts.items() ^ settings_parts(detector).items()})


def beyond_waiver(record: Record, detector: Detector) -> list[str]:
    """Name the changes since a record that no waiver covers. If there are none, only instruction files changed."""
    names = []
    if record.measured_against != detector.prompt_sha256:
        names.append("the prompt")
    changed = changed_settings(record, detector)
    if not changed and record.settings_sha256 != detector.settings_sha256:
        names.append("a setting that the record does not name")
    for name in changed:
        path = name.removeprefix(INSTRUCTION)
        if path == name or detector.instructions.is_essential(path):
            names.append(path)
    return names


def carried_note(detector: str, waiver: Carried) -> str:
    measured = f"the rates of {detector} were measured on {waiver.measured_when}"
    edit = f"an edit of {some(list(waiver.files), 20)}"
    return f"carried: {measured}, before {edit}. It was waived: {waiver.reason}"


def carried_data(detector: str, waiver: Carried) -> dict[str, object]:
    facts = {"files": list(waiver.files), "measured_when": waiver.measured_when, "reason": waiver.reason}
    return {"detector": detector, **facts}
