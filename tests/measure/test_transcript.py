"""The rules for an agent's answer and for what it saw, apart from any program. tests/agents/ runs the real ones."""

import json
from types import SimpleNamespace

import pytest

from rategate.measure.adapters.transcript import Transcript

INLINE = {"body": "It is injectable.", "file": "app.py", "line": 2, "end_line": 4}


def test_posted_comments_come_with_their_places_and_then_the_last_message():
    run = Transcript(["A draft.", "Posted."], written={"A file.": "Write"}, posted=[INLINE, {"body": "One bug."}])
    assert run.answer("prose") == "- app.py:2-4: It is injectable.\n\nOne bug.\n\nPosted."
    assert run.answer("findings") == json.dumps(run.posted) + "\n\nPosted."


@pytest.mark.parametrize(
    ("command", "written"),
    [
        ("cat <<EOF > r.md\nA > B.\nEOF", ["A > B."]),
        ('tee r.md <<-"END"\nA bug.\n\tEND', ["A bug."]),
        ("echo 'if a > b, it fails' >> r.md", ["if a > b, it fails"]),
        ('printf "A bug." | tee r.md', ["A bug."]),
        ("echo 'a > b'; git diff main 2>&1", []),
        ("gh pr comment 1 -b 'A bug.'", ["gh pr comment 1 -b 'A bug.'"]),
        ("gh api repos/a/b/pulls/1/comments -f body=Bad", ["gh api repos/a/b/pulls/1/comments -f body=Bad"]),
        ("gh pr view --json body", []),
        ("echo start > /dev/null", []),
        ("git diff main > change.patch", []),
        ("python3 - <<EOF\nprint(1)\nEOF", []),
        ("""grep -rn "json.dumps(" . && grep -n "def test_something_long" a.py""", []),
    ],
)
def test_only_text_that_a_command_would_write_is_kept(command, written):
    run = Transcript()
    run.note_writing(command)
    assert list(run.written) == written


@pytest.mark.parametrize(
    ("commands", "held_back"),
    [
        (["echo 'A bug.' > r.md", "gh pr comment 1 --body-file r.md"], ["A bug."]),
        (["echo 'A bug.' > r.md && gh pr comment 1 -F r.md"], ["A bug."]),
        (["echo 'A bug.' > /tmp/r.md", 'cd /tmp && gh pr comment 1 -b "$(cat r.md)"'], ["A bug."]),
        (["echo 'A note.' > notes.txt", "echo 'A bug.' > r.md", "gh pr comment 1 --body-file=./r.md"], ["A bug."]),
        (["echo 'A note.' > line.txt", "gh api repos/a/b/pulls/1/comments -F line=2 -f body=Bad"], []),
        (["cd a && gh pr comment 1 -F r.md", "gh pr comment 1 -F r.md"], []),
    ],
)
def test_beside_a_posted_comment_only_the_file_that_was_to_be_posted_counts(commands, held_back):
    run = Transcript(posted=[{"body": "Posted."}])
    for command in commands:
        run.note_writing(command)
    assert run.answer("prose").split("\n\n") == ["Posted.", *held_back]


HEADER = "diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n"


@pytest.mark.parametrize(
    ("hunk", "result", "saw"),
    [
        ("+query(raw)\n+else:\n", "2\tquery(raw)", True),
        ("+    query(raw)\r\n", "a.py:2:    query(raw)", True),
        ("+query(raw)\n+else:\n+}\n", "else: {}", False),
        ("+query(raw)\n start(now)\n", "b/a.py start(now)", False),
        ("+x = 1\n", "x = 1", True),
        ("-check(user)\n", "-check(user)", True),
        ("-check(user)\n", "a.py | 1 -", False),
    ],
)
def test_it_saw_the_change_only_by_a_line_that_tells(tmp_path, hunk, result, saw):
    stage = SimpleNamespace(main="a", tip="b", diff=(HEADER + hunk).encode())
    assert Transcript(seen=[result]).saw(stage, tmp_path, "Review it.") is saw


def test_in_a_scan_a_line_of_any_file_will_do(tmp_path):
    (tmp_path / "a.py").write_text("start(now)\n")
    stage = SimpleNamespace(main="a", tip="a", names={"a.py", "a submodule"})
    assert Transcript(seen=["1\tstart(now)"]).saw(stage, tmp_path, "Review it.")
    assert not Transcript(seen=["a.py"]).saw(stage, tmp_path, "Review it.")
