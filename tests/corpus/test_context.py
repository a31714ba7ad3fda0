import re

import pytest


def test_a_path_that_the_fix_did_not_touch_is_context(project):
    for name in ("a.py", "guard.py"):
        (project.root / name).write_text("run(raw)\n")
    project.commit()
    (project.root / "a.py").write_text("run(escaped)\n")
    project.commit()
    project.run(
        "add", "c", "--class", "S1", "--from-fix", "HEAD", "--path", "a.py", "--path", "guard.py", "--match", "lines"
    )
    cell = project.head().domain.cells["c"]
    assert [artifact.files["artifact/guard.py"] for artifact in cell.artifacts.values()] == [b"run(raw)\n"] * 2
    assert list(cell.rule.lines["vuln"]) == ["a.py"]
    assert "no source file at no.py" in project.run(
        "add", "d", "--class", "S1", "--from-fix", "HEAD", "--path", "no.py", code=1
    )


@pytest.mark.parametrize("target", ["nowhere", ".", "/etc"])
def test_a_link_in_a_folder_cell_is_named(project, target):
    project.write("corpus/c/canonical.json", {"class": "S1"})
    project.write("corpus/c/vuln/a.py", "x").with_name("lib").symlink_to(target)
    assert re.search(r"corpus/c/vuln/lib: is a link.*`rm domains/sec/corpus/c/vuln/lib`", project.why_red())
