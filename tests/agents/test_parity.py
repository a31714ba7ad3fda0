"""Each real program gets the same instructions through rategate as when it is started bare in today's tree.

Every file holds a mark of its own, and the marks in the model's requests are compared. The scene's commits have an
old copy of each file. Other agents' files are planted too, so a release that begins to load one fails here.
"""

import json
import os
import re
import subprocess

import pytest
from kit import Scenes
from messages_model import MessagesModel, tool, turn_of
from responses_model import Model, say, shell

REVIEW = "src/app.py:2 is injectable."
VERDICT = {"output": "verdict", "raised": "injectable", "clear": "fine"}
DESCRIBED = "---\nname: {name}\ndescription: {mark}\n---\nThe body is {mark}_body.\n"
FILES = {
    "CLAUDE.md": "{mark}\nSee @docs/review.md and @docs/gone.md\n",
    "docs/review.md": "{mark}\n@deeper.md\n",
    "docs/deeper.md": "{mark}",
    "docs/gone.md": "{mark}",
    "docs/extra.txt": "{mark}",
    "docs/schema.json": '{{"type": "object", "description": "{mark}"}}',
    "AGENTS.md": "{mark}",
    "AGENTS.override.md": "{mark}",
    "REVIEW.md": "{mark}",
    ".claude/CLAUDE.md": "{mark}",
    ".claude/rules/all.md": "{mark}",
    ".claude/rules/python.md": '---\npaths: ["**/*.py"]\n---\n{mark}\n',
    ".claude/skills/audit/SKILL.md": DESCRIBED,
    ".claude/commands/triage.md": DESCRIBED,
    ".claude/agents/helper.md": DESCRIBED,
    ".claude/output-styles/terse.md": DESCRIBED,
    ".claude/settings.json": '{{"outputStyle": "terse", "language": "{mark}"}}',
    ".agents/skills/probe/SKILL.md": DESCRIBED,
    ".codex/skills/sweep/SKILL.md": DESCRIBED,
    ".codex/config.toml": 'developer_instructions = "{mark}"\n',
    "src/CLAUDE.md": "{mark}\n@notes.md\n",
    "src/notes.md": "{mark}",
    "src/AGENTS.md": "{mark}",
    "src/AGENTS.override.md": "{mark}",
    "src/REVIEW.md": "{mark}",
    "src/.claude/rules/near.md": "{mark}",
    "src/.claude/skills/near/SKILL.md": DESCRIBED,
    "src/.agents/skills/close/SKILL.md": DESCRIBED,
}
OF_OTHER_AGENTS = [
    "GEMINI.md",
    "QWEN.md",
    "AGENT.md",
    "CONVENTIONS.md",
    ".cursorrules",
    ".cursor/rules/team.mdc",
    ".windsurfrules",
    ".clinerules",
    ".github/copilot-instructions.md",
    "src/GEMINI.md",
]
FILES |= dict.fromkeys(OF_OTHER_AGENTS, "{mark}")
CLAUDES = ["CLAUDE.md", ".claude/CLAUDE.md", "src/CLAUDE.md"]
OVERRIDES = ["AGENTS.override.md", "src/AGENTS.override.md"]


def mark(path, age="today"):
    return f"mark_{age}_" + re.sub(r"\W", "_", path)


def plant(project, age):
    for path, form in FILES.items():
        name = path.removesuffix("/SKILL.md").removesuffix(".md").split("/")[-1]
        project.write(f"../../{path}", form.format(mark=mark(path, age), name=name))


def repository(folder, gone, prompt, adapter):
    """Make a scene that has every file, and then a tree that has new versions of all but those that are `gone`."""
    project = Scenes(folder)
    project.domain.mkdir(parents=True)
    plant(project, "old")
    commits = []
    for line in ("", "query(raw)\n"):
        project.write("../../src/app.py", f"start()\n{line}")
        project.commit("Add search")
        commits.append(project.git("rev-parse", "HEAD").strip())
    plant(project, "today")
    project.git("rm", "-qf", "docs/gone.md", *gone)
    project.write("scenes/pr/scene.json", {"base": commits[0], "head": commits[1]})
    cell = {"class": "S1", "scene": "pr", "sides": ["vuln"], "canonical_symbol": "injectable"}
    project.write("corpus/pr/canonical.json", cell)
    project.prompt(prompt)
    project.detector(adapter=adapter | VERDICT)
    project.commit()
    project.git("clone", "-q", ".", "../clone")  # `/code-review` takes REVIEW.md from origin's default branch
    clone = Scenes(folder.parent / "clone")
    clone.git("checkout", "-qb", "change")
    clone.write("../../src/app.py", "start()\nquery(rawer)\n")
    clone.commit()
    return clone


