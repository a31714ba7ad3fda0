import json
import re
import shutil
from html.parser import HTMLParser

import nbformat
import pytest
from kit import CHECKOUT, PROMPT, record, sha
from mock_server import completion
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

MARKUP = '<script>alert("x")</script> $\\bad{$ {{ 7*7 }}'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.source, self.tags, self.text, self.pictures = path.read_text(), set(), "", []
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.text += " | " * (tag == "td")
        if tag == "img":
            self.pictures.append(dict(attributes)["alt"].partition(".")[0])

    def handle_data(self, data):
        self.text += data


def report(project, *args, code=0):
    project.run("report", *args, code=code)
    return Page(project.root / "docs/validation/sec.html")


def test_the_record_of_a_green_domain(project):
    project.write("corpus/b/canonical.json", {"id": MARKUP, "class": MARKUP})
    project.detector(prompt=None, prompt_sha256=sha(PROMPT))
    project.records("precision", record(note=MARKUP))
    assert "is missing" in project.run("report", "--check", code=1)
    page = report(project)
    for words in (
        "GREEN: all 5 gates pass",
        "n=1: one of 2 safe twins is measured; no corpus rate is claimed.",
        "No mutant coverage",
        "| rev | a | ✓ OK | 3 | 3 | 1.000 | 0.44 | 1.00 | transcribed | yes",
        "| precision | 1 | 1 STALE | 1 as before | ✓ demonstrated",
        "| recall | 0 | - | - | not demonstrated",
        f"| {MARKUP} | rev | precision, recall",
    ):
        assert words in page.text
    assert page.pictures == ["What is measured", "Precision against the floor"]
    assert not page.tags & {"script", "pre", "link"}
    assert not re.search(f"https?://|{re.escape(str(project.root))}", page.source)
    project.run("report", "--check")
    project.run("report", "--check", "--floor", "0.5", code=1)
    shutil.copytree(project.root, project.root.with_name("moved"))
    project.run("report", "--output", project.root / "again.html", cwd=project.root.with_name("moved"))
    assert (project.root / "again.html").read_text() == page.source
    project.write("corpus/a/vuln.ts", "edited")
    assert "out of date" in project.run("report", "--check", code=1)


def test_a_red_record_with_a_base_and_two_detectors(project):
    project.detector("other")
    project.prompt(PROMPT, "other")
    for axis in ("recall", "precision"):
        project.records(axis, record(axis), record(axis, detector="other"))
    project.commit()
    project.edit("precision", "a", catches=0)
    page = report(project, "--base", "main", code=1)
    assert "RED: 1 of 6 gates fails" in page.text
    assert {"Cells that moved", "Recall against green-on-safe"} <= set(page.pictures)
    assert "2 detectors, over the 1 cell that they all measured" in page.text


def test_a_drop_is_explained_and_a_green_banner_says_what_was_accepted(chat, server):
    chat.roll()
    chat.commit()
    chat.prompt(PROMPT + MARKUP)
    server.answer = lambda _: completion(json.dumps([f"runQuery {MARKUP}"]))
    chat.roll()
    chat.run("waive", "a", "--axis", "precision", "--regression", "--reason", "meant")
    shutil.rmtree(chat.domain / "corpus/b")
    chat.rebuild(orphans=True)
    page = report(chat, "--base", "main")
    for words in ("1 drop accepted: a.", "2 pairs no longer measured: b.", f"+{MARKUP}", f"[MATCH] runQuery {MARKUP}"):
        assert words in page.text
    assert "script" not in page.tags
    assert set(re.findall('href="#([^"]+)"', page.source)) <= set(re.findall('id="([^"]+)"', page.source))


def test_a_red_banner_gives_every_cause_and_the_counts_add_up(project):
    project.detector("other")
    project.prompt("another", "other")
    project.prompt("edited")
    project.records("precision", record(), record(cell="b"), record(detector="other"), record(cell="gone"))
    project.write("recall/records.json", "{")
    text = report(project, code=1).text
    assert "3 records STALE, 3 on precision, of rev (2), other (1)" in text
    assert all(words in text for words in ("1 record UNKNOWN_CELL", "--detector other", "records.json: is not valid"))
    assert "Of 4 cell-detector pairs:4 failed" in text
    assert re.search("Of 4 cell-detector pairs:3 failed[a-z:, ]*1 pending", text)


def test_an_empty_broken_domain_still_gets_its_record(project):
    shutil.rmtree(project.domain / "corpus")
    project.write("recall/records.json", "{")
    page = report(project, code=1)
    assert all(words in page.text for words in ("RED", "the corpus is empty", "No rate at all"))
    assert str(project.root) not in page.source


def test_the_notebook_is_stripped_and_runs_with_its_defaults(project):
    notebook = nbformat.read(CHECKOUT / "notebooks/verification.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    (project.root / "notebooks").mkdir()
    NotebookClient(notebook).execute(cwd=project.root / "notebooks")
    assert "GREEN" in str(notebook.cells)
    assert "<style>" in str(notebook.cells)


def test_a_wrong_root_is_one_line_in_jupyter(tmp_path):
    notebook = nbformat.read(CHECKOUT / "notebooks/verification.ipynb", as_version=4)
    with pytest.raises(CellExecutionError):
        NotebookClient(notebook).execute(cwd=tmp_path)
    [error] = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    [line] = error.traceback
    assert line.startswith(f"rategate: no domain in {tmp_path}/domains. Fix: ")


def test_only_the_published_cells_are_run_and_sealed(project):
    env = project.with_library(CHECKOUT / "notebooks/verification.ipynb")
    path = project.root / "notebooks/verification.ipynb"
    notebook = nbformat.read(path, as_version=4)
    [title] = [cell for cell in notebook.cells if cell.id == "gates-title"]
    pasted = nbformat.v4.new_markdown_cell("a private copy", metadata=title.metadata)
    notebook.cells[3:3] = [nbformat.v4.new_code_cell("1 / 0"), nbformat.v4.new_markdown_cell("a private note"), pasted]
    nbformat.write(notebook, path)
    project.spawn("report", env=env)
    assert "private" not in (project.root / "docs/validation/sec.html").read_text()
    notebook.cells[3].source = "2 / 0"
    nbformat.write(notebook, path)
    project.spawn("report", "--check", env=env)
    title.source = "## Other words"
    nbformat.write(notebook, path)
    assert "out of date" in project.spawn("report", "--check", env=env, code=1)
    project.run(
        "report", "--check", env={"PYTHONSAFEPATH": "1"}
    )  # an installed rategate's notebook is not this repository's
