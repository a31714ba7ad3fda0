"""What the judge's calls cost, as `rategate.load` gives it."""

import json
import shutil

from mock_server import completion

import rategate


def with_price(project, judge, price, model="j"):
    adapter = {"type": "openai", "model": model, "base_url": judge.url, "price": {"input": price, "output": 0}}
    project.write("judge.json", {"adapter": adapter})


def judge_calls(project):
    return rategate.load(project.root).calls.query("kind == 'judge'")


def test_every_call_is_one_row_whether_or_not_its_answer_was_usable(judged, judge):
    with_price(judged, judge, 10**5)
    sensible, unusable = judge.rule, [completion("Hm.")] * 4  # so one question is given up
    judge.rule = lambda asked: unusable.pop() if unusable else sensible(asked)
    judged.run("roll", "--jobs", "1", code=None)
    judged.run("judge")
    stored = min(judged.domain.glob("judgements/*"))
    shutil.copy(stored, stored.with_stem("copy"))
    with_price(judged, judge, 10**6, model="dearer")
    calls = judge_calls(judged)
    assert len(calls) == len(judge.asked)
    assert calls.cost.sum() == len(judge.asked)
    assert calls.error.count() == 4


def test_a_later_price_serves_for_stored_tokens_and_older_lines_have_no_known_cost(judged, judge):
    judged.roll()
    with_price(judged, judge, 10**5)
    assert list(judge_calls(judged).cost) == [1] * len(judge.asked)
    with_price(judged, judge, 0)
    for path in judged.domain.glob("judgements/*"):
        lines = [json.loads(line) for line in path.read_text().splitlines()]
        older = [{key: line[key] for key in line.keys() - {"id", "tokens_in", "tokens_out"}} for line in lines]
        path.write_text("".join(json.dumps(line) + "\n" for line in older))
    calls = judge_calls(judged)
    assert len(calls) == len(judge.asked)
    assert calls.cost.count() == 0
    assert judged.check().passed
