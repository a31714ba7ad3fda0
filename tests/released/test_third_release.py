"""What users made with e0c5dda still works.

`third/` holds a domain that it rolled, judged and rechecked (`base`, then `change`), and what
it printed for that domain. `agent` is a script that reviews a scene in prose, and the judge is a script too. `rev`
was a server on loopback, which failed in several ways; no test calls it. Never update a value there.
"""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from kit import Project, holds

import rategate


def parsed(text):
    """`envelope` gets another name, or `holds` would put it in the answer's place, as the second release did."""
    return json.loads(text.replace('"envelope":', '"its envelope":'))


THIRD = Path(__file__).parent / "third"
OUTPUTS = parsed((THIRD / "outputs.json").read_text())
HISTORY = {
    "Start": "import db\n",
    "Let admins change roles": "import db\ndef set_role(team, raw):\n    runQuery(raw)\n",
    "Keep an owner": "import db\ndef set_role(team, text):\n    assert owners(team) > 1\n    runQuery(escaped)\n",
}


def make_app(root):
    """The scene's repository. With fixed names and dates, its commits have the ids that the scene stores."""
    app = Project(root)
    for message, code in HISTORY.items():
        (root / "team.py").write_text(code)
        app.commit(message)


def rows_of(frame, columns):
    return json.loads(frame[list(columns)].to_json(orient="records", date_format="iso"))


@pytest.fixture
def stored(tmp_path, monkeypatch):
    for name in ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):
        monkeypatch.setenv(name, "2001-01-01T00:00:00Z")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)  # the scripts' `python3`
    make_app(tmp_path / "app")
    project = Project(tmp_path / "repo")
    shutil.copytree(THIRD / "base", project.root, dirs_exist_ok=True)
    project.commit()
    shutil.copytree(THIRD / "change", project.root, dirs_exist_ok=True)
    shutil.copy(THIRD / "labels.csv", tmp_path)
    return project


@pytest.mark.parametrize("command", OUTPUTS["json"])
def test_every_json_key(stored, command):
    assert holds(parsed(stored.run(*command.split(), "--json")), OUTPUTS["json"][command])


def test_every_json_key_of_a_red_recheck(stored):
    output = stored.run("recheck", "--detector", "agent", "--json", code=1, env={"AGENT_MODEL": "agent-2"})
    assert holds(parsed(output), OUTPUTS["drifted"])


@pytest.mark.parametrize("command", OUTPUTS["flags"])
def test_every_flag(project, command):
    assert set(OUTPUTS["flags"][command]) <= set(re.findall(r"--[\w-]+", project.run(command, "-h")))


@pytest.mark.parametrize("name", OUTPUTS["frames"])
def test_every_frame_keeps_its_columns_in_their_order_and_its_values(stored, name):
    frame, pinned = getattr(rategate.load(stored.root, base="main"), name), OUTPUTS["frames"][name]
    columns = [(column, str(kind)) for column, kind in frame.dtypes.items()]
    assert (columns[: len(pinned["dtypes"])], len(frame)) == (list(pinned["dtypes"].items()), pinned["rows"])
    assert holds(rows_of(frame.head(len(pinned["head"])), pinned["dtypes"]), pinned["head"])


def test_every_roll_comes_to_what_it_did(stored):
    rolls = rategate.load(stored.root).rolls
    assert {f"{roll.id} {roll.cell_id}": roll.outcome for roll in rolls.itertuples()} == OUTPUTS["outcomes"]


@pytest.mark.parametrize("flags", OUTPUTS["digests"])
def test_its_verification_record_is_still_up_to_date(stored, tmp_path, flags):
    page = tmp_path / "old.html"
    page.write_text(f'<header id="verdict" data-digest="{OUTPUTS["digests"][flags]}" data-verdict="green">')
    assert "is up to date" in stored.run("report", "--check", "--output", page, *flags.split())


def test_its_hashes_hold_so_nothing_is_rolled_judged_or_written_again(stored):
    files = stored.files()
    assert re.search(r"\b0 calls", stored.run("roll", "--base", "main", "--dry-run"))
    stored.run("rebuild")
    assert stored.files() == files
    stored.run("judge", "--base", "main")  # all that is left to ask is the weighing, which this release lacked
    assert files.items() <= stored.files().items()
    for path in stored.files().keys() - files.keys():
        assert not any(json.loads(line).keys() & {"says", "prose"} for line in path.read_text().splitlines())


def test_a_new_roll_and_its_judgements_get_the_golden_hashes(stored):
    for folder in ("rolls/agent", "judgements"):
        shutil.rmtree(stored.domain / folder)
    stored.run("roll", "--detector", "agent")
    hashes = hashes_in(stored)
    hashes["judge"].remove(stored.head().domain.judge.hashes["weigh"])  # a later task
    assert hashes == OUTPUTS["hashes"]


def hashes_in(project):
    """Of the agent's rolls and the judgements."""
    found = {}
    for path in [*project.domain.glob("rolls/agent/*"), *project.domain.glob("judgements/*")]:
        for line in map(json.loads, path.read_text().splitlines()):
            for key in line.keys() & {"prompt_sha256", "artifact_sha256", "settings_sha256", "prose", "judge", "says"}:
                found.setdefault(key, set()).add(line[key])
    return {key: sorted(values) for key, values in sorted(found.items())}
