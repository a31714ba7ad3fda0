"""Read a detector's answer. Whatever is not plainly a finished review is an error, never a clean one."""

from importlib import import_module

from rategate.domain.adapters import Adapter
from rategate.domain.findings import Finding
from rategate.measure.answers.envelope import unwrap
from rategate.measure.answers.keep import filtered


def read_answer(text: str, adapter: Adapter) -> tuple[Finding, ...] | bool | str:
    """The findings, a verdict's "raised", or prose. A ValueError says why there is none of them."""
    answer = text.removeprefix("\ufeff")
    if adapter.output_path and answer.strip():
        answer = unwrap(answer, adapter.output_path, adapter.allow_denials)
    if not answer.strip():
        raise ValueError("the answer is empty")
    said = import_module(f"{__package__}.{adapter.output}").read(answer, adapter)
    return said if isinstance(said, bool | str) else filtered(said, adapter)
