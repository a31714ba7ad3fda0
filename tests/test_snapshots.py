"""Whole outputs, word for word. `UPDATE_SNAPSHOTS=1 pytest tests/test_snapshots.py` rewrites `snapshots/`.

Each test tells one story to a scripted model, and keeps all that the commands print on the way, in a file for each
form of output. Only what differs between two runs is masked.
"""

import csv
import difflib
import hashlib
import io
import json
import os
import re
import shlex
import shutil
from collections import Counter, defaultdict
from html.parser import HTMLParser
from pathlib import Path

import pytest
from kit import Project, record
from mock_server import AT_ONCE, completion

SNAPSHOTS = Path(__file__).parent / "snapshots"
CELLS = {"a": "S1", "b": "S1", "c": "S2", "d": "S2"}
FLAW = {"message": "runQuery takes the caller's text", "line": 1}
NITS = [{"message": "A name could be clearer", "line": 40}, {"message": "This file has no tests", "line": 41}]
OWNER = "A role change can demote the last owner"
VARYING = {
    r"\d{8}T\d{6}\.\d{6}Z-[0-9a-f]{8}": "<run>",
    r"\b20[2-8]\d-\d\d-\d\d(T\d\d:\d\d:\d\dZ)?": "<date>",  # the days that the stories give are outside this range
    r"127\.0\.0\.1:\d+": "127.0.0.1:<port>",
    r"\b[1-9]\d* kB": "<size> kB",  # of evidence, which holds each call's seconds
}


class Model:
    """Right about every cell, but for the habits that a prompt names. It is the judge too."""

    def __init__(self):
        self.asked, self.habit, self.name = Counter(), "", "m-1"

    def __call__(self, text):
        self.asked[text] += 1
        last = text.strip().splitlines()[-1]
        if last.startswith(('{"flaw"', '{"review"')):
            return completion(json.dumps(self.judge(**json.loads(last))), model="j-1")
        answer = self.review(self.habit + text, self.asked[text])
        return completion(answer, model=self.name) if isinstance(answer, str) else answer

    def review(self, text, turn):
        flawed = "(raw)" in text
        if "in prose" in text:
            said = ["set_role lets the last owner go."] * ("owners(team)" not in text or "Flag everything" in text)
            said += ["runQuery takes the caller's text."] * flawed
            return "\n".join(["I read the change.", *said, "A name could be clearer."])
        if "Stumble" in text and "// c" in text and turn % 2:
            return "Let me think about that." if flawed else (500, {"error": {"message": "it broke"}}, AT_ONCE)
        if "Ramble" in text and "// d" in text:
            return completion('[{"message": "runQ', finish="length") if flawed else "Let me think about that."
        if "Flag everything" in text or ("Distrust b" in text and "// b" in text):
            flawed = True
        if ("Miss d" in text and "// d" in text and turn % 3) or ("Hurry" in text and turn % 3 == 0):
            flawed = False
        return json.dumps([FLAW] * flawed + NITS * ("Mention style" in text))

    def judge(self, flaw=None, findings=(), review=None):
        if review:
            return {"finished": True, "findings": [{"quote": line} for line in review.splitlines()[1:]]}
        matches = [n for n, text in enumerate(findings) if text == flaw or "last owner go" in text]
        return {"matches": matches, "why": "It names the last owner." if matches else "It is about something else."}


class PageText(HTMLParser):
    """The words of a page, a line for each block."""

    INLINE = ("a", "b", "code", "dfn", "em", "i", "small", "span", "strong", "td", "th", "tspan")

    def __init__(self, page):
        super().__init__()
        self.parts = []
        self.feed(re.sub(r"(?s)<(style|metadata)\b.*?</\1>", "", page))

    def handle_starttag(self, tag, attributes):
        self.parts.append(" | " if tag in ("td", "th") else "" if tag in self.INLINE else "\n")
        self.parts += [f"[{value}] " for name, value in attributes if name in ("alt", "title", "aria-label")]

    def handle_endtag(self, tag):
        self.parts.append("" if tag in self.INLINE else "\n")

    def handle_data(self, data):
        self.parts.append(data)

    def __str__(self):
        lines = (" ".join(line.split()) for line in "".join(self.parts).splitlines())
        return "".join(f"{line}\n" for line in lines if line)


