import json
import shutil
import sys

import psutil
import pytest
from kit import PROMPT
from use_cases import refused, words_of

SCANNER = "import json, sys\nprint(json.dumps(['runQuery'] if 'raw' in sys.stdin.read() else []))"


def test_what_a_command_sees(project):
    project.write("detectors/rev/rules/a.md", "rule")
    project.script(
        "import glob, json, os, sys\n"
        "seen = [sorted(glob.glob('**/*.*', recursive=True)), sys.stdin.read(), os.environ['MINE'], sys.argv[3]]\n"
        "seen += [open(path).read() for path in sys.argv[1:3]]\n"
        "print(json.dumps({'findings': [], 'seen': seen}))",
        *("{path}", "{prompt_file}", "$(echo no); {other}"),
    )
    manifest = json.loads((project.domain / "detectors/rev/detector.json").read_text())
    project.detector(**manifest, binds=["rules/a.md"])
    project.cell("c", twin=False, file="src/db.ts")
    project.roll("c", env={"MINE": "yes"})
    code = "runQuery(raw); // c\n"
    expected = [["rules/a.md", "src/db.ts"], f"{PROMPT}\n\n{code}", "yes", "$(echo no); {other}", code, PROMPT]
    assert json.loads(project.rolls()[0]["answer"])["seen"] == expected


def test_a_folders_files_follow_one_another(project):
    project.write("corpus/c/canonical.json", {"class": "S1", "canonical_symbol": "x"})
    project.write("corpus/c/vuln/b/two.ts", "two\n")
    project.write("corpus/c/vuln/a.ts", "one\n")
    project.prompt("{{artifact}}")
    project.script("import json, sys\nprint(json.dumps([sys.stdin.read()]))")
    project.roll("c")
    assert project.rolls()[0]["findings"] == [
        {"text": "--- artifact/a.ts ---\none\n\n--- artifact/b/two.ts ---\ntwo\n"}
    ]


@pytest.mark.parametrize(
    ("source", "adapter", "error"),
    [
        ("import sys\nprint('[]')\nsys.exit('it broke')", {}, "exit code 1: it broke"),
        ("while True: print('x' * 99999)", {}, "larger than the limit of 16 MiB"),
        ("", {}, "the answer is empty"),
        (
            'print(\'{"runs": [{"results": [], "invocations": [{"toolExecutionNotifications":'
            ' [{"level": "error", "message": {"text": "bad rule"}}]}]}]}\')',
            {"output": "sarif"},
            "bad rule",
        ),
    ],
)
def test_a_failed_command_is_an_error(project, source, adapter, error):
    project.script(source, **adapter)
    assert error in words_of(project.roll("a", passes=False).spent.errors)
    assert project.counts("precision") == {}


def test_ok_exit_and_the_version_warning(project):
    project.script(SCANNER + "\nsys.exit(1)", ok_exit=[0, 1], version=None)
    assert "no `version`" in words_of(project.roll("a").plan.warnings)
    assert project.counts("recall") == {"a": (3, 3)}


def test_a_time_out_ends_the_children_too(project, tmp_path):
    project.script(
        "import subprocess, sys, time\n"
        "for apart in (False, True):\n"
        "    print(subprocess.Popen(['sleep', '60'], start_new_session=apart).pid, file=open(sys.argv[1], 'a'))\n"
        "time.sleep(60)",
        str(tmp_path / "pids"),
        timeout=2,
    )
    project.cell("c", twin=False)
    assert "timed out after 2 s" in words_of(project.roll("c", passes=False).spent.errors)
    assert {roll["cause"] for roll in project.rolls()} == {"answer"}
    pids = {int(pid) for pid in (tmp_path / "pids").read_text().split()}
    assert pids
    assert not [p for p in psutil.process_iter(["status"]) if p.pid in pids and p.info["status"] != "zombie"]


def test_a_missing_program_stops_the_run(project):
    project.script("", command=["no-such-scanner"])
    with refused("cannot run no-such-scanner"):
        project.roll()
    assert not project.evidence()


