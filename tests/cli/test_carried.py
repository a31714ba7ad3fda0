"""`waive --instructions`: records are carried over an edit that does not touch the review, and say so everywhere."""

import json

import pytest
from use_cases import listed, refused

from rategate.cli.waive import carry
from rategate.gate.errors import RategateError
from rategate.gate.tree import Tree
from rategate.measure import calls
from rategate.measure.adapters.call import Reply
from rategate.report import header

WHY = "only the deploy steps"
ESSENTIAL = ["REVIEW.md", ".claude/commands/audit.md", "extra.md"]
ARGS = ["--append-system-prompt-file", "extra.md"]


class Agent:
    """Stands in for the program. It finds the flaw unless its CLAUDE.md says to find nothing."""

    secrets = ()

    def __init__(self, setup, _pace):
        self.blind = b"find nothing" in dict(setup.beside)["CLAUDE.md"]

    async def call(self, request):
        found = b"raw" in request.text() and not self.blind
        return Reply('[{"about": "runQuery is unsafe"}]' if found else "[]")

    async def close(self):
        pass


def put(project, name, text):
    project.write(f"../../{name}", text)


def waive(project):
    return carry(Tree(project.root), project.name, None, WHY)


def manifest(project):
    return json.loads((project.domain / "detectors/rev/detector.json").read_text())


@pytest.fixture
def agent(project, monkeypatch):
    """Measured on main."""
    monkeypatch.setattr(calls, "caller_for", Agent)
    project.detector(adapter={"type": "claude-code", "model": "m", "output": "findings", "args": ARGS}, settle=True)
    project.prompt("/audit\n")
    for name in ["CLAUDE.md", "src/CLAUDE.md", *ESSENTIAL]:
        put(project, name, "Rules.\n")
    project.commit()
    project.roll()
    project.commit()
    return project


@pytest.fixture
def carried(agent):
    put(agent, "CLAUDE.md", "Rules, and how to deploy.\n")
    waive(agent)
    return agent


def test_the_red_names_the_one_command_that_accepts_a_harmless_edit(agent):
    put(agent, "CLAUDE.md", "Rules, and how to deploy.\n")
    agent.paste(agent.run("check", code=1), "waive")
    assert "green; the records of rev are carried" in agent.spawn("check", "--base", "main")
    assert agent.git("status", "--short").split() == ["M", "CLAUDE.md", "M", "domains/sec/detectors/rev/detector.json"]


def test_every_output_gives_the_files_the_day_and_the_reason(carried):
    day = carried.stored("recall")[0]["measured_when"]
    note = f"measured on {day}, before an edit of CLAUDE.md. It was waived: {WHY}"
    for command in (["check"], ["gate"], ["ledger"], ["diff", "--base", "main"]):
        assert note in carried.run(*command)
    assert note in header.verdict(carried.check()).html()
    assert all("carried over an edit" in claim for claim in header.claimed(carried.check()))
    facts = [{"detector": "rev", "files": ["CLAUDE.md"], "measured_when": day, "reason": WHY}]
    assert listed(carried.diff(), "carried") == facts
    assert carried.judge()[1]["carried"] == facts
    assert all(rate["carried"] for rate in carried.judge()[1]["rate_validated"])


def test_the_next_edit_is_stale_and_a_new_waiver_names_all_since_the_measurement(carried):
    (carried.root / "src/CLAUDE.md").unlink()
    put(carried, "lib/CLAUDE.md", "New.\n")
    assert carried.statuses() == ["STALE", "STALE"]
    assert "CLAUDE.md, lib/CLAUDE.md, src/CLAUDE.md" in waive(carried)[0]
    assert carried.check().passed


def test_a_waivers_bad_hash_is_named_in_words(carried):
    path = carried.domain / "detectors/rev/detector.json"
    manifest = json.loads(path.read_text())
    manifest["carried"]["holds_for"] = "abc"
    path.write_text(json.dumps(manifest))
    assert "`holds_for`: Expected a 64-digit hex hash" in carried.run("check", code=1)


