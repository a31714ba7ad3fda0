"""`rategate.load` and its typed frames."""

import json
import shutil
import warnings

import pandas as pd
import pytest
from kit import CHECKOUT, Project, record, sha
from mock_server import completion
from use_cases import refused

import rategate
from rategate import notebook
from rategate.report.header import verdict

FRAMES = "records", "rolls", "findings", "ledger", "changes", "calls", "problems"
PRICE = {"input": 10**5, "output": 0}  # 1 for a call


def types(frame, *columns):
    return [str(frame[column].dtype) for column in columns]


def test_records_are_numbers_and_what_is_not_measured_is_missing(project, capsys):
    project.measure("one", a_safe="110e", b_safe="e")
    project.records("recall", record("recall", measured_against="0" * 64), "junk")
    capsys.readouterr()
    records = rategate.load(project.root).records
    assert capsys.readouterr() == ("", "")
    assert list(records.status) == ["STALE", "MALFORMED", "UNMEASURED", "OK", "UNMEASURED"]
    assert list(records.rate.isna()) == [True, True, True, False, True]
    assert (records.rate.mean(), records.errors.sum(), records.k.sum()) == (pytest.approx(2 / 3), 2, 3)
    assert list(records["class"].dropna()) == ["S1", "S2", "S1", "S2"]


def test_rolls_say_their_outcome_and_whether_they_count(chat, server):
    chat.roll("a")
    chat.prompt("new")
    chat.measure("two", a_safe="10e")
    rolls = rategate.load(chat.root).rolls
    assert rolls.groupby("current").size().to_dict() == {False: 6, True: 3}
    assert sorted(rolls[rolls.current].outcome) == ["bad", "error", "good"]
    assert rolls.tokens_in.sum() == 60
    assert rolls.time.max() > pd.Timestamp("2020-01-01", tz="UTC")


def test_changes_and_the_ledger(project):
    project.records("precision", record(), record(cell="b"))
    project.commit()
    project.edit("precision", "a", catches=0)
    analysis = rategate.load(project.root, base="main")
    assert analysis.changes[["cell_id", "before", "after"]].to_numpy().tolist() == [["a", 1, 0], ["b", 1, 1]]
    assert list(analysis.ledger.columns) == list(project.json("ledger")["classes"][0])
    assert analysis.ledger.n_cells.sum() == 2


def test_empty_frames_have_their_columns_and_types(project):
    project.write("detectors/rev/detector.json", {})
    analysis = rategate.load(project.root)
    assert len(analysis.records) == len(analysis.rolls) == len(analysis.changes) == 0
    assert types(analysis.records, "k", "rate", "waived") == ["Int64", "Float64", "boolean"]
    assert types(analysis.rolls, "tokens_in", "seconds", "current") == ["Int64", "Float64", "boolean"]
    assert types(analysis.changes, "before", "after") == ["Float64", "Float64"]


def test_the_frames_lead_from_a_fall_to_its_answers(red):
    red.adapter(price={"input": 10**5, "output": 0})
    analysis = rategate.load(red.root, base="main")
    fell = analysis.changes.query("axis == 'precision'").iloc[0]
    assert (fell.before_catches, fell.before_k) == (3, 3)
    assert (fell.after_catches, fell.after_errors) == (0, 0)
    assert fell.regressed
    roll = analysis.rolls.query("current and outcome == 'bad'").iloc[0]
    assert roll.findings == ["style", "runQuery is unsafe"]
    assert roll.noise == 1
    assert roll.cost == 1
    assert roll["class"].startswith("S")
    assert ("unsafe" in roll.answer, roll.prompt_sha256) == (True, sha("Flag everything.\n"))
    findings = analysis.findings[analysis.findings.roll_id == roll.id]
    assert (list(findings.raises), list(findings.kept)) == ([False, True], [True, True])
    assert (list(analysis.ledger.recall_rate), list(analysis.ledger.precision_rate)) == ([1, 1], [0, 0])


