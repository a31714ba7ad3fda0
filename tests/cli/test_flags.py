"""Each flag reaches its use case, and the result comes back as words."""

import itertools
import json

from kit import PROMPT, Project, sha
from mock_server import CLEAN, completion

HEADER = "cell_id,artifact,roll,raised\n"
TABLE = HEADER + "a,safe,1,false\na,safe,2,true\na,safe,3,false\na,safe,4,\n"


def saved(project, text, name="rolls.csv"):
    path = project.root.parent / name
    path.write_text(text)
    return path


def test_roll(chat, server):
    assert "would make 12 calls for 4 pairs" in chat.run("roll", "--dry-run")
    assert "wrote evidence only" in chat.run("roll", "--shard", "1/1", "--cell", "a", "--detector", "rev")
    assert "6 calls, 0 errors, 60 tokens in, 12 out" in chat.run("roll")
    assert "8 calls for 4 pairs at k=5" in chat.run("roll", "--k", "5", "--jobs", "2")
    assert len(server.requests) == 20


def test_roll_names_its_errors_and_the_pairs_that_failed(chat, server):
    replies = itertools.chain([completion(CLEAN)] * 2, itertools.repeat(completion("")))
    server.on_safe(lambda: next(replies))
    output = chat.run("roll", "--cell", "a", code=1)
    assert "4 errors: the answer is empty" in output
    assert "FAIL: 1 pair ended below 3" in output


def test_init_says_what_comes_next(tmp_path):
    assert "rategate roll" in Project(tmp_path / "new").run("init")


def test_diff_of_two_detectors_needs_two_that_exist(project):
    project.run("diff", "--detectors", "rev", "nope", code=2)
    project.run("diff", "--detectors", "rev", "rev", code=2)


def test_a_dry_import_and_then_a_real_one_into_an_empty_folder(tmp_path):
    project = Project(tmp_path / "new", "security")
    args = "import", saved(project, TABLE), "--create", "--detector", "mine", "--prompt-sha256", "A" * 64
    assert "would import 4 new rolls" in project.run(*args, "--dry-run")
    assert not project.files()
    assert "new: 1 cell, 1 pinned detector" in project.run(*args)
    assert "imported, pinned, 1 error" in project.run("check")


def test_import_says_what_makes_no_record(project):
    assert "--assume-current" in project.run("import", saved(project, TABLE), code=1)
    assert "4 rolls of a prompt that is not current: kept" in project.run(
        "import", saved(project, TABLE), "--prompt-sha256", sha("next"), "--run", "early"
    )
    short = saved(project, f"detector,{HEADER}rev,b,safe,1,no\nother,b,safe,1,no\n")
    output = project.run("import", short, "--assume-current", "--detector", "rev")
    assert "1 pair with under 3 usable rolls" in output
    assert "left out, rows of other detectors: 1" in output


def test_import_lists_the_twenty_lowest_pairs_and_counts_the_rest(project):
    rows = [f"c{cell},safe,{n},{cell >= 5}\n" for cell in range(25) for n in range(3)]
    output = project.run("import", saved(project, HEADER + "".join(rows)), "--assume-current", "--create")
    assert output.count(" 0/3 ") == 20
    assert " 3/3 " not in output
    assert "... and 5 more\n" in output


def test_import_picks_a_prompt_and_replaces_verdicts(project):
    def log(success):
        result = {"promptIdx": 1, "success": success, "failureReason": int(not success), "response": {"output": "x"}}
        results = [result | {"testIdx": n, "vars": {"cell_id": "a", "artifact": "safe"}} for n in range(3)]
        document = {"prompts": [{"raw": "other"}, {"raw": PROMPT}], "results": results}
        return saved(project, json.dumps({"evalId": "e", "results": document}), "log.json")

    assert "--pick" in project.run("import", log(True), code=1)
    assert "3 new rolls" in project.run("import", log(True), "--pick", "2")
    assert "3 of them replace" in project.run("import", log(False), "--pick", "2", "--rescored")


def test_import_makes_one_sided_cells_in_a_new_domain(project):
    rows = [f"{cell},{side},{n},yes\n" for cell, side in (("x", "vuln"), ("y", "safe")) for n in range(3)]
    table = saved(project, HEADER + "".join(rows))
    flags = "--domain", "new", "--detector", "d", "--prompt-sha256", "a" * 64, "--one-sided"
    project.run("import", table, *flags, code=2)
    project.run("import", table, *flags, "--create")
    project.run("check", "--domain", "new", "--require-measured")


def test_add_from_a_fix(project, tmp_path):
    other = Project(tmp_path / "other")
    for line in ("raw()\n", "ok()  # fixed\n"):
        for name in ("db.py", "more.py"):
            (other.root / name).write_text("start()\n" * 9 + line)
        other.commit()
    source = "--from-fix", "HEAD", "--repo", other.root, "--path", "db.py"
    shape = "--context", "1", "--strip-comments", "--match", "lines", "--as", "diff"
    output = project.run("add", "new", "--class", "S1", *source, *shape)
    assert all(words in output for words in ("created domains/sec/corpus/new from db.py", "size: vuln ", "# fixed"))
    folder = project.domain / "corpus/new"
    assert (folder / "safe.diff").read_text().endswith(" @@\n+start()\n+ok()\n")
    assert "lines" in json.loads((folder / "canonical.json").read_text())["match"]


def test_add_from_files(project):
    sides = "--vuln", saved(project, "raw()\n", "one.py"), "--safe", saved(project, "ok()\n", "two.py")
    project.run("add", "new", "--class", "S1", code=2)
    project.run("add", "new", "--class", "S1", *sides, "--from-fix", "HEAD", code=2)
    assert "add `canonical_symbol`" in project.run("add", "new", "--class", "S1", *sides)
    assert (project.domain / "corpus/new/safe.py").read_text() == "ok()\n"


def test_waive(red):
    where = "waive", "a", "b", "--axis", "precision", "--detector", "rev"
    red.run(*where, "--below-floor", "--reason", " ", code=2)
    red.run(*where, "--below-floor", "--reason", "known", "--expires", "01/02/2999", code=2)
    output = red.run(*where, "--below-floor", "--reason", "known", "--expires", "2999-01-01")
    assert "b (rev, precision): accepted a rate below the floor until 2999-01-01: known" in output


def test_overrule(project):
    project.measure("one", a_safe="000")
    output = project.run("overrule", project.rolls()[0]["id"], "--as", "clear", "--reason", "read it")
    assert "a (rev, precision): the roll was bad, and is now good\nthe pair now counts 1/3" in output


def test_prune(red):
    assert "would delete 1 file" in red.run("prune", "--dry-run")
    assert "deleted 0 files" in red.run("prune", "--base", "main")
    assert len(red.evidence()) == 2


def test_an_empty_base_is_red(project):
    project.commit()
    assert "FAIL: diff" in project.run("check", "--base", "", code=1)
