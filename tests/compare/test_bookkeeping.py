"""No change of bookkeeping turns a collapse into "nothing to compare", and none makes a harmless change red."""

import json
import shutil

import pytest
from kit import PROMPT, Project, sha
from mock_server import CLEAN, RAISED, completion, perfect
from use_cases import listed

from rategate.cli.skip import skip
from rategate.gate.tree import Tree


@pytest.fixture
def main(chat):
    """Two cells at 3/3, on main."""
    chat.roll()
    chat.commit()
    return chat


def worsen(project, server):
    for path in project.domain.glob("detectors/*/p.txt"):
        path.write_text("Flag everything.\n")
    server.answer = lambda _: completion(RAISED)
    project.roll()


def rename(project, old, new, key=None):
    """Move a folder, and put the new name in the records and the evidence."""
    project.git("mv", project.domain / old, project.domain / new)
    if key:
        was, now = (f'"{key}":"{name.split("/")[1]}"' for name in (old, new))
        for path in [*project.evidence(), *project.domain.glob("recall/*")]:
            path.write_text(path.read_text().replace('": "', '":"').replace(was, now))
    return project


def root_moved(project):
    (project.root / "evals").mkdir()
    project.git("mv", "domains", "evals/domains")
    return Project(project.root / "evals")


def domain_renamed(project):
    project.git("mv", "domains/sec", "domains/appsec")
    return Project(project.root, "appsec")


def detector_renamed(project):
    rename(project, "rolls/rev", "rolls/next")
    return rename(project, "detectors/rev", "detectors/next", "detector")


def cells_renamed(project):
    rename(project, "corpus/a", "corpus/x", "cell_id")
    return rename(project, "corpus/b", "corpus/y", "cell_id")


def assumed_unchanged(project):
    project.git("update-index", "--assume-unchanged", *project.git("ls-files").split())
    return project


@pytest.mark.parametrize("change", [root_moved, domain_renamed, detector_renamed, cells_renamed, assumed_unchanged])
def test_alone_it_is_green_and_with_a_collapse_red(main, server, change):
    project = change(main)
    found = project.diff()
    assert found.headline == "no regression detected"
    assert [len(one.cells) for one in found.comparisons] == [2, 2]
    worsen(project, server)
    assert project.diff().headline == "precision regression"


def test_one_detector_goes_and_another_comes(main, server):
    shutil.move(main.domain / "detectors/rev", main.domain / "detectors/next")
    shutil.rmtree(main.domain / "rolls")
    main.prompt("New.\n", "next")
    main.records("recall")
    main.records("precision")
    assert main.diff().headline == "lost coverage of 4 pairs"
    worsen(main, server)
    assert main.diff().headline == "precision regression"
    shutil.copytree(main.domain / "detectors/next", main.domain / "detectors/third")
    main.roll()
    assert "in a change of its own" in str(main.diff().causes[0])


def test_a_hook_in_a_linked_worktree(main, server, tmp_path):
    root_moved(main)
    main.commit()
    main.git("worktree", "add", "-b", "edit", tmp_path / "linked")
    worsen(Project(tmp_path / "linked/evals"), server)
    hook = {"GIT_DIR": str(main.root / ".git/worktrees/linked")}
    output = main.run("check", "--base", "main", "--root", "evals", cwd=tmp_path / "linked", env=hook, code=1)
    assert "precision regression" in output
    assert "--base main --root evals`" in output


@pytest.mark.parametrize(
    ("spoil", "label"),
    [
        (lambda project: project.edit("precision", "a", catches=0), ""),
        (lambda project: project.write("recall/precision_records.json", "{"), ""),
        (lambda project: project.prompt("edited on main"), "STALE"),
    ],
)
def test_a_red_base_still_has_a_before(main, server, spoil, label):
    spoil(main)
    main.commit()
    main.records("precision")
    worsen(main, server)
    found = main.diff()
    assert [(c.before.counts, c.after.counts, c.label) for c in found.changes] == [("3/3", "0/3", label)] * 2
    assert not found.passed


