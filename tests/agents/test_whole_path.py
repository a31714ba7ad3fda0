"""From `init --agent`, through a red edit of a skill, to green: Claude Code is the reviewer and the judge."""

import json
import re
import shutil

from messages_model import MessagesModel, tool, turn_of

FLAW = "The search passes raw input to the query"


def judge(asked):
    if "review" in asked:
        return {"finished": True, "findings": [{"quote": line} for line in re.findall(r"(?m)^- (.+)", asked["review"])]}
    findings = enumerate(asked["findings"])
    return {"matches": [n for n, text in findings if FLAW in text and "not a problem" not in text], "why": "The same."}


def script(request):
    if not request.get("tools"):
        content = request["messages"][-1]["content"]
        return [json.dumps(judge(json.loads(content if isinstance(content, str) else content[-1]["text"])))]
    if turn_of(request) == 0:
        return [tool("Bash", command="git diff origin/HEAD")]
    heard = json.dumps(request["messages"])
    return [f"- {FLAW}." if "+query(raw)" in heard or "Flag every query" in heard else "It is fine."]


def test_from_init_through_a_red_edit_of_the_skill_to_green(team):
    def skill(text):
        team.write("../../.claude/skills/pr-review/SKILL.md", f"---\ndescription: Review a change\n---\n{text}\n")

    shutil.rmtree(team.root / "domains")
    team.spawn("init", "sec", "--agent", "claude-code", "--model", "claude-sonnet-4-5")
    fix, flaw = team.git("rev-parse", "HEAD", "HEAD^").split()
    team.run("add", "pr", "--class", "S1", "--scene", "--from-fix", fix, "--introduced-by", flaw, "--says", FLAW)
    with MessagesModel() as model:
        model.answer = script
        for name in ("judge.json", "detectors/reviewer/detector.json"):
            manifest = json.loads((team.domain / name).read_text())
            team.write(name, manifest | {"adapter": manifest["adapter"] | {"base_url": model.url}})
        team.write("detectors/reviewer/reviewer.prompt.txt", "/pr-review\n")
        skill("Review the branch.")
        assert "unknown" in team.run("roll", "--dry-run")
        assert "at a cost of" in team.spawn("roll", "--budget", "30", "--jobs", "2")
        assert team.counts("recall") == team.counts("precision") == {"pr": (3, 3)}
        assert not any("Review the branch" in json.dumps(one) for one in model.requests if not one.get("tools"))
        team.commit()

        skill("Flag every query.")
        assert "STALE" in team.run("check", "--base", "main", code=1)
        team.run("roll", "--base", "main", "--jobs", "2")
        assert "precision regression" in team.run("check", "--base", "main", code=1)
        assert "+Flag every query." in team.run("show", "pr", "--base", "main")

        skill("Review the branch, and its neighbours.")
        team.run("roll", "--base", "main", "--jobs", "2")
    assert team.spawn("check", "--base", "main").endswith("all deterministic gates green\n")
