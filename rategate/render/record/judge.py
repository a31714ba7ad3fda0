"""The verification record's account of the judge: which rates rest on it, and how it did on its controls."""

from collections import Counter

from pandas import DataFrame

from rategate.check import Check
from rategate.domain.adapters import Server
from rategate.domain.judgements import short_hash
from rategate.gate.outcome import UNCONTROLLED, control_doubt
from rategate.recount.reasons import resting_on_judge, sentence_of
from rategate.render.record.html import BAD, GOOD, Html, aside, heading, table, text
from rategate.wording import plural


def the_judge(check: Check) -> Html | None:
    domain, judge = check.domain, check.domain.judge
    if judge is None:
        return None
    resting = Counter(pair.cell_id for pair in resting_on_judge(check.snapshot))
    rows, results = [], Counter[str]()
    for cell in domain.cells.values():
        sentence = sentence_of(cell.rule)
        controls = _controls(domain.judgements.verdicts[short_hash(sentence)]) if sentence else ""
        results[controls[:1]] += 1
        if sentence or resting[cell.id]:
            rows.append([cell.id, controls, str(resting[cell.id]), sentence or "(it only splits the prose)"])
    rows.sort(key=lambda row: row[1].startswith(GOOD))
    name = judge.adapter.model if isinstance(judge.adapter, Server) else "a command"
    summary = (
        f"The judge is {name}, with the hash {judge.hashes['match'][:12]}. Rates that rest on it: {resting.total()}. "
        f"It passed its controls on {plural(results[GOOD], 'sentence')}, and failed them on {results[BAD]}."
    )
    about = "The controls: it must match the sentence itself, and neither an off-topic remark nor a denial."
    frame = DataFrame(rows, columns=["cell", "controls", "rates that rest on it", "says"], dtype=object)
    return Html(f"{heading('The judge')}<p>{text(summary)}</p>{aside(about)}{table(frame, 'No cell uses it.').markup}")


def _controls(verdicts: dict[str, bool]) -> str:
    doubt = control_doubt(verdicts)
    if doubt is None:
        return f"{GOOD} passed"
    return "not run yet" if doubt == UNCONTROLLED else f"{BAD} {doubt}"
