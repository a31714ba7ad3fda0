"""Globs route cells, place findings and name bound files."""

import random
from fnmatch import fnmatchcase

import pytest

from rategate.gate import globs
from rategate.gate.rules import Finding, Match, raises
from rategate.gate.tree import Tree


@pytest.mark.parametrize(
    ("glob", "path", "expected"),
    [
        ("**/api/**/*.ts", "src/api/user.ts", True),
        ("**/api/**/*.ts", "api/v1/user.ts", True),
        ("**/api/**/*.ts", "src/myapi/user.ts", False),
        ("src/*.ts", "src/api/user.ts", True),
        ("src/*.ts", "lib/user.ts", False),
        ("test_*.py", "tests/test_a.py", True),
        ("*.{ts,tsx}", "src/page.tsx", True),
        ("{src,lib/{a,b}}/*.ts", "lib/b/x.ts", True),
        ("*.{ts,tsx}", "src/page.js", False),
        ("./src/*.ts", "src/a.ts", True),
        ("src/", "src/api/a.ts", True),
        ("app/[id]/page.tsx", "app/[id]/page.tsx", True),
    ],
)
def test_routing_and_rules_read_a_glob_alike(project, glob, path, expected):
    project.detector(files=[glob])
    project.cell("a", file=path)
    domain = project.head().domain
    assert domain.detectors["rev"].routed_to(domain.cells["a"]) is expected
    assert raises(Finding("bad", file=path), Match(files=[glob]), "safe") is expected


def test_a_rule_that_names_one_file_does_not_take_its_namesake():
    assert raises(Finding("bad", file="pkg/setup.py"), Match(files=["setup.py"]), "safe") is False


def test_a_glob_matches_all_that_it_does_as_a_plain_pattern():
    rng = random.Random(1)
    for _ in range(3000):
        glob = "/".join(rng.choices(["a", "b", "*", "**", "a*", "?", "[ab]"], k=rng.randint(1, 4)))
        path = "/".join(rng.choices(["a", "b", "ab"], k=rng.randint(1, 4)))
        if fnmatchcase(path, glob) or fnmatchcase(path, glob.replace("**/", "")):
            assert globs.matches(glob, path), (glob, path)


@pytest.mark.parametrize(
    ("glob", "expected"),
    [
        ("*.md", ["a.md"]),
        ("**/*.md", ["a.md", "api/b.md", "api/v1/c.md"]),
        ("**/api/**/*.md", ["api/b.md", "api/v1/c.md"]),
        ("*.{md,txt}", ["a.md", "d.txt"]),
    ],
)
def test_a_listing_takes_no_file_from_a_deeper_folder_unasked(tmp_path, glob, expected):
    (tmp_path / "home/api/v1").mkdir(parents=True)
    for name in ("a.md", "api/b.md", "api/v1/c.md", "d.txt"):
        (tmp_path / "home" / name).touch()
    assert globs.find(Tree(tmp_path), "home", glob) == expected


@pytest.mark.parametrize("glob", ["{a,b}" * 40, "**/" * 2000])
def test_a_glob_that_would_hang_is_refused(project, glob):
    project.detector(files=[glob])
    assert "too many alternatives" in project.why_red()
