"""What users made with eb112c1 still works.

`second/` holds a domain that it rolled with a small script (`base`, then `change`) and
what it printed for that domain. Never update a value there.
"""

import json
import re
import shutil
from pathlib import Path

import pytest
from kit import Project, holds

import rategate

SECOND = Path(__file__).parent / "second"
OUTPUTS = json.loads((SECOND / "outputs.json").read_text())


@pytest.fixture
def stored(tmp_path):
    project = Project(tmp_path / "repo")
    shutil.copytree(SECOND / "base", project.root, dirs_exist_ok=True)
    project.commit()
    shutil.copytree(SECOND / "change", project.root, dirs_exist_ok=True)
    return project


@pytest.mark.parametrize("command", OUTPUTS["json"])
def test_every_json_key(stored, command):
    assert holds(json.loads(stored.run(*command.split(), "--json")), OUTPUTS["json"][command])


@pytest.mark.parametrize("command", OUTPUTS["flags"])
def test_every_flag(project, command):
    assert set(OUTPUTS["flags"][command]) <= set(re.findall(r"--[\w-]+", project.run(command, "-h")))


@pytest.mark.parametrize("name", OUTPUTS["frames"])
def test_every_frame_keeps_its_columns_in_their_order(stored, name):
    frame, pinned = getattr(rategate.load(stored.root, base="main"), name), OUTPUTS["frames"][name]
    columns = [(column, str(kind)) for column, kind in frame.dtypes.items()]
    assert (columns[: len(pinned["dtypes"])], len(frame)) == (list(pinned["dtypes"].items()), pinned["rows"])


@pytest.mark.parametrize("flags", OUTPUTS["digests"])
def test_its_verification_record_is_still_up_to_date(stored, tmp_path, flags):
    page = tmp_path / "old.html"
    page.write_text(f'<header id="verdict" data-digest="{OUTPUTS["digests"][flags]}" data-verdict="green">')
    assert "is up to date" in stored.run("report", "--check", "--output", page, *flags.split())


def test_its_hashes_hold_so_nothing_is_rolled_or_written_again(stored):
    files = stored.files()
    assert stored.plan().calls == 0
    stored.rebuild()
    assert stored.files() == files
