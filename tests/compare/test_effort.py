"""What a review costs, before and after an edit."""

import pytest
from mock_server import completion, perfect


def spending(server, tokens):
    server.answer = lambda text: completion(perfect(text)[1]["choices"][0]["message"]["content"], tokens=tokens)


@pytest.fixture
def priced(chat, server):
    chat.adapter(price={"input": 1000, "output": 0})
    spending(server, 100)
    chat.roll()
    chat.commit()
    spending(server, 300)
    return chat


def effort(project):
    return project.json("diff", "--base", "main")["effort"]


def test_an_edit_that_triples_the_bill_is_told_and_passes(priced):
    priced.prompt("Think thrice.\n")
    priced.roll()
    [row] = effort(priced)
    assert row["detector"] == "rev"
    assert (row["before"]["cost"], row["after"]["cost"]) == pytest.approx((0.1, 0.3))
    assert row["before"]["tokens"] == 102
    assert row["after"]["tokens"] == 302
    assert row["after"]["seconds"] >= 0
    for flags in ([], ["--md"]):
        said = priced.run("diff", "--base", "main", *flags).replace("&gt;", ">")
        assert "cost 0.100 -> 0.300 (3.0 times); tokens 102 -> 302" in said


def test_an_unchanged_detector_has_no_row(priced):
    priced.cell("new")
    priced.roll()
    assert effort(priced) == []


def test_a_new_cell_does_not_pass_for_a_dearer_prompt(priced, server):
    priced.prompt("Reworded.\n")
    priced.cell("large")
    priced.roll("large")
    spending(server, 100)
    priced.roll()
    [row] = effort(priced)
    assert row["before"]["tokens"] == row["after"]["tokens"] == 102


def test_what_is_unknown_is_never_zero(priced):
    priced.adapter(model="other", price=None)
    priced.roll()
    assert effort(priced)[0]["after"]["cost"] is None
    assert "cost 0.100 -> unknown;" in priced.run("diff", "--base", "main")


def test_a_call_that_serves_several_cells_counts_once(chat, server):
    chat.commit()
    for name, cells in (("wide", "xyz"), ("narrow", "w")):
        (chat.root / "app.py").write_text(f"{name}(raw)\n")
        chat.commit()
        chat.run("add", name, "--scene", "--head", "HEAD", "--base", "HEAD^", "--symbol", "runQuery")
        for cell in cells[1:]:
            chat.run("add", cell, "--in", name, "--symbol", "runQuery")
    server.answer = lambda text: completion("[]", tokens=604 if "+wide" in text else 4)
    chat.roll()
    chat.commit()
    chat.prompt("Reworded.\n")
    chat.roll()
    assert effort(chat)[0]["after"]["tokens"] == (606 + 5 * 6) / 6
