"""A judge, and what it has said. Sentences, findings and answers go by their hashes."""

from collections import defaultdict

from msgspec import Struct

from rategate.domain.adapters import Known
from rategate.domain.findings import Finding
from rategate.storage.parsing import sha256

CONTROLS = {"an off-topic remark": False, "the sentence itself": True, "a denial of the flaw": False}  # must it match?


class Judge(Struct, frozen=True):
    adapter: Known
    prompts: dict[str, bytes]  # by task: match or split
    hashes: dict[str, str]  # the same


class Judgement(Struct, frozen=True, omit_defaults=True, gc=False):
    """One answer of a judge: which `findings` match `says`, or else the `split` of a prose answer."""

    judge: str
    says: str = ""
    findings: tuple[str, ...] = ()  # a control goes by its name
    matches: tuple[int, ...] = ()
    prose: str = ""
    split: tuple[Finding, ...] | None = None  # None if the review was not finished


class Judgements:
    """Those of today's judge. Of two that disagree, the earlier holds."""

    def __init__(self) -> None:
        self.verdicts: dict[str, dict[str, bool]] = defaultdict(dict)  # by sentence and finding
        self.splits: dict[str, tuple[Finding, ...] | None] = {}
        self.files: dict[str, str] = {}  # with the sha256 of each

    def add(self, judgement: Judgement) -> None:
        if judgement.prose:
            self.splits.setdefault(judgement.prose, judgement.split)
        verdicts = self.verdicts[judgement.says]
        for position, finding in enumerate(judgement.findings):
            verdicts.setdefault(finding, position in judgement.matches)


def short_hash(text: str) -> str:
    return sha256(text.encode(errors="backslashreplace"))[:32]
