"""The JSON around an agent's answer, which also says whether the run ended well."""

from rategate.measure.answers.extraction import json_and_prose
from rategate.measure.answers.failures import refuse_denials, refuse_failure
from rategate.recount.envelopes import as_text, keys_of


def unwrap(text: str, path: str, allow_denials: bool) -> str:
    """The answer at `output_path`. A ValueError says why there is none to trust."""
    document, _ = json_and_prose(text)
    for key in keys_of(path, document):
        if isinstance(document, dict):
            refuse_failure({name: value for name, value in document.items() if name != key})
            if not allow_denials:
                refuse_denials(document)
        if not isinstance(document, dict) or document.get(key) is None:
            raise ValueError(f"the answer has no `{path}`")
        document = document[key]
    return as_text(document)
