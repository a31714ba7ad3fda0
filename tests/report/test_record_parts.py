"""What the record says of an edit, of a faulty record, and of scenes, the judge and rechecks."""

import json

import nbformat
import pytest
from kit import CHECKOUT, record
from mock_server import completion
from nbclient import NotebookClient

from rategate.report.digest import digest_of
from rategate.report.header import verdict
from rategate.report.sections import comparison, ranking, recheck, scenes, the_judge

NOTEBOOK = CHECKOUT / "notebooks/verification.ipynb"


def test_an_edit_that_is_not_measured_yet(chat):
    chat.roll()
    chat.commit()
    chat.prompt("Flag everything.\n")
    check = chat.check("main")
    page = verdict(check).markup + comparison(check).markup
    assert all(
        words in page for words in ("+Flag everything.", "not measured yet", "rategate roll --detector rev --base main")
    )
    assert not any(words in page for words in ("No rate moved", "rebuild"))


@pytest.mark.parametrize("fields", [{"cell": "gone"}, {"k": 1, "catches": 1}, {"catches": 9}])
def test_the_header_names_the_cell_the_file_and_what_is_pending_on_both_axes(project, fields):
    project.records("precision", record(**fields))
    header = verdict(project.check()).markup
    assert f"For {fields.get('cell', 'a')}, in <code>domains/sec/recall/precision_records.json" in header
    assert all(f"Rate-pending on {axis}" in header for axis in ("recall", "precision"))


def test_the_header_links_to_the_ranking(project):
    project.detector("other")
    project.prompt("Other.\n", "other")
    project.records("precision", record(catches=2))
    check = project.check()
    assert 'id="Ranking"' in ranking(check).markup


def test_scenes_the_judge_and_the_last_recheck(chat, server):
    assert [part(chat.check()) for part in (scenes, the_judge, recheck)] == [None] * 3
    chat.write("scenes/far/scene.json", {"title": "<b>A change</b>"})
    chat.write("corpus/lure/canonical.json", {"class": "S1", "scene": "far", "sides": ["safe"], "match": {"any": True}})
    chat.cell("a", match={"says": "It is unsafe"})
    chat.write("judge.json", {"adapter": {"type": "openai", "model": "j", "base_url": server.url}})

    def judge(text):
        return json.dumps({"matches": [json.loads(text.splitlines()[-1])["findings"].index("It is unsafe")]})

    server.answer = lambda text: completion(judge(text) if "flaw" in text else "[]")
    chat.roll()
    server.answer = lambda _: completion("[]", model="other")
    chat.run("recheck", code=1)
    check = chat.check()
    assert all(words in scenes(check).markup for words in ("&lt;b&gt;A change", "<th>traps</th>", "lure"))
    assert all(words in the_judge(check).markup for words in ("rest on it: 2", "✓ passed"))
    assert "another model answers" in recheck(check).markup
    assert "The recheck of rev failed" in verdict(check).markup


def with_cell(project, tmp_path, source):
    notebook = json.loads(NOTEBOOK.read_text())
    notebook["cells"].append(nbformat.v4.new_code_cell(source, metadata={"tags": ["record:mine"]}))
    (tmp_path / "mine.ipynb").write_text(json.dumps(notebook))
    return tmp_path / "mine.ipynb"


def test_a_users_plot_and_words_are_published(project, tmp_path):
    project.run(
        "report", "--notebook", with_cell(project, tmp_path, "print('<i>mine</i>')\nanalysis.ledger.n_cells.plot()")
    )
    page = (project.root / "docs/validation/sec.html").read_text()
    assert "data:image/png;base64," in page
    assert "&lt;i&gt;mine" in page
    assert "Axes" not in page


def test_a_users_cell_that_fails_is_named(project, tmp_path):
    assert "record:mine, which begins `1 / 0`" in project.run(
        "report", "--notebook", with_cell(project, tmp_path, "1 / 0"), code=1
    )


def test_the_whole_notebook_runs_and_a_failed_load_leaves_nothing_old(red):
    notebook = nbformat.read(NOTEBOOK, 4)
    first, parameters, *rest = notebook.cells
    code = [cell.source for cell in rest if cell.cell_type == "code"]
    sources = [parameters.source, f"root, base = {str(red.root)!r}, 'main'", *code, "domain = 'none'", *code]
    notebook.cells = [first, *map(nbformat.v4.new_code_cell, sources)]
    NotebookClient(notebook, allow_errors=True).execute(cwd=red.root)
    good, failed = notebook.cells[3 : 3 + len(code)], notebook.cells[-len(code) :]
    assert not any(output.output_type == "error" for cell in good for output in cell.outputs)
    assert "runQuery is unsafe" in str(good[-1].outputs)
    assert all([output.output_type for output in cell.outputs] == ["error"] for cell in failed)


def test_what_a_sealed_run_leaves_out_is_not_claimed_and_dates_the_page(project):
    project.detector(adapter={"type": "claude-code", "model": "m"})
    project.commit()
    before = digest_of(project.check())
    assert "No hooks" not in verdict(project.check()).markup
    project.write("../../.mcp.json", {"mcpServers": {}})
    assert "sealed runs leave out .mcp.json" in verdict(project.check()).markup
    assert digest_of(project.check()) != before
