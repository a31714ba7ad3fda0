import json

import pytest
from kit import Project
from use_cases import refused, words_of

from rategate.corpus.cells import NewCell, add_cell
from rategate.corpus.fixes import from_fix
from rategate.corpus.init import init
from rategate.gate.tree import Tree


@pytest.fixture
def empty(tmp_path):
    return Project(tmp_path / "new repo", "security")


def test_init_makes_a_green_domain_and_overwrites_nothing(empty):
    assert "domains/security" in init(Tree(empty.root), None, False).created
    assert empty.check().passed
    assert empty.head().precision.progress == "0 of 1 measured"
    empty.write("detectors/reviewer/reviewer.prompt.txt", "mine")
    before = empty.files()
    assert init(Tree(empty.root), None, False).created == []
    assert empty.files() == before


def test_init_github_adds_only_the_workflow_to_a_project(project):
    project.run("init", "--github")
    workflow = (project.root / ".github/workflows/rategate.yml").read_text()
    assert "fetch-depth: 0" in workflow
    assert "--base" in workflow
    assert [path.name for path in project.domain.parent.iterdir()] == ["sec"]


@pytest.mark.parametrize("attributes", [None, "* text=auto\n"])
def test_a_clone_with_autocrlf_stays_green(empty, server, tmp_path, attributes):
    if attributes:
        (empty.root / ".gitattributes").write_text(attributes)
    init(Tree(empty.root), None, False)
    manifest = empty.domain / "detectors/reviewer/detector.json"
    manifest.write_text(manifest.read_text().replace("http://127.0.0.1:8080/v1", server.url))
    empty.roll()
    (empty.root / "notes.txt").write_text("line\n")
    empty.commit()
    empty.git("clone", "-c", "core.autocrlf=true", ".", str(tmp_path / "clone"))
    assert (tmp_path / "clone/notes.txt").read_bytes() == b"line\r\n"
    assert Project(tmp_path / "clone", "security").check("HEAD", require_measured=True).passed


def fix(project, *names):
    for text in ("old find()\n", "new find()\n"):
        for name in names:
            (project.root / name).parent.mkdir(parents=True, exist_ok=True)
            (project.root / name).write_text(text)
        project.commit("Escape the query")


def add(project, commit="HEAD", paths=(), repo=None, name="new", symbol=None):
    sources = from_fix(repo or project.root, commit, list(paths))
    return add_cell(Tree(project.root), "sec", NewCell(name, "S1", symbol), sources)


def cell_files(project, name):
    folder = project.domain / "corpus" / name
    return {p.relative_to(folder).as_posix(): p.read_text() for p in folder.rglob("*") if p.is_file()}


def test_add_takes_both_sides_from_a_fix(project):
    fix(project, "src/é b.py", "tests/test_db.py", "src/db.spec.ts", "CHANGELOG.md")
    add(project, symbol="find")
    files = cell_files(project, "new")
    canonical = json.loads(files.pop("canonical.json"))
    assert files == {"vuln.py": "old find()\n", "safe.py": "new find()\n"}
    assert canonical["file"] == "src/é b.py"
    assert canonical["fix_sha"] == project.git("rev-parse", "HEAD").strip()
    assert project.head().precision.progress == "0 of 3 measured"
    with refused("exists already"):
        add(project)


def test_add_from_another_repository_with_several_files(project, empty):
    fix(empty, "src/history.py", "src/latest.py", "lib/c.py")
    assert "add `canonical_symbol`" in words_of(add(project, paths=["src"], repo=empty.root).warnings)
    names = [f"{side}/src/{name}.py" for side in ("safe", "vuln") for name in ("history", "latest")]
    assert sorted(cell_files(project, "new")) == ["canonical.json", *names]


@pytest.mark.parametrize(
    ("commit", "paths", "words"),
    [
        ("nope", [], "unknown commit"),
        ("--all", [], "unknown commit"),
        ("HEAD~1", [], "no parent"),
        ("HEAD", [], "no source file"),
        ("HEAD", ["other"], "no source file at other"),
    ],
)
def test_a_bad_add_writes_nothing(project, commit, paths, words):
    fix(project, "tests/test_db.py")
    with refused(words):
        add(project, commit, paths)
    assert not (project.domain / "corpus/new").exists()


def test_add_reads_through_gits_filters_and_refuses_a_pointer(project):
    project.commit()
    project.git("config", "filter.loud.smudge", "tr a-z A-Z")
    (project.root / ".gitattributes").write_text("*.py filter=loud\n")
    fix(project, "db.py")
    add(project)
    assert cell_files(project, "new")["safe.py"] == "NEW FIND()\n"
    for size in (1, 2):
        (project.root / "big.js").write_text(f"version https://git-lfs.github.com/spec/v1\nsize {size}\n")
        project.commit()
    with refused("git lfs fetch"):
        add(project, name="big")
