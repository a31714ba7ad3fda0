"""`add` with --context, --strip-comments, --match and --as, and cells with one side."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mock_server import completion
from use_cases import refused, words_of

from rategate.corpus.cells import NewCell, add_cell, from_files
from rategate.corpus.excerpt import ExcerptOptions, excerpts_of
from rategate.corpus.fixes import from_fix
from rategate.gate.tree import Tree

FILLER = "".join(f"x{n} = {n}\n" for n in range(100))
SMALL = ExcerptOptions(context=2, strip_comments=True)


def add_head(project, form=SMALL):
    cell = NewCell("new", "S1", match_lines=True, excerpt=form)
    return add_cell(Tree(project.root), "sec", cell, from_fix(project.root, "HEAD", []))


def add(project, files, form=SMALL):
    """Each file is given before and after its fix. Gives the result, the cell's manifest and its files."""
    for side in (0, 1):
        for name, texts in files.items():
            (project.root / name).parent.mkdir(parents=True, exist_ok=True)
            (project.root / name).write_bytes(texts[side].encode())
        project.commit(f"commit {side}")
    added = add_head(project, form)
    folder = project.domain / "corpus/new"
    found = {p.relative_to(folder).as_posix(): p.read_bytes().decode() for p in folder.rglob("*") if p.is_file()}
    return added, json.loads(found.pop("canonical.json")), found


def around(middle):
    return FILLER + middle + FILLER.replace("x", "y")


def test_a_fix_that_only_adds_lines(project):
    fix = around("run(q)\n"), around("# no injection\ncheck(q)  # see the advisory\nrun(q)\n")
    added, canonical, files = add(project, {"db.py": fix, "CHANGES/12.bugfix.rst": ("", "Fixed SQLi")})
    assert files == {
        "vuln.py": "x98 = 98\nx99 = 99\nrun(q)\ny0 = 0\n",
        "safe.py": "x98 = 98\nx99 = 99\ncheck(q)\nrun(q)\ny0 = 0\n",
    }
    assert canonical["match"] == {"lines": {"vuln": [[2, 3]], "safe": [[3, 3]]}}
    assert added.sizes == {"vuln": 32, "safe": 41}


def test_a_fix_that_only_deletes_in_a_crlf_file(project):
    fix = [around(middle).replace("\n", "\r\n") for middle in ("debug(key) // why not\n", "")]
    _, canonical, files = add(project, {"log.js": fix})
    assert files["vuln.js"] == "x98 = 98\r\nx99 = 99\r\ndebug(key)\r\ny0 = 0\r\ny1 = 1\r\n"
    assert canonical["match"] == {"lines": {"vuln": [[3, 3]], "safe": [[2, 3]]}}


def test_a_fix_across_two_files_and_two_regions_is_rolled_by_its_lines(chat, server):
    fixes = {"a.py": ("raw(1)\n" + FILLER + "raw(2)\n", "ok(1)\n" + FILLER + "ok(2)\n"), "lib/b.py": ("raw\n", "ok\n")}
    _, canonical, files = add(chat, fixes)
    assert files["vuln/a.py"] == "raw(1)\nx0 = 0\nx1 = 1\n...\nx98 = 98\nx99 = 99\nraw(2)\n"
    assert canonical["match"]["lines"]["vuln"] == {"a.py": [[1, 1], [7, 7]], "lib/b.py": [[1, 1]]}
    server.answer = lambda text: completion(json.dumps([{"file": "artifact/a.py", "line": 7}] if "raw" in text else []))
    chat.roll("new")
    assert chat.counts("recall") == chat.counts("precision") == {"new": (3, 3)}


