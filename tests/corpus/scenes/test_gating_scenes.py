import json
import re

import pytest
from use_cases import new_rolls, words_of

import rategate

ALL_GOOD = {"pr": (3, 3), "send": (3, 3)}


def test_one_call_serves_every_cell_and_a_later_cell_needs_none(scene):
    assert "6 calls for 5 pairs" in scene.run("roll", "--dry-run")
    assert scene.roll().spent.calls == 6
    assert scene.counts("recall") == ALL_GOOD
    assert scene.counts("precision") == ALL_GOOD | {"guarded": (3, 3)}
    assert {(roll["scene"], roll["artifact"], roll.get("cell_id")) for roll in scene.rolls()} == {
        ("pr", "head", None),
        ("pr", "patched", None),
    }
    scene.add("missed", "--in", "pr", "--symbol", "overflow")
    assert scene.roll().spent.calls == 0
    assert scene.counts("recall")["missed"] == (0, 3)
    assert len(rategate.load(scene.root).rolls) == 3 * 7
    assert list(rategate.load(scene.root).calls.scene) == ["pr"] * 6


@pytest.mark.parametrize(
    ("change", "stale"), [({"repo": "elsewhere"}, 0), ({"title": "Other"}, 5), ({"base": "0" * 40}, 5), (None, 2)]
)
def test_what_the_hashes_cover(scene, change, stale):
    scene.roll()
    if change:
        scene.write("scenes/pr/scene.json", scene.manifest("scenes/pr/scene.json") | change)
    else:
        scene.write("scenes/pr/safe.patch", (scene.domain / "scenes/pr/safe.patch").read_text() + "\n")
    assert (scene.statuses("recall") + scene.statuses()).count("STALE") == stale


def test_a_regression_is_settled_on_both_prompts_and_ci_needs_no_repository(scene):
    scene.detector(**scene.manifest("detectors/rev/detector.json"), settle=True)
    scene.roll()
    scene.commit()
    scene.prompt("Be careless.\n")
    assert [change.state for change in scene.roll(base="main").settled.changes] == ["regressed"]
    scene.write("scenes/pr/scene.json", scene.manifest("scenes/pr/scene.json") | {"repo": "https://gone.invalid/x"})
    output = scene.run("check", "--base", "main", code=1)
    assert re.search(r"recall regression of rev: send (\d+)/\1 -> 0/", output)
    scene.paste(output, "waive")
    assert scene.check("main").passed


def test_a_scenes_cells_move_as_one(scene):
    scene.roll()
    scene.commit()
    scene.add("send-2", "--in", "pr", "--symbol", "send")
    scene.prompt("Be careless.\n")
    scene.roll()
    recall = scene.diff().comparisons[0]
    assert len(recall.fell) == 2
    assert recall.p_value == pytest.approx(1 / 20)


def test_show_overrule_skip_and_prune(scene):
    scene.roll()
    assert all(f"sec: {cell} (S1" in scene.run("show", "pr") for cell in ("pr", "send", "guarded"))
    roll = next(roll["id"] for roll in scene.rolls() if roll["artifact"] == "head")
    overrule = "overrule", roll, "--as", "clear", "--reason", "luck"
    assert "--cell" in scene.run(*overrule, code=2)
    scene.run(*overrule, "--cell", "send")
    assert scene.counts("recall") == {"pr": (3, 3), "send": (2, 3)}
    scene.run("skip", "send", "--reason", "no")
    assert scene.counts("recall") == {"pr": (3, 3)}
    assert scene.check().passed
    scene.prompt("Another.\n")
    scene.roll()
    scene.commit()
    assert "deleted 1 file" in scene.run("prune")


def test_shards_never_split_a_call(scene):
    scene.cell("plain")
    assert sum(scene.plan(shard=(part, 3)).calls for part in (1, 2, 3)) == scene.plan().calls == 12


def test_a_server_gets_the_diff_and_the_title(scene, server):
    scene.detector(adapter={"type": "openai", "model": "m", "base_url": server.url, "line_numbers": True})
    scene.prompt("{{title}}: {{description}}\n{{artifact}}")
    scene.roll(jobs=1)
    sent = server.requests[0]["messages"][0]["content"]
    assert sent.startswith("Add search: By name.\ndiff --git a/app.py b/app.py\n")
    assert "\n12: +send(raw)\n" in sent


def test_a_verdict_cannot_catch_two_flaws(scene):
    scene.script("print('BAD')", output="verdict", raised="BAD", clear="FINE")
    assert "which of the scene's flaws" in words_of(scene.roll(passes=False).spent.errors)


def test_rolls_of_a_scene_that_lives_elsewhere_are_imported(project, tmp_path):
    project.write("scenes/far/scene.json", {})
    for name in ("query", "send"):
        project.write(f"corpus/{name}/canonical.json", {"class": "S1", "scene": "far", "canonical_symbol": name})
    row = json.dumps({"scene": "far", "findings": [{"message": "query is unsafe"}, "Cannot read this name"]})
    (tmp_path / "rolls.jsonl").write_text(f"{row}\n" * 3)
    counts = [new_rolls(project.bring(tmp_path / "rolls.jsonl", assume_current=True)) for _ in range(2)]
    assert counts == [3, 0]
    assert project.counts("recall") == {"query": (3, 3), "send": (0, 3)}


def test_golden_hashes(project):
    project.write("scenes/s/scene.json", {"head": "a" * 40, "base": "b" * 40, "title": "T"})
    project.write("scenes/s/safe.patch", "patch\n")
    hashes = {side: one.sha256[:16] for side, one in project.head().domain.scenes["s"].artifacts.items()}
    assert hashes == {"head": "6303b4a0c4b012b5", "patched": "0a1667956ec02762"}