def test_a_key_that_a_command_prints_is_not_stored(project):
    project.script("import os, sys\nsys.exit('bad key ' + os.environ['SCAN_TOKEN'])")
    output = project.run("roll", "--cell", "a", code=1, env={"SCAN_TOKEN": "0123456789abc"})
    assert "0123456789abc" not in output + str(project.files())


def test_hiding_a_secret_never_hides_a_finding(project):
    project.script("print('[\"runQuery\"]')")
    project.roll("a", env={"DB_PASSWORD": "runQuery"})
    assert project.counts("precision") == {"a": (0, 3)}


def test_mending_a_rule_or_reverting_a_prompt_needs_no_call(project):
    project.script(SCANNER)
    project.cell("a", canonical_symbol="misspelt")
    project.roll()
    project.cell("a")
    assert project.statuses("recall") == ["EVIDENCE_MISMATCH", "OK"]
    project.prompt("another")
    project.roll()
    project.prompt(PROMPT)
    assert project.roll().spent.calls == 0
    assert project.counts("recall")["a"] == (3, 3)


def test_removing_a_rule_does_not_make_the_twin_perfect(project):
    project.script("print('[\"runQuery\"]')")
    project.roll("a")
    project.write("corpus/a/canonical.json", {"class": "S1"})
    project.rebuild()
    assert project.statuses() == ["EVIDENCE_MISMATCH"]


def test_shards_split_the_pairs_and_write_evidence_only(project):
    project.script(SCANNER)
    for part in (1, 2, 3):
        project.roll(shard=(part, 3))
    assert (len(project.rolls()), project.counts("recall")) == (12, {})
    shutil.copy(project.evidence()[0], project.evidence()[0].with_name("copy.jsonl"))
    project.rebuild()
    assert project.counts("recall") == project.counts("precision") == {"a": (3, 3), "b": (3, 3)}


def test_a_shard_with_no_pairs_is_no_failure(project):
    project.script(SCANNER)
    project.detector("imported", prompt=None, prompt_sha256="a" * 64)
    sizes = [len(project.plan(shard=(part, 5)).jobs) for part in range(1, 6)]
    assert (min(sizes), sum(sizes)) == (0, 4)


def test_two_branches_merge_and_rebuild(project):
    project.script(SCANNER)
    project.commit()
    project.git("switch", "-c", "other")
    project.roll("a", k=4)
    project.commit()
    project.git("switch", "main")
    project.roll()
    project.commit()
    project.git("merge", "-X", "ours", "other")
    project.rebuild()
    assert project.counts("precision") == {"a": (7, 7), "b": (3, 3)}
    assert project.check().passed


def test_rolled_comes_before_imported_and_is_never_pooled(project):
    project.script(SCANNER)
    project.measure("one", a_safe="00000")
    project.roll("a")
    [stored] = project.stored("precision")
    assert stored["provenance"] == "rolled"
    assert stored["catches"] == 3
    assert stored["k"] == 3


def test_nothing_to_roll_is_not_green(project):
    with refused("no adapter"):
        project.roll()
    project.detector(prompt="x", prompt_sha256="a" * 64, adapter={"type": "command", "command": [sys.executable]})
    with refused("pinned"):
        project.roll()
    with refused("no cell is named z", usage=True):
        project.roll("z")


def test_old_imports_do_not_freshen_a_stale_rolled_record(project):
    project.script(SCANNER)
    project.measure("old", a_safe="111")
    project.roll("a")
    project.commit()
    project.script("", version="2")
    project.roll("a", passes=False)
    project.measure("old", a_safe="111")
    [found] = project.judge()[1]["records"]
    assert found["status"] == "STALE"
    assert "rategate roll" in found["fix"]
    project.records("precision")
    project.rebuild()
    assert "imports that the base had already" in project.why_red("main")
    project.git("restore", "domains/sec/recall")
    project.measure("new", a_safe="111")
    assert project.counts("precision") == {"a": (6, 6)}
