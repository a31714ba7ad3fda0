"""Scenes from fixes alone: the base is the fix's parent without the functions that the fix changes.

Both sides are then a change that adds those functions, one flawed and one mended, and the patch always applies. A
younger fix joins an older one's scene if it applies there, in other functions, so that one call serves both.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache

from msgspec import Struct

from rategate.corpus.candidates import NOT_CODE, Fix
from rategate.corpus.functions import Hunk, Source
from rategate.gate.errors import GitError
from rategate.history.git import Blob, Change
from rategate.history.scratch_repository import ScratchRepository
from rategate.history.text import editable, saved_like

TWO_YEARS = 2 * 365 * 24 * 3600
LONGEST_CUT = 400  # lines
HUNK = re.compile(rb"(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
WORD, MEMBER = re.compile(r"\b[^\W\d]\w*"), re.compile(r"(?:\.|->|::)[^\W\d]\w*")
Cuts = dict[Change, set[int]]  # the indexes of each file's lines


class Draft(Struct):
    """A scene that may still take more fixes. Its head is the parent of the first fix, which is the oldest."""

    fixes: list[Fix]
    cuts: list[Cuts]  # by fix
    mended: str  # a tree

    @property
    def head(self) -> str:
        return self.fixes[0].parent

    def lines_of(self, name: str) -> set[int]:
        return {line for cuts in self.cuts for change, lines in cuts.items() if change.name == name for line in lines}


class Cutter:
    def __init__(self, repository: ScratchRepository) -> None:
        self.repository = repository
        # A fix is read twice, to choose it and to cut it, so git's answers are kept.
        self._source, self._hunks = cache(self._read), cache(self._read_hunks)

    def objection(self, fix: Fix) -> str | None:
        """Return why a scene of this fix would not show its flaw well, or None if it would."""
        texts = self._texts(fix.parent, fix.mended)
        if all(self._source(one.name, one.old).code() == self._source(one.name, one.new).code() for one in texts):
            return "no change but to comments or layout"
        cuts = self._cuts(texts)
        if not cuts:
            return "no function or class that it changes"
        if self._only_removes(cuts):
            return "nothing left to show once it is fixed"
        return f"over {LONGEST_CUT} lines to show" if sum(map(len, cuts.values())) > LONGEST_CUT else None

    def functions(self, old: str, new: str, names: list[str]) -> set[tuple[str, str]]:
        """Identify the functions that differ between two commits, by the lines of `old` that only they have."""
        named = [one for one in self.repository.changes(old, new) if one.name in names]
        found = set()
        for change, cut in self._cuts([one for one in named if one.old and one.old.is_file]).items():
            lines = self._source(change.name, change.old).lines
            found |= {(change.name, lines[index]) for index in cut if lines.count(lines[index]) == 1}
        return found

    def alone(self, fix: Fix) -> Draft:
        """Draft a scene of one fix. If it only adds or removes whole statements, their neighbours are shown."""
        texts = self._texts(fix.parent, fix.mended)
        cuts = self._cuts(texts)
        if not cuts or self._only_removes(cuts):
            cuts = {one: self._source(one.name, one.old).neighbours(self._hunks(one)) for one in texts if one.old}
        return Draft([fix], [cuts], fix.mended)

    def shared(self, fixes: Sequence[Fix], most: int) -> list[Draft]:
        """Draft as few scenes as can hold these fixes, with at most `most` in each."""
        drafts: list[Draft] = []
        for fix in sorted(fixes, key=lambda fix: -fix.age):
            own = self.alone(fix)
            recent = [draft for draft in drafts if fix.time - draft.fixes[0].time < TWO_YEARS]
            if not any(len(draft.fixes) < most and self._joins(draft, fix, own.cuts[0]) for draft in recent):
                drafts.append(own)
        return drafts

    def base(self, draft: Draft) -> str:
        """Return the tree of a scene's base: its head without the cut lines. A file that is left empty is deleted."""
        edits: dict[str, Blob | None] = {}
        for name, old in {(change.name, change.old) for cuts in draft.cuts for change in cuts}:
            rest = self._source(name, old).without(draft.lines_of(name))
            data = saved_like(self.repository.read(old), rest) if old else b""
            edits[name] = self.repository.blob(old.mode, data) if old and rest else None
        return self.repository.edited(draft.head, edits)

    def _joins(self, draft: Draft, fix: Fix, own: Cuts) -> bool:
        """Add a fix to a draft if it fits there, and return whether it did.

        The fix's functions must be the same in the draft as where the fix was made, or the flaw might differ too.
        """
        try:
            cuts = self._cuts(self._texts(draft.head, self.repository.patched(draft.head, fix.patch)))
            mended = self.repository.patched(draft.mended, fix.patch)
            overlaps = any(lines & draft.lines_of(change.name) for change, lines in cuts.items())
            if overlaps or self._shown(cuts) != self._shown(own) or self._breaks(fix, draft.mended, mended):
                return False
        except GitError:
            return False
        draft.fixes.append(fix)
        draft.cuts.append(cuts)
        draft.mended = mended
        return True

    def _breaks(self, fix: Fix, tree: str, mended: str) -> bool:
        """Whether a fix uses a name that its parent has and an older tree lacks, or drops one that the tree still uses.

        A name is looked for in the changed file, as an import must be there. If it is new to the file, any file counts.
        """
        older = {one.name: one for one in self._texts(tree, mended)}
        from_elsewhere = set[str]()
        for own in self._texts(fix.parent, fix.mended):
            if own.name not in older:
                return True
            versions = own.old, own.new, older[own.name].old, older[own.name].new
            before, after, older_before, older_after = (_names(self._source(own.name, one).text) for one in versions)
            added = [line for hunk in self._hunks(own) for line in hunk.added]
            needed = (_names("\n".join(added)) if own.old else after) - older_before
            dropped = before - after
            if needed & before or dropped & older_after:
                return True
            from_elsewhere |= needed
        lacking = from_elsewhere - _names(self.repository.lines_with(tree, from_elsewhere))
        return bool(lacking & _names(self.repository.lines_with(fix.parent, lacking)))

    def _texts(self, old: str, new: str) -> list[Change]:
        """Return the changes to text files between two trees."""
        found = self.repository.changes(old, new)
        regular = [one for one in found if all(blob.is_file for blob in (one.old, one.new) if blob)]
        return [one for one in regular if "\0" not in self._source(one.name, one.old).text]

    def _cuts(self, texts: list[Change]) -> Cuts:
        """Return the lines to cut from each file: the functions that change, or else the classes that grow.

        Changed imports and new functions are not cut. They come with the patch, as in any pull request.
        """
        code = [one for one in texts if not NOT_CODE.search(one.name)] or texts
        places = {one: self._source(one.name, one.old).places(self._hunks(one)) for one in code}
        changed = {one: lines for one, (lines, _) in places.items() if lines}
        return changed or {one: lines for one, (_, lines) in places.items() if lines}

    def _only_removes(self, cuts: Cuts) -> bool:
        """Whether the mended side would add nothing to the base."""
        for one, lines in cuts.items():
            rest = self._source(one.name, one.old).without(lines)
            if Counter(self._source(one.name, one.new).text.split()) - Counter(rest.split()):
                return False
        return True

    def _read_hunks(self, change: Change) -> list[Hunk]:
        if not (change.old and change.new):
            return [Hunk(range(len(self._source(change.name, change.old).lines)), [])]
        blobs = [self.repository.as_utf8(blob).id for blob in (change.old, change.new)]
        diff = self.repository.run("diff", "--unified=0", "--text", *blobs)
        new, hunks = self._source(change.name, change.new).lines, []
        for start, length, new_start, new_length in HUNK.findall(diff):
            first, new_first = int(start) - (length != b"0"), int(new_start) - 1
            hunks.append(Hunk(range(first, first + int(length or 1)), new[new_first:][: int(new_length or 1)]))
        return hunks

    def _shown(self, cuts: Cuts) -> list[str]:
        return [self._source(one.name, one.old).lines[index] for one, lines in cuts.items() for index in sorted(lines)]

    def _read(self, name: str, blob: Blob | None) -> Source:
        return Source(name, editable(self.repository.read(blob)) if blob else "")


def _names(text: str) -> set[str]:
    """Return a text's words, and its members with their dots, so that a variable `size` does not pass for `.size`."""
    return {*WORD.findall(text), *MEMBER.findall(text)}
