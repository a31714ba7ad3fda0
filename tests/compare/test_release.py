"""A new release of the reviewer's program, between the base's rolls and today's."""

import json

import pytest
from kit import PROMPT
from mock_server import CLEAN, completion, perfect
from msgspec.structs import replace

import rategate
from rategate.measure.adapters.server import ServerCaller

OLD, NEW = "2.1.9", "2.1.10"
EDITED = "Find all the flaws.\n"


class Reviewer:
    """A chat server whose replies name a release, as an agent's do. It misses cell `a` where `is_blind` says so."""

    def __init__(self, project, server, monkeypatch):
        self.project, self.server, self.release = project, server, OLD
        self.is_blind = lambda edited: False
        call = ServerCaller.call

        async def stamped(caller, request):
            return replace(await call(caller, request), version=self.release)

        monkeypatch.setattr(ServerCaller, "call", stamped)
        server.answer = self.answer

    def answer(self, text):
        edited = self.server.requests[-1]["messages"][0]["content"] != PROMPT
        return completion(CLEAN) if text == "runQuery(raw); // a\n" and self.is_blind(edited) else perfect(text)

    def start(self, **keys):
        """Measure the base on the old release, and then edit the prompt and install the new one."""
        manifest = json.loads((self.project.domain / "detectors/rev/detector.json").read_text())
        self.project.detector(**manifest | {"settle": True} | keys)
        self.project.adapter(version="2.1")
        self.project.roll()
        self.project.commit()
        self.project.prompt(EDITED)
        self.release = NEW
        return self.project

    def roll(self, code=0):
        return self.project.run("roll", "--base", "main", "--jobs", "1", code=code)


@pytest.fixture
def reviewer(chat, server, monkeypatch):
    return Reviewer(chat, server, monkeypatch)


def test_a_harmless_release_is_named_in_every_output_and_costs_nothing(reviewer, server):
    project = reviewer.start()
    line = f"the program of rev was release {OLD} before, and is {NEW} after"
    assert line in reviewer.roll()
    assert len(server.requests) == 24
    for command in ("check",), ("diff",), ("diff", "--md"):
        assert line in project.run(*command, "--base", "main")
    assert project.json("diff", "--base", "main")["releases"] == [{"detector": "rev", "before": [OLD], "after": [NEW]}]


def test_one_release_on_both_sides_is_not_mentioned(reviewer):
    project = reviewer.start()
    reviewer.release = OLD
    assert "release" not in reviewer.roll()
    assert project.json("diff", "--base", "main")["releases"] == []


@pytest.mark.parametrize("k", [3, 10])
def test_a_fall_that_the_release_caused_is_not_diluted(reviewer, k):
    project = reviewer.start(k=k)
    reviewer.is_blind = lambda edited: True
    reviewer.roll()
    [failure] = project.diff().causes
    assert f"a {k}/{k} -> 0/" in failure.what
    assert f"The cause is release {NEW} of the program (the base had {OLD}), and not the edit" in failure.what
    assert f'set "version": "{OLD}"' in failure.fix


@pytest.mark.parametrize("k", [3, 10])
def test_a_fall_that_the_edit_caused_is_not_put_down_to_the_release(reviewer, k):
    project = reviewer.start(k=k)
    reviewer.is_blind = lambda edited: edited
    reviewer.roll()
    [failure] = project.diff().causes
    assert "The cause is the edit" in failure.what
    assert "version" not in failure.fix


def test_show_and_the_frames_keep_the_control_out_of_the_count_before(reviewer):
    project = reviewer.start()
    reviewer.is_blind = lambda edited: True
    reviewer.roll()
    [change] = project.diff().changes
    asked = "show", "a", "--axis", "recall", "--base", "main"
    [pair] = project.json(*asked)["pairs"]
    assert [(roll["outcome"], roll["version"]) for roll in pair["before"]] == [("good", OLD)] * change.before.k
    assert [roll["version"] for roll in pair["control"]] == [NEW] * change.control[1]
    before, control = project.run(*asked).split("the base's prompt on another release:")
    assert "3/3 -> 0/" in before
    assert (NEW in before, OLD in control) == (False, False)
    rolls = rategate.load(project.root, base="main").rolls.query("at_base and cell_id == 'a' and axis == 'recall'")
    assert list(rolls.outcome) == ["good"] * change.before.k


def test_without_a_control_neither_is_blamed(reviewer):
    project = reviewer.start(settle=False)
    reviewer.is_blind = lambda edited: True
    reviewer.roll()
    assert f"The cause may be the edit, or release {NEW}" in project.why_red("main")


@pytest.mark.parametrize("edit_is_harmful", [False, True])
def test_going_back_to_the_old_release_leaves_only_the_edit_to_judge(reviewer, edit_is_harmful):
    project = reviewer.start()
    reviewer.is_blind = lambda edited: reviewer.release == NEW or (edited and edit_is_harmful)
    reviewer.roll()
    reviewer.release = OLD
    project.adapter(version=OLD)
    reviewer.roll()
    assert project.diff().passed is not edit_is_harmful
    assert NEW not in project.run("diff", "--base", "main", code=None)


def test_a_waiver_accepts_the_releases_fall(reviewer):
    project = reviewer.start()
    reviewer.is_blind = lambda edited: True
    reviewer.roll()
    project.run("waive", "a", "--axis", "recall", "--regression", "--reason", "the new release is needed")
    assert project.diff().passed


@pytest.mark.parametrize(("prompt", "cause"), [(PROMPT, "The prompt is the same"), (EDITED, "may be the edit")])
def test_a_base_that_asks_for_a_release_that_is_gone_is_not_rolled(reviewer, prompt, cause):
    project = reviewer.start()
    project.prompt(prompt)
    project.adapter(version="2.2")
    reviewer.release, reviewer.is_blind = "2.2.0", lambda edited: True
    reviewer.roll()
    assert project.diff().changes[0].control is None
    assert cause in project.why_red("main")


def test_a_margin_is_not_held_by_the_controls_rolls(reviewer, server):
    project = reviewer.start(margin=0.25, k=6, settle=False)
    seen = []

    def blind(text):
        seen.append(text)
        is_late = seen.count(text) > 6  # the first rolls pass the broad test, which would end the rolling
        return completion(CLEAN) if "raw" in text and is_late else perfect(text)

    server.answer = blind
    reviewer.roll()
    [margin] = [cause.what for cause in project.diff().causes if "margin of 0.25 is missed" in cause.what]
    assert "and not the edit" in margin


def test_a_recheck_names_both_releases(reviewer):
    project = reviewer.start()
    project.prompt(PROMPT)
    assert f"was release {OLD} before, and is {NEW} after" in project.run("recheck")


def test_a_broad_fall_is_put_down_to_the_release_without_settling(reviewer, server):
    project = reviewer.start()
    server.answer = lambda _: completion(CLEAN)
    assert "stopped, as the change is red" in reviewer.roll()
    assert len(server.requests) == 12 + 12 + 6
    assert "and not the edit" in project.why_red("main")
