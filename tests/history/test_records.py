import shutil

import pytest


@pytest.mark.parametrize("fields", [{"k": 3.0}, {"catches": True}, {"errors": False}])
def test_a_count_of_the_wrong_type_is_written_again(project, fields):
    project.measure("one", a_safe="100")
    project.edit("precision", "a", **fields)
    rebuilt = project.rebuild()
    assert len(rebuilt.written) == 1
    assert rebuilt.snapshot().precision.causes() == []
    assert project.statuses() == ["BELOW_FLOOR"]


def test_what_the_evidence_cannot_mend_is_named(project):
    project.measure("one", a_safe="111")
    shutil.rmtree(project.domain / "detectors/rev")
    output = project.run("rebuild")
    assert "UNKNOWN_DETECTOR (a)" in output
    assert "the gate is still red" in output