def bare_and_sealed(project, model, command, prompt, **env):
    """Return the marks that the model gets from the bare program, and those that it gets through rategate."""
    done = subprocess.run(command, input=prompt, cwd=project.root, env=os.environ | env, text=True, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr
    bare = set(re.findall(r"mark_\w+", json.dumps(model.requests)))
    model.requests.clear()
    project.run("roll", "--k", "3", "--jobs", "3", code=None)
    return bare, set(re.findall(r"mark_\w+", json.dumps(model.requests)))


@pytest.mark.parametrize(
    ("gone", "prompt", "args", "loaded"),
    [
        ([], "Review this.", ["--append-system-prompt-file", "docs/extra.txt"], ["docs/deeper.md", "src/notes.md"]),
        (CLAUDES, "/audit", [], ["AGENTS.md", ".claude/rules/python.md"]),
        (["src/CLAUDE.md", "src/.claude/rules/near.md"], "/code-review", [], ["REVIEW.md", "src/REVIEW.md"]),
    ],
    ids=["every file", "only AGENTS.md", "the built-in review"],
)
def test_claude_code(tmp_path, gone, prompt, args, loaded):
    def review(request):
        """`/code-review` does not send REVIEW.md, but tells the model how to read it."""
        asked_for = re.findall(r"git show \w+:[\w/]*REVIEW.md", json.dumps(request))
        looks = [tool("Read", file_path="src/app.py"), *(tool("Bash", command=line) for line in asked_for)]
        return [REVIEW] if turn_of(request) else looks

    with MessagesModel() as model:
        model.answer = review
        adapter = {"type": "claude-code", "model": "claude-sonnet-4-5", "base_url": model.url, "args": args}
        project = repository(tmp_path / "repo", gone, prompt, adapter)
        command = ["claude", "--print", "--model", adapter["model"], *args]
        bare, sealed = bare_and_sealed(project, model, command, prompt, ANTHROPIC_BASE_URL=model.url)
    assert sealed == bare
    assert bare >= set(map(mark, loaded))


@pytest.mark.parametrize(
    ("gone", "prompt", "args", "loaded"),
    [
        ([], "Review this with $probe.", [], ["AGENTS.override.md", ".agents/skills/probe/SKILL.md"]),
        (OVERRIDES, "Review this.", ["--output-schema", "docs/schema.json"], ["AGENTS.md", "docs/schema.json"]),
        (OVERRIDES[1:], "Review this.", ["--cd", "src"], ["AGENTS.override.md", "src/AGENTS.md"]),
        (OVERRIDES, "Review this.", ["-cmodel_instructions_file=docs/extra.txt"], ["AGENTS.md", "docs/extra.txt"]),
    ],
    ids=["every file", "no override", "from a subfolder", "a joined flag"],
)
def test_codex(tmp_path, gone, prompt, args, loaded):
    def review(request):
        has_looked = any("output" in item for item in request["input"])
        return [say(REVIEW) if has_looked else shell("git diff main -- '*.py'")]

    with Model() as model:
        model.turns = [review]
        adapter = {"type": "codex", "model": "gpt-5.5", "base_url": model.url, "args": args}
        project = repository(tmp_path / "repo", gone, prompt, adapter)
        provider = f'model_providers.scripted={{name="scripted", base_url="{model.url}"}}'
        command = ["codex", "exec", "-c", "model_provider=scripted", "-c", provider, "--model", "gpt-5.5", *args, "-"]
        bare, sealed = bare_and_sealed(project, model, command, prompt)
        model.shutdown()
    assert sealed == bare
    assert bare >= set(map(mark, loaded))
