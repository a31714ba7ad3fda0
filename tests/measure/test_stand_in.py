"""The stand-in for `gh` and for the inline-comment tool, run as the program that an agent gets."""

import json
import shlex
import shutil
import subprocess
from types import SimpleNamespace

import pytest
from kit import Project

from rategate.measure.adapters.pull_request import POSTED, open_pull_request, placed

API = "api repos/{owner}/{repo}/pulls/9"
INLINE = {"body": "Bad.", "file": "a.py", "line": 2}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "a run's folder"


@pytest.fixture
def gh(folder):
    work = Project(folder / "work")
    (work.root / "a.py").write_text("start()\n")
    work.commit()
    work.git("switch", "-c", "review")
    (work.root / "a.py").write_text("start()\nquery(raw)\n")
    (work.root / "ü.bin").write_bytes(b"\0")
    work.commit()
    program = open_pull_request(folder, SimpleNamespace(title="Add {search}", description="Why.", main="1", tip="2"))

    def gh(line, stdin="", code=0):
        done = subprocess.run([program, *shlex.split(line)], input=stdin, cwd=work.root, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        assert "Traceback" not in done.stderr
        return done.stdout + done.stderr

    return gh


def posted(folder):
    return [placed(json.loads(line)) for line in (folder / POSTED).read_text().splitlines()]


def test_the_pull_request_can_be_read_under_any_number(gh):
    assert "+query(raw)" in gh("pr diff 412 --repo some/where --color=never")
    assert gh("pr diff --name-only") == "a.py\nü.bin\n"
    assert "Add {search}" in gh("pr view 3 --comments")
    files = [{"path": "a.py", "additions": 1, "deletions": 0}, {"path": "ü.bin", "additions": 0, "deletions": 0}]
    assert json.loads(gh("pr view --json body,files")) == {"body": "Why.", "files": files}


@pytest.mark.skipif(not shutil.which("jq"), reason="jq is not installed")
def test_a_query_picks_from_the_json_and_sees_no_environment(gh):
    assert gh("pr view --json headRefOid -q .headRefOid") == "2\n"
    assert gh("pr view --json number --jq env") == "{}\n"


@pytest.mark.parametrize(
    ("line", "stdin", "comments"),
    [
        ("pr comment 9 --body '--- ü'", "", [{"body": "--- ü"}]),
        ("pr review --request-changes -F -", "Bad.", [{"body": "Bad."}]),
        ("pr comment --body-file=a.py --edit-last", "", [{"body": "start()\nquery(raw)\n"}]),
        ("pr review --approve", "", []),
        ("api https://api.github.com/repos/a/b/issues/9/comments -f body=Bad.", "", [{"body": "Bad."}]),
        ("api /repos/a/b/issues/9/comments -f 'body=@you a=b'", "", [{"body": "@you a=b"}]),
        (f"{API}/comments -X POST -F body=@- -f path=./a.py -F line=2", "Bad.", [INLINE]),
        (f"{API}/comments -f body=Bad. -f path=a.py -F line=2 -f side=LEFT", "", [{"body": "Bad.", "file": "a.py"}]),
        (
            f"{API}/reviews --input -",
            '{"body": "Hm.", "comments": [{"path": "a.py", "start_line": 2, "line": 4, "body": "Bad."}]}',
            [{"body": "Hm."}, INLINE | {"end_line": 4}],
        ),
        (
            f"{API}/reviews" + " -f comments[][path]=a.py -F comments[][line]=2 -f comments[][body]=Bad." * 2,
            "",
            [INLINE] * 2,
        ),
    ],
)
def test_what_is_posted_is_kept_with_its_place(gh, folder, line, stdin, comments):
    gh(line, stdin)
    assert posted(folder) == comments


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("pr merge 9", "only `gh pr view"),
        ("auth token", "only `gh pr view"),
        ("pr view --web", "--web not recognized"),
        ("pr view --json milestone", "there are number, "),
        ("pr comment 9", "no body"),
        (f"{API}/comments", "only `gh pr view"),
        (f"{API}/comments -X GET -f body=x", "only `gh pr view"),
        ("pr comment --body-file ../../secret", "outside the checkout"),
        (f"{API}/comments -F body=@link", "outside the checkout"),
    ],
)
def test_anything_else_fails_with_a_message(gh, folder, tmp_path, line, message):
    (tmp_path / "secret").write_text("The user's own.")
    (folder / "work/link").symlink_to(tmp_path / "secret")
    assert message in gh(line, code=1)
    assert posted(folder) == []


def test_a_cell_of_files_has_no_change_to_show(tmp_path):
    done = subprocess.run([open_pull_request(tmp_path, None), "pr", "view"], capture_output=True)
    assert b"review the files in the working folder" in done.stderr


def test_the_tool_posts_only_a_whole_comment_that_is_not_held_back(gh, folder):
    comment = {"path": "a.py", "line": 2, "body": "Bad."}
    given = comment, comment | {"confirmed": False}, comment | {"body": ""}
    calls = [json.dumps({"id": 1, "method": "tools/call", "params": {"arguments": one}}) for one in given]
    answers = gh("github_inline_comment", "\n".join(calls)).splitlines()
    assert ["error" in json.loads(answer) for answer in answers] == [False, False, True]
    assert posted(folder) == [INLINE]
