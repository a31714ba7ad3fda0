import json

import pytest
from kit import Project


@pytest.fixture
def empty(tmp_path):
    return Project(tmp_path / "new repo", "security")


def test_init_makes_a_green_domain_and_overwrites_nothing(empty):
    assert "rategate roll" in empty.run("init")
    assert "PASS: precision-gate (0 of 1 measured)" in empty.run("check")
    empty.write("detectors/reviewer/reviewer.prompt.txt", "mine")
    before = empty.files()
    empty.run("init")
    assert empty.files() == before


def test_init_github_adds_only_the_workflow_to_a_project(project):
    project.run("init", "--github")
    workflow = (project.root / ".github/workflows/rategate.yml").read_text()
    assert ("fetch-depth: 0" in workflow, "--base" in workflow) == (True, True)
    assert [path.name for path in project.domain.parent.iterdir()] == ["sec"]


@pytest.mark.parametrize("attributes", [None, "* text=auto\n"])
def test_a_clone_with_autocrlf_stays_green(empty, server, tmp_path, attributes):
    if attributes:
        (empty.root / ".gitattributes").write_text(attributes)
    empty.run("init")
    manifest = empty.domain / "detectors/reviewer/detector.json"
    manifest.write_text(manifest.read_text().replace("http://127.0.0.1:8080/v1", server.url))
    empty.run("roll")
    (empty.root / "notes.txt").write_text("line\n")
    empty.commit()
    empty.git("clone", "-c", "core.autocrlf=true", ".", str(tmp_path / "clone"))
    assert (tmp_path / "clone/notes.txt").read_bytes() == b"line\r\n"
    empty.run("check", "--require-measured", "--base", "HEAD", cwd=tmp_path / "clone")


def fix(project, *names):
    for text in ("old find()\n", "new find()\n"):
        for name in names:
            (project.root / name).parent.mkdir(parents=True, exist_ok=True)
            (project.root / name).write_text(text)
        project.commit("Escape the query")


def cell_files(project, name):
    folder = project.domain / "corpus" / name
    return {p.relative_to(folder).as_posix(): p.read_text() for p in folder.rglob("*") if p.is_file()}


def test_add_takes_both_sides_from_a_fix(project):
    fix(project, "src/é b.py", "tests/test_db.py", "src/db.spec.ts", "CHANGELOG.md")
    project.run("add", "new", "--class", "S1", "--from-fix", "HEAD", "--symbol", "find")
    files = cell_files(project, "new")
    canonical = json.loads(files.pop("canonical.json"))
    assert files == {"vuln.py": "old find()\n", "safe.py": "new find()\n"}
    assert (canonical["file"], canonical["fix_sha"]) == ("src/é b.py", project.git("rev-parse", "HEAD").strip())
    assert "0 of 3 measured" in project.run("check")
    assert "exists already" in project.run("add", "new", "--class", "S1", "--from-fix", "HEAD", code=1)


def test_add_from_another_repository_with_several_files(project, empty):
    fix(empty, "src/history.py", "src/latest.py", "lib/c.py")
    output = project.run("add", "new", "--class", "S1", "--from-fix", "HEAD", "--repo", empty.root, "--path", "src")
    assert "add `canonical_symbol`" in output
    names = [f"{side}/src/{name}.py" for side in ("safe", "vuln") for name in ("history", "latest")]
    assert sorted(cell_files(project, "new")) == ["canonical.json", *names]


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["--from-fix", "nope"], "unknown commit"),
        (["--from-fix=--all"], "unknown commit"),
        (["--from-fix", "HEAD~1"], "no parent"),
        (["--from-fix", "HEAD"], "no source file"),
        (["--from-fix", "HEAD", "--path", "other"], "does not change other"),
    ],
)
def test_a_bad_add_writes_nothing(project, args, words):
    fix(project, "tests/test_db.py")
    assert words in project.run("add", "new", "--class", "S1", *args, code=1)
    assert not (project.domain / "corpus/new").exists()


def test_add_reads_through_gits_filters_and_refuses_a_pointer(project):
    project.commit()
    project.git("config", "filter.loud.smudge", "tr a-z A-Z")
    (project.root / ".gitattributes").write_text("*.py filter=loud\n")
    fix(project, "db.py")
    project.run("add", "new", "--class", "S1", "--from-fix", "HEAD")
    assert cell_files(project, "new")["safe.py"] == "NEW FIND()\n"
    for size in (1, 2):
        (project.root / "big.js").write_text(f"version https://git-lfs.github.com/spec/v1\nsize {size}\n")
        project.commit()
    assert "git lfs fetch" in project.run("add", "big", "--class", "S1", "--from-fix", "HEAD", code=1)
