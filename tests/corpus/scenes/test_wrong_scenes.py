"""Scenes that would measure something other than their flaw are refused, or made right."""

import pytest
from use_cases import refused

from rategate.corpus.excerpt import with_old_comments

LONG = "".join(f"line({number})\n" for number in range(20))


def add(project, *flags, **options):
    return project.add("c", "--scene", *flags, "--symbol", "query", **options)


def bind_rules(project):
    project.write("detectors/rev/rules/today.md", "Be strict.")
    project.detector(**project.manifest("detectors/rev/detector.json") | {"binds": ["scan.py", "rules"]})


def assert_refused(project, words):
    with refused(words):
        project.roll()
    assert project.rolls() == []


@pytest.mark.parametrize("folder", ["rules", "domains"])
@pytest.mark.parametrize("form", ["pull request", "scan", "no patch"])
@pytest.mark.parametrize("beside", [False, True])
def test_a_flaw_that_the_detector_cannot_see_is_refused(history, folder, form, beside):
    flaw, fix = (
        history.files_at("Change", **{f"{folder}__billing": text}, other=text if beside else "")
        for text in ("query(raw)\n", "query(clean)\n")
    )
    flags = {
        "pull request": ["--from-fix", fix, "--introduced-by", flaw],
        "scan": ["--from-fix", fix],
        "no patch": ["--head", flaw, "--base", f"{flaw}^"],
    }
    add(history, *flags[form])
    bind_rules(history)
    assert_refused(history, f"would not see {folder}/billing.py, where the cell c lies")


@pytest.fixture
def shared(history):
    """A scene with a base.patch that changes app.py and rules/billing.py. Its one cell is in app.py."""
    head = history.files_at("Head", app="query(raw)\n", rules__billing="send(raw)\n")
    history.write("scenes/s/scene.json", {"head": head})
    for name, text in {"base": "pass\n", "safe": "clean()\n"}.items():
        other = history.files_at(name, app=text, rules__billing=text)
        history.write(f"scenes/s/{name}.patch", history.git("diff", head, other, "--", "app.py", "rules"))
    history.write(
        "corpus/a/canonical.json", {"class": "S1", "scene": "s", "file": "app.py", "canonical_symbol": "query"}
    )
    bind_rules(history)
    return history


def test_one_hidden_cell_among_several_is_refused(shared):
    cell = shared.manifest("corpus/a/canonical.json") | {"file": "rules/billing.py"}
    shared.write("corpus/b/canonical.json", cell)
    assert_refused(shared, "where the cell b lies")


def test_a_hidden_file_that_holds_no_cell_does_no_harm(shared):
    shared.roll()
    assert shared.counts("recall") == {"a": (3, 3)}


@pytest.mark.parametrize(("name", "alike"), [("safe", "head and patched"), ("base", "head and base")])
def test_a_patch_of_hidden_files_alone_is_refused(shared, name, alike):
    shared.write(f"scenes/s/{name}.patch", shared.git("diff", "HEAD~2", "HEAD", "--", "rules"))
    assert_refused(shared, f"no difference between {alike}")


def test_a_patch_that_undoes_the_whole_change_is_refused(shared):
    shared.write("scenes/s/safe.patch", (shared.domain / "scenes/s/base.patch").read_text())
    assert_refused(shared, "no difference between patched and base")


def test_a_stored_scene_whose_base_is_its_head_is_refused(scene):
    scene.write("scenes/pr/scene.json", {"head": scene.flaw, "base": scene.flaw})
    assert_refused(scene, "no difference between head and base")


def test_the_base_is_where_the_branch_left_it(history):
    history.git("checkout", "-b", "feat", history.flaw)
    history.files_at("Feature", feature="query(raw)\n")
    add(history, "--head", "feat", "--base", history.fix)
    assert history.manifest("scenes/c/scene.json")["base"] == history.flaw


@pytest.mark.parametrize("head", ["HEAD", "HEAD^"])
def test_a_head_that_the_base_has_is_refused(history, head):
    assert "no change to review" in add(history, "--head", head, "--base", "HEAD", code=1)


@pytest.mark.parametrize("flag", ["--introduced-by", "--head"])
def test_a_commit_that_has_the_fix_is_refused(history, flag):
    later = history.files_at("Rework", app="other()\n")
    history.git("checkout", "-b", "stable", history.flaw)
    history.git("cherry-pick", history.fix)
    files = history.files()
    for commit in (history.fix, later, "stable"):
        assert "has the fix" in add(history, "--from-fix", history.fix, flag, commit, code=1)
    assert history.files() == files


def test_a_change_that_never_touches_the_fixs_files_gets_a_warning(scene):
    other = scene.files_at("Other", other="x\n")
    fix = scene.files_at("Fix", lib__auth="def guard(user): ...\n")
    assert "never touches lib/auth.py" in add(scene, "--from-fix", fix, "--introduced-by", other)
    assert "never touches" not in scene.added


def test_a_conflict_offers_a_scene_from_the_fix_alone(history):
    fix = history.files_at("Fix", app="other()\n")
    output = add(history, "--from-fix", "HEAD", "--introduced-by", history.flaw)
    assert f"`rategate add c --scene --from-fix {fix} --as diff`" in output
    assert "--path" not in output


def test_a_reworded_docstring_is_no_part_of_the_patch(history):
    text = 'def f():\n    """Find it.\n\n    {}\n    """\n    query({})\n'
    history.files_at("Flaw", doc=text.format("By name.", "raw"))
    history.files_at("Fix", doc=text.format("By name.\n    Now escaped.", "clean"))
    add(history, "--from-fix", "HEAD", "--introduced-by", "HEAD^", "--strip-comments")
    patch = (history.domain / "scenes/c/safe.patch").read_text().splitlines()
    assert [line for line in patch if line.startswith(("+ ", "- "))] == ["-    query(raw)", "+    query(clean)"]


