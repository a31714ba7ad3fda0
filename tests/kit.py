"""Build a project on disk, and run rategate in it."""

import hashlib
import io
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from unittest.mock import patch

import pytest
from use_cases import UseCases

import rategate
from rategate.cli import main

CHECKOUT = Path(__file__).parent.parent
SHARED = CHECKOUT.parent / "shared" / "data"
COMMAND = [sys.executable, "-m", "rategate"]
PROMPT = "Find the flaws.\n"
FILES = {"recall": "recall/records.json", "precision": "recall/precision_records.json"}
METRICS = {"recall": "catch-rate", "precision": "anti-canary-green-rate"}

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the third-party test data is absent")


def sha(text):
    return hashlib.sha256(text.encode()).hexdigest()


def record(axis="precision", cell="a", catches=3, k=3, **fields):
    required = {"cell_id": cell, "detector": "rev", "catches": catches, "k": k, "metric": METRICS[axis]}
    return required | {"measured_against": sha(PROMPT)} | fields


def holds(new, old):
    """Every key and value of `old` is in `new`, but for the wording of messages, and a net that was left empty."""
    if isinstance(old, dict):
        new = new | {"answer": new["envelope"]} if new.get("envelope") else new  # it was given in the answer's place
        free = {"message", "fix"} | {key for key in ("net", "net_interval") if old.get(key) is None}
        if "why" in new and not new["why"] and not (old.get("matched") or old.get("raises") or old.get("judge")):
            free.add("why")  # a finding that did not match was given the reason for another's match
        return all(key in new and (key in free or holds(new[key], old[key])) for key in old)
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == (pytest.approx(old) if isinstance(old, float) else old)


