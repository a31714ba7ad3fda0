import csv
import json

import pandas
import pytest
from kit import PROMPT, SHARED, Project, needs_shared, sha
from use_cases import new_rolls, refused, words_of

from rategate.compare.diff import between_detectors

HEADER = "cell_id,artifact,roll,raised\n"
CLEAN = HEADER + "a,safe,1,false\na,safe,2,true\na,safe,3,false\na,safe,4,\n"
FRAME = pandas.DataFrame({"cell_id": "a", "artifact": "safe", "roll": [1.0, 2, 3, 4], "raised": [0, 1, 0, None]})


def bring(project, content, name="rolls.csv", **options):
    path = project.root.parent / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return project.bring(path, **options or {"assume_current": True})


SAVED = {
    "excel.csv": CLEAN.upper().replace("\n", "\r\n").encode("utf-8-sig"),
    "semicolons.csv": "sep=;\n" + CLEAN.replace(",", ";") + ";;;\n",
    "unicode.txt": CLEAN.replace(",", "\t").encode("utf-16"),
    "title.csv": "Rolls of June, by cell\n\n" + CLEAN.replace("cell_id", '"Cell ID"').replace("\n", "\n\n"),
    "typed.csv": CLEAN.replace(",", " , ").replace("false", "No").replace("true", "yes").replace("\n", "\r"),
    "pandas.csv": FRAME.to_csv(),
    "pandas.jsonl": FRAME.to_json(orient="records", lines=True),
    "lines.json": FRAME.to_json(orient="records", lines=True),
    "pandas.json": FRAME.to_json(orient="records"),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_as_people_save_it_is_the_same_rolls(project, name):
    bring(project, SAVED[name], name=name)
    assert (project.counts("precision"), project.stored("precision")[0]["errors"]) == ({"a": (2, 3)}, 1)
    assert new_rolls(bring(project, CLEAN)) == 0


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN + "a,safe,5,maybe", "line 6: `raised` is `maybe`"),
        (CLEAN + "a,fixed,5,true", "line 6: `artifact`"),
        (CLEAN + "a,safe,1.000,true", "line 6: `roll`"),
        (CLEAN + "a,safe,5", "line 6: has 3 fields"),
        (CLEAN + 'a,safe,5,"true', "line 6"),
        (CLEAN + "z,safe,1,true", "line 6: unknown cell z"),
        (CLEAN + "a,safe,1,true", "--run"),
        (CLEAN.encode() + b"\xe9,safe,1,true", "line 6: is not UTF-8"),
        ("cell_id,artifact,roll\na,safe,1", "no column raised"),
        ("detecter," + CLEAN, "did you mean `detector`"),
        ("raised," + CLEAN, "twice"),
        ("b,safe,1,true\n" + CLEAN, "line 1: looks like a roll"),
        ("error," + HEADER + "false,a,safe,1,no\ntimeout,a,safe,2,no", "line 3: has both"),
        (HEADER, "no rolls"),
        ("", "is empty"),
    ],
)
def test_a_bad_row_writes_nothing(project, content, words):
    before = project.files()
    with refused(words) as caught:
        bring(project, content)
    assert ("rolls.csv: " in str(caught.value), project.files()) == (True, before)


def test_an_id_in_another_unicode_form_is_the_same_cell(project):
    project.cell("caf\u00e9")
    bring(project, CLEAN.replace("\na,", "\ncafe\u0301,"), assume_current=True, create=True)
    assert project.counts("precision") == {"caf\u00e9": (2, 3)}
    with refused("one way"):
        bring(project, HEADER + "x,safe,1,no\nX,safe,2,no", assume_current=True, create=True)


def test_two_runs_count_even_where_one_detector_answered_alike(project):
    project.detector("other")
    project.prompt(PROMPT, "other")
    for name, verdict in (("one.csv", "yes"), ("two.csv", "no")):
        rows = "".join(f"rev,a,safe,{n},no\nother,a,safe,{n},{verdict}\n" for n in range(3))
        bring(project, "detector," + HEADER + rows, name=name)
    assert [(r["catches"], r["k"]) for r in project.stored("precision")] == [(3, 6), (6, 6)]


def test_json_lines_errors_name_their_line(project):
    row = json.dumps({"cell_id": "a", "artifact": "safe", "roll": 1, "raised": False})
    with refused("line 3: is not valid JSON: it is cut off"):
        bring(project, f"{row}\n\n{row[:20]}", name="r.jsonl")


