"""A scene whose base is a patch, as the commands that read scenes see it."""

import pytest

import rategate
from rategate.report import sections

PATCH = "scenes/pr/base.patch"


@pytest.fixture
def patched(scene):
    """The same scene, measured and committed, with a patch in place of its base commit."""
    manifest = scene.manifest("scenes/pr/scene.json")
    scene.write(PATCH, scene.git("diff", manifest["head"], manifest.pop("base"), "--", "app.py"))
    scene.write("scenes/pr/scene.json", manifest)
    scene.detector(**scene.manifest("detectors/rev/detector.json"), settle=True)
    scene.roll()
    scene.commit()
    return scene


def leave_send_in_the_base(project):
    """The change then no longer shows that flaw."""
    path = project.domain / PATCH
    all_but_the_last_hunk, _, _ = path.read_text().rpartition("@@ -")
    path.write_text(all_but_the_last_hunk)


def test_its_hashes_are_fixed_and_it_is_ignored_beside_a_base(project):
    def hashes(**manifest):
        project.write("scenes/s/scene.json", {"head": "a" * 40, "title": "T"} | manifest)
        return [one.sha256[:16] for one in project.head().domain.scenes["s"].artifacts.values()]

    project.write("scenes/s/safe.patch", "patch\n")
    assert hashes() == ["b4212d32b1031c84", "d4e5d84bd829204b"]
    project.write("scenes/s/base.patch", "base\n")
    assert hashes() == hashes(fixes=["c" * 40]) == ["e544fc39f37db120", "fe56b11c3db2f87a"]
    assert hashes(base="b" * 40) == ["6303b4a0c4b012b5", "0a1667956ec02762"]


@pytest.mark.parametrize("edit", [leave_send_in_the_base, lambda project: (project.domain / PATCH).unlink()])
def test_to_edit_or_delete_it_makes_both_sides_stale(patched, edit):
    assert patched.check("main", hook=True).passed
    edit(patched)
    assert patched.statuses("recall") + patched.statuses() == ["STALE"] * 5
    assert "the vuln artifact changed since main" in patched.run("show", "send", "--base", "main")


def test_the_old_side_is_settled_on_the_patch_that_git_holds(patched):
    leave_send_in_the_base(patched)
    [change] = patched.roll(base="main").settled.changes
    assert change.pair.cell_id == "send"
    assert change.state == "regressed"
    assert change.rates == (1, 0)
    assert change.before.k > 3


def test_prune_keeps_its_rolls_until_it_is_another_patch(patched):
    first = patched.evidence()
    patched.run("prune")
    assert patched.evidence() == first
    leave_send_in_the_base(patched)
    patched.roll()
    patched.commit()
    assert "deleted 1 file" in patched.run("prune")
    assert not first[0].exists()
    assert patched.check().passed


def test_a_renamed_cell_is_followed(patched):
    patched.git("mv", "domains/sec/corpus/send", "domains/sec/corpus/sent")
    patched.write("corpus/sent/canonical.json", patched.manifest("corpus/sent/canonical.json") | {"id": "sent"})
    patched.rebuild(orphans=True)
    assert patched.check("main").passed


def test_the_record_calls_it_no_scan_and_the_frames_have_its_rolls(patched):
    head = patched.manifest("scenes/pr/scene.json")["head"][:10]
    assert f"a made-up change that ends at {head}" in sections.scenes(patched.check()).markup
    assert list(rategate.load(patched.root).rolls.scene) == ["pr"] * 3 * 5
    (patched.domain / PATCH).unlink()
    assert f"all of {head}" in sections.scenes(patched.check()).markup


def test_a_hook_sees_that_it_is_not_staged(patched):
    leave_send_in_the_base(patched)
    patched.roll()
    patched.git("add", "-A")
    patched.git("reset", "--", f"domains/sec/{PATCH}")
    assert "base.patch is untracked or unstaged" in patched.why_red(hook=True)


@pytest.mark.parametrize("own", [False, True])
def test_init_keeps_git_from_changing_its_line_ends(history, own):
    if own:
        (history.root / ".gitattributes").write_text("* text=auto\n")
    history.run("init", "other")
    assert history.git("check-attr", "text", f"domains/other/{PATCH}").endswith("text: unset\n")
