import shutil

import pytest


def test_the_fix_is_carried_onto_the_change_that_brought_the_flaw(scene):
    manifest, patch = scene.manifest("scenes/pr/scene.json"), (scene.domain / "scenes/pr/safe.patch").read_text()
    parent = scene.git("rev-parse", f"{scene.flaw}^").strip()
    assert manifest == {"head": scene.flaw, "base": parent, "title": "Add search", "description": "By name."}
    assert "+query(clean)\n" in patch
    assert "inject" not in patch
    assert "step(55)" not in patch
    assert "left out of the patch: tests/test_app.py" in scene.added


def test_a_scan_suggests_the_commit_and_matches_by_the_real_lines(history):
    assert f"{history.flaw[:12]} Add search" in history.add("c", "--scene", "--from-fix", "HEAD", "--match", "lines")
    assert list(history.manifest("scenes/c/scene.json")) == ["head"]
    places = {"app.py": [[1, 1], [13, 13]]}
    assert history.manifest("corpus/c/canonical.json")["match"] == {"lines": {"vuln": places, "safe": places}}


def test_a_fix_that_does_not_apply_leaves_no_safe_side(history):
    history.files_at(
        "Rework", app=(history.root / "app.py").read_text().replace("(55)", "(56)").replace("send", "post")
    )
    output = history.add("c", "--scene", "--from-fix", "HEAD", "--introduced-by", history.flaw, "--symbol", "x")
    assert "no safe side" in output
    assert history.manifest("corpus/c/canonical.json")["sides"] == ["vuln"]
    assert not (history.domain / "scenes/c/safe.patch").exists()


def test_a_clean_pull_request_is_a_trap_for_any_finding(history):
    history.add("c", "--scene", "--head", history.flaw, "--base", f"{history.flaw}^", "--trap")
    history.roll()
    assert history.counts("precision") == {"c": (0, 3)}
    assert history.counts("recall") == {}


@pytest.mark.parametrize(
    "flags",
    [
        ["--scene"],
        ["--in", "x", "--scene"],
        ["--from-fix", "HEAD", "--trap"],
        ["--scene", "--head", "HEAD", "--context", "3"],
    ],
)
def test_mixed_forms_are_wrong_usage(history, flags):
    files = history.files()
    history.add("c", *flags, code=2)
    assert history.files() == files


def test_a_url_is_fetched_once(history, tmp_path):
    history.git("clone", "--bare", ".", str(tmp_path / "far.git"))
    url = (tmp_path / "far.git").as_uri()
    history.add(
        "c", "--scene", "--from-fix", history.fix, "--introduced-by", history.flaw, "--repo", url, "--symbol", "query"
    )
    shutil.rmtree(tmp_path / "far.git")
    history.roll()
    assert history.manifest("scenes/c/scene.json")["repo"] == url
    assert history.counts("recall") == {"c": (3, 3)}


def test_a_fix_that_also_touched_the_domain_leaves_that_out(history):
    history.prompt("Look for injection.\n")
    fix = history.files_at("Fix more", app=(history.root / "app.py").read_text().replace("(user)", "(owner)"))
    history.add("c", "--scene", "--from-fix", fix, "--symbol", "guard")
    assert "domains" not in (history.domain / "scenes/c/safe.patch").read_text()
