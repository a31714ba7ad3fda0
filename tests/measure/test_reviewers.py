"""The detector as it ships: places, fields, its filter, its provider and its price."""

import json
from urllib.parse import unquote_plus

import pytest
from mock_server import completion
from use_cases import refused, words_of

from rategate.gate.manifests import Adapter
from rategate.gate.parsing import convert
from rategate.gate.rules import Match, raises
from rategate.measure.answers.findings import resolve
from rategate.measure.answers.reading import read_answer

PERFECT = {"a": (3, 3), "b": (3, 3)}
LINES = {"lines": {"vuln": [[10, 14]], "safe": [[20, 24]]}}
BY_FILE = {"lines": {"vuln": {"src/a.py": [[10, 14]]}}}
PRICE = {"input": 1000, "output": 5000}  # a mock call costs 0.02


def finding(**fields):
    [found] = read_answer(json.dumps([{"message": "x"} | fields]), Adapter())
    return found


def says(server, *findings):
    server.answer = lambda _: completion(json.dumps(findings))


@pytest.mark.parametrize(
    ("fields", "place"),
    [
        ({"file": "./a.py", "line": 12}, ("a.py", 12, None)),
        ({"path": "src\\a.py", "lines": "12-15"}, ("src/a.py", 12, 15)),
        ({"filename": "a.py", "line_number": "12", "line_range": [12, 13]}, ("a.py", 12, None)),
        ({"filePath": "a.py", "startLine": 12, "endLine": 15}, ("a.py", 12, 15)),
        ({"path": "a.py", "start": {"line": 12}, "end": {"line": 15}}, ("a.py", 12, 15)),
        ({"location": {"file": "a.py", "line": "L12"}}, ("a.py", 12, None)),
        ({"location": "a.py:12:7"}, ("a.py", 12, None)),
        ({"line": "x = run(12)"}, (None, None, None)),
        ({"line": 0, "file": " "}, (None, None, None)),
        ({"path": "/login", "file_path": "`a.py (line 12)`"}, ("a.py", 12, None)),
        ({"lines": [12, 13, 14]}, (None, 12, 14)),
        ({"lines": [2, 21, 5]}, (None, None, None)),
        ({"line": "2, 60"}, (None, None, None)),
        ({"line": True}, (None, None, None)),
    ],
)
def test_a_finding_keeps_its_place(fields, place):
    found = finding(**fields)
    assert (found.file, found.line, found.end_line) == place


@pytest.mark.parametrize(
    ("rule", "fields", "answer"),
    [
        (LINES, {"line": 17}, True),
        (LINES, {"line": 18}, False),
        (LINES, {"lines": "1-7"}, True),
        (LINES | {"within": 0}, {"line": 15}, False),
        (LINES, {}, None),
        (LINES | {"patterns": ["other"]}, {}, False),
        (BY_FILE, {"file": "b/src/a.py", "line": 12}, True),
        (BY_FILE, {"file": "a.py", "line": 12}, False),
        (BY_FILE, {"file": "lib/a.py", "line": 12}, False),
        (BY_FILE, {"line": 12}, None),
        ({"files": ["src/*.py"]}, {"file": "file:///tmp/x%20y/src/a.py"}, True),
        ({"files": ["src/*.py"]}, {"file": "lib/a.py"}, False),
        ({"files": ["*.py"]}, {}, None),
        ({"fields": {"category": ["sqli", "injection"]}}, {"Category": "SQLi"}, True),
        ({"fields": {"category": ["sqli"]}}, {"extra": {"category": "xss"}}, False),
        ({"fields": {"category": ["sqli"]}}, {}, None),
    ],
)
def test_a_rule_by_place_or_field(rule, fields, answer):
    assert raises(finding(**fields), convert(rule, Match), "vuln") is answer


@pytest.mark.parametrize(
    ("path", "meant"),
    [
        ("utils.py", "utils.py"),
        ("repo/app/utils.py", "app/utils.py"),
        ("artifact/utils.py", "utils.py"),
        ("db.py", "app/db.py"),
        ("other.py", "other.py"),
        ("unknown", None),
        ("<stdin>", None),
    ],
)
def test_which_file_a_detector_means(path, meant):
    assert resolve(path, "artifact", ["utils.py", "app/utils.py", "app/db.py"]) == meant


