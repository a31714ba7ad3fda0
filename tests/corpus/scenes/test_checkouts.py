"""What an agent with a shell can see of its checkout, and what it can harm."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time

import pytest
from kit import COMMAND
from use_cases import refused, words_of

from rategate.gate.loading import load_domain
from rategate.gate.tree import Tree
from rategate.history.checkouts import stage_of
from rategate.history.writing import lay_out
from rategate.measure.plan import Selection, planned

SPY = r"""
import json, os, subprocess, sys, uuid
def git(words):
    return subprocess.run(["git", *words.split()], capture_output=True, text=True).stdout
files = {}
for parent, folders, names in os.walk("."):
    for path in (os.path.join(parent, name) for name in folders + names):
        status = os.lstat(path)
        data = os.readlink(path) if os.path.islink(path) else None
        if data is None and os.path.isfile(path) and path != "./.git/index" and "/pack/" not in path:
            data = open(path, newline="").read()
        files[path] = [oct(status.st_mode), status.st_mtime, data]
seen = {
    "files": files,
    "around": sorted(os.listdir("..")),
    "folder": os.path.basename(os.getcwd()),
    "env": {name: value for name, value in os.environ.items() if name not in ("PWD", "PYTEST_CURRENT_TEST")},
    "stdin": sys.stdin.read(),
    "log": git("log --all --format=%an|%ae|%ad|%cn|%cd|%D|%B"),
    "objects": git("cat-file --batch-all-objects --batch-check=%(objecttype)").split().count("commit"),
    "changed": git("diff --name-only origin/main"),
    "traces": [git(words) for words in ("status --porcelain", "reflog", "stash list", "remote", "fsck --unreachable")],
    "fresh": git("diff-index HEAD"),
}
json.dump(seen, open(os.path.join(sys.argv[1], uuid.uuid4().hex), "w"))
subprocess.run("echo x >> app.py; git commit -qam x; git gc -q; rm -rf lib; chmod -R a-w .", shell=True)
print("[]")
"""


def spy_on(project, tmp_path, **manifest):
    (tmp_path / "seen").mkdir()
    project.script(SPY, str(tmp_path / "seen"))
    project.detector(**project.manifest("detectors/rev/detector.json") | manifest)
    warnings = project.roll().plan.warnings
    return [json.loads(path.read_text()) for path in (tmp_path / "seen").iterdir()], warnings


def test_nothing_but_the_code_tells_the_sides_apart(scene, tmp_path):
    own = {path: data for path, data in scene.files().items() if "domains" not in path.parts}
    seen, _ = spy_on(scene, tmp_path)
    codes = [one["files"]["./app.py"].pop() for one in seen]
    assert sorted("(raw)" in code for code in codes) == [False] * 3 + [True] * 3
    blind = {re.sub("[0-9a-f]{40}", "", json.dumps(one, sort_keys=True)) for one in map(_without_ids, seen)}
    assert len(blind) == 1
    first = seen[0]
    assert first["objects"] == 2
    assert first["changed"] == "app.py\n"
    assert first["traces"] == [""] * 5
    assert first["fresh"] == ""
    assert "Add search\n\nBy name." in first["log"]
    assert not any(word in name for name in first["files"] for word in ("domains", "alternates", "hooks", "tests"))
    assert {path: data for path, data in scene.files().items() if "domains" not in path.parts} == own


def test_no_file_in_the_temporary_folder_names_the_users_repository(scene, tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    scene.root = scene.root.rename(tmp_path / 'a "b": é')
    scene.domain = scene.root / "domains/sec"
    with planned(Tree(scene.root), ["sec"], Selection()):
        written = [path.read_bytes() for path in temporary.rglob("*") if path.is_file()]
    assert written
    assert not any(os.fsencode(scene.root.name) in data for data in written)


def _without_ids(seen):
    return seen | {"files": {re.sub("[0-9a-f]{40}", "", name): facts for name, facts in seen["files"].items()}}


def test_the_files_are_the_commits_whatever_the_users_git_says(history, tmp_path, monkeypatch):
    files = {"a b/é.txt": "one\r\ntwo\n", "ignored.txt": "$Format:%H$ $Id$\n", "run.sh": "", "rules/old.md": "old"}
    files["big.bin"] = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"
    for name, text in files.items():
        (history.root / name).parent.mkdir(exist_ok=True)
        (history.root / name).write_bytes(text.encode())
    (history.root / "run.sh").chmod(0o755)
    (history.root / "out").symlink_to("../../outside")
    history.commit()
    (history.root / ".gitattributes").write_text(
        "* text eol=crlf ident filter=x\nignored.txt export-ignore export-subst\n"
    )
    history.git("add", ".gitattributes")
    history.git("update-index", "--add", "--cacheinfo", f"160000,{history.fix},vendor")
    history.git("commit", "-m", "Odd files")
    history.add("c", "--scene", "--head", "HEAD", "--base", history.fix, "--symbol", "x")
    history.write("corpus/c/canonical.json", history.manifest("corpus/c/canonical.json") | {"file": "run.sh"})
    (tmp_path / "config").write_text(
        '[core]\nautocrlf = true\n[filter "x"]\nsmudge = echo no\n[diff]\nnoprefix = true\n'
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    history.write("detectors/rev/rules/new.md", "new")
    [seen, *_], warnings = spy_on(history, tmp_path, binds=["rules"])

    found = {name[2:]: facts for name, facts in seen["files"].items()}
    del files["rules/old.md"]
    assert {name: found[name][2] for name in files} == files
    assert found["run.sh"][0][-3] == "7"
    assert found["out"][2] == "../../outside"
    assert "rules/old.md" not in found
    assert found["rules/new.md"][2] == "new"
    assert "rules" not in seen["changed"]
    assert seen["traces"][0] == ""
    assert "a b/é.txt" in seen["changed"]
    assert all(name in words_of(warnings) for name in ("vendor", "big.bin"))


def test_an_agent_gets_todays_instructions_on_both_branches_and_no_old_ones(history, tmp_path):
    old = [
        "a/b/CLAUDE.md",
        "a/.claude/rules/x.md",
        "a/AGENTS.override.md",
        "a/REVIEW.md",
        "notes/gone.md",
        "plain",
    ]
    for name in old:
        history.write(f"../../{name}", "old")
    (history.root / "CLAUDE.md").symlink_to("notes/gone.md")
    history.commit()
    history.files_at("Change", app="changed")
    history.add("c", "--scene", "--head", "HEAD", "--base", "HEAD^", "--symbol", "x")
    history.git("rm", "-q", "CLAUDE.md", *old)
    today = {"CLAUDE.md": b"Read @notes/gone.md and @plain/now.md", "plain/now.md": b"now"}
    lay_out(history.root, today)
    history.detector(adapter={"type": "claude-code", "model": "m"})
    domain = load_domain(Tree(history.root), "sec")
    stage = stage_of(domain.scenes["c"], "head", domain.detectors["rev"], domain.tree, tmp_path / "stage", [])
    for commit in (stage.main, stage.tip):
        files = stage.scratch.files(commit)
        assert files.keys().isdisjoint(old)
        assert {name: stage.scratch.read(files[name]) for name in today} == today
    assert stage.scratch.changed(stage.main, stage.tip) == ["app.py"]


def creating(path):
    return f"diff --git a/{path} b/{path}\nnew file mode 100644\n--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+x\n"


@pytest.mark.parametrize("patch", [creating("../x"), creating(".git/hooks/x"), "no patch\n"])
def test_a_bad_patch_fails_before_any_call(scene, patch):
    scene.write("scenes/pr/safe.patch", patch)
    with refused("safe.patch: does not apply"):
        scene.roll()
    assert scene.rolls() == []


@pytest.mark.parametrize("repo", ["ext::sh -c true", "--upload-pack=true", "fd::1", "ssh://-oProxyCommand=true"])
def test_a_repo_is_never_a_command(scene, repo):
    scene.write("scenes/pr/scene.json", scene.manifest("scenes/pr/scene.json") | {"repo": repo})
    with refused("neither a path nor"):
        scene.roll()


def test_a_shallow_clone_is_told_the_fetch_that_mends_it(scene, tmp_path):
    scene.commit()
    scene.git("clone", "--depth", "1", scene.root.as_uri(), str(tmp_path / "shallow"))
    clone = type(scene)(tmp_path / "shallow")
    output = clone.run("roll", code=1)
    assert clone.rolls() == []
    clone.git(*re.search("`git (.*?)`", output)[1].split())
    assert clone.roll().spent.calls == 6


def test_a_killed_runs_checkouts_are_removed_by_the_next(scene, tmp_path, monkeypatch):
    temp = tmp_path / "temp"
    temp.mkdir()
    manifest = (scene.domain / "detectors/rev/scan.py").read_text()
    scene.write("detectors/rev/scan.py", "import os; os.kill(os.getppid(), 9)")
    subprocess.run(
        [sys.executable, "-m", "rategate", "roll", "--jobs", "1"],
        cwd=scene.root,
        env=os.environ | {"TMPDIR": str(temp)},
    )
    assert list(temp.glob("*/work/app.py"))
    scene.write("detectors/rev/scan.py", manifest)
    monkeypatch.setattr(tempfile, "tempdir", str(temp))
    scene.roll()
    assert list(temp.iterdir()) == []


def test_ctrl_c_during_a_checkout_is_quiet_and_leaves_nothing(scene, tmp_path):
    for folder in ("bin", "temporary"):
        (tmp_path / folder).mkdir()
    slow = f'case "$*" in *checkout-index*) touch {tmp_path}/began; sleep 30;; esac'
    (tmp_path / "bin/git").write_text(f'#!/bin/sh\n{slow}\nexec {shutil.which("git")} "$@"\n')
    (tmp_path / "bin/git").chmod(0o755)
    run = subprocess.Popen(
        [*COMMAND, "roll"],
        cwd=scene.root,
        env=os.environ | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "TMPDIR": str(tmp_path / "temporary")},
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not (tmp_path / "began").exists():
        assert run.poll() is None
        time.sleep(0.02)
    (tmp_path / "bin/git").unlink()
    os.killpg(run.pid, signal.SIGINT)
    assert b"Traceback" not in run.communicate(timeout=60)[1]
    assert run.returncode == 130
    assert list((tmp_path / "temporary").iterdir()) == []
