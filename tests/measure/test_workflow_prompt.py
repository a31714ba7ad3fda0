"""A GitHub workflow as an agent's prompt: what is taken from it, what is refused, and what `init` finds."""

import json
import os
import textwrap

import pytest
from kit import Project
from use_cases import refused

from rategate.measure.workflow import as_run

ACTIONS = {"claude-code": "anthropics/claude-code-action@v1", "codex": "openai/codex-action@v1"}
REVIEW = "../../.github/workflows/review.yml"


def workflow(kind, inputs, on="pull_request", more=""):
    head = f"on: {on}\njobs:\n  review:\n    steps:\n      - run: make\n      - uses: {ACTIONS[kind]}\n        with:\n"
    return head + textwrap.indent(textwrap.dedent(inputs).strip(), " " * 10) + "\n" + more


def use(project, kind, text, **adapter):
    project.write(REVIEW, text)
    project.detector(prompt=f"../../{REVIEW}", adapter={"type": kind, "model": "m"} | adapter)


def taken(project):
    detector = project.head().domain.detectors["rev"]
    prompt, adapter = as_run(detector, detector.adapter)
    return prompt.decode(), list(adapter.args)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_claudes_prompt_and_arguments_are_those_of_the_step(project, encoding, line_end):
    inputs = """
        anthropic_api_key: ${{ secrets.KEY }}
        track_progress: false
        prompt: |
          Prüfe ${{github.repository}}#${{ github.event.pull_request.number }}:
          ${{ github.event.pull_request.title }}
        claude_args: |
          # it isn't cheap
          --model "m" --max-turns 9 \\
          --allowedTools "Bash(gh pr diff:*)"
    """
    text = workflow("claude-code", inputs).replace("\n", line_end)
    use(project, "claude-code", text.encode(encoding), args=["--effort", "low"])
    prompt, args = taken(project)
    assert prompt == "Prüfe example/project#1:\n{{title}}\n"
    assert args == ["--max-turns", "9", "--allowedTools", "Bash(gh pr diff:*)", "--effort", "low"]


def test_codexs_inputs_become_its_flags_and_their_files_are_hashed(project):
    inputs = """
        prompt-file: .github/review.md
        output-schema-file: "./schema.json"
        model: m
        effort: high
        codex-args: '["--config", "a=b c"]'
    """
    use(project, "codex", workflow("codex", inputs))
    hashes = set()
    for name, text in ((".github/review.md", "Old"), ("schema.json", "{}"), (".github/review.md", "New")):
        project.write(f"../../{name}", text)
        hashes.add(project.head().domain.detectors["rev"].settings_sha256)
    assert len(hashes) == 3
    prompt, args = taken(project)
    assert prompt == "New"
    assert args[:4] == ["--sandbox", "workspace-write", "--output-schema", "./schema.json"]
    assert args[4:] == ["--config", 'model_reasoning_effort="high"', "--config", "a=b c"]


@pytest.mark.parametrize(
    ("kind", "inputs", "more", "named"),
    [
        ("claude-code", "prompt: ${{ steps.diff.outputs.text }}", "", "${{ steps.diff.outputs.text }}"),
        ("claude-code", "prompt: x\nclaude_args: --model ${{ vars.MODEL }}", "", "${{ vars.MODEL }}"),
        ("claude-code", "prompt: x\nclaude_args: --model=other", "", "the model other"),
        ("claude-code", "prompt: x\nclaude_args: --append-system-prompt 'open", "", "No closing quotation"),
        ("claude-code", "prompt: x\nclaude_args: --append-system-prompt-file /etc/rules", "", "/etc/rules"),
        ("claude-code", "prompt: x\ntrack_progress: true", "", "`track_progress`"),
        ("claude-code", "prompt: x\nplugins: code-review@market", "", "`plugins`"),
        ("claude-code", "prompt: x", "env:\n  ANTHROPIC_MODEL: other\n", "ANTHROPIC_MODEL=other"),
        ("claude-code", "prompt: x", "env:\n  ANTHROPIC_MODEL: ${{ vars.M }}\n", "ANTHROPIC_MODEL="),
        ("claude-code", "prompt: x", f"      - uses: {ACTIONS['claude-code']}\n", "has 2 steps"),
        ("claude-code", "prompt: x", "env:\n  ANTHROPIC_MODEL: ${{ secrets.M }}\n", "ANTHROPIC_MODEL="),
        ("claude-code", "trigger_phrase: '@claude'", "", "has no `prompt`"),
        ("claude-code", "prompt: [x", "", "is no valid workflow"),
        ("codex", "prompt: x\nmodel: other", "", "the model other"),
        ("codex", "prompt: x\ncodex-args: -m other", "", "the model other"),
        ("codex", "prompt: x\ncodex-args: -c model='\"other\"'", "", "the model other"),
        ("codex", "prompt: x\ncodex-version: 0.1.2", "", "version 0.1.2"),
        ("codex", "prompt: x\nworking-directory: api", "", "`working-directory`"),
        ("codex", "prompt-file: .github", "", "`prompt-file` .github"),
        ("codex", "prompt-file: made-by-an-earlier-step.md", "", "made-by-an-earlier-step.md"),
    ],
)
def test_what_cannot_be_reproduced_is_refused_by_name(project, kind, inputs, more, named):
    use(project, kind, workflow(kind, inputs, more=more))
    with refused(named):
        taken(project)


