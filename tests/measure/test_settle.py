"""`roll --base`, in real repositories."""

import itertools
import json
import shutil
import signal
import subprocess
import threading

import pytest
from kit import COMMAND, PROMPT, sha
from mock_server import CLEAN, RAISED, completion, perfect
from use_cases import refused, words_of

from rategate.compare.permutation import p_value

WORSE = "Flag more.\n"


def configure(project, name="rev", **keys):
    manifest = json.loads((project.domain / f"detectors/{name}/detector.json").read_text())
    project.detector(name, **manifest | keys)


@pytest.fixture
def main(chat):
    configure(chat, settle=True)
    chat.roll()
    chat.commit()
    chat.prompt(WORSE)
    return chat


def on_twin_a(server, new):
    """What the edited prompt says of one safe twin. All else is answered rightly. Needs --jobs 1."""

    def answer(text):
        edited = server.requests[-1]["messages"][0]["content"] == WORSE
        return completion(next(new)) if edited and text == "runQuery(escaped); // a\n" else perfect(text)

    server.answer = answer


def settle(project, *cells, **options):
    """Each pair that was open, as it stands afterwards."""
    changes = project.roll(*cells, base="main", jobs=1, **options).settled.changes
    return [f"{one.state}: {one.pair.cell_id} {one.before.counts} -> {one.after.counts}" for one in changes]


def twin(project):
    return project.diff().comparisons[1].cells[0]


def test_a_collapse_is_open_and_then_named(main, server):
    on_twin_a(server, itertools.repeat(RAISED))
    main.roll(jobs=1)
    assert "run `rategate roll --base main`" in main.why_red("main")
    assert (twin(main).state, twin(main).e_value) == ("open", pytest.approx(20.25, abs=0.01))
    assert settle(main) == ["regressed: a 7/7 -> 0/7"]
    assert "precision regression of rev: a 7/7 -> 0/7" in main.why_red("main")
    assert (len(server.requests), main.counts("precision")) == (32, {"a": (0, 7), "b": (3, 3)})
    assert main.check().passed
    assert (settle(main), len(server.requests)) == ([], 32)


def test_what_the_commands_say_on_that_path(main, server):
    on_twin_a(server, itertools.repeat(RAISED))
    main.roll(jobs=1)
    found = main.json("diff", "--base", "main", code=1)["comparisons"][1]["cells"][0]
    assert (found["state"], found["evidence"]) == ("open", pytest.approx(20.25, abs=0.01))
    assert "OPEN, 20.3 to 1 against chance" in main.run("check", "--base", "main", code=1)
    assert "at most 80: a (precision)" in main.run("roll", "--base", "main", "--dry-run")
    assert "regressed: a (rev, precision) 7/7 -> 0/7" in main.run("roll", "--base", "main", "--jobs", "1")
    assert "none of these pairs is open" in main.run("roll", "--base", "main")
    assert len(main.json("show", "a", "--axis", "precision", "--base", "main")["pairs"][0]["before"]) == 7


def test_a_flaky_dip_ends_green(main, server):
    on_twin_a(server, itertools.chain([RAISED, RAISED], itertools.repeat(CLEAN)))
    assert settle(main) == ["clear: a 6/6 -> 4/6"]
    assert main.check("main").passed


def test_a_killed_run_resumes(main, server):
    on_twin_a(server, itertools.repeat(RAISED))
    usual = server.answer

    def answer(text):
        if len(server.requests) == 28:
            process.send_signal(signal.SIGKILL)
            return server.hang()
        return usual(text)

    server.answer = answer
    process = subprocess.Popen([*COMMAND, "roll", "--base", "main", "--jobs", "1"], cwd=main.root)
    assert process.wait(60) == -signal.SIGKILL
    assert settle(main) == ["regressed: a 7/7 -> 0/7"]
    assert len(main.rolls()) == 32


def test_the_broad_test_takes_the_rolls_asked_for_first_however_they_land(main, server):
    """The first three answers for the twin are bad, and land last."""
    arrivals = itertools.count()
    last_is_in = threading.Event()

    def answer(text):
        if text != "runQuery(escaped); // a\n":
            return perfect(text)
        number = next(arrivals)
        if number < 3:
            last_is_in.wait(30)
        elif number == 9:
            last_is_in.set()
        return completion(RAISED if number < 3 else CLEAN)

    server.answer = answer
    main.roll(k=10, jobs=4)
    rolls = [roll for roll in main.rolls() if (roll["cell_id"], roll["artifact"]) == ("a", "safe")]
    asked = [roll for roll in sorted(rolls, key=lambda roll: roll["started"]) if roll["prompt_sha256"] == sha(WORSE)]
    good = sum(not roll["findings"] for roll in asked[:3])
    assert good <= 1  # of the four that set out together, one at most overtook another on its way to the server
    assert main.diff().passed
    assert main.diff().comparisons[1].p_value == pytest.approx(p_value([(3, 3, good, 3)]))


def test_a_budget_stops_settling(main, server):
    on_twin_a(server, itertools.repeat(RAISED))
    main.adapter(price={"input": 1000, "output": 0})
    with refused("budget"):
        settle(main, budget=0.135)
    assert (len(server.requests), twin(main).state) == (26, "open")


def test_a_retired_model_stays_open_until_it_is_waived(main, server):
    main.adapter(model="next")
    on_twin_a(server, itertools.repeat(RAISED))
    usual = server.answer
    server.answer = lambda text: (404, {}, {}) if server.requests[-1]["model"] == "m" else usual(text)
    output = main.run("roll", "--base", "main", "--jobs", "1", code=1)
    assert "the base's side cannot be rolled" in output
    main.paste(output, "waive")
    assert main.check("main").passed


