"""`rebuild` after a merge or a rebase."""

import pytest
from kit import FILES, record
from use_cases import refused

LOW = {"below_floor_ok": True, "reason": "known"}


@pytest.mark.parametrize("how", ["merge", "rebase"])
def test_both_sides_words_and_transcribed_records_are_kept(project, how):
    project.cell("c")
    project.measure("one", a_safe="100")

    def side(name, cell, waiver):
        project.measure(name, a_safe="1")
        project.edit("precision", "a", note=name, waiver=waiver)
        project.records("precision", *project.stored("precision"), record(cell=cell))

    accept = {"regression_ok": True, "reason": "meant"}
    project.merge(lambda: side("x", "b", LOW), lambda: side("y", "c", accept), how)
    assert "rategate rebuild" in project.why_red()
    assert "merged both sides" in project.run("rebuild")
    a = project.stored("precision")[0]
    assert project.counts("precision") == {"a": (3, 5), "b": (3, 3), "c": (3, 3)}
    assert sorted(a["note"].split(" / ")) == ["x", "y"]
    assert a["waiver"] == LOW | {"reason": "known / meant", "regression_ok": True, "regression_reason": "meant"}
    assert project.check(strict_floor=True).passed


def test_a_true_conflict_is_named_and_a_checkout_settles_only_that(project):
    project.records("precision", record())
    project.merge(
        lambda: project.records("precision", record(catches=2), record(cell="b")),
        lambda: project.records("precision", record(catches=1)),
    )
    before = project.files()
    with refused("the count of a (rev) is 2/3 in ours and 1/3 in theirs"):
        project.rebuild()
    assert project.files() == before
    project.git("checkout", "--theirs", project.domain / FILES["precision"])
    path = project.domain / FILES["precision"]
    path.write_bytes(b"".join(line + b"\r\n" for line in path.read_bytes().splitlines()))  # as autocrlf would leave it
    assert "rategate rebuild" in project.run("skip", "a", "--reason", "too soon", code=1)
    project.rebuild()
    assert project.counts("precision") == {"a": (1, 3), "b": (3, 3)}


def test_a_record_that_one_side_deleted_stays_deleted(project):
    project.records("precision", record(), record(cell="b"))
    project.merge(lambda: project.records("precision", record()), lambda: project.edit("precision", "a", note="n"))
    project.rebuild()
    assert project.stored("precision") == [record(note="n")]
