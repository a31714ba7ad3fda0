"""The ledger and the record count the cells whose sentence a model wrote."""

import pytest

from rategate.report import sections

SENTENCE = "a model wrote the sentence that names the flaw."


def every_form(project):
    return [project.run("ledger"), project.run("ledger", "--md"), sections.caveats(project.check()).markup]


@pytest.mark.parametrize(("cells", "words"), [("a", "1 cell"), ("ab", "2 cells")])
def test_they_are_counted_once_in_every_form(project, cells, words):
    for name in cells:
        project.cell(name, labelled="model")
    assert [text.count(f"for {words}, {SENTENCE}") for text in every_form(project)] == [1, 1, 1]
    assert project.json("ledger")["summary"]["model_labelled"] == len(cells)


@pytest.mark.parametrize("keys", [{}, {"labelled": None}, {"labelled": "by Security"}])
def test_nothing_is_said_where_there_are_none(project, keys):
    project.cell("a", **keys)
    assert not any("labelled" in text for text in every_form(project)[:2])
    assert SENTENCE not in sections.caveats(project.check()).markup
    assert "model_labelled" not in project.json("ledger")["summary"]


def test_it_changes_no_record_and_asks_for_no_roll(chat):
    chat.roll()
    chat.commit()
    chat.cell("a", labelled="model")
    chat.rebuild()
    assert chat.git("diff", "--name-only").split() == ["domains/sec/corpus/a/canonical.json"]
    assert (chat.check("main").passed, chat.plan(base="main").calls) == (True, 0)