def test_a_finding_that_cannot_be_placed_is_never_green_and_roll_replaces_it(chat, server):
    says(server, {"message": "runQuery"})
    chat.roll("a")
    chat.cell("a", match=LINES)
    assert chat.statuses() == ["EVIDENCE_MISMATCH"]
    assert "cannot be judged" in words_of(chat.roll("a", passes=False).spent.errors)
    says(server, {"message": "elsewhere", "line": 12})
    chat.roll("a")
    assert chat.counts("recall") == chat.counts("precision") == {"a": (3, 3)}
    assert chat.stored("precision")[0]["errors"] == 9


def test_lines_must_cover_both_sides(project):
    project.cell("a", match={"lines": {"vuln": [[1, 1]]}})
    assert "no range for safe" in project.why_red()


def test_a_scanners_places_in_a_folder(project):
    for side in ("vuln", "safe"):
        (project.domain / f"corpus/a/{side}.ts").unlink()
        for name in ("a.py", "sub/a.py"):
            project.write(f"corpus/a/{side}/{name}", side)
    project.write(
        "corpus/a/canonical.json", {"class": "S1", "match": {"files": ["a.py"], "fields": {"level": ["error"]}}}
    )
    project.script(
        "import json, pathlib, sys\n"
        "folder = pathlib.Path(sys.argv[1])\n"
        "file = folder / ('a.py' if (folder / 'a.py').read_text() == 'vuln' else 'sub/a.py')\n"
        "place = {'artifactLocation': {'uri': file.as_uri()}, 'region': {'startLine': 2, 'endLine': 3}}\n"
        "print(json.dumps({'runs': [{'results': [{'level': 'error', 'locations': [{'physicalLocation': place}]}]}]}))",
        "{path}",
        output="sarif",
    )
    project.roll("a")
    assert project.counts("recall") == project.counts("precision") == {"a": (3, 3)}
    assert "[other] (sub/a.py:2-3)" in project.run("show", "a")


@pytest.mark.parametrize(
    ("fields", "raised"),
    [
        ({"severity": "HIGH", "confidence": 0.8}, True),
        ({"severity": "low", "confidence": 0.9}, False),
        ({"severity": "high", "confidence": "0.5"}, False),
        ({"confidence": "fairly sure"}, True),
    ],
)
def test_keep_is_productions_filter(chat, server, fields, raised):
    chat.adapter(keep={"severity": ["high", "critical"], "confidence": {"min": 0.8}})
    says(server, {"message": "runQuery"} | fields)
    chat.roll("a")
    assert chat.counts("recall") == {"a": (3 * raised, 3)}
    assert ("[dropped]" in chat.run("show", "a")) is not raised


@pytest.mark.parametrize(
    ("key", "value", "status"),
    [
        ("keep", {"severity": ["high"]}, "STALE"),
        ("line_numbers", True, "STALE"),
        ("type", "anthropic", "STALE"),
        ("line_numbers", False, "OK"),
        ("headers", {"X-Team": "a"}, "OK"),
        ("query", {"v": "1"}, "OK"),
        ("price", PRICE, "OK"),
        ("temperature", 1, "OK"),
    ],
)
def test_what_is_hashed(chat, key, value, status):
    chat.roll("a")
    chat.adapter(**{key: value})
    assert chat.statuses() == [status]


def test_unknown_keys_get_a_warning(chat):
    chat.adapter(temperature=1, _why="ours", **{"x-team": "ours"})
    chat.cell("a", match={"patterns": ["runQuery"], "place": 3})
    for warnings in (chat.head().recall.warnings, chat.plan().warnings):
        output = words_of(warnings)
        assert all(words in output for words in ("`temperature` is not a key of `adapter`", "`place` is not a key"))
        assert ("_why" in output, "x-team" in output) == (False, False)


