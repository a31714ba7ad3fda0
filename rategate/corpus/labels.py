"""Have the judge read a fix: whether it mends a flaw, what was wrong, and of which class.

Each answer is stored as it lands, in `fixes/<commit>.json`. So none is paid for twice, a refused commit is remembered,
and two branches that add cells never conflict.
"""

import fnmatch
from collections.abc import Sequence
from functools import partial
from importlib.resources import files

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from rategate.corpus.candidates import Fix
from rategate.gate.errors import FileError, RategateError
from rategate.gate.model import Domain, Judgement
from rategate.gate.parsing import dump
from rategate.gate.reader import Reader
from rategate.gate.terms import some
from rategate.history.text import diff_text
from rategate.history.writing import store_file
from rategate.measure.adapters.call import redacted
from rategate.measure.adapters.cost import refuse_unpriced
from rategate.measure.answers.extraction import last_object
from rategate.measure.asking import WHY_KEPT, Questioner
from rategate.measure.calls import Calls
from rategate.measure.questions import question

PROMPT = files(__package__).joinpath("label.prompt.txt").read_text(encoding="utf-8")
ANY_CLASS = "bug"
YOURSELF = "give the flaw yourself, with --says and --class"
MOST_SENT = 30_000  # characters of a message, and of a diff


class Label(Struct, frozen=True, omit_defaults=True, rename={"class_id": "class"}):
    flaw: bool
    says: str = ""
    class_id: str = ""
    why: str = ""
    model: str | None = None
    calls: tuple[Judgement, ...] = ()  # every call that was paid for to get this label


def stored_labels(domain: Domain) -> dict[str, Label]:
    """Return the judge's stored answers, by commit."""
    folder, reader, labels = f"{domain.folder}/fixes", Reader(domain.tree), {}
    for name in fnmatch.filter(domain.tree.entries(folder), "[0-9a-f]*.json"):
        labels[name.removesuffix(".json")] = label = reader.manifest(f"{folder}/{name}", Label)
        if label.flaw and not label.says.strip():
            raise FileError(f"{folder}/{name}", "has a flaw and no `says`", "write one, or delete the file")
    return labels


class Labeller(Questioner):
    def __init__(self, domain: Domain, calls: Calls, class_id: str | None) -> None:
        super().__init__(domain, calls)
        if calls.effort.budget:
            refuse_unpriced([self.setup])
        self.domain = domain
        self.classes = [class_id] if class_id else [ANY_CLASS] if domain.taxonomy is None else domain.classes
        meanings = [f"{one.id}: {one.title}\n" for one in domain.taxonomy or () if one.title]
        self._prompt = "\n".join([PROMPT, "The classes are:", "".join(meanings)]) if meanings else PROMPT
        self._labels = stored_labels(domain)

    def labels(self, fixes: Sequence[Fix]) -> list[Label | None]:
        """Return each fix's label, or None where the judge gave no usable answer or the run had to stop."""
        if steps := [partial(self._label, fix) for fix in fixes if self._stored(fix) is None]:
            self.calls.execute(steps, [self.setup], "answer")
        return [self._stored(fix) for fix in fixes]

    def label(self, fix: Fix) -> Label:
        [label], spent = self.labels([fix]), self.calls.spent
        if label is None:
            why = spent.judge_failure or spent.halt or some(list(spent.judge_errors))
            raise RategateError(f"the judge gave no sentence: {why}", YOURSELF)
        return label

    def _stored(self, fix: Fix) -> Label | None:
        """Return a fix's stored label. If the taxonomy no longer has its class, the judge must be asked again."""
        label = self._labels.get(fix.commit)
        if label and label.flaw and label.class_id not in self.classes:
            return replace(label, class_id=self.classes[0]) if len(self.classes) == 1 else None
        return label

    async def _label(self, fix: Fix) -> bool:
        diff = diff_text(fix.diff)
        shown = {"message": fix.message.strip()[:MOST_SENT], "diff": diff[:MOST_SENT]}
        asked = question(self._prompt.encode(), fix=shown, classes=self.classes)
        calls = list(self._labels[fix.commit].calls) if fix.commit in self._labels else []
        if answered := await self.ask(asked, self._read, calls.append):
            label, call, secrets = answered
            calls.append(Judgement(self.judge.hashes["match"], **call))
            says, why = (" ".join(redacted(words, secrets).split())[:WHY_KEPT] for words in (label.says, label.why))
            label = replace(label, says=says, why=why, model=call["model"], calls=tuple(calls))
            self._labels[fix.commit] = label
            store_file(self.domain.tree, f"{self.domain.folder}/fixes/{fix.commit}.json", dump(to_builtins(label)))
        return False

    def _read(self, text: str) -> Label:
        answer = last_object(text, "flaw")
        flaw, says = str(answer["flaw"]).lower(), answer.get("says")
        if flaw == "false":
            return Label(False, why=str(answer.get("why") or "it gave no reason"))
        if flaw != "true" or not isinstance(says, str) or not says.strip():
            raise ValueError("`flaw` is neither false, nor true with a sentence in `says`")
        named = [one for one in self.classes if one.casefold() == str(answer.get("class")).strip().casefold()]
        if len(self.classes) > 1 and not named:
            raise ValueError("`class` is not one of the classes")
        return Label(True, says, (named or self.classes)[0])