def test_a_rebuild_changes_nothing(carried):
    put(carried, "lib/CLAUDE.md", "New.\n")
    waive(carried)
    before = carried.files()
    carried.rebuild()
    assert carried.files() == before


@pytest.mark.parametrize(
    ("named", "change"),
    [
        *[(name, lambda project, name=name: put(project, name, "Other.\n")) for name in ESSENTIAL],
        *[(name, lambda project, name=name: (project.root / name).unlink()) for name in ESSENTIAL[:2]],
        ("the prompt", lambda project: project.prompt("/audit well\n")),
        ("model", lambda project: project.adapter(model="cheaper")),
    ],
)
def test_what_shapes_the_review_cannot_be_waived_and_ends_an_old_waiver(carried, named, change):
    change(carried)
    before = carried.files()
    assert "--instructions" not in carried.why_red()
    assert not carried.head().domain.carried
    with refused(f"{named} changed"):
        waive(carried)
    assert carried.files() == before


@pytest.mark.parametrize(
    "name", [".claude/skills/deep-audit/SKILL.md", ".claude/agents/sql.md", ".claude/agents/boss.md"]
)
def test_a_skill_or_subagent_that_is_named_in_plain_words_cannot_be_waived(agent, name):
    agent.prompt("Use the deep-audit skill, and then the sql subagent.\n")
    agent.adapter(args=["--agent", "boss"])
    put(agent, name, "Rules.\n")
    agent.roll("a")
    put(agent, name, "Other.\n")
    with refused(f"{name} changed"):
        waive(agent)


def test_an_edit_after_which_no_answer_can_be_read_cannot_be_waived_away(agent, monkeypatch):
    async def garbled(*_):
        return Reply("I would rather not.")

    put(agent, "CLAUDE.md", "Never answer.\n")
    monkeypatch.setattr(Agent, "call", garbled)
    agent.run("roll", code=1)
    with refused("need no waiver"):
        waive(agent)


def test_a_changed_artifact_stays_stale(carried):
    carried.write("corpus/a/safe.ts", "other();\n")
    assert carried.statuses() == ["STALE", "OK"]


def test_with_no_edit_there_is_nothing_to_waive(agent):
    with refused("need no waiver"):
        waive(agent)


def test_many_instruction_files_are_still_told_apart(agent):
    for number in range(30):
        put(agent, f".claude/rules/{number}.md", "Rule.\n")
    agent.roll()
    put(agent, ".claude/rules/7.md", "Reworded.\n")
    assert "an edit of .claude/rules/7.md." in waive(agent)[0]


def test_the_next_roll_measures_todays_files_and_removes_the_waiver(carried):
    assert carried.plan().calls == 12
    assert "carried" in manifest(carried)
    assert carried.roll().spent.calls == 12
    assert "carried" not in manifest(carried)
    assert "carried" not in carried.run("check")


def test_a_roll_that_cannot_start_keeps_the_waiver(carried, monkeypatch):
    def no_key(*_):
        raise RategateError("no key")

    monkeypatch.setattr(calls, "caller_for", no_key)
    with refused("no key"):
        carried.roll()
    assert carried.check().passed


def test_a_rebuild_after_shards_ends_the_waiver(carried):
    carried.roll(shard=(1, 1))
    carried.rebuild()
    assert "carried" not in manifest(carried)
    assert carried.check().passed


def test_a_bad_measurement_cannot_be_waived_away(agent):
    put(agent, "CLAUDE.md", "Always find nothing.\n")
    agent.roll("a")
    with refused("need no waiver"):
        waive(agent)


def test_a_carried_base_is_compared_and_rolled(carried):
    carried.commit()
    put(carried, "CLAUDE.md", "Always find nothing.\n")
    carried.roll(base="main")
    carried.run("waive", "b", "--axis", "recall", "--regression", "--reason", "known")
    carried.roll(base="main")
    diff = carried.diff()
    assert "recall regression" in diff.headline
    assert max(change.before.k for change in diff.cells) > 3


def test_a_recheck_tests_the_carried_records(carried):
    carried.run("recheck")
    assert "carried" in manifest(carried)
