"""Which files of today's tree are an agent's instructions. `tests/agents/` holds these rules against the programs."""

import json
import shutil

import pytest

from rategate.gate.instructions import named_paths
from rategate.gate.loading import load_domain
from rategate.gate.tree import Tree
from rategate.history.commit import Commit, CommitTree

HIDDEN = "---\nname: ship\ndisable-model-invocation: true\n---\nFollow @docs/ship.md\n"
HOOKS = {"Stop": [{"hooks": [{"type": "command", "command": "make lint"}]}]}
SETTINGS = ".claude/settings.json"


def domain_with(project, files, kind="claude-code", **keys):
    for name, content in files.items():
        project.write(f"../../{name}", content)
    project.detector(adapter={"type": kind, "model": "m", **keys})
    return load_domain(Tree(project.root), "sec")


def agent(project, files, **keys):
    domain = domain_with(project, files, **keys)
    assert domain.blockers == []
    return domain.detectors["rev"]


def found(project, files, **keys):
    return set(agent(project, files, **keys).instructions.files)


def blank(names):
    return dict.fromkeys(names.split(), "rules")


def test_each_program_gets_its_own_files_at_any_depth(project):
    claude = blank("CLAUDE.md src/CLAUDE.md src/.claude/rules/a.md REVIEW.md src/REVIEW.md")
    codex = blank("AGENTS.md src/AGENTS.md src/AGENTS.override.md .agents/skills/a/SKILL.md .codex/config.toml")
    others = blank("GEMINI.md CLAUDE.local.md .claude/hooks/a.sh domains/sec/detectors/rev/cells/AGENTS.md")
    assert found(project, claude | codex | others) == set(claude)
    assert found(project, {}, kind="codex") == set(codex)


def test_claude_code_takes_agents_md_only_where_there_is_no_claude_md(project):
    files = blank("AGENTS.md src/AGENTS.md lib/CLAUDE.md")
    assert found(project, files | blank("lib/AGENTS.md")) == set(files)
    assert found(project, blank(".claude/CLAUDE.md")) == {".claude/CLAUDE.md", "lib/CLAUDE.md"}


def test_what_git_ignores_is_left_out_unless_it_is_tracked(project):
    files = blank("node_modules/a/CLAUDE.md .claude/cache/a.md notes.md kept/CLAUDE.md")
    files |= {".gitignore": "node_modules\ncache/\nnotes.md\nkept\n", "CLAUDE.md": "@notes.md"}
    project.commit()
    assert found(project, files) == {"CLAUDE.md"}
    project.git("add", "-f", "kept")
    assert found(project, {}) == {"CLAUDE.md", "kept/CLAUDE.md"}


def test_a_commit_and_a_folder_without_git_give_the_same_hash(project):
    (project.root / "CLAUDE.md").symlink_to("AGENTS.md")
    (project.root / ".claude").symlink_to("shared")
    today = agent(project, {"AGENTS.md": "@docs/a.md", **blank("docs/a.md shared/rules/a.md src/CLAUDE.md")})
    assert set(today.instructions.files) == {"CLAUDE.md", "docs/a.md", ".claude/rules/a.md", "src/CLAUDE.md"}
    project.commit()
    committed = load_domain(CommitTree(project.root, Commit(project.root, "HEAD")), "sec").detectors["rev"]
    assert committed.settings == today.settings
    shutil.rmtree(project.root / ".git")
    assert agent(project, {}).settings == today.settings


@pytest.mark.parametrize(
    "text",
    ["@a b.md", "See @a b.md.", "**@a b.md**", "- @./a b.md#style\r\n", "[@a b.md](x)", "\ufeff@a b.md", "_@a b.md_,"],
)
def test_an_import_as_people_write_it(project, text):
    assert "a b.md" in found(project, {"CLAUDE.md": text.replace("a b", "a\\ b"), "a b.md": ""})


@pytest.mark.parametrize("text", ["`@a.md`", "```\n@a.md\n```", "<!-- @a.md -->", "me@a.md", "@/lib/db @docs @alice"])
def test_what_is_no_import(project, text):
    assert found(project, {"CLAUDE.md": text, **blank("a.md docs/b.md")}) == {"CLAUDE.md"}


def test_imports_are_followed_from_each_file_and_from_the_prompt(project):
    project.prompt("Follow @p.md")
    files = {"CLAUDE.md": "@docs/a.md @gone.md", "docs/a.md": "@b.md @../CLAUDE.md", "docs/b.md": "", "p.md": ""}
    instructions = agent(project, files | blank("b.md")).instructions
    assert set(instructions.files) == set(files)
    assert list(filter(instructions.is_essential, [*files, "gone.md", "src/REVIEW.md"])) == ["p.md", "src/REVIEW.md"]
    assert instructions.claims("gone.md")
    assert not instructions.claims("b.md")


