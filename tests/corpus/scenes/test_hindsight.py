"""Fixes that the rest of the history speaks against, and a history that was rewritten."""

import re
import shlex
import subprocess

import pytest
import test_from_history
from use_cases import refused

module, repo = test_from_history.module, test_from_history.repo
GUARDED = module().replace("    return use_a", "    check()\n    return use_a")


@pytest.mark.parametrize("message", ["Reverts acme/shop#11", "revert: fix: a", "Fix the crash at start"])
@pytest.mark.parametrize("mended", [module("a"), GUARDED], ids=["a changed line", "an added line"])
def test_neither_an_undone_fix_nor_its_undoing_is_a_candidate(repo, message, mended):
    repo.files_at("Fix a", app=mended)
    kept = repo.files_at("Fix f", app=mended.replace("use_f(raw)", "use_f(clean)"))
    repo.files_at(message, app=module("f"))
    assert repo.commits() == [kept]


def test_an_undoing_that_does_more_or_is_a_merged_pull_request(repo):
    repo.fix("a")
    repo.git("switch", "-c", "back")
    repo.files_at("Fix one", app=module().replace("use_a(raw)", "use_a(other)"))
    repo.files_at("Fix two", app=module("c"))
    repo.git("switch", "main")
    repo.git("merge", "--no-ff", "-m", "Merge pull request #3 from x/back\n\nFix the start", "back")
    assert {"Fix a", "Fix the start"}.isdisjoint(one["title"] for one in repo.candidates())


def test_a_fix_stays_when_its_function_is_later_deleted(repo):
    fix = repo.files_at("Fix a", app=GUARDED)
    repo.files_at("Drop a", app=module().split("\n\n\n", 1)[1])
    assert fix in repo.commits()


@pytest.mark.parametrize(
    ("first", "second"),
    [("#7", "#7"), ("#7", "https://example.com/x/y/issues/7"), ("SHOP-7", "SHOP-7"), ("", "{commit:.8}")],
)
def test_only_the_last_of_two_fixes_of_one_function_for_one_issue(repo, first, second):
    half = repo.fix("a", f"Fix a {first}")
    whole = repo.files_at(f"Fix a, after {second.format(commit=half)}", app=GUARDED.replace("a(raw)", "a(clean)"))
    assert repo.commits() == [whole]


def test_another_function_or_another_issue_is_no_half_fix(repo):
    fixes = {repo.fix("a", "Fix a for #7"), repo.fix("b", "Fix b for #7")}
    fixes.add(repo.files_at("Fix a for #70", app=module("ab").replace("def a():", "def a(one):")))
    assert set(repo.commits()) == fixes


def test_a_fix_is_not_completed_by_the_merge_that_brings_it(repo):
    repo.git("switch", "-c", "topic")
    fix = repo.fix("a", "Fix a for #7")
    repo.git("switch", "main")
    repo.git("merge", "--no-ff", "-m", "Bring in topic for #7", "topic")
    assert repo.commits() == [fix]


def test_after_a_rewrite_no_cell_is_made_twice_and_the_cure_works(repo):
    repo.files_at("Fix a", app=module("a").replace("(clean)", "(clean)  # was raw"))
    repo.files_at("Fix b", app=module("ab").replace("a(clean)", "a(clean)  # was raw"))
    repo.run("add", "--from-history", "5")
    repo.roll()
    repo.commit()
    repo.git("rebase", "--root", "--force-rebase", "--signoff")
    repo.git("update-ref", "-d", "ORIG_HEAD")
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "--prune=now")
    assert "in a scene already" in repo.run("add", "--from-history", "5", code=1)
    assert len(repo.cells()) == 2
    with refused("If the history was rewritten") as caught:
        repo.roll(k=4)
    said = repo.paste(str(caught.value), "add")
    subprocess.run(shlex.split(re.search("`(rm -r .*?)`", said)[1]), cwd=repo.root, check=True)
    repo.run("add", "--from-history", "5")
    repo.rebuild(orphans=True)
    repo.roll()
    assert len(repo.cells()) == 2
    assert repo.check("HEAD").passed
