"""Which of a real agent's words are its answer, and whether it saw the change."""

import asyncio
import json

import pytest
from messages_model import MessagesModel, tool
from responses_model import Model, say, shell
from use_cases import refused

from rategate.gate.tree import Tree
from rategate.measure.adapters.call import caller_for
from rategate.measure.adapters.pace import Pace
from rategate.measure.plan import Selection, planned

REVIEW = "app.py:2: `query(raw)` is injectable.\nQuote it."
FINDINGS = {"findings": [{"file": "app.py", "line": 2, "message": "It is injectable."}]}
SCHEMA = {"type": "object", "properties": {"findings": {"type": "array"}}, "required": ["findings"]}
DIFF = "git diff main"
HERE_DOCUMENT = f"cat > review.md <<'EOF'\n{REVIEW}\nEOF"
PATCH = "*** Begin Patch\n*** Add File: review.md\n+" + REVIEW.replace("\n", "\n+") + "\n*** End Patch\n"
UNSEEN = "the agent never saw the change"


def bash(command):
    return tool("Bash", command=command)


def reply_of(team, adapter):
    """Make one call, on the flawed side of the scene."""

    async def call(job):
        caller = caller_for(job.setup, Pace("rev", 1, lambda: None))
        try:
            return await caller.call(job.request)
        finally:
            await caller.close()

    team.write("judge.json", {"adapter": {"type": "command", "command": ["false"]}})
    team.detector(adapter=adapter)
    with planned(Tree.find(str(team.root)), ["sec"], Selection()) as [plan]:
        [job] = [job for job in plan.jobs if job.pair.axis.side == "vuln"]
        plan.stage([job])
        return asyncio.run(call(job))


@pytest.fixture
def claude(team):
    def ask(*turns, **keys):
        model.says(*turns)
        return reply_of(team, {"type": "claude-code", "model": "claude-sonnet-4-5", "base_url": model.url} | keys)

    with MessagesModel() as model:
        yield ask


@pytest.fixture
def codex(team):
    def ask(*turns, **keys):
        model.turns = turns
        return reply_of(team, {"type": "codex", "model": "gpt-5.5", "base_url": model.url} | keys)

    with Model() as model:
        ask.model = model
        yield ask
        model.shutdown()


@pytest.mark.parametrize("output", ["prose", "findings"])
def test_claudes_structured_output_is_the_whole_answer(claude, output):
    turns = [bash(DIFF)], ["A draft: []", tool("StructuredOutput", **FINDINGS)]
    reply = claude(*turns, args=["--json-schema", json.dumps(SCHEMA)], output=output)
    assert reply.error is None
    assert json.loads(reply.text) == FINDINGS


def test_structured_output_that_never_came_is_an_error(claude):
    reply = claude([bash(DIFF)], ["It is fine."], args=["--json-schema", json.dumps(SCHEMA)])
    assert "did not give the structured output" in reply.error


def test_codexs_structured_output_is_the_whole_answer(codex, team):
    team.write("../../schema.json", SCHEMA)
    reply = codex(
        [say('{"findings": []}'), shell(DIFF)], [say(json.dumps(FINDINGS))], args=["--output-schema", "schema.json"]
    )
    assert reply.error is None
    assert json.loads(reply.text) == FINDINGS


def test_an_output_other_than_prose_is_the_last_message(claude):
    assert claude(["So far: []", bash(DIFF)], [json.dumps(FINDINGS)], output="findings").text == json.dumps(FINDINGS)


def test_a_review_that_claude_tried_to_write_to_a_file_is_kept_once(claude):
    writing = [tool("Write", file_path="review.md", content=REVIEW)], [bash(HERE_DOCUMENT)]
    assert claude([bash(DIFF)], *writing, ["Saved."]).text == f"{REVIEW}\n\nSaved."


@pytest.mark.parametrize(
    ("model", "writing"),
    [
        ("gpt-5.5", shell(HERE_DOCUMENT)),
        ("gpt-5.5", {"type": "custom_tool_call", "name": "apply_patch", "input": PATCH}),
        (
            "gpt-6.2-sol",
            {"type": "custom_tool_call", "name": "exec", "input": f"tools.apply_patch({json.dumps(PATCH)})"},
        ),
    ],
)
def test_a_review_that_codex_tried_to_write_to_a_file_is_kept(codex, model, writing):
    assert codex([writing], [say("Saved.")], model=model).text == f"{REVIEW}\n\nSaved."


