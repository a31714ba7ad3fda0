"""The base is what git holds, whatever it shares with the working tree."""

import shutil

import pytest
from kit import PROMPT, Project
from use_cases import listed

from rategate.compare.base import open_base


def folders(project):
    (project.domain / "corpus/a/safe.ts").unlink()
    project.write("corpus/a/safe/x.ts", "one")
    project.write("corpus/a/safe/deep/y.ts", "two")


def link(project):
    """Its blob holds the name of its target, which is all that the file held before."""
    path = project.domain / "corpus/a/safe.ts"
    path.unlink(missing_ok=True)
    path.symlink_to("vuln.ts")


EDITS = {
    "nothing": lambda project: None,
    "a side": lambda project: project.write("corpus/a/safe.ts", "vuln.ts"),
    "the manifest": lambda project: project.cell("a", "S2"),
    "no twin": lambda project: (project.domain / "corpus/a/safe.ts").unlink(),
    "a second twin": lambda project: project.write("corpus/a/safe.js", "other"),
    "another file": lambda project: project.write("corpus/a/README.md", "why"),
    "a folder": folders,
    "a link": link,
}


@pytest.mark.parametrize("on_main", EDITS)
def test_the_bases_cells_are_those_of_a_checkout(project, on_main):
    def lay_out(edit):
        shutil.rmtree(project.domain / "corpus/a")
        project.cell("a")
        EDITS[edit](project)
        return project.head()

    checked_out = lay_out(on_main).domain
    project.commit()
    for since in EDITS:
        head = lay_out(since)
        past = open_base(head, "main").past.domain
        assert past.cells == checked_out.cells, since
        assert len(past.blockers) == len(checked_out.blockers), since
        assert past.cells["b"] is head.domain.cells["b"]


def test_a_changed_file_comes_through_the_filters_that_the_base_names(project):
    project.write("corpus/.gitattributes", "safe.ts eol=crlf\n")
    project.commit()
    (project.domain / "corpus/.gitattributes").unlink()
    project.write("corpus/a/safe.ts", "edited")
    past = open_base(project.head(), "main").past.domain
    assert past.cells["a"].artifacts["precision"].files == {"artifact.ts": b"runQuery(escaped); // a\r\n"}


@pytest.mark.parametrize("setting", ["core.splitIndex", "index.sparse", "core.untrackedCache"])
def test_reading_the_base_leaves_nothing_in_the_repository(project, setting):
    project.commit()
    project.git("config", setting, "true")
    project.prompt("edited")
    before = project.files()
    assert open_base(project.head(), "main").past.domain.detectors["rev"].prompt == PROMPT.encode()
    assert project.files() == before


def test_only_the_edited_evidence_of_a_moved_domain_is_lost(project):
    project.measure("one", a_safe="111")
    [edited] = project.evidence()
    project.measure("two", b_safe="111")
    project.commit()
    edited.write_bytes(edited.read_bytes().replace(b"false", b"true ", 1))
    project.rebuild()
    project.git("mv", "domains/sec", "domains/appsec")
    found = Project(project.root, "appsec").diff()
    assert [entry["cell_id"] for entry in listed(found, "lost")] == ["a"]
