"""The verification record's account of the last recheck."""

from rategate.check import Check
from rategate.recount.rechecks import hashes_of, last_recheck
from rategate.render.record.html import BAD, GOOD, Html, aside, heading, text
from rategate.wording import plural, some


def recheck(check: Check) -> Html | None:
    last, detectors = last_recheck(check.domain), check.domain.detectors
    if last is None:
        return None
    mark = f'<b class="good">{GOOD} passed</b>' if last.passed else f'<b class="bad">{BAD} failed</b>'
    scope = f"{last.time[:10]}, on {plural(last.pairs, 'pair')} of {some(list(last.prompts))}: {last.verdict}."
    notes = ["A recheck rolls again, apart from the records, to see whether a model changed under its name."]
    if older := [
        name for name, then in last.prompts.items() if name not in detectors or hashes_of(detectors[name]) != then
    ]:
        notes.append(f"It says nothing of today's {some(older)}, whose prompt or settings have changed since.")
    return Html(f"{heading('Last recheck')}<p>{mark} {text(scope)}</p>{aside(' '.join(notes))}")