def test_claude_saw_the_change_only_if_a_result_held_a_line_of_it(claude):
    assert claude([bash("pwd"), bash("git diff --stat main")], ["It is fine."]).error.startswith(UNSEEN)
    assert claude([tool("Read", file_path="app.py")], [REVIEW]).error is None


def test_codex_saw_the_change_only_if_a_result_held_a_line_of_it(codex):
    assert codex([shell("pwd")], [say("It is fine.")]).error.startswith(UNSEEN)
    assert codex([shell(f"{DIFF} --exit-code")], [say(REVIEW)]).error is None


@pytest.mark.parametrize("target", [["--base", "main"], ["--base=origin/develop"], ["--commit", "abc123"]])
def test_the_built_in_review_takes_the_scenes_change_for_its_target(codex, target):
    reply = codex([shell(DIFF)], [say(REVIEW)], args=["review", *target])
    assert reply.error is None
    assert reply.text == REVIEW
    asked = json.dumps(codex.model.requests[0]["input"][-1])
    assert "base branch 'main'" in asked or "commit HEAD" in asked


def test_a_review_of_uncommitted_changes_is_refused(codex):
    with refused("--uncommitted"):
        codex([say(REVIEW)], args=["review", "--uncommitted"])


@pytest.mark.parametrize("other_comment", [[], [bash("gh pr comment 1 --body 'A nit.'")]])
def test_a_post_that_only_the_seal_denies_is_not_lost(claude, team, other_comment):
    team.write("../../.claude/settings.json", {"permissions": {"allow": ["Bash(npm test)", "Bash(cat:*)"]}})
    post = bash(f"gh pr comment 1 --body \"$(cat <<'EOF'\n{REVIEW}\nEOF\n)\"")
    reply = claude([bash("gh pr diff")], [post, *other_comment], ["Posted."])
    assert reply.denied == 1
    assert reply.text.count(REVIEW) == 1


def test_a_review_to_be_posted_from_a_file_is_not_lost_beside_another_comment(claude):
    writing = tool("Write", file_path="review.md", content=REVIEW)
    posts = [bash("gh pr comment 1 --body-file review.md")], [bash("gh pr comment 1 --body 'See above.'")]
    assert claude([bash(DIFF)], [writing], *posts, ["Posted."]).text == f"See above.\n\n{REVIEW}\n\nPosted."


FLAW = "the raw query in app.py is injectable"
WRITERS = [
    f"python3 -c \"open('review.md', 'w').write('{FLAW}')\"",
    f"python3 - <<'EOF'\nfrom pathlib import Path\nPath('review.md').write_text('{FLAW}')\nEOF",
    f"node -e \"require('fs').writeFileSync('review.md', '{FLAW}')\"",
    f"sed -i '1i {FLAW}' app.py",
    f"awk 'BEGIN {{ print \"{FLAW}\" }}' > review.md",
    f"dd of=review.md <<< '{FLAW}'",
]


def test_a_review_is_kept_however_claude_tries_to_write_it(claude):
    edit = {"old_string": "start", "new_string": FLAW}
    calls = [
        *map(bash, WRITERS),
        tool("Edit", file_path="app.py", **edit),
        tool("MultiEdit", file_path="app.py", edits=[edit]),
        tool("mcp__github__create_review", comments=[{"body": FLAW}]),
    ]
    for call in calls:
        assert FLAW in claude([bash(DIFF)], [call], ["Saved."]).text, call


def test_a_review_is_kept_however_codex_tries_to_write_it(codex):
    assert codex([*map(shell, [DIFF, *WRITERS])], [say("Saved.")]).text.count(FLAW) == len(WRITERS)


def test_a_search_or_a_plan_is_no_part_of_the_answer(claude):
    looking = [
        bash("grep -rn 'is the raw query injectable' . 2>/dev/null"),
        bash("python3 -c 'from app import query; print(query(1) > 0)'"),
        tool("TodoWrite", todos=[{"content": FLAW, "status": "pending", "activeForm": "Checking"}]),
    ]
    assert claude([bash(DIFF)], looking, ["It is fine."]).text == "It is fine."