@pytest.mark.parametrize("prompt", ["Follow @rules.md", '"Follow @rules.md"', "'@rules.md'", r'"Go.\n@rules.md\n"'])
def test_an_import_is_hashed_however_the_prompt_is_quoted(project, prompt):
    project.write("../../rules.md", "Rules")
    use(project, "claude-code", workflow("claude-code", f"prompt: {prompt}"))
    assert "rules.md" in project.head().domain.detectors["rev"].instructions.files


@pytest.mark.parametrize(
    ("script", "named"),
    [
        ("cp ci/rules.md ./AGENTS.md", "AGENTS.md"),
        ("cp -r ci/skills .agents/skills", ".agents"),
        ("cat ci/rules.md >> review.md", "review.md"),
    ],
)
def test_an_earlier_step_may_not_touch_what_the_agent_is_told(project, script, named):
    project.write("../../review.md", "Review.")
    inputs, env = "prompt-file: review.md", "env:\n  CODEX_API_KEY: ${{ secrets.KEY }}\n"
    use(project, "codex", workflow("codex", inputs, more=f"      - run: {script}\n{env}"))
    assert taken(project)[0] == "Review."
    use(project, "codex", workflow("codex", inputs).replace("run: make", f"run: {script}"))
    with refused(f"an earlier step names {named}"):
        taken(project)


def test_the_other_programs_action_is_no_step(project):
    use(project, "codex", workflow("claude-code", "prompt: x"))
    with refused("has 0 steps of openai/codex-action"):
        taken(project)


def test_a_cell_of_files_has_no_pull_request_to_review(project):
    use(project, "codex", workflow("codex", "prompt: x"))
    with refused("needs a scene"):
        project.plan()


@pytest.fixture
def new(tmp_path, monkeypatch):
    """A repository with no domain, and a `claude` that only prints a version."""
    (folder := tmp_path / "bin").mkdir()
    (folder / "claude").write_text("#!/bin/sh\necho 2.10.7\n")
    (folder / "claude").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.defpath}")
    project = Project(tmp_path / "new", "security")
    project.write("../../.github/workflows/mention.yml", workflow("claude-code", "trigger_phrase: x"))
    project.write("../../.github/workflows/triage.yml", workflow("claude-code", "prompt: x", on="[issues]"))
    project.write("../../.github/workflows/broken.yml", "{")
    return project


def init(project):
    return project.run("init", "--agent", "claude-code", "--model", "m")


def test_init_takes_the_one_workflow_that_reviews_and_lists_the_instructions(new):
    new.write(REVIEW, workflow("claude-code", "prompt: Review."))
    new.write("../../src/CLAUDE.md", "Rules")
    said = init(new)
    assert "is your workflow .github/workflows/review.yml" in said
    assert "hashed with the prompt: src/CLAUDE.md" in said
    assert "warning" not in said
    assert new.head().domain.detectors["reviewer"].prompt_path == ".github/workflows/review.yml"


def test_init_says_at_once_what_roll_would_refuse(new):
    new.write(REVIEW, workflow("claude-code", "prompt: x\nclaude_args: --model other"))
    assert "`roll` will refuse .github/workflows/review.yml: its step runs the model other" in init(new)


def test_init_does_not_choose_between_two_workflows(new):
    for name in ("one.yml", "two.yaml"):
        new.write(f"../../.github/workflows/{name}", workflow("claude-code", "prompt: x"))
    said = init(new)
    assert ".github/workflows/one.yml, .github/workflows/two.yaml" in said
    assert "in production in domains/security/detectors/reviewer/reviewer.prompt.txt" in said


def test_init_adds_one_detector_to_a_domain_and_changes_nothing_else(new):
    new.domain.rmdir()
    new.run("init", "mine")
    Project(new.root, "mine").write("judge.json", {"adapter": {"type": "codex", "model": "theirs"}})
    before = new.files()
    assert "rategate roll --budget 30 --detector claude-code" in init(new)
    after = new.files()
    assert before.items() < after.items()
    manifest = json.loads((new.root / "domains/mine/detectors/claude-code/detector.json").read_text())
    assert manifest["adapter"] == {"type": "claude-code", "model": "m", "version": "2.10"}
    init(new)
    assert new.files() == after


def test_init_finds_the_workflow_from_a_project_in_a_subfolder(new):
    new.write(REVIEW, workflow("claude-code", "prompt: Review."))
    new.commit()
    inner = Project(new.root / "tools", "security")
    inner.run("init", "--root", ".", "--agent", "claude-code", "--model", "m")
    detector = inner.head().domain.detectors["reviewer"]
    assert as_run(detector, detector.adapter)[0] == b"Review."