class Story(Project):
    def __init__(self, root, server):
        super().__init__(root)
        self.url, self.told, self.random = server.url, defaultdict(str), {}
        self.model = server.answer = Model()

    def server(self, **keys):
        return {"type": "openai", "model": "m", "base_url": self.url, "price": {"input": 200, "output": 800}} | keys

    def reviewer(self, name, habit="", adapter=None, **fields):
        self.detector(name, adapter=self.server(**adapter or {}), **fields)
        self.ask(name, habit)

    def ask(self, name, habit):
        self.prompt(f"You are {name}. Find the flaws.\n{habit}\n{{{{artifact}}}}\n", name)

    def corpus(self):
        for cell, flaw_class in CELLS.items():
            self.cell(cell, flaw_class)

    def scene(self):
        """A pull request with two flaws and a trap, and an agent that answers in prose."""
        app = Project(self.root.parent / "app")
        for message, code in {
            "Start": "",
            "Let admins change roles": "def set_role(team, raw):\n    runQuery(raw)\n",
            "Keep an owner": "def set_role(team, text):\n    assert owners(team) > 1\n    runQuery(escaped)\n",
        }.items():
            (app.root / "team.py").write_text(f"import db\n{code}")
            app.commit(message)
        self.write("judge.json", {"adapter": self.server(model="j")})
        self.reviewer("agent", "Answer in prose.", {"output": "prose"}, covers=["S3"], noise=0.5)
        self.tell(f"add pr --class S3 --scene --repo ../app --from-fix main --introduced-by main~ --says '{OWNER}'")
        self.tell("add pr-query --class S3 --in pr --symbol runQuery")
        self.tell("add pr-import --class S3 --in pr --trap --symbol 'import db'")

    def tell(self, command, code=0, form="terminal.txt", env=None):
        words = shlex.split(command)
        one_by_one = ["--jobs", "1"] * (words[0] in ("roll", "judge", "recheck"))
        output = self.run(*words, *one_by_one, code=code, env=env)
        form = "json.txt" if "--json" in words else "markdown.txt" if "--md" in words else form
        self.keep(form, f"$ rategate {command}\n{output}[exit {code}]\n\n")
        return output

    def tell_all(self, command, *forms, code=0):
        for form in ("", *forms):
            self.tell(f"{command} {form}".strip(), code)

    def tell_ci(self, command, code=0):
        summary, junit = self.root.parent / "summary.md", self.root.parent / "junit.xml"
        env = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
        self.tell(f"{command} --junit ../junit.xml", code, "ci.txt", env)
        for path in (summary, junit):
            self.keep("ci.txt", f"$ cat {path.name}\n{path.read_text()}\n")
            path.unlink()

    def tell_record(self, command, code=0):
        self.tell(command, code)
        page = (self.root / "docs/validation/sec.html").read_text()
        self.random[re.search('data-digest="(.*?)"', page)[1]] = "<digest>"
        self.keep("record.txt", str(PageText(page)))

    def keep(self, form, text):
        self.told[form] += self.masked(text)

    def masked(self, text):
        for path in filter(Path.is_file, self.domain.rglob("*")):
            data = path.read_bytes()
            if path.parent.name == "overrulings" or any(re.search(pattern.encode(), data) for pattern in VARYING):
                self.random[hashlib.sha256(data).hexdigest()] = "<hash>"
            if path.suffix == ".jsonl":
                self.random |= dict.fromkeys(re.findall(r'"id": ?"([0-9a-f]{32})"', data.decode()), "<roll>")
        text = text.replace(str(self.root.parent), "<tmp>")
        text = re.sub(r'seconds [\d.]+ -(>|&gt;) [\d.]+|seconds": \d[\d.e-]*', "<seconds>", text)
        for pattern, mask in VARYING.items():
            text = re.sub(pattern, mask, text)
        return re.sub(r"\b[0-9a-f]{7,64}\b", self._mask, text)

    def _mask(self, found):
        """How much of a random value is shown does not vary, so that is kept."""
        masks = (mask for value, mask in self.random.items() if value.startswith(found[0]))
        return next((f"{mask[:-1]}:{len(found[0])}>" for mask in masks), found[0])

    def commit(self, message="change"):
        super().commit(message)
        self.random[self.git("rev-parse", "HEAD").strip()] = "<commit>"

    def compare(self, name):
        folder = SNAPSHOTS / name
        if os.environ.get("UPDATE_SNAPSHOTS") == "1":
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            for form, text in self.told.items():
                (folder / form).write_text(text, encoding="utf-8")
        kept = {path.name: path.read_text(encoding="utf-8") for path in folder.glob("*.txt")}
        changes = []
        for form in sorted(kept.keys() | self.told.keys()):
            old, new = (side.get(form, "").splitlines(keepends=True) for side in (kept, self.told))
            changes += difflib.unified_diff(old, new, f"snapshots/{name}/{form}", "now")
        if changes:
            pytest.fail(f"{''.join(changes)}\nIf that is meant, run with UPDATE_SNAPSHOTS=1.", pytrace=False)


