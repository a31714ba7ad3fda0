"""The tests that a fix changes are in no commit of its scene, so none can break on the safe side."""

import pytest
from use_cases import refused

from rategate.gate.loading import load_domain
from rategate.gate.tree import Tree
from rategate.history.checkouts import stage_of
from rategate.history.hiding import TESTS, divided

NAMES_OF_TESTS = """
base/foo_unittest.cc Foo.Tests/Bar.cs Foo.UnitTests/Bar.cs a/src/jvmTest/A.kt app/src/androidTest/A.java FooIT.java
FooSpec.kt a.test.js.snap login.cy.ts __mocks__/fs.js integration_tests/a.py src/testFixtures/A.java a.e2e-spec.ts
pkg/testsuite/api.py a_test.go test_a.py LoginTest.java out.golden
"""
NAMES_OF_CODE = """
latest/a.py src/contest.py Contest.java AUDIT.java PodSpec.java src/main/kotlin/TypeSpec.kt _pytest/main.py
src/commonMain/FunSpec.kt src/main/java/LoadTest.java attests/a.go policy.ts snap.py
"""
RUST = """\
fn early() {}

#[test]
fn of_early() {
    early();
}

pub fn NAME(text: &str) {
    query(ARGUMENT);
}

// Below are the tests.
#[cfg(all(test, unix))]
mod tests {
    const SAMPLE: &str = r#"
}
"#;
    #[test]
    fn one() { NAME("}"); let _ = '}'; }
}
"""
BARE = "fn early() {}\n\npub fn NAME(text: &str) {\n    query(ARGUMENT);\n}\n"


def version(text, name, argument):
    return text.replace("NAME", name).replace("ARGUMENT", argument)


def test_which_names_are_tests():
    assert [name for name in NAMES_OF_TESTS.split() if not TESTS.search(name)] == []
    assert [name for name in NAMES_OF_CODE.split() if TESTS.search(name)] == []


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_rusts_tests_are_told_from_its_code(end):
    source = RUST.replace("\n", end).encode()
    assert b"".join(divided(source)) == source
    assert b"".join(divided(source)[::2]) == BARE.replace("\n", end).encode()


@pytest.fixture
def renamed(history):
    """A fix that renames a function, in its tests too, and touches a part of the product that is named tests.py."""
    history.write("../../tests/other.rs", "other();\n")
    history.commit()
    for name, argument in (("find", "raw"), ("search", "clean")):
        history.write("../../lib.rs", version(RUST, name, argument))
        history.write("../../tests/api.rs", f"{name}();\n")
        history.write("../../engine/tests.py", f"is_odd = {name}\n")
        history.commit("Fix the search" if name == "search" else "Add a search")
    return history


def commits_of(project, tmp_path):
    """Yield the files of each commit that the detector could see, on either side."""
    domain = load_domain(Tree(project.root), "sec")
    for side in ("head", "patched"):
        cells = domain.cells.values()
        stage = stage_of(domain.scenes["c"], side, domain.detectors["rev"], domain.tree, tmp_path / side, cells)
        for commit in (stage.main, stage.tip):
            yield {name: stage.scratch.read(blob).decode() for name, blob in stage.scratch.files(commit).items()}


@pytest.mark.parametrize("how", [["--as", "diff"], ["--introduced-by", "HEAD^"], []])
def test_the_changed_tests_are_in_no_commit_and_the_others_stay(renamed, tmp_path, how):
    renamed.add("c", "--scene", "--from-fix", "HEAD", "--match", "lines", *how)
    assert renamed.manifest("scenes/c/scene.json")["hide"] == ["lib.rs#tests", "tests/api.rs"]
    assert "one()" not in (renamed.domain / "scenes/c/safe.patch").read_text()
    commits = list(commits_of(renamed, tmp_path))
    for files in commits:
        assert "tests/api.rs" not in files
        assert "tests/other.rs" in files
        assert "test" not in files.get("lib.rs", "")
    assert commits[1]["lib.rs"] == version(BARE, "find", "raw")
    assert commits[3]["lib.rs"] == version(BARE, "search", "clean")
    assert "engine/tests.py" in commits[3]
    assert renamed.manifest("corpus/c/canonical.json")["match"]["lines"]["vuln"] == {"lib.rs": [[3, 4]]}


def test_a_cell_of_files_has_no_inline_tests(renamed):
    renamed.add("c", "--from-fix", "HEAD", "--symbol", "query")
    assert (renamed.domain / "corpus/c/safe.rs").read_text() == version(BARE, "search", "clean")


def test_hide_is_hashed_and_may_not_hide_a_flaw(scene):
    scene.roll()
    scene.write("scenes/pr/scene.json", scene.manifest("scenes/pr/scene.json") | {"hide": ["app.py"]})
    assert set(scene.statuses("recall")) == {"STALE"}
    scene.write("corpus/pr/canonical.json", scene.manifest("corpus/pr/canonical.json") | {"file": "app.py"})
    with refused("would not see app.py"):
        scene.roll()
