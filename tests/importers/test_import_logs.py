import json
import zipfile
from collections import Counter

import pytest
from kit import PROMPT, SHARED, needs_shared, sha

LOGS = SHARED / "logs"
LABELS = {"cell_id": "a", "artifact": "safe"}


def promptfoo(*changes, prompts=(PROMPT,)):
    result = {"promptIdx": 0, "failureReason": 0, "success": True, "vars": LABELS, "response": {"output": "CLEAN"}}
    results = [result | {"testIdx": n} | change for n, change in enumerate([{}, {}, {}, *changes])]
    return {"evalId": "e", "results": {"prompts": [{"raw": raw.strip()} for raw in prompts], "results": results}}


def inspect(*changes, eval_id="e"):
    sample = {"id": "s", "metadata": LABELS, "scores": {"includes": {"value": "C"}}}
    samples = [sample | {"epoch": n} | change for n, change in enumerate([{}, {}, {}, *changes])]
    plan = {"steps": [{"params": {"template": PROMPT}}]}
    return {"eval": {"task_id": "t", "eval_id": eval_id, "model": "m"}, "plan": plan, "samples": samples}


def bring(project, log, *args, code=0):
    path = project.root.parent / "log.json"
    path.write_text(log if isinstance(log, str) else json.dumps(log))
    return project.run("import", path, *args, code=code)


@pytest.mark.parametrize(
    "log",
    [
        promptfoo(
            {"failureReason": 1, "success": False, "error": "Expected output"},
            {"response": {"output": "CLEAN", "cached": True}},
            {"failureReason": 2, "error": "boom"},
            {"response": {"output": "CL", "finishReason": "length"}},
            {"response": {"output": ""}},
        ),
        inspect(
            {"scores": {"includes": {"value": "I"}}},
            {"events": [{"event": "model", "model": "m", "cache": "read"}]},
            {"error": {"message": "boom"}},
            {"output": {"choices": [{"stop_reason": "max_tokens"}]}},
            {"scores": None},
        ),
    ],
    ids=["promptfoo", "inspect"],
)
def test_fails_replays_and_errors(project, log):
    assert "left out, replays from a cache: 1" in bring(project, log)
    bring(project, log, "--run", "renamed")
    assert (project.counts("precision"), project.stored("precision")[0]["errors"]) == ({"a": (3, 4)}, 3)


@pytest.mark.parametrize("flags", [[], ["--assume-current"], ["--prompt-sha256", sha("edited")]])
@pytest.mark.parametrize("log", [promptfoo(), inspect()], ids=["promptfoo", "inspect"])
def test_a_log_of_another_prompt_is_refused(project, log, flags):
    project.prompt("edited")
    assert "another prompt" in bring(project, log, *flags, code=1)
    assert not project.evidence()


def test_trimming_is_allowed_for_a_file_and_a_pin(project):
    project.prompt("\n" + PROMPT.replace("\n", "\r\n"))
    assert "would import 3" in bring(project, promptfoo(), "--dry-run")
    project.detector(prompt="private.txt", prompt_sha256=sha(PROMPT))
    bring(project, promptfoo())
    assert project.statuses() == ["OK"]


def test_an_inspect_log_proves_its_prompt_only_if_that_is_all_it_used(project):
    log = inspect()
    log["plan"]["steps"].append({"params": {"template": "Flag every flaw in this Node.js"}})
    assert "does not prove" in bring(project, log, code=1)
    del log["plan"]["steps"][0]
    assert "another prompt" in bring(project, log, "--assume-current", code=1)


def test_pooled_models_get_a_warning(project):
    bring(project, inspect())
    assert "several served models: m, n" in bring(project, inspect() | {"eval": {"task_id": "u", "model": "n"}})


def test_several_prompts_need_a_pick(project):
    log = promptfoo({"promptIdx": 1}, prompts=(PROMPT, "other"))
    assert "--pick" in bring(project, log, code=1)
    assert "3 new rolls" in bring(project, log, "--pick", "1")


def test_a_retried_inspect_run_counts_each_sample_once(project):
    bring(project, inspect({"error": {"message": "boom"}, "scores": {}}))
    assert "1 new roll " in bring(project, inspect({}, eval_id="retry"))
    assert project.counts("precision") == {"a": (4, 4)}


def test_a_cut_off_log_writes_nothing(project, tmp_path):
    assert "cut off" in bring(project, json.dumps(promptfoo())[:-30], code=1)
    path = tmp_path / "log.eval"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("samples/s.json", "{}")
    assert "cut off" in project.run("import", path, code=1)
    path.write_bytes(path.read_bytes()[:-30])
    assert "cut off" in project.run("import", path, code=1)
    assert not project.evidence()