def test_a_skills_other_pages_import_nothing(project):
    files = {".claude/skills/a/SKILL.md": "", ".claude/skills/a/usage.md": "Write @~/notes.md to import it."}
    assert found(project, files) == set(files)


def test_what_a_link_imports_is_copied_to_where_the_links_copy_will_look(project):
    (project.root / "CLAUDE.md").symlink_to("docs/main.md")
    detector = agent(project, {"docs/main.md": "@a.md", "docs/a.md": "meant", "a.md": "other"})
    assert detector.instructions.files["a.md"] == b"meant"


@pytest.mark.parametrize(
    ("text", "keys", "words"),
    [
        ("@~/.claude/mine.md", {}, "outside the repository"),
        ("@../rules.md", {}, "outside the repository"),
        ("@/srv/rules.md", {}, "outside the repository"),
        ("", {"args": ["--append-system-prompt-file", "/srv/rules.md"]}, "not a path in the repository"),
        ("", {"args": ["--plugin-dir=../plugin"]}, "not a path in the repository"),
        ("", {"args": ["--add-dir", "src", "../other"]}, "not a path in the repository"),
        ("", {"args": ["--system-prompt-file", "gone.md"]}, "`gone.md` names no file"),
        ("", {"instructions": ["docs/*.md"]}, "`docs/*.md` names no file"),
    ],
)
def test_what_cannot_be_hashed_is_refused(project, text, keys, words):
    [problem] = domain_with(project, {"CLAUDE.md": text}, **keys).blockers
    assert words in problem.what


def test_a_list_replaces_the_search_and_is_followed(project):
    files = {"docs/a.md": "@../b.txt", **blank("b.txt REVIEW.md")}
    assert found(project, files, instructions=["CLAUDE.md", ".claude", "docs/*.md"]) == {"docs/a.md", "b.txt"}
    assert found(project, {}, instructions=[]) == set()


def test_the_files_that_args_name(project):
    files = blank("schema.json sys.md plugin/skills/a/SKILL.md")
    args = ["review", "--output-schema=./schema.json", "-c", 'model_instructions_file="sys.md"']
    args += ["--plugin-dir", "plugin", "--settings", '{"a": "b=c"}', "--add-dir", "review"]
    instructions = agent(project, files | blank("review/app.py"), kind="codex", args=args).instructions
    assert set(instructions.files) == set(files)
    assert all(map(instructions.is_essential, [*files, "plugin/gone.md"]))


@pytest.mark.parametrize(
    ("args", "paths"),
    [
        (["-cmodel_instructions_file=sys.md"], ["sys.md"]),
        (['-c=model_instructions_file="sys.md"'], ["sys.md"]),
        (["--config=model_instructions_file = 'sys.md'"], ["sys.md"]),
        (["-idocs/layers.png"], ["docs/layers.png"]),
        (["-cmodel_reasoning_effort=high", "--append-system-prompt", "-ignore all tests."], []),
    ],
)
def test_a_flag_names_its_file_however_the_two_are_joined(args, paths):
    assert named_paths(args) == paths


@pytest.mark.parametrize("cd", [["--cd", "src"], ["--cd=./src/"], ["-C", "src"], ["-C=src"], ["-Csrc"]])
def test_codex_reads_a_settings_file_from_its_working_folder_and_a_flags_from_the_top(project, cd):
    args = ["-c", 'model_instructions_file="sys.md"', *cd, "--output-schema", "s.json"]
    files = blank("sys.md s.json src/sys.md src/s.json")
    assert found(project, files, kind="codex", args=args) == {"src/sys.md", "s.json"}


def test_the_files_that_a_workflow_names(project):
    step = 'prompt-file: .github/review.md\ncodex-args: \'["--output-schema", "s.json"]\'\nrun: x --body-file out.md'
    for name, text in {".github/workflows/r.yml": step, **blank(".github/review.md s.json")}.items():
        project.write(f"../../{name}", text)
    project.detector(prompt="../../../../.github/workflows/r.yml", adapter={"type": "codex", "model": "m"})
    assert set(project.head().domain.detectors["rev"].instructions.files) == {".github/review.md", "s.json"}


