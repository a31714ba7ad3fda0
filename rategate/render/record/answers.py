"""The verification record's answer to "why did it fall?": the prompt's diff, and answers before and after."""

from rategate.explain.account import Account, Judged, Story
from rategate.explain.edits import Edit
from rategate.render.escape import clip
from rategate.render.record.html import aside, fold, text
from rategate.render.shared.findings import finding_lines, judges_reasons
from rategate.wording import plural

MOST_CELLS = 2000
ROOM = 1_500_000  # bytes, for all the cells together
OPEN_CELLS = 3
MOST_DIFF_LINES = 300


def why(account: Account) -> str:
    parts = [_edit(detector, edit, len(account.edits) <= OPEN_CELLS) for detector, edit in account.edits.items()]
    if not account.stories:
        return "".join(parts)
    parts.append("<h3>Answers before and after, for each cell that fell</h3>")
    most = max(100, min(4000, ROOM // len(account.stories) // 8))
    folds = []
    room = ROOM
    for number, story in enumerate(account.stories):
        markup = _story(story, most, number < OPEN_CELLS)
        room -= len(markup.encode())
        if room < 0:
            folds.append(aside(f"{plural(len(account.stories) - number, 'cell')} did not fit; use `rategate show`."))
            break
        folds.append(markup)
    parts += folds[:10]
    if folds[10:]:
        parts.append(fold(f"{len(account.stories) - 10} more cells", "".join(folds[10:])))
    return "".join(parts)


def _edit(detector: str, edit: Edit, is_open: bool) -> str:
    lines = edit.text.splitlines() + edit.settings
    if not lines:
        return aside(f"The prompt and settings of {detector} did not change.")
    if len(lines) > MOST_DIFF_LINES:
        lines[MOST_DIFF_LINES:] = [f"... and {len(lines) - MOST_DIFF_LINES} more lines"]
    marked = []
    for line in lines:
        tag = "span" if line.startswith(("+++ ", "--- ")) else {"+": "ins", "-": "del"}.get(line[:1], "span")
        marked.append(f"<{tag}>{text(line)}</{tag}>\n")
    return fold(f"What changed in {detector}", f'<div class="quoted">{"".join(marked)}</div>', is_open)


def _story(story: Story, most: int, is_open: bool) -> str:
    pair, record = story.pair, story.verdict and story.verdict.record
    counts = f"{story.was and story.was.counts} → {record and record.counts}"
    before, after = story.contrast()
    sides = f'<div class="two">{_side("Before", before, most)}{_side("After", after, most)}</div>'
    return fold(f"{pair.cell_id} · {pair.detector} · {pair.axis}: {counts}", sides, is_open)


def _side(title: str, judged: Judged | None, most: int) -> str:
    if judged is None:
        return f"<div><p><b>{title}</b>: no stored roll</p></div>"
    parts = [f"<p><b>{title}</b>, a {judged.outcome.kind} roll: {text(judged.outcome.why, 300)}</p>"]
    for mark, finding in finding_lines(judged)[:3]:
        words = text(finding, most // 2)
        parts.append(
            f"<p><mark>matches: {words}</mark></p>" if mark == "MATCH" else f'<p class="aside">{mark}: {words}</p>'
        )
    parts += [f'<p class="aside">the judge: {text(why, most // 2)}</p>' for why in judges_reasons(judged)[:1]]
    if answer := judged.answer:
        lines = "\n".join(text(line, most) for line in clip(answer.strip(), most).splitlines())
        parts.append(f'<div class="quoted">{lines}</div>')
    return f"<div>{''.join(parts)}</div>"