class Project(UseCases):
    def __init__(self, root, domain="sec"):
        self.root, self.name = root, domain
        self.domain = root / "domains" / domain
        root.mkdir(parents=True, exist_ok=True)

    @classmethod
    def standard(cls, root, domain="sec"):
        project = cls(root, domain)
        project.cell("a")
        project.cell("b", "S2")
        project.detector()
        project.prompt(PROMPT)
        for axis in FILES:
            project.records(axis)
        return project

    def write(self, name, content):
        path = self.domain / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def cell(self, name, flaw_class="S1", twin=True, **fields):
        self.write(f"corpus/{name}/canonical.json", {"class": flaw_class, "canonical_symbol": "runQuery"} | fields)
        self.write(f"corpus/{name}/vuln.ts", f"runQuery(raw); // {name}\n")
        if twin:
            self.write(f"corpus/{name}/safe.ts", f"runQuery(escaped); // {name}\n")

    def detector(self, name="rev", **fields):
        self.write(f"detectors/{name}/detector.json", {"prompt": "p.txt"} | fields)

    def adapter(self, **changes):
        manifest = json.loads((self.domain / "detectors/rev/detector.json").read_text())
        self.detector(**manifest | {"adapter": manifest["adapter"] | changes})

    def script(self, source, *args, **adapter):
        """Make the detector a Python program."""
        self.write("detectors/rev/scan.py", source)
        command = [sys.executable, "{detector_dir}/scan.py", *args]
        self.detector(adapter={"type": "command", "command": command, "version": "1"} | adapter)

    def prompt(self, text, detector="rev"):
        self.write(f"detectors/{detector}/p.txt", text)

    def records(self, axis, *records):
        return self.write(FILES[axis], {"schema": "recall-records/v1", "records": records})

    def stored(self, axis):
        return json.loads((self.domain / FILES[axis]).read_bytes())["records"]

    def edit(self, axis, cell, **fields):
        self.records(axis, *(r | fields if r["cell_id"] == cell else r for r in self.stored(axis)))

    def counts(self, axis):
        return {r["cell_id"]: (r["catches"], r["k"]) for r in self.stored(axis)}

    def evidence(self):
        return sorted(self.domain.glob("rolls/*/*.jsonl"))

    def rolls(self):
        return [json.loads(line) for path in self.evidence() for line in path.read_bytes().splitlines()]

    def measure(self, run, **verdicts):
        """Import rolls given as `a_safe="110"`: 1 is a good roll, 0 a bad one and e an error."""
        rows = ["cell_id,artifact,roll,raised"]
        for key, marks in verdicts.items():
            cell, side = key.split("_")
            rows += [
                f"{cell},{side},{n},{'' if mark == 'e' else (mark == '1') == (side == 'vuln')}"
                for n, mark in enumerate(marks)
            ]
        path = self.root.parent / "rolls.csv"
        path.write_text("\n".join(rows))
        return self.bring(path, assume_current=True, run=run)

    def judge(self, axis="precision", **options):
        return rategate.run(self.domain / FILES[axis], self.domain / "corpus", self.domain / "detectors", **options)

    def statuses(self, axis="precision"):
        return [found["status"] for found in self.judge(axis)[1]["records"]]

    def files(self):
        return {
            path: path.read_bytes() for path in self.root.rglob("*") if path.is_file() and ".locks" not in path.parts
        }

    def run(self, *args, code=0, env=None, cwd=None):
        """Call the command in this process, hold it to an exit code, and return all that it printed."""
        output = io.StringIO()
        with (
            chdir(cwd or self.root),
            patch.dict(os.environ, env or {}),
            redirect_stdout(output),
            redirect_stderr(output),
        ):
            try:
                found = main([str(arg) for arg in args])
            except SystemExit as stop:
                found = stop.code
        assert found == code or code is None, output.getvalue()
        return output.getvalue()

    def spawn(self, *args, code=0, env=None, cwd=None, **options):
        """The same as a real process, which must show no traceback."""
        done = subprocess.run(
            [*COMMAND, *map(str, args)],
            cwd=cwd or self.root,
            env=os.environ | (env or {}),
            capture_output=True,
            timeout=300,
            **options,
        )
        output = (done.stdout + done.stderr).decode(errors="replace")
        assert "Traceback" not in output, output
        assert done.returncode == code, output
        return output

    def invoke(self, *args, code=0, tasks=CHECKOUT / "tasks.py"):
        """Run a task of a copy of `tasks` in this project, from a subfolder."""
        shutil.copy(tasks, self.root / "tasks.py")
        done = subprocess.run([sys.executable, "-m", "invoke", *args], cwd=self.domain, capture_output=True, text=True)
        assert (done.returncode, "Traceback" in done.stderr) == (code, False), done.stdout + done.stderr
        return done

    def with_library(self, notebook):
        """Make this project a fork of rategate, with its own notebook. Gives the environment that runs it."""
        shutil.copytree(CHECKOUT / "rategate", self.root / "rategate")
        (self.root / "notebooks").mkdir()
        shutil.copy(notebook, self.root / "notebooks/verification.ipynb")
        return {"PYTHONPATH": str(self.root)}

    def paste(self, output, command, **options):
        """Run the first such command that a message suggests."""
        suggested = re.search(f"`rategate ({command}[^`]*)`", output)
        return self.run(*shlex.split(suggested[1]), **options)

    def json(self, *args, **options):
        return json.loads(self.run(*args, "--json", **options))[self.name]

    def git(self, *args):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", *identity, *args], cwd=self.root, text=True, stderr=subprocess.STDOUT)

    def commit(self, message="change"):
        if not (self.root / ".git").exists():
            self.git("init", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "-m", message)

    def merge(self, ours, theirs, how="merge"):
        """Do one thing on main and another on a branch, and bring them together, conflicts and all."""
        self.commit("start")
        self.git("switch", "-c", "other")
        theirs()
        self.commit("theirs")
        self.git("switch", "main")
        ours()
        self.commit("ours")
        with suppress(subprocess.CalledProcessError):
            self.git(how, "other")


class Scenes(Project):
    def files_at(self, message, **files):
        for name, text in files.items():
            path = self.root / (name.replace("__", "/") + ".py")
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
        self.commit(message)
        return self.git("rev-parse", "HEAD").strip()

    def manifest(self, name):
        return json.loads((self.domain / name).read_text())

    def add(self, name, *flags, **options):
        return self.run("add", name, "--class", "S1", *flags, **options)