FAULTS = {
    "base": lambda project: None,
    "conflict": lambda project: project.write("recall/records.json", "<<<<<<< ours\n{}\n"),
    "line": lambda project: project.evidence()[0].write_text("oops\n" + project.evidence()[0].read_text()),
    "detector": lambda project: project.write("detectors/rev/detector.json", "{"),
    "cell": lambda project: project.write("corpus/a/canonical.json", "{"),
    "overruling": lambda project: project.write("overrulings/x.json", "{"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_told_once_and_first_and_load_hides_none(chat, fault):
    chat.roll()
    chat.commit()
    FAULTS[fault](chat)
    base = "nowhere" if fault == "base" else "main"
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        analysis = rategate.load(chat.root, base=base)
        assert len(analysis.rolls) == (0 if fault == "line" else 12)
    [problem] = analysis.problems.itertuples()
    assert (len(warned), analysis.passed, repr(analysis)[:3]) == (1, False, "RED")
    assert "UNMEASURED" not in set(analysis.records.status)
    output = chat.run("check", "--base", base, "--require-measured", code=1)
    assert (output.count(problem.message), output.count("Fix:") + output.count("fix:")) == (1, 1)
    told = {one["message"] for gate in chat.json("check", "--base", base, code=1)["gates"] for one in gate["failures"]}
    assert told == {f"{problem.message}. Fix: {problem.fix}"}
    assert verdict(analysis.check).markup.count("Fix:") == 1


def test_with_no_domain_named_the_verdict_is_that_of_all(project):
    Project.standard(project.root, "zoo").records("precision", record(k=1, catches=1))
    everything, one = rategate.load(project.root), rategate.load(project.root, "sec")
    assert (everything.passed, list(everything.problems.domain), repr(one)[:5]) == (False, ["zoo"], "GREEN")


@pytest.mark.parametrize("wrong", ["domains", "domains/sec", "..", "../typo"])
def test_a_wrong_root_names_the_right_one(project, wrong):
    with refused(f"give root={str(project.root)!r}") as caught:
        rategate.load(project.root / wrong)
    assert "init" not in caught.value.fix


@pytest.mark.parametrize("typed", ["docs/example", "docs/example/domains/own", "docs/exampel", "docs", "../docs"])
def test_the_hint_from_a_notebooks_folder_leads_to_the_domain_that_was_meant(project, monkeypatch, typed):
    example = Project.standard(project.root / "docs/example", "own")
    (project.root / "notebooks").mkdir()
    monkeypatch.chdir(project.root / "notebooks")
    with refused(f"for own, give root={str(example.root)!r}"):
        rategate.load(typed)
    with refused("give as `root` the folder"):
        rategate.load("nowhere")


@pytest.mark.parametrize(
    ("broken", "lacking"),
    [
        ("corpus/a/canonical.json", "records rolls findings ledger changes"),
        ("detectors/rev/detector.json", "records rolls findings ledger changes calls"),
        ("rolls/rev/x.jsonl", "records rolls findings ledger changes calls"),
        ("judgements/x.jsonl", "records rolls findings ledger changes calls"),
        ("rolls/retired/x.jsonl", "rolls findings calls"),
        ("rechecks/rev/x.jsonl", "calls"),
        ("taxonomy.json", "ledger"),
        ("notes.txt", ""),
    ],
)
def test_a_frame_that_lacks_something_says_why_and_no_other_does(red, broken, lacking):
    red.adapter(price=PRICE)
    red.write(broken, "<b>{\n")
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        analysis = rategate.load(red.root, base="main")
    assert [broken in str(one.message) for one in warned] == [True] * bool(lacking)
    for name in FRAMES:
        frame = getattr(analysis, name)
        assert type(frame) is pd.DataFrame
        assert (broken in frame.attrs["incomplete"]) == (name in lacking.split()), name


def test_a_manifest_that_was_broken_at_the_base_makes_changes_incomplete(project):
    project.write("corpus/a/canonical.json", "{")
    project.commit()
    project.cell("a")
    with pytest.warns(UserWarning, match="at the base"):
        analysis = rategate.load(project.root, base="main")
    assert "at the base, domains/sec/corpus/a/canonical.json" in analysis.changes.attrs["incomplete"]
    assert not analysis.records.attrs["incomplete"]


def test_a_pair_that_cannot_be_compared_keeps_its_row(chat, server):
    chat.roll()
    chat.commit()
    chat.prompt("Another.\n")
    stale = rategate.load(chat.root, base="main").changes
    assert (list(stale.left_out), list(stale.before), stale.after.count()) == (["STALE"] * 4, [1] * 4, 0)
    server.on_safe(lambda: completion("Hm."))
    chat.roll("a", passes=False)
    changes = rategate.load(chat.root, base="main").changes.set_index(["cell_id", "axis"])
    lost, errors = changes.loc["a", "precision"], sum("error" in roll for roll in chat.rolls())
    assert (lost.left_out, lost.before, lost.after, lost.after_k) == ("unusable answers", 1, 0, 0)
    assert (lost.after_errors, lost.regressed is pd.NA, len(changes)) == (errors, True, 4)


def test_the_bases_rolls_are_told_from_a_drafts(red):
    red.prompt("Find the flaws.\n")
    red.adapter(model="other")
    red.roll()
    analysis = rategate.load(red.root, base="main")
    rolls = analysis.rolls
    sizes = {(False, False): 12, (False, True): 12, (True, False): 12}
    assert rolls.groupby(["current", "at_base"]).size().to_dict() == sizes
    both = rolls.query("current or at_base")
    assert (both.prompt_sha256.nunique(), both.settings_sha256.nunique()) == (1, 2)
    assert set(analysis.findings.query("at_base").text) == {"SQL injection in RUNQUERY"}
    assert rategate.load(red.root).rolls.at_base.isna().all()


def test_the_rolls_reproduce_the_changes_even_after_a_prune(chat, server):
    chat.roll()
    chat.commit()
    chat.git("switch", "-c", "edit")
    chat.prompt("Another.\n")
    mishaps = iter([completion("Hm."), completion("upstream")])
    server.on_safe(lambda: next(mishaps, completion("[]")))
    chat.roll()
    [path] = [path for path in chat.evidence() if "upstream" in path.read_text()]
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    for line in lines:
        line |= {"cause": "transport"} if line.get("answer") == "upstream" else {}
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    chat.commit()
    assert "deleted 1 file" in chat.run("prune")
    analysis = rategate.load(chat.root, base="main")
    assert sorted(analysis.rolls.cause.dropna()) == ["answer", "transport"]
    counted = analysis.rolls.query("outcome != 'error' or cause == 'answer'")
    changes = analysis.changes.set_index(["cell_id", "axis"]).sort_index()
    for side, column in (("at_base", "before"), ("current", "after")):
        rolls = counted.query(side)
        rates = (rolls.outcome == "good").groupby([rolls.cell_id, rolls.axis]).mean()
        assert list(rates) == list(changes[column])
    assert len(analysis.findings.query("at_base")) == 6


def test_a_model_with_no_price_is_no_fault(chat):
    chat.roll()
    calls = rategate.load(chat.root).calls
    assert calls.cost.isna().all()
    assert calls.attrs["incomplete"] == ""


def test_the_root_may_start_at_the_home_folder(project, monkeypatch):
    monkeypatch.setenv("HOME", str(project.root.parent))
    assert rategate.load(f"~/{project.root.name}").passed


def test_dollars_are_no_mathematics(red):
    analysis = rategate.load(red.root, base="main")
    for shown in (notebook.comparison(analysis.check), analysis.findings.text.value_counts().reset_index()):
        assert "mathjax_ignore" in shown._repr_html_()


def test_calls_have_rechecks_and_no_import_or_copy(chat, server):
    chat.adapter(price=PRICE)
    chat.roll()
    chat.run("recheck")
    chat.measure("elsewhere", a_safe="111")
    shutil.copytree(chat.domain / "rolls/rev", chat.domain / "rolls/twin")
    calls = rategate.load(chat.root).calls
    assert calls.groupby("kind").cost.sum().to_dict() == {"roll": 12, "recheck": 12}
    assert (len(calls), calls.attrs["incomplete"]) == (len(server.requests), "")


@pytest.mark.parametrize("later", ["roll", "delete"])
def test_frames_are_of_the_moment_of_load(red, later):
    other = Project.standard(red.root, "zoo")
    at_once, late = (rategate.load(red.root, base="main") for _ in range(2))
    frames = {name: getattr(at_once, name) for name in FRAMES}
    page = notebook.comparison(at_once.check).markup
    other.write("corpus/a/canonical.json", "{")
    if later == "roll":
        red.run("roll", "--domain", "sec", "--k", "5")
    else:
        shutil.rmtree(red.domain)
    for name, frame in frames.items():
        pd.testing.assert_frame_equal(getattr(late, name), frame)
    assert notebook.comparison(late.check).markup == page


def worked(project, base):
    """Run the notebook's own cells, and give the cell that they pick."""
    names = {"analysis": rategate.load(project.root, base=base), "base": base}
    for cell in json.loads((CHECKOUT / "notebooks/verification.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code" and "notebook-only" in cell["metadata"]["tags"]:
            exec("".join(cell["source"]), names)
    return list(names["worst"].cell_id)


def test_the_cell_that_fell_most_did_fall(project, capsys):
    assert worked(project, None) == []
    project.records("precision", record(), record(cell="b", catches=1))
    project.commit()
    project.edit("precision", "b", catches=2)
    assert (worked(project, "main"), "No cell is known to have fallen" in capsys.readouterr().out) == (["b"], True)
    project.edit("precision", "a", catches=2)
    assert (worked(project, "main"), capsys.readouterr().out) == (["a"], "")