@pytest.fixture
def story(tmp_path, server, monkeypatch):
    for name in ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):
        monkeypatch.setenv(name, "2001-01-01T00:00:00Z")
    return Story(tmp_path / "repo", server)


def test_green(story):
    story.corpus()
    story.cell("lone", "S1", twin=False)
    titles = {"S1": "SQL injection", "S2": "Query building", "S3": "Access control"}
    story.write("taxonomy.json", {"classes": [{"id": name, "title": title} for name, title in titles.items()]})
    story.write("solutions/escape/solution.json", {"covers": ["S1"]})
    story.write("solutions/escape/cells/safe.ts", "runQuery(escaped);\n")
    story.reviewer("rev", "Stumble. Miss d.", covers=["S1", "S2"], settle=True, margin=0.5)
    story.scene()
    for command in ("roll --dry-run", "roll --cell a", "check", "roll", "roll", "rebuild"):
        story.tell(command)
    story.tell("gate --strict-floor", 1)
    story.tell("waive d --axis recall --below-floor --reason 'a known miss' --expires 2099-12-31")
    story.commit()

    story.ask("rev", "Stumble. Miss d. Be brief.")
    story.tell("roll --base main --dry-run")
    story.tell("roll --base main")
    twin = next(roll for roll in story.rolls()[::-1] if roll.get("cell_id") == "d" and roll["artifact"] == "safe")
    story.tell(f"overrule {twin['id'][:12]} --as raised --reason 'it hints at the flaw'")
    story.tell("recheck --dry-run")
    story.tell("recheck")

    story.tell_all("check", "--base main", "--base main --json")
    story.tell_all("gate", "--axis precision", "--strict-floor")
    story.tell_all("ledger", "--check", "--md", "--json")
    story.tell_all("diff --base main", "--md")
    story.tell_all("show pr", "--json")
    story.tell("show c")
    story.tell("show d --base main --full")
    story.tell_ci("check --base main")
    story.tell("report --check", 1)
    story.tell_record("report --base main")
    story.tell("report --base main --check")
    story.tell("report --check", 1)

    story.commit()
    for command in ("prune --base main~ --dry-run", "prune --dry-run", "prune", "check"):
        story.tell(command)
    story.compare("green")


def test_red(story):
    story.corpus()
    for name in ("rev", "reworded", "retuned"):
        story.reviewer(name, "Miss d.", covers=["S1", "S2"] if name == "rev" else ["S1"])
    story.tell("roll")
    story.ask("reworded", "Be thorough.")
    story.reviewer("retuned", "Miss d.", {"params": {"temperature": 1}}, covers=["S1"])
    story.write("corpus/b/safe.ts", "runQuery(quoted); // b\n")
    story.records("recall", *(r | {"catches": 2} if r["cell_id"] == "c" else r for r in story.stored("recall")))
    story.cell("unrouted", "S4")
    story.cell("unclassed", "S9", canonical_symbl="runQuery")
    story.cell("pending", "S2", twin=False)
    story.write("taxonomy.json", {"classes": [{"id": f"S{n}"} for n in range(1, 6)]})
    story.write("solutions/empty/solution.json", {"covers": ["S7"]})
    story.write(
        "detectors/pinned/detector.json", {"prompt_sha256": record()["measured_against"], "covers": ["S1", "S2"]}
    )
    story.write("detectors/linter/detector.json", {"covers": ["S1"]})
    expired = {"below_floor_ok": True, "reason": "until the rewrite", "expires": "2001-01-01"}
    story.records(
        "precision",
        *story.stored("precision"),
        record(cell="gone"),
        record(detector="nobody"),
        record(detector="linter"),
        record(detector="pinned", k="3"),
        record(cell="b", detector="pinned", catches=1, k=1),
        *[record(cell="c", detector="pinned")] * 2,
        record(cell="d", detector="pinned", catches=1, waiver=expired, note="from a spreadsheet"),
    )

    story.tell_all("check", "--json", "--strict-floor --require-measured", code=1)
    story.tell_all("gate", "--axis recall --floor 0.9 --json", code=1)
    story.tell_all("ledger", "--md")
    story.tell("ledger --check", 1)
    story.tell("show b")
    story.tell_ci("check", 1)
    story.tell_record("report", 1)
    for mistake in ("show nothing", "check --domain other", "roll --detector nobody", "overrule ffff --as clear"):
        story.tell(mistake + " --reason why" * mistake.startswith("overrule"), 2)
    story.tell("diff --base main", 1)
    story.tell("rebuild")
    story.tell("rebuild --drop-orphans")

    story.write("corpus/a/canonical.json", '{"class": "S1",}')
    story.write("recall/records.json", "<<<<<<< HEAD\n")
    story.write("rolls/rev/torn.jsonl", 'not a roll\n{"id": ')
    story.tell_all("check", "--json", code=1)
    story.tell("ledger", 1)
    story.tell("rebuild", 1)
    story.compare("red")