def test_line_numbers(chat, server):
    chat.write("corpus/a/safe.ts", "one\r\n\x0ctwo")
    chat.adapter(line_numbers=True)
    chat.roll("a", jobs=1)
    assert server.requests[0]["messages"][-1]["content"] == "1: one\r\n2: \x0ctwo"


def test_azures_header_and_query_are_sent_and_never_kept(api, server):
    env = {"AZURE_KEY": "az-secret", "SIG": "a b/secret"}
    api.adapter(headers={"api-key": "${AZURE_KEY}"}, query={"api-version": "2024-10-21", "sig": "${SIG}"})
    with refused("AZURE_KEY is not set"):
        api.roll()
    server.answer = lambda _: (401, rf"{server.paths[-1]} az\u002Dsecret a b\/secret".encode(), {})
    output = api.run("roll", code=1, env=env)
    says(server, {"az-secret": "it is a b/secret"})
    output += api.run("roll", env=env)
    assert unquote_plus(server.paths[0]).endswith("?api-version=2024-10-21&sig=a b/secret")
    assert (server.headers[0]["api-key"], "authorization" in server.headers[0]) == ("az-secret", False)
    assert "secret" not in output + str(api.rolls())


def test_the_messages_api(chat, server):
    chat.adapter(type="anthropic", base_url=server.url.removesuffix("/v1"), params={"temperature": 1})
    spent = chat.roll(jobs=1).spent
    assert (spent.tokens_in, spent.tokens_out) == (120, 24)
    assert (server.paths[0], "anthropic-version" in server.headers[0]) == ("/v1/messages", True)
    assert server.requests[0] == {
        "model": "m",
        "max_tokens": 4096,
        "temperature": 1,
        "system": "Find the flaws.\n",
        "messages": [{"role": "user", "content": "runQuery(escaped); // a\n"}],
    }


def test_a_commands_variables_are_set_and_hashed(project):
    project.script("import os, json; print(json.dumps([os.environ['SAY']]))", env={"SAY": "runQuery ${WHO}"})
    project.roll("a", env={"WHO": "secretive"})
    assert (project.counts("recall"), "secretive" in str(project.rolls())) == ({"a": (3, 3)}, False)
    project.adapter(env={"SAY": "other"})
    assert "(env)" in project.why_red()


@pytest.mark.parametrize("entry", ["../../rules", "../../rules/**/*.yml", "../../*/[ad]*/*.yml"])
def test_binds_takes_folders_and_globs(project, entry):
    project.write("rules/deep/a.yml", '["runQuery"]')
    project.script("print(open('rules/deep/a.yml').read())")
    manifest = json.loads((project.domain / "detectors/rev/detector.json").read_text())
    assert "names scan.py, so add that to `binds`" in words_of(project.head().recall.warnings)
    project.detector(**manifest, binds=[entry, "scan.py"])
    assert not project.roll("a").plan.warnings
    added = project.write("rules/deep/b.yml", "")
    assert "rules/deep/b.yml" in project.why_red()
    added.unlink()
    assert project.statuses("recall") == ["OK"]
    (project.domain / "rules/deep/a.yml").unlink()
    assert project.statuses("recall") == ["STALE"]


def test_a_dry_run_estimates_and_a_budget_stops_and_resumes(api, server):
    api.adapter(price=PRICE)
    output = api.run("roll", "--dry-run")
    assert all(words in output for words in ("12 calls", "about 126 tokens in and 6,000 out", "30.13", "rough"))
    with refused("budget of 0.0500 is spent (0.0600)"):
        api.roll(budget=0.05, jobs=1)
    assert (len(server.requests), api.counts("precision")) == (3, {"a": (3, 3)})
    assert "18 out" in api.run("roll", "--dry-run")
    assert "at a cost of 0.180" in api.run("roll", "--budget", "1")
    assert api.counts("recall") == PERFECT


def test_a_budget_never_runs_blind(api, server):
    with refused("no `price`"):
        api.roll(budget=1)
    assert not server.requests
    api.adapter(price=PRICE)
    server.answer = lambda _: completion("", "length", tokens=None)
    with refused("reports no token usage"):
        api.roll(budget=1, jobs=1)
    assert len(server.requests) == 1
