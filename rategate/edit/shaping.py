"""Cut both sides of a fix down to a small, blind cell."""

from msgspec import Struct, field

from rategate.edit import comments
from rategate.edit.history import Files
from rategate.edit.hunks import as_diff, excerpt, hunks, split
from rategate.terms import Side

SIDES: tuple[Side, Side] = "vuln", "safe"


class Shape(Struct, frozen=True):
    context: int | None = None  # None keeps whole files
    as_diff: bool = False
    strip_comments: bool = False


class Shaped(Struct):
    sides: dict[Side, Files] = field(default_factory=lambda: {side: {} for side in SIDES})
    changed: dict[Side, dict[str, list[tuple[int, int]]]] = field(default_factory=lambda: {side: {} for side in SIDES})
    unchanged: list[str] = field(default_factory=list)  # files that differ only in comments or line ends
    stripped: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def shape(sides: dict[Side, Files], how: Shape) -> Shaped:
    shaped = Shaped()
    for name in sorted(sides["vuln"].keys() | sides["safe"].keys()):
        texts = [sides[side].get(name, b"").decode(errors="surrogateescape") for side in SIDES]
        lonely = _lonely_comments(name, texts, shaped)
        if how.strip_comments:
            texts = list(map(comments.without, texts, lonely))
            shaped.stripped += [remark.words for remarks in lonely for remark in remarks]
        else:
            for side, remarks in zip(SIDES, lonely, strict=True):
                shaped.warnings += [f"only {side} has a comment in {name}: {one.words[:200]}" for one in remarks]
        _add_file(shaped, name, texts, how)
    return shaped


def _lonely_comments(name: str, texts: list[str], shaped: Shaped) -> list[list[comments.Remark]]:
    lexer = comments.lexer_for(name, texts[0] or texts[1])
    if lexer is None:
        shaped.warnings.append(f"the language of {name} is unknown, so read it for comments that give the fix away")
        return [[], []]
    vuln, safe = (comments.remarks(lexer, text) for text in texts)
    found = hunks(*map(split, texts))
    return [
        comments.one_sided(vuln, safe, [hunk.vuln for hunk in found]),
        comments.one_sided(safe, vuln, [hunk.safe for hunk in found]),
    ]


def _add_file(shaped: Shaped, name: str, texts: list[str], how: Shape) -> None:
    lines = list(map(split, texts))
    found = hunks(*lines)
    if not found:
        shaped.unchanged.append(name)
        return
    for index, side in enumerate(SIDES):
        part = excerpt(lines[index], [hunk[index] for hunk in found], how.context)
        if not part.lines:
            shaped.warnings.append(f"{side} has nothing of {name}, which may tell the sides apart")
            continue
        if how.as_diff:
            part = as_diff(name, part)
        shaped.sides[side][name] = "".join(part.lines).encode(errors="surrogateescape")
        if part.changed:
            shaped.changed[side][name] = part.changed
