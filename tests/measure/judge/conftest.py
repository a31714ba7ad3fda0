import json

import pytest
from mock_server import MockServer, completion

SAYS = "A query is built from raw input"


def sensible(asked):
    """A judge that knows the flaw by the word "injection", and takes each line with a dash for a finding."""
    if "review" in asked:
        quotes = [line[2:] for line in asked["review"].splitlines() if line.startswith("- ")]
        return {"finished": "could not" not in asked["review"], "findings": [{"quote": quote} for quote in quotes]}
    matches = [n for n, text in enumerate(asked["findings"]) if text == asked["flaw"] or "injection" in text]
    return {"matches": matches, "why": "it says so"}


class Judge(MockServer):
    def __init__(self):
        super().__init__()
        self.rule, self.asked = sensible, []
        self.answer = self._answer

    def _answer(self, text):
        self.asked.append(json.loads(text.splitlines()[-1]))
        answer = self.rule(self.asked[-1])
        return answer if isinstance(answer, tuple) else completion(json.dumps(answer))


@pytest.fixture
def judge():
    with Judge() as running:
        yield running


@pytest.fixture
def judged(chat, server, judge):
    """Both cells have one sentence. The detector finds the flaw, and always has a nit."""
    chat.write("judge.json", {"adapter": {"type": "openai", "model": "j", "base_url": judge.url}})
    for name in "ab":
        chat.cell(name, match={"says": SAYS})
    server.answer = lambda text: completion(json.dumps(["a naming nit", *["an injection here"] * ("raw" in text)]))
    return chat