@pytest.mark.parametrize("prompt", ["/deploy", "/ship now"])
def test_a_skill_that_the_model_cannot_invoke_counts_only_if_the_prompt_names_it(project, prompt):
    files = {".claude/skills/deploy/SKILL.md": HIDDEN, **blank(".claude/skills/deploy/run.sh docs/ship.md")}
    project.prompt("/deploy-check")
    assert found(project, files) == set()
    project.prompt(prompt)
    instructions = agent(project, {}).instructions
    assert set(instructions.files) == set(files)
    assert all(map(instructions.is_essential, files))


@pytest.mark.parametrize("indent", [None, 2, 4, "\t"])
def test_settings_that_cannot_reach_a_review_change_no_hash(project, indent):
    plain = {"language": "French", "permissions": {"allow": ["Read"]}, "env": {"MAX_THINKING_TOKENS": "0"}}
    more = plain | {"hooks": HOOKS, "apiKeyHelper": "make key", "model": "opus"}
    more["env"] = plain["env"] | {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1", "NODE_OPTIONS": "-r ./a.js"}
    more["permissions"] = plain["permissions"] | {"defaultMode": "plan"}
    written = json.dumps(plain, indent=indent)
    before = agent(project, {SETTINGS: written})
    after = agent(project, {SETTINGS: json.dumps(more, indent=indent), **blank(".mcp.json .claude/hooks/a.sh")})
    assert after.instructions.files == {SETTINGS: written.encode()}
    assert after.settings_sha256 == before.settings_sha256
    assert after.instructions.left_out[:3] == (".claude/hooks", ".mcp.json", f"`hooks` in {SETTINGS}")


def test_settings_with_only_hooks_are_no_file_and_an_unknown_key_is_hashed(project):
    assert found(project, {SETTINGS: {"hooks": HOOKS, "env": {"PATH": "bin"}}}) == set()
    files = agent(project, {SETTINGS: {"hooks": HOOKS, "later": [1]}}).instructions.files
    assert json.loads(files[SETTINGS]) == {"later": [1]}
    [problem] = domain_with(project, {SETTINGS: "{"}).blockers
    assert problem.path == SETTINGS


@pytest.mark.parametrize(
    "text", ['@"a.md"', "```\n@a.md\n```", "`x @a.md y`", "<!-- @a.md -->", "(see @a.md)", "@a.md。", "!`cat a.md`"]
)
def test_a_prompt_or_a_command_takes_in_a_file_that_it_names_anywhere(project, text):
    assert "a.md" in found(project, {".claude/commands/go.md": text, "a.md": ""})
    project.prompt(text)
    assert agent(project, {".claude/commands/go.md": ""}).instructions.is_essential("a.md")


@pytest.mark.parametrize(
    "files",
    [
        {"CLAUDE.md": "\\` @a.md \\`"},
        {"CLAUDE.md": "```x``` y\n@a.md\n\n```\ncode\n```"},
        {"CLAUDE.md": "@.claude/notes.md", ".claude/notes.md": "@../a.md"},
        {"CLAUDE.md": "@.claude/hooks/README.md", ".claude/hooks/README.md": "@../../a.md"},
        {"src/domains/shop/solutions/CLAUDE.md": "@../../../../a.md"},
        {"CLAUDE.md": "", "AGENTS.md": "@a.md"},
        {"CLAUDE.md": "rules", "AGENTS.md": "@a.md", SETTINGS: {"claudeMdExcludes": ["**/CLAUDE.md"]}},
        {".claude/agents/r.md": "---\ninitialPrompt: see @a.md\n---\n"},
    ],
)
def test_roundabout_ways_by_which_claude_code_loads_a_file(project, files):
    assert "a.md" in found(project, files | {"a.md": ""})


@pytest.mark.parametrize(
    ("prompt", "args"), [("Use the audit skill.", []), ("Ask @agent-audit.", []), ("Review.", ["--agent", "audit"])]
)
def test_a_skill_or_subagent_that_is_named_in_any_way_is_essential(project, prompt, args):
    project.prompt(prompt)
    files = blank(".claude/agents/audit.md .claude/skills/audit/SKILL.md")
    instructions = agent(project, files, args=args).instructions
    assert all(map(instructions.is_essential, files))
    assert not instructions.is_essential(".claude/agents/other.md")


def test_codex_loads_the_fallback_names_that_args_give(project):
    files, args = blank("TEAM.md src/TEAM.md"), ["-c", 'project_doc_fallback_filenames=["TEAM.md"]']
    instructions = agent(project, files, kind="codex", args=args).instructions
    assert set(instructions.files) == set(files)
    assert instructions.claims("old/TEAM.md")