def test_regression(story):
    changes = {
        "broad": ("Flag everything.", {}),
        "cell": ("Distrust b.", {"settle": True}),
        "errors": ("Stumble. Ramble.", {}),
        "margin": ("Hurry.", {"margin": 0.1, "covers": ["S1"]}),
        "noise": ("Mention style.", {"noise": 0.5}),
    }
    story.corpus()
    for name, (_, fields) in changes.items():
        story.reviewer(name, **fields)
    for name in ("deleted", "lost"):
        story.reviewer(name, covers=["S2"])
    story.tell("roll")
    story.tell("roll --detector deleted --k 4")
    story.commit()

    for name, (habit, _) in changes.items():
        story.ask(name, habit)
    story.tell("check --base main", 1)
    story.tell("roll", 1)
    story.tell("diff --base main", 1)
    story.tell("roll --base main --dry-run")
    story.tell("roll --base main", 1)
    story.tell("roll --base main --detector margin")
    story.tell("roll --base main --detector cell")
    max(story.domain.glob("rolls/deleted/*")).unlink()
    shutil.rmtree(story.domain / "rolls/lost")
    for axis in ("recall", "precision"):
        story.records(axis, *(r for r in story.stored(axis) if r["detector"] != "lost"))
    story.tell("rebuild")

    story.tell("check --base main", 1)
    story.tell_all("diff --base main", "--md", "--json", code=1)
    story.tell_all("diff --detectors noise broad", "--md", "--json", code=1)
    story.tell("ledger")
    story.tell("show b --base main --detector cell --axis precision")
    story.tell_all("show c --base main --detector errors", "--json")
    story.tell_ci("check --base main", 1)
    story.tell_record("report --base main", 1)

    story.tell("waive b --detector cell --axis precision --regression --reason 'b is hard'")
    story.tell("waive a b c d --detector broad --axis precision --regression --reason 'recall comes first'")
    story.tell("waive --detector noise --noise --reason 'style is wanted'")
    story.tell("waive --detector margin --margin --reason 'it is cheaper'")
    story.tell("skip d --detector errors --reason 'too long for it'")
    story.tell_all("diff --base main", "--md", code=1)
    story.compare("regression")


def test_judge_and_drift(story):
    story.corpus()
    story.reviewer("rev", covers=["S1", "S2"])
    story.scene()
    story.tell("roll --budget 0.01", 1)
    story.tell("roll")
    story.commit()

    story.write("judge.json", {"adapter": story.server(model="j", version="2")})
    story.tell("check --base main", 1)
    for command in ("judge --dry-run", "judge --base main", "judge", "check --base main"):
        story.tell(command)
    head, *rows = csv.reader(io.StringIO(story.tell("judge --sample 4")))
    with (story.root.parent / "labels.csv").open("w", newline="") as file:
        labelled = [dict(zip(head, row, strict=True)) for row in rows]
        table = csv.DictWriter(file, head)
        table.writeheader()
        table.writerows(row | {"match": "no" if "name" in row["finding"] else "yes"} for row in labelled)
    story.tell_all("judge --audit ../labels.csv", "--json")

    story.model.habit, story.model.name = "Flag everything.\n", "m-2"
    story.tell_all("recheck", "--md", "--json", code=1)
    story.compare("judge_and_drift")
