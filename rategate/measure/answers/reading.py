"""Read a detector's answer. Whatever is not plainly a finished review is an error, never a clean one.

There are three steps. The answer is taken out of its envelope, the JSON that an agent's command line prints around
it. It is read as the adapter's `output` says: findings, SARIF, yes or no, or prose that the judge splits later. Then
`keep`, the filter that production applies, marks the findings that nobody would see.
"""

import re
from collections.abc import Iterable
from contextlib import suppress

from msgspec.structs import replace

from rategate.gate.manifests import Adapter, Bounds
from rategate.gate.model import short_hash
from rategate.gate.parsing import digest
from rategate.gate.rules import Finding, Scalar, found, is_among
from rategate.measure.answers.envelope import unwrap
from rategate.measure.answers.extraction import final_text, json_and_prose
from rategate.measure.answers.failures import refuse_failure, refuse_non_finding, refuse_refusal
from rategate.measure.answers.findings import read_findings
from rategate.measure.answers.sarif import read_sarif
from rategate.measure.answers.unusable import Unusable


def read_answer(text: str, adapter: Adapter) -> tuple[Finding, ...] | bool | str:
    """Return an answer's findings, its yes or no, or its prose. Raise ValueError if it is no finished review."""
    answer = text.removeprefix("\ufeff")
    if adapter.output_path and answer.strip():
        answer = unwrap(answer, adapter.output_path, adapter.allow_denials)
    if not answer.strip():
        raise ValueError("the answer is empty")
    if adapter.output == "prose":
        return read_prose(answer)
    if adapter.output == "verdict":
        return read_yes_or_no(answer, adapter)
    findings = read_sarif(answer, adapter) if adapter.output == "sarif" else read_findings(answer, adapter)
    return filtered(findings, adapter)


def read_prose(answer: str) -> str:
    text = final_text(answer)
    if not text.strip():
        raise ValueError("the answer is empty")
    return text


def prose_hash(answer: str, adapter: Adapter | None) -> str:
    """Hash a prose answer with the adapter's `keep`, since a stored split records what that filter dropped."""
    if adapter and adapter.keep:
        return short_hash(digest([answer, adapter.settings()["keep"]]))
    return short_hash(answer)


def read_yes_or_no(answer: str, adapter: Adapter) -> bool:
    """Say whether an answer raises the flaw. Exactly one of the adapter's two patterns must match."""
    text = final_text(answer)
    document = None
    with suppress(ValueError):
        document, _ = json_and_prose(text)
    for item in document if isinstance(document, list) else ():
        if isinstance(item, dict):
            refuse_non_finding(item)
    try:
        raised, clear = (found(str(pattern), text, re.MULTILINE) for pattern in (adapter.raised, adapter.clear))
    except TimeoutError as error:
        raise ValueError(str(error)) from None
    # A `status` that the patterns ask about is the yes or no itself.
    asked = isinstance(document, dict) and str(document.get("status")) in f"{adapter.raised} {adapter.clear}"
    refuse_failure(document, ignored="status" if asked else None)
    if raised == clear:
        which = "both `raised` and `clear`" if raised else "neither `raised` nor `clear`"
        raise Unusable(f"the answer matches {which}", "correct the patterns `raised` and `clear`")
    if clear:
        refuse_refusal(text)
    return raised


def filtered(findings: Iterable[Finding], adapter: Adapter) -> tuple[Finding, ...]:
    """Mark the findings that `keep` rejects as dropped. A finding that lacks the field is kept."""
    return tuple(replace(finding, dropped=not _keeps(finding, adapter)) for finding in findings)


def _keeps(finding: Finding, adapter: Adapter) -> bool:
    for name, wanted in (adapter.keep or {}).items():
        value = finding.field(name)
        if value is None:
            continue
        passes = _within(value, wanted) if isinstance(wanted, Bounds) else is_among(value, wanted)
        if not passes:
            return False
    return True


def _within(value: Scalar, bounds: Bounds) -> bool:
    """Say whether a value lies within the bounds. A value that is no number passes.

    A percentage takes the scale of the bounds: "95%" is 95 against a minimum of 80, and 0.95 against one of 0.8.
    """
    text = str(value).strip()
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        return True
    if text.endswith("%") and max(bounds.min or 0, bounds.max or 0) <= 1:
        number /= 100
    too_low = bounds.min is not None and number < bounds.min
    too_high = bounds.max is not None and number > bounds.max
    return not (too_low or too_high)