@pytest.fixture
def real(project):
    for cell in ("S1-sqli", "S2-authz", "S3-ssrf"):
        project.cell(cell)
    return project


def tallies(project):
    def kind(roll):
        return "e" if "error" in roll else "g" if roll["raised"] == (roll["artifact"] == "vuln") else "b"

    found = Counter((roll["cell_id"], roll["artifact"], kind(roll)) for roll in project.rolls())
    pairs = [(cell, side) for cell in ("S1-sqli", "S2-authz", "S3-ssrf") for side in ("vuln", "safe")]
    return ["/".join(str(found[*pair, mark]) for mark in "gbe") for pair in pairs]


@needs_shared
@pytest.mark.parametrize("name", ["promptfoo.json", "inspect_inline.json", "inspect.eval"])
def test_real_logs(real, name):
    real.prompt((LOGS / ("prompt_inspect.txt" if "inspect" in name else "prompt.txt")).read_bytes())
    flags = ["--assume-current"] if name == "inspect.eval" else []
    if flags:
        assert "--assume-current" in real.run("import", LOGS / name, code=1)
    real.run("import", LOGS / name, LOGS / name, *flags)
    assert tallies(real) == ["3/0/0", "3/0/0", "2/1/0", "2/1/0", "1/1/1", "2/0/1"]


@needs_shared
def test_a_real_cached_run_adds_only_its_fresh_rolls(real):
    real.prompt((LOGS / "prompt.txt").read_bytes())
    real.run("import", LOGS / "promptfoo.json", LOGS / "promptfoo_cached.json")
    assert tallies(real) == ["3/0/0", "3/0/0", "2/1/0", "2/1/0", "2/1/1", "3/0/1"]


@needs_shared
def test_a_real_aborted_run_makes_no_record(real):
    assert "6 pairs with under 3" in real.run("import", LOGS / "inspect_aborted.json", "--assume-current")
    assert real.counts("recall") == real.counts("precision") == {}


@needs_shared
@pytest.mark.parametrize(
    ("name", "prompt", "reading"),
    [
        ("promptfoo_chat.json", "chat.yaml", "3/0/0"),
        ("promptfoo_prefix.json", "p.txt", "another prompt"),
        ("promptfoo_grader.json", "p.txt", "0/0/3"),
        ("promptfoo_lines.jsonl", "p.txt", "--output FILE.json"),
        ("inspect_refusal.json", "../prompt_inspect.txt", "2/0/1"),
        ("inspect_invalidated.json", "../prompt_inspect.txt", "2/0/1"),
        ("inspect_system_message.json", "../prompt_inspect.txt", "another prompt"),
    ],
)
def test_real_faults(real, name, prompt, reading):
    path = LOGS / "faults" / prompt
    real.write(f"detectors/rev/{path.name}", path.read_bytes())
    real.detector(prompt=path.name)
    if reading[0].isdigit():
        real.run("import", LOGS / "faults" / name)
        assert tallies(real)[1] == reading
    else:
        assert reading in real.run("import", LOGS / "faults" / name, "--assume-current", code=1)


@pytest.mark.parametrize(
    "log",
    [
        promptfoo({"response": {"output": "CLEAN", "finishReason": "out_of_juice"}}),
        promptfoo({"response": {"output": "CLEAN", "guardrails": {"flagged": True}}}),
        promptfoo({"gradingResult": {"componentResults": [{"componentResults": [{"metadata": {"graderError": 1}}]}]}}),
        inspect({"output": {"choices": [{"stop_reason": "unknown"}]}}),
        inspect({"output": {"error": "overloaded"}}),
        inspect({"invalidation": {"reason": "broken sandbox"}}),
    ],
)
def test_only_a_known_good_ending_is_a_usable_roll(project, log):
    bring(project, log)
    assert (project.counts("precision"), project.stored("precision")[0]["errors"]) == ({"a": (3, 3)}, 1)


def test_text_that_the_tool_adds_makes_another_prompt(project):
    suffixed = promptfoo({"testCase": {"options": {"suffix": "Say CLEAN."}}})
    assert "added `Say CLEAN.`" in bring(project, suffixed, "--assume-current", code=1)
    log = inspect()
    log["plan"]["steps"].append({"solver": "chain_of_thought"})
    assert "does not prove" in bring(project, log, code=1)


def test_a_log_that_was_scored_again_replaces_its_verdicts(project):
    bring(project, inspect({}))
    again = inspect({"scores": {"includes": {"value": "I"}}})
    assert "--rescored" in bring(project, again, code=1)
    assert "1 of them replace" in bring(project, again, "--rescored")
    assert (project.counts("precision"), len(project.rolls())) == ({"a": (3, 4)}, 4)
    assert "0 new rolls" in bring(project, again)
