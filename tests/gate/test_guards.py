"""Paths stay inside the repository, limits hold, and a failed write loses nothing."""

import os
import resource
import signal
import subprocess
import sys
import zipfile

import pytest
from kit import FILES, PROMPT, record
from use_cases import refused

from rategate.gate import limits


@pytest.fixture
def outside(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/secret.txt").write_text(PROMPT)
    return tmp_path / "outside"


def capped(kind, size):
    return lambda: resource.setrlimit(kind, (size, size))


def files_of_at_most(size):
    """Options for `spawn`. Python must write no bytecode, or the limit would leave a torn file of it behind."""
    return {"preexec_fn": capped(resource.RLIMIT_FSIZE, size), "env": {"PYTHONDONTWRITEBYTECODE": "1"}}


@pytest.mark.parametrize(
    "fields",
    [
        {"prompt": "../../../../../outside/secret.txt"},
        {"prompt": "../../../../../outside/absent.txt", "prompt_sha256": "a" * 64},
        {"binds": ["../../../../../outside/secret.txt"]},
        {"prompt": "../../../../.git/config"},
        {"prompt": "/absolute.txt"},
        {"prompt": "a\0b"},
        {"id": "../../x"},
    ],
)
def test_a_manifest_cannot_name_a_path_outside(project, outside, fields):
    project.commit()
    project.detector(**fields)
    code, result = project.judge()
    assert (code, len(result["problems"])) == (1, 1)


@pytest.mark.parametrize("name", ["detectors/rev/p.txt", "corpus/a/safe.ts", FILES["recall"], "corpus/c", "rolls"])
def test_a_link_cannot_lead_outside(project, outside, name):
    path = project.domain / name
    target = outside / "secret.txt" if path.exists() else outside
    path.unlink(missing_ok=True)
    path.symlink_to(target)
    assert "outside the repository" in project.why_red()
    with refused("outside the repository"):
        project.rebuild()
    assert [(p.name, p.read_text()) for p in outside.iterdir()] == [("secret.txt", PROMPT)]


def test_loops_and_pipes_are_refused(project):
    (project.domain / "corpus/loop").symlink_to("loop")
    (project.domain / "corpus/a/safe.ts").unlink()
    os.mkfifo(project.domain / "corpus/a/safe.ts")
    output = project.why_red()
    assert "not a regular file" in output
    assert "corpus/loop" in output


@pytest.mark.parametrize("name", ["../../../x", "/x", "..", "a\\b"])
def test_an_id_cannot_become_a_path(project, tmp_path, name):
    before = project.files()
    for row in (f"{name},rev", f"a,{name}"):
        (tmp_path / "r.csv").write_text(f"cell_id,detector,artifact,roll,raised\n{row},safe,1,no")
        with refused("cannot name a folder"):
            project.bring(tmp_path / "r.csv", create=True, prompt_sha256="a" * 64)
    project.run("init", name, code=2)
    assert project.files() == before
    project.cell("a", file=name.replace("\\", "\\..\\"))
    assert project.judge()[0] == 1


def test_the_report_is_not_written_through_a_link(project, outside):
    (project.root / "docs").symlink_to(outside)
    assert "outside the repository" in project.run("report", code=1)


def test_reading_commands_never_run_a_detector_or_the_repositorys_code(project, tmp_path):
    trap = f"open({str(tmp_path / 'ran')!r}, 'w')"
    project.script(trap)
    project.records("precision", record())
    for name in ("pandas.py", "sitecustomize.py", "tasks.py"):
        (project.root / name).write_text(trap)
    project.commit()
    for args in (["check"], ["ledger"], ["diff", "--base", "main"], ["report"]):
        project.spawn(*args, env={"PYTHONSAFEPATH": "1"})  # as the installed command runs
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", [FILES["recall"], "corpus/a/canonical.json", "corpus/a/safe.ts", "rolls/rev/r.jsonl"])
def test_a_huge_file_is_refused_under_a_memory_cap(project, name):
    os.truncate(project.write(name, ""), 2**32)
    output = project.spawn("check", code=1, preexec_fn=capped(resource.RLIMIT_AS, 200 * limits.MIB))
    assert f"{name}: is larger than the limit" in output


@pytest.mark.parametrize("depth", [limits.NESTING + 1, 100_000])
def test_deep_nesting_is_refused(project, depth):
    project.write(FILES["recall"], "[" * depth + "]" * depth)
    assert "nested more than 100" in project.why_red()


def test_an_archive_bomb_is_refused_under_a_memory_cap(project, tmp_path):
    with (
        zipfile.ZipFile(tmp_path / "log.eval", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("header.json", "w") as member,
    ):
        for _ in range(limits.LOG_BYTES // limits.MIB + 1):
            member.write(bytes(limits.MIB))
    cap = capped(resource.RLIMIT_AS, 250 * limits.MIB)
    assert "unpacks to more than" in project.spawn("import", tmp_path / "log.eval", code=1, preexec_fn=cap)


def test_an_import_past_the_limit_of_k_writes_nothing(project, tmp_path):
    rows = "".join(f"a,safe,{n},no\n" for n in range(limits.K + 1))
    (tmp_path / "r.csv").write_text("cell_id,artifact,roll,raised\n" + rows)
    with refused("limit of k"):
        project.bring(tmp_path / "r.csv", assume_current=True)
    assert not project.evidence()


@pytest.fixture
def outdated(project):
    """Its next rebuild rewrites a rate file."""
    project.measure("one", a_safe="111", b_safe="111")
    project.edit("precision", "a", catches=0)
    return project


def test_a_full_disk_leaves_the_old_file_whole(outdated):
    before = outdated.files()
    assert "cannot be written" in outdated.spawn("rebuild", code=1, **files_of_at_most(100))
    assert outdated.files() == before


def test_a_kill_in_the_middle_of_a_write_leaves_the_old_file_whole(outdated):
    before = outdated.files()
    # Python ignores the signal of a file size limit. Restored, it kills at the 100th byte written.
    start = "import signal, rategate.cli as c; signal.signal(signal.SIGXFSZ, signal.SIG_DFL); c.main(['rebuild'])"
    command, limit = [sys.executable, "-B", "-c", start], capped(resource.RLIMIT_FSIZE, 100)
    assert subprocess.call(command, cwd=outdated.root, preexec_fn=limit) == -signal.SIGXFSZ
    assert before.items() <= outdated.files().items()
    outdated.rebuild()
    assert outdated.check().passed


def test_a_failed_write_stops_further_calls(chat, server):
    output = chat.spawn("roll", "--jobs", "1", code=1, **files_of_at_most(1500))
    assert "cannot be written" in output
    assert len(server.requests) == len(chat.rolls()) + 1 < 12
    chat.roll()
    assert len(chat.rolls()) == 12