@pytest.mark.parametrize(
    ("name", "safe", "stripped"),
    [
        ("a.py", 'go("a # b")  # safe now\n', 'go("a # b")\n'),
        ("a.ts", 'go("https://x/*y*/"); /* safe\n now */\n', 'go("https://x/*y*/");\n'),
        ("a.c", "#include <safe.h>\ngo(/* checked */ 1);\n", "#include <safe.h>\ngo( 1);\n"),
        ("a.py", 'def f():\n    """Now safe."""\n    go()\n', "def f():\n    go()\n"),
        ("a.py", 'class Bad(Exception):\n    """Unsafe."""\n', "class Bad(Exception):\n    pass\n"),
        ("a.c", "unsigned/*fix*/int y;\n", "unsigned int y;\n"),
        ("a.rs", "#[inline]\n/// escaped\nfn f() {}\n", "#[inline]\nfn f() {}\n"),
        *[
            (name, code, code)
            for name, code in {
                "a.js": "<p>https://a.com/{esc(raw)}</p>\n",
                "a.go": "//go:embed x\n",
                "a.c": "#if 0\ncheck();\n#endif\n",
                "a.py": 'def f():\n    """select {}""".format(x)\n',
            }.items()
        ],
        ("a.py", 'go(\n    """SELECT ?""",\n)\n', 'go(\n    """SELECT ?""",\n)\n'),
    ],
)
def test_only_comments_are_stripped(name, safe, stripped):
    shared = "# both have this\n" if name.endswith(".py") else "// both have this\n"
    sides = {"vuln": {name: f"{shared}old()\n".encode()}, "safe": {name: (shared + safe).encode()}}
    assert excerpts_of(sides, ExcerptOptions(strip_comments=True)).sides["safe"][name].decode() == shared + stripped


def test_a_fix_that_renames_its_file_is_still_one_small_change(project):
    (project.root / "a.py").write_text(around("raw()\n"))
    project.commit()
    (project.root / "a.py").rename(project.root / "b.py").write_text(around("ok()\n"))
    project.commit()
    added = add_head(project)
    assert added.files == ["b.py"]
    assert added.sizes["vuln"] == 38


def test_a_large_artifact_and_a_telling_comment_get_warnings(project):
    added, _, _ = add(
        project,
        {"db.py": (FILLER * 40 + "raw()\n", FILLER * 40 + "ok()  # fixes the CVE\n")},
        ExcerptOptions(strip_comments=False),
    )
    output = words_of(added.warnings)
    assert "try --context 20" in output
    assert "only safe has a comment in db.py: # fixes the CVE" in output


def test_as_a_diff_neither_side_shows_the_others_lines(project):
    _, canonical, files = add(
        project,
        {"db.py": (around("raw()\n"), around("ok()\n"))},
        ExcerptOptions(context=2, as_diff=True, strip_comments=True),
    )
    assert (
        files["safe.diff"]
        == "--- /dev/null\n+++ b/db.py\n@@ -0,0 +4,5 @@\n+x98 = 98\n+x99 = 99\n+ok()\n+y0 = 0\n+y1 = 1\n"
    )
    assert canonical["match"]["lines"]["safe"] == [[6, 6]]


@given(*[st.lists(st.sampled_from(["a\n", "b\n", "c\n", "# d\n"]), min_size=1, max_size=12)] * 2, st.integers(1, 3))
def test_the_ranges_lie_in_what_was_written_and_hold_every_changed_line(old, new, context):
    sides = {"vuln": {"a.py": "".join([*old, "raw\n", *new]).encode()}, "safe": {"a.py": "".join(new).encode()}}
    excerpts = excerpts_of(sides, ExcerptOptions(context, strip_comments=True))
    lines = excerpts.sides["vuln"]["a.py"].splitlines()
    ranges = excerpts.changed["vuln"]["a.py"]
    assert all(1 <= first <= last <= len(lines) for first, last in ranges)
    assert any(b"raw" in lines[first - 1 : last] for first, last in ranges)


def test_a_false_alarm_becomes_a_cell_that_is_not_pending_on_recall(chat, server, tmp_path):
    (tmp_path / "safe.ts").write_text("runQuery(escaped);\n")
    sources = from_files({"safe": tmp_path / "safe.ts"}, "alarm")
    with refused(usage=True):
        add_cell(Tree(chat.root), "sec", NewCell("alarm", "S9", match_lines=True), sources)
    add_cell(Tree(chat.root), "sec", NewCell("alarm", "S9", "runQuery"), sources)
    chat.prompt("Review {{file}}")
    chat.roll()
    assert "cells with no flawed side: 1" in chat.run("check", "--require-measured")
    assert chat.json("ledger")["classes"][-1]["recall"] == "none"
    assert "safe.ts" not in str(server.requests)
