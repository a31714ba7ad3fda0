"""The README's three commands, in a repository whose reviewer is a GitHub workflow."""

import json
import re

import pytest
from messages_model import MessagesModel, tool, turn_of
from responses_model import Model, say, shell
from test_guide import FLAWS, judge, shop

CLAUDE = """\
on: pull_request
jobs:
  review:
    steps:
      - uses: anthropics/claude-code-action@v1
        with:
          anthropic_api_key: ${{ secrets.KEY }}
          prompt: Post the bugs in ${{ github.repository }} number ${{ github.event.pull_request.number }}.
          claude_args: |
            --append-system-prompt-file .github/rules.md
            --allowedTools "mcp__github_inline_comment__create_inline_comment,Bash(gh pr diff:*)"
"""
CODEX = """\
on: [pull_request]
jobs:
  review:
    steps:
      - uses: openai/codex-action@v1
        with:
          effort: low
          prompt: Review ${{ github.event.pull_request.base.sha }}...${{ github.event.pull_request.head.sha }}
"""
REVIEW = "../../.github/workflows/review.yml"


def flaws_in(heard):
    return [says for flawed, _, _, says in FLAWS.values() if json.dumps(flawed)[1:-1] in json.dumps(heard)]


def verdict(question):
    """The judge's answer. It takes each flaw's sentence in a review for a finding, wherever that was posted."""
    asked = json.loads(question.splitlines()[-1])
    if "flaw" in asked:
        asked["findings"] = [re.sub(r"^- shop.py:5:\W*", "", text) for text in asked["findings"]]
    if "review" in asked and (quotes := [one[3] for one in FLAWS.values() if one[3] in asked["review"]]):
        return json.dumps({"finished": True, "findings": [{"quote": quote} for quote in quotes]})
    return json.dumps(judge(asked))


def claudes_model(request):
    content = request["messages"][-1]["content"]
    if not request.get("tools"):
        return [verdict(content if isinstance(content, str) else content[-1]["text"])]
    if turn_of(request) == 0:
        return [tool("Bash", command="gh pr diff 1")]
    if turn_of(request) == 1 and (flaws := flaws_in(request["messages"])):
        inline = "mcp__github_inline_comment__create_inline_comment"
        return [tool(inline, path="shop.py", line=5, body=flaw, confirmed=True) for flaw in flaws]
    return ["Done."]


def codexs_model(request):
    last = request["input"][-1]
    if "output" in last:
        return [say("\n".join(flaws_in(last)) or "I found no bug.")]
    text = last["content"][-1]["text"]
    if commits := re.search(r"[0-9a-f]{40}\.\.\.[0-9a-f]{40}", text):
        return [shell(f"git diff {commits[0]}")]
    return [say(verdict(text))]


@pytest.fixture
def project(tmp_path, monkeypatch):
    return shop(tmp_path / "shop", monkeypatch)


def three_commands(project, url, *flags):
    assert "is your workflow" in project.run("init", *flags, "--github")
    for name in ("judge.json", "detectors/reviewer/detector.json"):  # only to reach the scripted model
        manifest = json.loads((project.domain / name).read_text())
        project.write(name, manifest | {"adapter": manifest["adapter"] | {"base_url": url}})
    project.run("add", "--from-history", "20")
    project.run("roll", "--budget", "30", "--jobs", "2")
    for axis in ("recall", "precision"):
        assert list(project.counts(axis).values()) == [(3, 3)] * 3
    assert project.check(require_measured=True).passed


def test_claude_code_runs_as_its_action_would_and_an_edit_is_compared(project):
    project.write(REVIEW, CLAUDE)
    project.write("../../.github/rules.md", "HOUSE RULES")
    with MessagesModel() as model:
        model.answer = claudes_model
        three_commands(project, model.url, "--agent", "claude-code", "--model", "claude-sonnet-4-5")
        assert "Post the bugs in example/project number 1." in model.heard()
        assert "HOUSE RULES" in model.heard()
        project.commit()
        project.write(REVIEW, CLAUDE.replace("the bugs", "any bug"))
        assert "STALE" in project.why_red()
        project.run("roll", "--base", "main", "--jobs", "2")
        assert "Post any bug" in model.heard()
    assert project.check("main").passed


def test_codex_runs_as_its_action_would(project):
    project.write(REVIEW, CODEX)
    model = Model()
    model.turns = [codexs_model]
    three_commands(project, model.url, "--agent", "codex", "--model", "gpt-5.5", "--price", "1", "0.1", "8")
    assert "low" in {request["reasoning"]["effort"] for request in model.requests}
