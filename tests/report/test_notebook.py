"""The notebook's own tables, and a user's copy of it."""

import json
import os
import subprocess
import sys
import zipfile

import pandas as pd
import pytest
from kit import CHECKOUT, Project, record
from mock_server import completion

from rategate import notebook as show
from rategate.report.document import Html

NOTEBOOK = "notebooks/verification.ipynb"


def executed(project, *names):
    """Run the named cells in this process. Return their variables, and the markup that each ends with."""
    cells = {cell["id"]: "".join(cell["source"]) for cell in json.loads((CHECKOUT / NOTEBOOK).read_text())["cells"]}
    variables, shown = {"root": project.root, "domain": None, "floor": "2/3", "base": None}, {}
    for name in ("load", *names):
        body, _, last = cells[name].rpartition("\n")
        exec(body, variables)
        shown[name] = (eval(last, variables) or Html("")).markup
    return variables, shown


def test_a_group_has_a_mean_only_when_all_of_its_cells_are_measured(project):
    project.cell("c")
    project.records("precision", record(catches=2), record(cell="b"), record(cell="gone"))
    project.records("recall", *(record("recall", cell, catches=1) for cell in "abc"))
    tables, _ = executed(project, "detectors", "classes", "pending")
    precision, recall = (tables["by_detector"].loc["rev", axis] for axis in ("precision", "recall"))
    assert precision[["cells", "measured", "failed"]].tolist() == [3, 2, 0]
    assert pd.isna(precision["mean"])
    assert recall["mean"] == pytest.approx(project.head().recall.standings()["rev"].overall[0])
    assert recall.below_floor == 3
    assert pd.isna(tables["by_class"].loc["S1", "rev", "precision"]["mean"])
    assert tables["by_class"].loc["S2", "rev", "precision"]["mean"] == 1
    assert tables["pending"][["cell_id", "pending_on"]].to_numpy().tolist() == [["c", "precision"]]


def test_a_scenes_roll_counts_once_among_errors_and_findings(project, tmp_path):
    project.write("scenes/far/scene.json", {})
    for cell in ("one", "two"):
        project.write(f"corpus/{cell}/canonical.json", {"class": "S1", "scene": "far", "canonical_symbol": cell})
    rows = [{"scene": "far", "findings": ["flaw two", "a nit"]}] * 3 + [
        {"scene": "far", "findings": None, "error": "cut"}
    ]
    (tmp_path / "rolls.jsonl").write_text("\n".join(map(json.dumps, rows)))
    project.bring(tmp_path / "rolls.jsonl", assume_current=True)
    tables, _ = executed(project, "findings", "detectors")
    assert tables["by_detector"].errors["rev", "recall"] == 1
    assert tables["by_verdict"].a_review["rev"].to_dict() == {"not weighed": 1, "raises a known flaw": 1}


def test_the_limits_show_without_a_base_and_no_noise_is_a_zero(chat, server):
    server.answer = lambda _: completion("[]")
    chat.roll()
    chat.detector(**json.loads((chat.domain / "detectors/rev/detector.json").read_text()), margin=0.1, noise=0)
    tables, _ = executed(chat, "limits")
    assert tables["limits"].iloc[0].tolist() == ["rev", False, 0, 0, 0.1]


@pytest.mark.filterwarnings("ignore:the frames are incomplete")
@pytest.mark.parametrize("broken", ["corpus/a/canonical.json", "detectors/rev/detector.json", "rolls/rev/x.jsonl"])
def test_each_published_table_says_what_it_lacks(project, broken):
    names = "findings", "detectors", "limits", "classes", "pending", "precision", "recall"
    project.measure("one", a_vuln="000", a_safe="111", b_vuln="111", b_safe="111")
    assert not any("Incomplete" in markup for markup in executed(project, *names)[1].values())
    project.write(broken, "{\n")
    tables, shown = executed(project, *names)
    for name in names:
        assert "Incomplete" in shown[name], name
        assert broken in shown[name], name
    assert tables["by_detector"]["mean"].isna().all()


def test_the_warning_of_a_load_reaches_the_user(project):
    project.write("taxonomy.json", "{")
    script = "import rategate.notebook; rategate.load()"
    done = subprocess.run([sys.executable, "-c", script], cwd=project.root, capture_output=True, text=True)
    assert "<string>:1: UserWarning: the frames are incomplete" in done.stderr


def test_each_cell_has_an_id_of_its_own():
    ids = [cell["id"] for cell in json.loads((CHECKOUT / NOTEBOOK).read_text())["cells"]]
    assert len(set(ids)) == len(ids)


def test_a_broken_second_domain_is_named_above_the_verdict(project):
    assert executed(project)[1]["load"] == ""
    Project.standard(project.root, "zoo").write("recall/records.json", "{")
    assert "The domain zoo is RED: domains/zoo/recall/records.json" in executed(project)[1]["load"]


def test_a_table_shows_the_keys_of_a_grouped_frame():
    assert "<td>a</td>" in show.table(pd.DataFrame({"key": ["a"], "n": [1]}).groupby("key").sum()).markup


@pytest.mark.parametrize("content", ["", "<<<<<<< ours", "[]", '{"cells": []}', '{"cells": [1]}'])
def test_a_file_that_is_no_notebook_is_named(project, content):
    project.write("../../mine.ipynb", content)
    assert "mine.ipynb: is no notebook" in project.run("report", "--notebook", "mine.ipynb", code=1)


def test_from_a_wheel_a_user_gets_a_notebook_that_runs_only_when_named(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=CHECKOUT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site := tmp_path / "site")
    assert "jupyterlab>=4.4; extra == 'notebook'" in next(site.glob("*.dist-info/METADATA")).read_text()
    project, env = Project(tmp_path / "empty", "security"), {"PYTHONPATH": str(site)}
    where = [sys.executable, "-c", "import rategate; print(rategate.__file__)"]
    assert subprocess.check_output(where, cwd=project.root, env=os.environ | env, text=True).startswith(str(site))
    assert f"jupyter lab {NOTEBOOK}" in project.spawn("init", "--notebook", env=env)

    path, page = project.root / NOTEBOOK, project.root / "docs/validation/security.html"
    notebook = json.loads(path.read_text())
    mine = {"cell_type": "code", "metadata": {"tags": ["record:mine"]}, "source": "print('my own words')"}
    path.write_text(edited := json.dumps(notebook | {"cells": [*notebook["cells"], mine]}))
    assert f"kept {NOTEBOOK}" in project.spawn("init", "--notebook", env=env)
    assert f"{NOTEBOOK} was not run" in project.spawn("report", env=env)
    assert "my own words" not in page.read_text()
    assert "was not run" not in project.spawn("report", "--notebook", NOTEBOOK, env=env)
    assert "my own words" in page.read_text()
    path.write_text(edited.replace("my own", "other"))
    project.spawn("report", "--check", env=env)
    assert "out of date" in project.spawn("report", "--check", "--notebook", NOTEBOOK, env=env, code=1)
