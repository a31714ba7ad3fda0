"""`"output": "verdict"`: yes or no, told by two patterns."""

import re
from contextlib import suppress

from rategate.domain.adapters import Adapter
from rategate.domain.rules import found
from rategate.measure.answers.extraction import final_text, json_and_prose
from rategate.measure.answers.failures import refuse_failure, refuse_non_finding, refuse_refusal


def read(answer: str, adapter: Adapter) -> bool:
    text = final_text(answer)
    document = None
    with suppress(ValueError):
        document, _ = json_and_prose(text)
    if isinstance(document, list):
        for item in document:
            if isinstance(item, dict):
                refuse_non_finding(item)
    try:
        raised, clear = (found(str(pattern), text, re.MULTILINE) for pattern in (adapter.raised, adapter.clear))
        # A `status` that the patterns ask about is the verdict itself.
        asked = isinstance(document, dict) and str(document.get("status")) in f"{adapter.raised} {adapter.clear}"
    except TimeoutError as error:
        raise ValueError(str(error)) from None
    refuse_failure(document, ignored="status" if asked else None)
    if raised and clear:
        raise ValueError("the answer matches both `raised` and `clear`")
    if not raised and not clear:
        raise ValueError("the answer matches neither `raised` nor `clear`")
    if clear:
        refuse_refusal(text)
    return raised