def test_the_old_side_connects_as_today_and_runs_as_it_did(chat, server):
    configure(chat, settle=True)
    chat.roll()
    chat.adapter(base_url="http://127.0.0.1:1/v1")
    chat.commit()
    chat.prompt(WORSE)
    chat.adapter(base_url=server.url, params={"temperature": 1}, headers={"X-Team": "ours"})
    on_twin_a(server, itertools.repeat(RAISED))
    settle(chat)
    assert server.requests[24]["messages"][0]["content"] == PROMPT
    assert ("temperature" in server.requests[24], server.headers[24]["x-team"]) == (False, "ours")


def test_only_roll_runs_the_bases_script_and_prune_keeps_its_rolls(project, tmp_path):
    log = tmp_path / "ran"
    project.script(f"import sys; open({str(log)!r}, 'a').write('x'); print('[]')")
    configure(project, settle=True, binds=["scan.py"])
    project.roll("a")
    project.commit()
    project.git("switch", "-c", "edit")
    project.write("detectors/rev/scan.py", "print('[\"runQuery\"]')")
    project.roll("a")
    for command in ("check", "diff"):
        project.run(command, "--base", "main", code=1)
    assert log.read_text() == "x" * 6
    assert settle(project, "a") == ["regressed: a 6/6 -> 0/6"]
    assert log.read_text() == "x" * 9
    project.write("detectors/rev/scan.py", "print('[\"runQuery, again\"]')")
    project.roll("a")
    project.commit()
    assert "deleted 1 file" in project.run("prune", "--base", "main")
    assert twin(project).before.k == 6


def test_a_stale_base_cannot_be_rolled_so_the_new_side_settles_it(main, server):
    main.prompt("Edited on main, and not rolled.\n")
    main.commit()
    main.prompt(WORSE)
    on_twin_a(server, itertools.repeat(RAISED))
    assert settle(main)[0].startswith("regressed: a 3/3 -> 0/")


def test_imported_pairs_are_never_open(project):
    project.detector(settle=True)
    project.measure("one", a_safe="111")
    project.commit()
    project.prompt(WORSE)
    project.measure("two", a_safe="100")
    assert (project.diff().passed, project.diff().headline) == (True, "no regression detected, but 1 cell SUSPECT")


def test_the_manifests_k_and_what_diff_notes(chat, server):
    configure(chat, settle=True, k=5)
    assert chat.roll().spent.calls == 20
    chat.commit()
    configure(chat, settle=False, k=3)
    assert chat.statuses() == ["OK", "OK"]
    chat.prompt(WORSE)
    on_twin_a(server, itertools.repeat(RAISED))
    chat.roll(jobs=1)
    found = chat.diff()
    assert (found.passed, found.headline) == (False, "1 pair open")
    assert all(words in words_of(found.notes) for words in ("lowered `k` from 5 to 3", "switched `settle` off"))


def test_without_settle_false_alarms_add_up(chat, server):
    chat.detector("other", adapter={"type": "openai", "model": "m", "base_url": server.url})
    chat.prompt(PROMPT, "other")
    chat.roll()
    chat.commit()
    for name in ("rev", "other"):
        chat.prompt(WORSE, name)
    assert '"settle": true' in chat.run("roll", "--base", "main")
    assert chat.diff().passed
    [note] = chat.diff().notes
    assert 'false alarms add up: a harmless change fails up to 19% of the time; set "settle"' in note


def test_a_wrong_base_costs_no_call(main, server):
    with refused("unknown ref"):
        main.roll(base="nope")
    with refused("without --shard", usage=True):
        main.roll(base="main", shard=(1, 2))
    assert len(server.requests) == 12


def test_more_rolls_of_the_same_prompt_are_no_change(main, server):
    main.prompt(PROMPT)
    server.on_safe(lambda: completion(RAISED))
    main.roll(k=10)
    assert (twin(main).after.counts, twin(main).left_out, main.diff().passed) == ("3/10", "same hashes", True)


@pytest.mark.parametrize("how", [shutil.move, shutil.copy])
def test_the_bases_rolls_in_a_file_of_another_name_count_once(main, how):
    [old] = main.evidence()
    main.roll()
    how(old, old.with_name("archive.jsonl"))
    assert (twin(main).before.counts, main.diff().passed) == ("3/3", True)


def test_a_broad_fall_is_not_settled_until_it_is_waived(main, server):
    def answer(text):
        return completion(RAISED) if server.requests[-1]["messages"][0]["content"] == WORSE else perfect(text)

    server.answer = answer
    said = main.run("roll", "--base", "main", "--jobs", "1")
    assert len(server.requests) == 24
    assert "stopped, as the change is red" in said
    assert "a 3/3 -> 0/3, b 3/3 -> 0/3" in said
    assert "none so far" in main.run("roll", "--base", "main", "--dry-run")
    assert main.roll(base="main").spent.calls == 0
    main.waive("b", regression_ok=True, reason="known")
    assert settle(main) == ["regressed: a 6/6 -> 0/6"]


def test_settling_ends_with_the_first_pair_that_regresses(main, server):
    def answer(text):
        is_edited = server.requests[-1]["messages"][0]["content"] == WORSE
        if is_edited and text in ("runQuery(escaped); // a\n", "runQuery(raw); // b\n"):
            return completion(RAISED if "escaped" in text else CLEAN)
        return perfect(text)

    server.answer = answer
    assert sorted(settle(main)) == ["open: b 3/3 -> 0/3", "regressed: a 7/7 -> 0/7"]
    assert "first mend or waive the regression; then run `rategate roll" in main.why_red("main")
    main.waive("a", regression_ok=True, reason="known")
    assert settle(main) == ["regressed: b 6/6 -> 0/6"]
