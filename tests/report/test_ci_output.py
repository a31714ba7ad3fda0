"""JUnit and GitHub output, and users' text staying text in every form."""

import json
import re
import subprocess
from xml.etree import ElementTree

import mistune
from kit import COMMAND, Project, record

HOSTILE = (
    "::error::x\n::stop-commands::y ##[error]z \x1b[2J\x9b\u202e <img src=x> [l](https://example.com) *a* `b` | @c"
)


def test_junit_never_passes_what_is_pending_or_low(project, tmp_path):
    project.records("precision", record(), record(cell="b", catches=0))
    project.records("recall", record("recall", measured_against="0" * 64))
    project.run("check", "--junit", tmp_path / "out/junit.xml", code=1)
    root = ElementTree.parse(tmp_path / "out/junit.xml").getroot()
    cases = {(case.get("classname"), case.get("name")): case[0].tag for case in root.iter("testcase")}
    assert cases["sec", "recall-gate"] == cases["sec.recall", "a (rev)"] == "failure"
    assert cases["sec.recall", "b (rev)"] == cases["sec.precision", "b (rev)"] == "skipped"
    assert cases["sec.precision", "a (rev)"] == "system-out"
    assert root.attrib == {"name": "rategate", "tests": "9", "failures": "2", "skipped": "2"}


def test_github_gets_one_annotation_a_cause_and_a_summary(tmp_path):
    project = Project.standard(tmp_path / "repo", "a,b%")
    project.records("precision", record(), record(cell="b"))
    project.prompt("edited")
    summary = tmp_path / "summary.md"
    summary.write_text("earlier\n")
    env = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    [annotation] = re.findall("(?m)^::.*", project.run("check", code=1, env=env))
    assert "file=domains/a%2Cb%25/recall/precision_records.json::2 records STALE (a, b)" in annotation
    assert summary.read_text().startswith("earlier\n\n## rategate, a,b%: RED")
    assert project.json("check", code=1, env=env)["passed"] is False


def test_hostile_text_stays_text(project, tmp_path):
    project.write("corpus/b/canonical.json", {"id": HOSTILE, "class": HOSTILE})
    project.records("precision", record(cell=HOSTILE, note=HOSTILE + "\ud800"), record(cell=HOSTILE + "\ud800"))
    project.commit()
    project.edit("precision", HOSTILE, catches=0)
    env = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md")}
    check = project.run("check", "--base", "main", "--junit", tmp_path / "junit.xml", code=1, env=env)
    as_json = project.run("check", "--json", code=1)
    pages = [project.run("ledger", "--md"), project.run("diff", "--base", "main", "--md", code=1)]
    for output in [re.sub("(?m)^::error title=rategate [^:]*::", "", check), as_json, project.run("ledger"), *pages]:
        assert not re.search("(?m)^\\s*::|##\\[|[\x1b\x9b\u202e]", output)
    assert json.loads(as_json)["sec"]["precision"]["records"][0]["cell_id"] == HOSTILE
    for page in [*pages, (tmp_path / "summary.md").read_text()]:
        html = mistune.create_markdown(escape=False, plugins=["table", "url"])(page)
        assert "&lt;img src=x&gt;" in html
        assert not re.search("<(img|a|em)[ >]|<code>b|@c", html)
    assert "<img src=x>" in "".join(ElementTree.parse(tmp_path / "junit.xml").getroot().itertext())


def test_non_ascii_ids_from_a_subfolder_on_a_cp1252_console(tmp_path):
    project = Project.standard(tmp_path / "my répo 日本", "sécu rité")
    project.cell("注入")
    project.measure("one", 注入_safe="111")
    output = project.spawn("check", cwd=project.domain / "corpus", env={"PYTHONIOENCODING": "cp1252"})
    assert "\\u6ce8\\u5165" in output
    found = json.loads(project.spawn("gate", "--json", env={"PYTHONIOENCODING": "cp1252"}))
    assert found["sécu rité"]["precision"]["rate_validated_cells"] == ["注入"]


def test_a_closed_pipe_keeps_the_exit_code(project):
    project.records("precision", record(k=1, catches=1))
    process = subprocess.Popen([*COMMAND, "check"], cwd=project.root, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    process.stdout.close()
    assert (process.communicate()[1], process.returncode) == (b"", 1)
