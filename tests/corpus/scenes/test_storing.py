"""What `add` writes is whole after a kill, and reaches CI."""

# ruff: noqa: F401, F811 (the fixture `repo` is imported)

import json
import re
import subprocess
import sys

import pytest
from kit import PROMPT, sha
from test_from_history import repo

KILLED = """
import os, sys
from rategate.__main__ import start
left = int(sys.argv.pop(1))
def count(event, paths):
    global left
    if event == "os.rename" and ".adding-" in str(paths):
        left -= 1
        if left < 0:
            os.kill(os.getpid(), 9)
sys.addaudithook(count)
start()
"""
ADD = "add", "--from-history", "2"


@pytest.mark.parametrize("renames", range(4))
def test_the_next_run_finishes_what_a_killed_one_began(repo, renames):
    fixes = {repo.fix("a"), repo.fix("c")}
    assert subprocess.run([sys.executable, "-c", KILLED, str(renames), *ADD], cwd=repo.root).returncode == -9
    repo.run(*ADD, code=None)
    assert set(repo.cells()) == fixes
    assert len(repo.scenes()) == 1
    assert not list(repo.domain.glob(".adding-*"))
    assert len(repo.asked()) == 2


@pytest.mark.parametrize("pattern", ["*.patch", "base.*", "scenes/", "corpus", "canonical.json"])
@pytest.mark.parametrize("file", [".gitignore", ".git/info/exclude"])
def test_an_ignored_file_is_refused_with_a_cure_that_works(repo, pattern, file):
    repo.fix("a")
    repo.write(f"../../{file}", f"{pattern}\n")
    said = repo.run(*ADD, code=1)
    assert "would be ignored by git" in said
    assert not repo.scenes()
    repo.write(".gitignore", "\n".join(re.findall(r"`(!.*?)`", said)))
    repo.run(*ADD)
    assert repo.git("ls-files", "--others", "--ignored", "--exclude-standard", "domains/sec") == ""


def test_a_cell_of_files_is_refused_too(repo):
    repo.write("../../.gitignore", "*.env\n")
    repo.write("../../flaw.env", "DEBUG=1\n")
    assert "vuln.env: would be ignored" in repo.run("add", "x", "--class", "S1", "--vuln", "flaw.env", code=1)


def test_a_domain_that_is_ignored_as_a_whole_is_left_to_its_owner(repo):
    repo.fix("a")
    repo.git("rm", "-rq", "--cached", "--ignore-unmatch", "domains")
    repo.write("../../.gitignore", "domains/\n")
    repo.run(*ADD)


@pytest.mark.parametrize("pattern", ["*.jsonl", "recall/", "*.txt"])
def test_roll_fails_while_git_ignores_what_ci_needs(chat, server, pattern):
    chat.write("../../.gitignore", f"{pattern}\n")
    chat.commit()
    for _ in range(2):
        assert "so CI will lack them" in chat.run("roll", code=1)
    assert len(server.requests) == 12
    chat.write("../../.gitignore", "")
    chat.run("roll")


def test_a_pinned_prompt_may_be_kept_out_of_git(chat):
    chat.detector(**json.loads((chat.domain / "detectors/rev/detector.json").read_text()), prompt_sha256=sha(PROMPT))
    chat.write("../../.gitignore", "p.txt\n")
    chat.commit()
    chat.run("roll")
