import json
import shutil
import zipfile
from collections import Counter

import pytest
from kit import PROMPT, SHARED, needs_shared, sha
from use_cases import new_rolls, refused

from rategate.cli.import_ import imported_lines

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


def bring(project, log, **options):
    path = project.root.parent / "log.json"
    path.write_text(log if isinstance(log, str) else json.dumps(log))
    return project.bring(path, **options)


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
    assert bring(project, log).batch.skipped["replays from a cache"] == 1
    bring(project, log, run="renamed")
    assert (project.counts("precision"), project.stored("precision")[0]["errors"]) == ({"a": (3, 4)}, 3)


@pytest.mark.parametrize("options", [{}, {"assume_current": True}, {"prompt_sha256": sha("edited")}])
@pytest.mark.parametrize("log", [promptfoo(), inspect()], ids=["promptfoo", "inspect"])
def test_a_log_of_another_prompt_is_refused(project, log, options):
    project.prompt("edited")
    with refused("another prompt"):
        bring(project, log, **options)
    assert not project.evidence()


def test_trimming_is_allowed_for_a_file_and_a_pin(project):
    project.prompt("\n" + PROMPT.replace("\n", "\r\n"))
    assert new_rolls(bring(project, promptfoo())) == 3
    shutil.rmtree(project.domain / "rolls")
    project.records("precision")
    project.detector(prompt="private.txt", prompt_sha256=sha(PROMPT))
    bring(project, promptfoo())
    assert project.statuses() == ["OK"]


def test_an_inspect_log_proves_its_prompt_only_if_that_is_all_it_used(project):
    log = inspect()
    log["plan"]["steps"].append({"params": {"template": "Flag every flaw in this Node.js"}})
    with refused("does not prove"):
        bring(project, log)
    del log["plan"]["steps"][0]
    with refused("another prompt"):
        bring(project, log, assume_current=True)


def test_pooled_models_get_a_warning(project):
    bring(project, inspect())
    imported = bring(project, inspect() | {"eval": {"task_id": "u", "model": "n"}})
    assert "several served models: m, n" in "\n".join(imported_lines(imported))


def test_several_prompts_need_a_pick(project):
    log = promptfoo({"promptIdx": 1}, prompts=(PROMPT, "other"))
    with refused("--pick"):
        bring(project, log)
    assert new_rolls(bring(project, log, pick=1)) == 3


def test_a_retried_inspect_run_counts_each_sample_once(project):
    bring(project, inspect({"error": {"message": "boom"}, "scores": {}}))
    assert new_rolls(bring(project, inspect({}, eval_id="retry"))) == 1
    assert project.counts("precision") == {"a": (4, 4)}


def test_a_cut_off_log_writes_nothing(project, tmp_path):
    with refused("cut off"):
        bring(project, json.dumps(promptfoo())[:-30])
    path = tmp_path / "log.eval"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("samples/s.json", "{}")
    with refused("cut off"):
        project.bring(path)
    path.write_bytes(path.read_bytes()[:-30])
    with refused("cut off"):
        project.bring(path)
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
    unproven = name == "inspect.eval"
    if unproven:
        with refused("--assume-current"):
            real.bring(LOGS / name)
    real.bring(LOGS / name, LOGS / name, assume_current=unproven)
    assert tallies(real) == ["3/0/0", "3/0/0", "2/1/0", "2/1/0", "1/1/1", "2/0/1"]


@needs_shared
def test_a_real_cached_run_adds_only_its_fresh_rolls(real):
    real.prompt((LOGS / "prompt.txt").read_bytes())
    real.bring(LOGS / "promptfoo.json", LOGS / "promptfoo_cached.json")
    assert tallies(real) == ["3/0/0", "3/0/0", "2/1/0", "2/1/0", "2/1/1", "3/0/1"]


@needs_shared
def test_a_real_aborted_run_makes_no_record(real):
    imported = real.bring(LOGS / "inspect_aborted.json", assume_current=True)
    assert [tally.makes_record for tally in imported.tallies.values()] == [False] * 6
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
        real.bring(LOGS / "faults" / name)
        assert tallies(real)[1] == reading
    else:
        with refused(reading):
            real.bring(LOGS / "faults" / name, assume_current=True)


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
    with refused("added `Say CLEAN.`"):
        bring(project, suffixed, assume_current=True)
    log = inspect()
    log["plan"]["steps"].append({"solver": "chain_of_thought"})
    with refused("does not prove"):
        bring(project, log)


def test_a_log_that_was_scored_again_replaces_its_verdicts(project):
    bring(project, inspect({}))
    again = inspect({"scores": {"includes": {"value": "I"}}})
    with refused("--rescored"):
        bring(project, again)
    assert len(bring(project, again, rescored=True).batch.replaced["rev"]) == 1
    assert (project.counts("precision"), len(project.rolls())) == ({"a": (3, 4)}, 4)
    assert new_rolls(bring(project, again)) == 0


NO_GRADE = {"value": "I", "explanation": "Grade not found in model output: hm"}
FAILED = {"failureReason": 1, "success": False}


@pytest.mark.parametrize(
    ("log", "errors"),
    [
        (inspect({"scores": {"includes": NO_GRADE}}), 1),
        (promptfoo(FAILED | {"gradingResult": {"reason": "Could not extract JSON from llm-rubric response"}}), 1),
        (promptfoo(FAILED | {"gradingResult": {"componentResults": [{"reason": "API error: 500"}]}}), 1),
        (promptfoo({"response": {"output": "CLEAN", "tokenUsage": {"total": 9, "cached": 9}}}), 0),
    ],
)
def test_a_graders_failure_and_an_unmarked_replay_are_no_verdict(project, log, errors):
    bring(project, log)
    [stored] = project.stored("precision")
    assert stored["catches"] == 3
    assert stored["k"] == 3
    assert stored["errors"] == errors
