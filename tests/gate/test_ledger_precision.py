"""`precision_grade`, as the ledger shows it."""

from kit import PROMPT, record

from rategate.gate.ledger import ledger_of, rows_of


def grades(project):
    ledger = ledger_of(project.head())
    assert not ledger.gaps
    return {row.class_id: (row.discriminator_tested, row.discriminator_rate) for row in rows_of(ledger)}


def test_measured_present_and_none(project):
    project.cell("c", "S3", twin=False)
    project.records("precision", record())
    assert grades(project) == {"S1": ("measured", "3/3"), "S2": ("present", None), "S3": ("none", None)}


def test_a_covering_detectors_own_safe_cell_makes_present(project):
    project.cell("c", "S3", twin=False)
    project.write("detectors/rev/cells/safe.ts", "fine();")
    assert grades(project)["S3"] == ("present", None)


def test_a_low_rate_is_not_hidden_behind_a_better_cell(project):
    project.cell("c")
    project.records("precision", record(), record(cell="c", catches=1))
    assert grades(project)["S1"] == ("measured", "1/3")


def test_a_low_rate_is_not_hidden_behind_a_better_detector(project):
    project.detector("other")
    project.prompt(PROMPT, "other")
    project.records("precision", record(detector="other", catches=1), record(catches=9, k=10))
    assert grades(project)["S1"] == ("measured", "1/3")


def test_a_stale_record_falls_back_to_present_and_is_no_gap(project):
    project.records("precision", record(measured_against="0" * 64))
    assert grades(project)["S1"] == ("present", None)


def test_the_rendered_rate_and_note(project):
    project.cell("c")
    project.records("precision", record(catches=1))
    project.records("recall", record("recall", catches=3, k=9, waiver={"below_floor_ok": True, "reason": "weak"}))
    row = "| S1 | 2 | thin | llm | measured 1/3 | rev | 3/9 (waived) | 1 of 2 | none |"
    assert row in project.run("ledger", "--md").splitlines()
    assert "measured 1/3" in project.run("ledger")
    for form in ([], ["--md"], ["--json"]):
        assert project.run("ledger", *form).count("0 artifacts, and no coverage of it is claimed") == 1