@pytest.mark.parametrize(
    ("name", "old", "new", "right"),
    [
        ("a.js", "/* a\n b */\nf(1)\n", "/* a\n c\n d */\nf(2)\n", "/* a\n b */\nf(2)\n"),
        ("a.py", "# a\n# b\n# c\nf(1)\n", "# d\nf(2)\n", "# a\n# b\n# c\nf(2)\n"),
        ("a.py", "g()  # a\r\nh()\r\nf(1)\r\n", "g()\r\nh()\r\nf(2)  # b\r\n", "g()  # a\r\nh()\r\nf(2)\r\n"),
        ("a.py", "# a\ng()\nf(1)\n", "g()\nf(2)\n", "# a\ng()\nf(2)\n"),
        ("a.py", "g()\n# a\nf(1)\n", "g()\n", "g()\n# a\n"),
        ("a.py", "f(1)\n# a\ng(1)\n", "f(2)\ng(2)\n", "f(2)\n# a\ng(2)\n"),
        ("a.py", "f(1)\n# a\ng(1)\n", 'f("""\nb""")\n', 'f("""\nb""")\n'),
        ("a.rs", "fn f() {}\n/// a\nfn g() {}\n", "fn f() {}\n", "fn f() {}\n"),
        ("a.py", "def f():\n  g(1)\n", 'def f():\n  r"""Safe."""\n  g(2)\n', "def f():\n  g(2)\n"),
        ("a.js", "x = 1\n", "x = 2// safe\n", "x = 2\n"),
        ("a.go", "package a\n", "//go:build linux\npackage a\n", "//go:build linux\npackage a\n"),
        (
            "a.py",
            'def f():\n  """a"""\n  g()\n',
            'def f():\n  """b"""\n  h()\n  g()\n',
            'def f():\n  """a"""\n  h()\n  g()\n',
        ),
        ("a.py", "f(1)  # a\n", "f(2)  # b\n", "f(2)  # a\n"),
    ],
)
def test_the_twin_keeps_the_old_comments(name, old, new, right):
    assert with_old_comments(name, old, new) == right


@pytest.fixture
def renamed(history):
    history.files_at("Flaw", old=f"{LONG}query(raw)\n")
    history.files_at("Later", old=f"first()\n{LONG}query(raw)\n")
    history.git("mv", "old.py", "new.py")
    history.files_at("Fix", new=f"first()\n{LONG}query(clean)\n")
    return history


@pytest.mark.parametrize(
    ("flags", "line"),
    [([], 22), (["--introduced-by", "HEAD~2"], 21), (["--path", "new.py"], 22), (["--path", "old.py"], 22)],
)
def test_a_renamed_file_is_matched_by_its_changed_lines(renamed, flags, line):
    renamed.add("c", "--scene", "--from-fix", "HEAD", "--match", "lines", *flags)
    lines = renamed.manifest("corpus/c/canonical.json")["match"]["lines"]
    assert lines == {"vuln": {"old.py": [[line, line]]}, "safe": {"new.py": [[line, line]]}}


def test_a_renamed_file_is_followed_in_a_cell_of_files_too(renamed):
    renamed.add("c", "--from-fix", "HEAD", "--match", "lines", "--path", "new.py")
    assert renamed.manifest("corpus/c/canonical.json")["match"]["lines"] == {"vuln": [[22, 22]], "safe": [[22, 22]]}


@pytest.mark.parametrize("ref", ["topic", "HEAD", "refs/heads/topic", "refs/pull/7/head", "pull/7/head^0"])
def test_a_name_at_a_url_is_todays_commit(history, tmp_path, ref):
    far = str(tmp_path / "far.git")
    history.git("clone", "--bare", ".", far)
    history.git("-C", far, "symbolic-ref", "HEAD", "refs/heads/topic")
    for name, commit in {"first": history.fix, "second": history.flaw}.items():
        history.git("-C", far, "update-ref", "refs/pull/7/head" if "pull" in ref else "refs/heads/topic", commit)
        history.add(name, "--scene", "--repo", (tmp_path / "far.git").as_uri(), "--head", ref, "--symbol", "x")
        assert history.manifest(f"scenes/{name}/scene.json")["head"] == commit


def test_blame_looks_past_a_listed_reformat_and_an_absent_list(history, tmp_path, monkeypatch):
    flaw = history.files_at("Flaw", other="query('raw')\n")
    reformat = history.files_at("Reformat", other='query("raw")\n')
    fix = history.files_at("Fix", other='query("clean")\n')
    (history.root / ".git-blame-ignore-revs").write_text(f"# Quotes\n{reformat}\n{'1' * 40}\n")
    history.commit()
    (tmp_path / "config").write_text("[blame]\nignoreRevsFile = absent\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    output = add(history, "--from-fix", fix, "--repo", "lib")
    assert flaw[:12] in output
    assert reformat[:12] not in output


def test_a_first_commit_is_told_from_the_end_of_a_shallow_clone(history, tmp_path):
    assert "first commit" in add(history, "--from-fix", "HEAD", "--introduced-by", f"{history.flaw}^", code=1)
    history.git("clone", "--depth", "1", history.root.as_uri(), str(tmp_path / "shallow"))
    assert "--unshallow" in add(history, "--from-fix", "HEAD", "--repo", str(tmp_path / "shallow"), code=1)


@pytest.mark.parametrize("name", ["safe", "base"])
def test_a_patch_with_crlf_says_so(shared, name):
    path = shared.domain / f"scenes/s/{name}.patch"
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert_refused(shared, "CRLF line ends")
