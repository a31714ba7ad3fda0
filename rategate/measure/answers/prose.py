"""`"output": "prose"`: any words. The judge splits them into findings later."""

from rategate.domain.adapters import Adapter
from rategate.domain.judgements import short_hash
from rategate.measure.answers.extraction import final_text
from rategate.storage.parsing import digest


def read(answer: str, adapter: Adapter) -> str:
    text = final_text(answer)
    if not text.strip():
        raise ValueError("the answer is empty")
    return text


def prose_hash(answer: str, adapter: Adapter | None) -> str:
    """A split is stored with what `keep` dropped of it, so it holds for that filter alone."""
    if adapter and adapter.keep:
        return short_hash(digest([answer, adapter.settings()["keep"]]))
    return short_hash(answer)
