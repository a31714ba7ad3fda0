"""The rules for an agent's answer and for what it saw, apart from any program. tests/agents/ runs the real ones."""

import json

import pytest

from rategate.measure.adapters.transcript import Transcript

INLINE = {"body": "It is injectable.", "file": "app.py", "line": 2, "end_line": 4}


def test_posted_comments_come_with_their_places_and_then_the_last_message():
    run = Transcript(["A draft.", "Posted."], written=["A file."], posted=[INLINE, {"body": "One bug."}])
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
        ("echo start > /dev/null", []),
        ("git diff main > change.patch", []),
        ("python3 - <<EOF\nprint(1)\nEOF", []),
    ],
)
def test_only_text_that_a_command_would_write_is_kept(command, written):
    run = Transcript()
    run.note_writing(command)
    assert run.written == written