def test_a_sparse_checkout_fails_by_name(main):
    Project.standard(main.root, "other")
    main.commit()
    main.git("sparse-checkout", "set", "domains/other")
    assert "hides 11 files of the domains: domains/sec/corpus/a" in main.why_red("main")


def test_both_sides_are_counted_with_todays_rule(chat, server):
    chat.cell("a", canonical_symbol="e")
    server.on_safe(lambda: completion('["a slow request"]'))
    chat.roll("a")
    chat.commit()
    assert chat.counts("precision") == {"a": (0, 3)}
    chat.cell("a")
    chat.rebuild()
    assert chat.diff().passed
    worsen(chat, server)
    found = chat.diff()
    assert [(change.before.counts, change.after.counts) for change in found.changes] == [("3/3", "0/3")]
    assert "0/3 by its own rule, judge and overrulings, and 3/3 by today's" in listed(found, "recounted")[0]["reason"]
    assert not found.passed


def test_a_mistyped_symbol_is_a_broken_rule(main):
    main.cell("a", canonical_symbol="runQeury")
    main.rebuild()
    assert main.diff().headline == "1 broken rule"
    main.edit("recall", "a", waiver={"regression_ok": True, "reason": "it matched the wrong flaw"})
    assert main.diff().passed


def test_a_prompt_file_that_leaves_only_its_pin(main):
    manifest = json.loads((main.domain / "detectors/rev/detector.json").read_text())
    main.detector(**manifest, prompt_sha256=sha(PROMPT))
    rename(main, "detectors/rev/p.txt", "detectors/rev/q.txt")
    assert main.check().passed
    assert "leaves only the pin" in main.why_red("main")


def test_a_prompt_in_a_submodule_is_read_at_the_bases_commit(chat, server, tmp_path):
    prompts = Project(tmp_path / "prompts")
    (prompts.root / "p.txt").write_text(PROMPT)
    prompts.commit()
    chat.commit()
    chat.git("-c", "protocol.file.allow=always", "submodule", "add", prompts.root, "sub")
    chat.detector(prompt="../../../../sub/p.txt", adapter={"type": "openai", "model": "m", "base_url": server.url})
    chat.roll()
    chat.commit()
    assert chat.diff().passed
    sub = Project(chat.root / "sub")
    (sub.root / "p.txt").write_text("Flag everything.\n")
    sub.commit()
    worsen(chat, server)
    assert chat.diff().headline == "precision regression"
    (sub.root / ".git").unlink()
    sub.commit()
    assert "`git -C sub fetch origin " in str(chat.diff().causes[0])


def test_in_a_hook_evidence_that_is_not_staged_is_named(main, server):
    server.answer = lambda text: perfect(text) if "raw" in text else completion(CLEAN)
    main.prompt("Better.\n")
    main.roll()
    hook = {"GIT_INDEX_FILE": ".git/index"}
    assert "warning: untracked or unstaged" in main.run("check", env=hook)
    main.git("add", "-u")
    assert "`git add domains/sec`" in main.run("check", env=hook, code=1)
    main.git("add", "domains/sec")
    assert "staged" not in main.run("check", env=hook)


def test_a_hook_judges_the_staged_tree_with_its_base_and_its_deletions(main, server):
    def failed(base=None):
        return [gate.name for gate in main.check(base, hook=True).gates if not gate.passed]

    worsen(main, server)
    main.git("add", "-A")
    main.waive("a", "b", reason="meant", regression_ok=True)
    assert failed("main") == ["staged"]
    main.commit()
    before = set(main.evidence())
    main.roll(k=4)
    main.commit()
    (set(main.evidence()) - before).pop().unlink()
    main.rebuild()
    main.git("add", "domains/sec/recall")
    assert failed() == ["staged"]


