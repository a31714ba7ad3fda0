"""What stands around Claude Code and Codex: `init`, costs and warnings. The programs here only print a version."""

import json
import os

import pytest
from kit import Project

from rategate.cli.spending import spent_line
from rategate.gate.manifests import ClaudeCode
from rategate.measure.adapters.call import Reply, Setup
from rategate.measure.calls import Spent
from rategate.report import sections

PRICE = {"input": 10, "cached": 1, "output": 100}
KINDS = [
    ("claude-code", "@anthropic-ai/claude-code", "ANTHROPIC_API_KEY"),
    ("codex", "@openai/codex", "OPENAI_API_KEY"),
]


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    (folder := tmp_path / "bin").mkdir()
    for name in ("claude", "codex", "npx"):
        (folder / name).write_text("#!/bin/sh\necho 2.10.7\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.defpath}")


@pytest.fixture
def empty(tmp_path):
    return Project(tmp_path / "new", "security")


def restate(project, *changes):
    """Give the stored rolls these fields, in turn."""
    rolls = sorted(project.rolls(), key=lambda roll: (roll["cell_id"], roll["artifact"]))
    (path,) = project.evidence()
    path.write_text("".join(json.dumps(roll | changes[n % len(changes)]) + "\n" for n, roll in enumerate(rolls)))


@pytest.mark.parametrize(("kind", "package", "key"), KINDS)
def test_init_makes_an_agents_domain_and_its_recheck(empty, kind, package, key):
    said = empty.run("init", "--agent", kind, "--model", "m", "--github")
    assert said.index("rategate add --from-history 20") < said.index("rategate roll --budget 30")
    assert ('Codex states no cost, so add "price"' in said) == (kind == "codex")
    domain = empty.head().domain
    reviewer = domain.detectors["reviewer"]
    assert (reviewer.adapter.version, reviewer.manifest.settle, reviewer.manifest.noise) == ("2.10", True, 0.5)
    assert (type(domain.judge.adapter), domain.judge.adapter.model) == (type(reviewer.adapter), "m")
    assert not domain.cells
    recheck = empty.root / ".github/workflows/rategate-recheck.yml"
    for words in ('VERSION: "2.10.7"', f'"{package}@$VERSION"', key + ": ${{ secrets.RATEGATE_API_KEY }}"):
        assert words in recheck.read_text()
    recheck.unlink()
    empty.run("init", "--github")
    assert 'VERSION: "2.10"' in recheck.read_text()


def test_a_refused_init_makes_nothing(empty):
    for flags in (["--agent", "codex"], ["--model", "m"], ["--agent", "codex", "--model", " "]):
        assert "go together" in empty.run("init", *flags, code=2)
    agent = "--agent", "codex", "--model", "m", "--github"
    assert "npm install --global @openai/codex" in empty.run("init", *agent, code=1, env={"PATH": str(empty.root)})
    assert not empty.files()
    empty.run("init")
    assert "rategate roll --budget 30 --domain second" in empty.run("init", "second", *agent)


@pytest.mark.parametrize(
    ("reviewer", "judge", "named"),
    [("codex", "codex", "rev, the judge"), ("claude-code", "codex", "the judge"), ("codex", "claude-code", "rev")],
)
def test_a_budget_needs_a_price_of_codex_alone(project, reviewer, judge, named):
    project.detector(adapter={"type": reviewer, "model": "m"})
    project.write("judge.json", {"adapter": {"type": judge, "model": "m"}})
    assert f"cannot count the calls of {named}, which has no `price`" in project.run("roll", "--budget", 1, code=1)


@pytest.mark.parametrize("kind", ["claude-code", "codex"])
def test_a_dry_run_gives_no_figure_for_an_agent_that_never_ran(chat, kind):
    chat.roll()  # a server's rolls say nothing of an agent
    chat.detector(adapter={"type": kind, "model": "m", "price": PRICE, "output": "findings"})
    said = chat.run("roll", "--dry-run")
    assert "the cost of rev is unknown" in said
    assert "`rategate roll --detector rev --cell a`" in said
    assert "tokens" not in said
    chat.adapter(output="prose")
    chat.write("judge.json", {"adapter": {"type": kind, "model": "m", "price": PRICE}})
    assert ", which leaves out rev\n" in chat.run("roll", "--dry-run")


def test_a_dry_run_goes_by_stored_rolls_with_cached_tokens_at_their_price(chat):
    chat.roll()
    restate(chat, {"version": "2.10.7", "tokens_in": 100_000, "tokens_cached": 90_000, "tokens_out": 1000})
    chat.detector(adapter={"type": "codex", "model": "m", "price": PRICE, "output": "findings"})
    assert "1,200,000 tokens in and 12,000 out, at a cost of about 3.48\n" in chat.run("roll", "--dry-run")


def test_a_total_names_the_calls_that_it_leaves_out(chat, server):
    chat.detector("paid", adapter={"type": "openai", "model": "m", "base_url": server.url, "price": PRICE})
    chat.prompt("Review {{artifact}}", "paid")
    assert ", which leaves out rev\n" in chat.run("roll", "--dry-run")
    assert ", which leaves out 12 calls of unknown cost (rev)" in chat.run("roll")


def test_a_runs_summary_counts_denied_tools(tmp_path):
    spent = Spent()
    for denied in (1, 2):
        spent.pay(Setup("rev", ClaudeCode(model="m"), tmp_path), Reply(cost=1, denied=denied))
    assert spent_line(spent).endswith("at a cost of 2.00; 3 tool calls denied")


def test_versions_and_denials_are_shown(chat):
    chat.roll()
    restate(chat, {"version": "2.1.1"})
    assert "several versions" not in chat.run("roll")
    restate(chat, {"version": "2.1.1"}, {"version": "2.1.2", "denied": 2})
    warning = "pool several versions of its program: 2.1.1, 2.1.2"
    assert warning in chat.run("roll")
    assert warning in sections.caveats(chat.check()).markup
    assert "(version 2.1.2, 2 tool calls denied)" in chat.run("show", "a")
    rolls = chat.json("show", "a")["pairs"][0]["rolls"]
    assert {(roll["version"], roll["denied"]) for roll in rolls} == {("2.1.1", 0), ("2.1.2", 2)}


def test_the_record_names_an_agent_judge_by_its_model(project):
    project.write("judge.json", {"adapter": {"type": "codex", "model": "its-model"}})
    assert "The judge is its-model," in sections.the_judge(project.check()).markup


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        (["claude", "-p"], "claude-code"),
        (["/opt/my tools/codex", "exec"], "codex"),
        (["npx", "-y", "@anthropic-ai/claude-code@2.1"], "claude-code"),
        (["/usr/bin/env", "-u", "HOME", "A=b", "npx", "@openai/codex"], "codex"),
        (["sh", "-c", "claude -p"], "claude-code"),
        (["env", "review", "--model", "codex"], None),
        (["claude-wrapper"], None),
    ],
)
def test_a_command_that_starts_an_agent_is_pointed_to_its_type(project, command, kind):
    project.detector(adapter={"type": "command", "command": command})
    said = project.run("roll", "--dry-run")
    assert f'"type": "{kind}" seals it' in said if kind else "seals" not in said
