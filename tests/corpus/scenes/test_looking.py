"""`show` says what a cell is, and `--checkout` leaves what the detector saw."""

import shutil
import subprocess

import pytest
from test_from_history import repo  # noqa: F401 (a fixture)


def git(folder, *args):
    return subprocess.check_output(["git", "-C", folder, *args], text=True)


@pytest.fixture
def shared(repo):  # noqa: F811
    """One scene, with two cells whose functions are neighbours in one file."""
    repo.first, repo.second = repo.fix("a", "Fix the first"), repo.fix("b", "Fix the second")
    repo.run("add", "--from-history", 2)
    assert len(repo.scenes()) == 1
    repo.cell_id = repo.cells()[repo.first]["id"]
    return repo


def test_a_cell_opens_with_its_own_part_of_the_fix_and_needs_no_repository(shared):
    shutil.rmtree(shared.root / ".git")
    opening = shared.run("show", shared.cell_id).partition("\n\n")[0]
    for words in (f"Fix the first ({shared.first[:10]})", "files: app.py", "use_a is raw", "+    return use_a(clean)"):
        assert words in opening
    assert "use_b(clean)" not in opening
    assert shared.json("show", shared.cell_id)["about"]["commit"] == shared.first


def test_a_cell_with_no_diff_of_its_own_says_that_the_patch_is_shared(shared):
    manifest = shared.cells()[shared.first]
    del manifest["fix_diff"]
    shared.write(f"corpus/{shared.cell_id}/canonical.json", manifest)
    output = shared.run("show", shared.cell_id)
    assert "may also mend its other cells" in output
    assert "+    return use_a(clean)" in output


def test_a_cell_of_files_shows_how_its_sides_differ_and_a_trap_shows_no_fix(scene):
    scene.cell("files")
    assert "| +runQuery(escaped)" in scene.run("show", "files")
    assert "title: Fix injection" in scene.run("show", "pr")
    assert scene.json("show", "guarded")["about"]["fix"] == []


def test_a_checkout_is_what_the_detector_saw_and_can_be_pushed(shared, tmp_path):
    shared.script(
        "import subprocess; print([]); subprocess.run('git rev-parse HEAD >> " + f"{tmp_path}/saw', shell=True)"
    )
    shared.run("roll")
    flawed, safe, remote = tmp_path / "new/flawed", tmp_path / "safe", tmp_path / "remote"
    safe.mkdir()
    shared.run("show", shared.cell_id, "--checkout", flawed)
    shared.run("show", shared.scenes()[0].name, "--checkout", "../safe", "--axis", "precision")
    assert {git(side, "rev-parse", "HEAD") for side in (flawed, safe)} == set((tmp_path / "saw").open())
    assert "+    return use_a(raw)" in git(flawed, "diff", "main")
    assert "use_a(clean)" in (safe / "app.py").read_text()
    assert git(flawed, "status", "--porcelain") == ""
    assert not (flawed / "domains").exists()
    git(tmp_path, "init", "-q", "--bare", remote)
    git(flawed, "push", "-q", remote, "main:base-1", "review:change-1")
    assert git(remote, "rev-list", "--count", "base-1..change-1") == "1\n"


def test_a_checkout_overwrites_nothing_and_names_what_is_unclear(scene, tmp_path):
    before = scene.files()
    assert "is not an empty folder" in scene.run("show", "pr", "--checkout", ".", code=2)
    assert "is not an empty folder" in scene.run("show", "pr", "--checkout", "app.py", code=2)
    assert "has no flawed side" in scene.run("show", "guarded", "--checkout", "out", code=2)
    assert scene.files() == before
    scene.write("detectors/other/detector.json", {"prompt": "../rev/p.txt"})
    scene.run("show", "pr", "--checkout", tmp_path / "only-rev-is-rolled")
    scene.detector("other", prompt="../rev/p.txt", adapter={"type": "command", "command": ["true"]})
    assert "--detector" in scene.run("show", "pr", "--checkout", "out", code=2)
    scene.run("show", "guarded", "--checkout", tmp_path / "trap", "--axis", "precision", "--detector", "rev")
    assert "query(raw)" in (tmp_path / "trap/app.py").read_text()


def test_the_checkout_of_a_cell_of_files_is_its_files(project, tmp_path):
    project.run("show", "a", "--checkout", tmp_path / "out", "--axis", "precision")
    assert (tmp_path / "out/artifact.ts").read_text() == "runQuery(escaped); // a\n"