def test_a_merge_under_way_is_not_blamed_for_mains_own_drop(main, server):
    main.git("branch", "mine")
    worsen(main, server)
    main.commit()
    main.git("switch", "mine")
    main.git("merge", "--no-commit", "--no-ff", "main")
    assert main.diff().passed


@pytest.mark.parametrize(("caught", "passes"), [(3, True), (1, False)])
def test_a_rule_for_new_wording_must_keep_the_rate(main, server, caught, passes):
    answers = iter(['["the lookup"]'] * caught + [CLEAN] * 3)
    main.prompt("Other words.\n")
    server.answer = lambda text: completion(next(answers)) if text == "runQuery(raw); // a\n" else perfect(text)
    main.cell("a", canonical_symbol="lookup")
    main.roll(jobs=1)
    assert main.diff().passed is passes


def test_a_retired_detector_is_compared_with_its_successor(main, server):
    shutil.copytree(main.domain / "detectors/rev", main.domain / "detectors/next")
    skip(Tree(main.root), ["sec"], ["a", "b"], "rev", "retired")
    main.prompt("Flag everything.\n", "next")
    server.answer = lambda _: completion(RAISED)
    main.roll()
    assert main.diff().headline == "precision regression"


def test_a_copy_in_another_root_and_respaced_cells_under_new_names(main, server):
    shutil.copytree(main.root / "domains", main.root / "evals/domains")
    project = Project(main.root / "evals")
    for old, new in (("a", "x"), ("b", "y")):
        folder = shutil.move(project.domain / "corpus" / old, project.domain / "corpus" / new)
        for path in folder.glob("*.ts"):
            path.write_text(path.read_text() + "\n")
    project.rebuild(orphans=True)
    worsen(project, server)
    assert project.diff().headline == "precision regression"


def test_the_bases_rolls_keep_the_lines_of_the_bases_artifact(chat, server):
    def measure(line, flagged):
        chat.cell("a", match={"lines": {"vuln": [[line, line]], "safe": [[line, line]]}})
        chat.write("corpus/a/safe.ts", "\n" * line + "escaped")
        chat.write("corpus/a/vuln.ts", "\n" * line + "raw")
        server.answer = lambda text: completion(json.dumps([{"line": line}] if flagged or "raw" in text else []))
        chat.roll("a")

    measure(1, flagged=True)
    chat.commit()
    measure(50, flagged=True)
    assert chat.diff().passed
    assert chat.diff().changes == []


def rewrite(project, *cells):
    for cell in cells:
        for side, word in (("vuln", "raw"), ("safe", "escaped")):
            project.write(f"corpus/{cell}/{side}.ts", f"// rewritten as {cell}\nrunQuery({word});\n")


def test_renamed_and_rewritten_cells_are_followed_by_their_rolls(main, server):
    rewrite(cells_renamed(main), "x", "y")
    worsen(main, server)
    found = main.diff()
    assert found.headline == "precision regression"
    assert found.notes == ["compared under a new cell name: a -> x, b -> y"]


def test_a_cell_that_became_two_is_ambiguous(main):
    shutil.copytree(main.domain / "corpus/a", main.domain / "corpus/x")
    shutil.move(main.domain / "corpus/a", main.domain / "corpus/y")
    assert "ambiguous which cell became which: a went, and x, y came" in main.why_red("main")


def test_two_domains_that_became_one_are_not_guessed_at(main):
    other = Project.standard(main.root, "other")
    main.commit()
    shutil.rmtree(other.domain)
    assert "appsec has cells of several domains of the base: other, sec" in domain_renamed(main).why_red("main")


def test_a_twin_that_goes_with_its_record_is_lost_coverage(main):
    (main.domain / "corpus/a/safe.ts").unlink()
    main.rebuild(orphans=True)
    assert main.check().passed
    assert "its record and its safe twin are gone" in main.why_red("main")


def test_an_unreadable_file_makes_the_comparison_incomplete(main):
    main.write("corpus/a/canonical.json", "{")
    assert not main.diff().passed
    assert main.diff().headline == "the comparison is incomplete"