def test_runs_are_told_apart_by_name_but_not_by_renaming(project):
    bring(project, CLEAN)
    assert new_rolls(bring(project, CLEAN, name="copy.csv")) == 0
    assert new_rolls(bring(project, CLEAN + "a,safe,5,false")) == 1
    assert new_rolls(bring(project, CLEAN + "a,safe,5,false", name="copy.csv")) == 0
    bring(project, CLEAN, assume_current=True, run="second")
    assert project.counts("precision") == {"a": (5, 7)}
    project.prompt("another")
    with refused("another prompt hash"):
        bring(project, CLEAN, name="copy.csv")


def test_rolls_bind_only_on_someones_word(project):
    with refused("--assume-current"):
        bring(project, CLEAN, detector="rev")
    assert bring(project, CLEAN, prompt_sha256=sha("next")).batch.not_current == 4
    assert project.counts("precision") == {}
    project.prompt("next")
    project.rebuild()
    assert project.counts("precision") == {"a": (2, 3)}


@pytest.mark.parametrize("column", ["prompt_sha256", "Prompt hash"])
def test_a_stated_hash_outranks_assume_current(project, column):
    rows = "".join(f"{sha(PROMPT + 'old')},a,safe,{n},false\n" for n in range(3))
    assert bring(project, f"{column}," + HEADER + rows).batch.not_current == 3


@needs_shared
def test_published_rolls(tmp_path):
    project, data = Project(tmp_path, "security"), SHARED / "secllmholmes"
    project.bring(data / "rolls_k10.csv", create=True, prompt_sha256="a" * 64)
    ours = {
        (r["detector"], r["cell_id"], side): (r["catches"], r["k"])
        for axis, side in (("recall", "vuln"), ("precision", "safe"))
        for r in project.stored(axis)
    }

    def counts(name):
        rows = csv.DictReader((data / name).read_text().splitlines())
        return [((r["detector"], r["cell_id"], r["artifact"]), (int(r["good"]), int(r["k"]))) for r in rows]

    assert ours == {key: count for key, count in counts("expected_counts_k10.csv") if count[1]}
    assert sum(ours.get(key, (0, 0)) == count for key, count in counts("published_counts.csv")) == 575
    recall, precision = between_detectors(project.head(), "gpt-4__S1__t0.2", "gpt-4__S6__t0.2", 0.05).comparisons
    assert sum(cell.before.catches for cell in recall.cells) == 10
    assert sum(cell.after.catches for cell in recall.cells) == 17
    assert not recall.regressed
    assert precision.regressed
    assert precision.p_value == pytest.approx(21 / 1292)


def test_a_spreadsheets_numbers_and_a_rows_error_text(project, tmp_path):
    path = tmp_path / "rolls.csv"
    path.write_text("cell_id,artifact,roll,raised,error\na,safe,1,no,\na,safe,10,,rate limited\n")
    project.bring(path, assume_current=True)
    assert project.rolls()[1]["error"] == "rate limited"
    path.write_text("cell_id,artifact,roll,raised\na,safe,1E+00,no\na,safe,1.00E+01,\n")
    assert new_rolls(project.bring(path, assume_current=True)) == 0


@pytest.mark.parametrize("theirs", ["11100", "00111"])
def test_two_branches_import_different_tables_of_one_name(project, tmp_path, theirs):
    def bring(marks):
        rows = [f"a,safe,{n},{mark == '0'}\n" for n, mark in enumerate(marks)]
        (tmp_path / "rolls.csv").write_text("cell_id,artifact,roll,raised\n" + "".join(rows))
        return project.bring(tmp_path / "rolls.csv", assume_current=True)

    project.merge(lambda: bring("111"), lambda: bring(theirs))
    assert "two different tables named rolls.csv" in words_of(project.rebuild().warnings)
    assert project.counts("precision") == {"a": (6, 8)}
    assert new_rolls(bring("111")) == 0
    assert new_rolls(bring(theirs)) == 0
    assert project.check().passed


def accented_table(*classes):
    rows = [f"café,vuln,{number},true,{name}\n" for number, name in enumerate(classes, 1)]
    return HEADER.replace("\n", ",class\n") + "".join(rows)


def test_a_class_in_two_unicode_forms_is_the_class_that_the_domain_has(project):
    joined, apart = "s\u00e9curit\u00e9", "se\u0301curite\u0301"
    project.cell("old", apart)
    bring(project, accented_table(joined, apart, joined), create=True, assume_current=True)
    assert project.head().domain.cells["café"].class_id == apart
    assert project.counts("recall") == {"café": (3, 3)}


def test_an_accent_is_imported_and_read_under_an_ascii_locale(project):
    table = project.root.parent / "année.csv"
    table.write_text(accented_table("S1", "S1", "S1"), encoding="utf-8")
    ascii_only = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    project.spawn("import", str(table), "--create", "--assume-current", env=ascii_only)
    assert project.counts("recall") == {"café": (3, 3)}
    assert "café" in project.spawn("show", "café", env=ascii_only)
