"""Invoke tasks. Each is a thin call into the library; `invoke --list` shows them."""

import subprocess
import sys
from pathlib import Path

from invoke.context import Context
from invoke.exceptions import Exit
from invoke.tasks import task

from rategate.cli import main

ROOT = Path(__file__).parent

HELP = {
    "domain": "Work on this domain alone.",
    "floor": "A lower rate is BELOW_FLOOR: 0.8 or 4/5 (default: 2/3).",
    "strict_floor": "Fail on BELOW_FLOOR, unless it is waived.",
    "require_measured": "Fail on a routed pair with no record.",
    "base": "Also compare with the merge base with this git ref.",
    "junit": "Also write JUnit XML to this file.",
    "records": "Judge this rate file instead.",
    "output": "Write here instead of docs/validation/<domain>.html.",
    "json": "Print JSON alone.",
    "md": "Print Markdown.",
}


def _help(names: str, **own: str) -> dict[str, str]:
    return {name: HELP[name] for name in names.split()} | own


def _rategate(command: str, failed_before: tuple[str, ...] = (), **options: str | bool) -> None:
    given = {f"--{name.replace('_', '-')}": value for name, value in options.items() if value}
    flags = [flag if value is True else f"{flag}={value}" for flag, value in given.items()]
    if code := main([command, f"--root={ROOT}", *flags], failed_before=failed_before):
        raise Exit(code=code)


def _python(*args: str, to_stderr: bool = False) -> int:
    return subprocess.call([sys.executable, "-m", *args], cwd=ROOT, stdout=sys.stderr if to_stderr else None)


@task(auto_shortflags=False, help=_help("domain base floor strict_floor require_measured junit json"))
def check(
    c: Context,
    domain: str = "",
    base: str = "",
    floor: str = "",
    strict_floor: bool = False,
    require_measured: bool = False,
    junit: str = "",
    json: bool = False,
) -> None:
    """Run all six gates: pytest, ledger --check, routing, solutions, recall and precision."""
    failed = ("pytest",) if _python("pytest", to_stderr=json) else ()
    print(f"{'FAIL' if failed else 'PASS'}: pytest\n", file=sys.stderr if json else sys.stdout)
    _rategate(
        "check",
        failed,
        domain=domain,
        base=base,
        floor=floor,
        strict_floor=strict_floor,
        require_measured=require_measured,
        junit=junit,
        json=json,
    )


@task(auto_shortflags=False, help=_help("domain records floor strict_floor json"))
def precision(
    c: Context, domain: str = "", records: str = "", floor: str = "", strict_floor: bool = False, json: bool = False
) -> None:
    """Judge the precision records: does the detector stay green on each safe twin?"""
    _rategate(
        "gate", axis="precision", domain=domain, records=records, floor=floor, strict_floor=strict_floor, json=json
    )


@task(auto_shortflags=False, help=_help("domain records floor strict_floor json"))
def recall(
    c: Context, domain: str = "", records: str = "", floor: str = "", strict_floor: bool = False, json: bool = False
) -> None:
    """Judge the recall records: does the detector raise each flaw?"""
    _rategate("gate", axis="recall", domain=domain, records=records, floor=floor, strict_floor=strict_floor, json=json)


@task(auto_shortflags=False, help=_help("domain md json", check="Fail on a structural gap."))
def ledger(c: Context, domain: str = "", md: bool = False, json: bool = False, check: bool = False) -> None:
    """Show by class what is measured and what is pending."""
    _rategate("ledger", domain=domain, md=md, json=json, check=check)


@task(auto_shortflags=False, help=_help("domain output floor base", check="Only fail if the record is out of date."))
def report(
    c: Context, domain: str = "", output: str = "", floor: str = "", base: str = "", check: bool = False
) -> None:
    """Execute the notebook into the HTML verification record."""
    _rategate("report", domain=domain, output=output, floor=floor, base=base, check=check)


@task
def lint(c: Context) -> None:
    """Run ruff on all code, and mypy on the source."""
    if any([_python("ruff", "check"), _python("ruff", "format", "--check"), _python("mypy")]):
        raise Exit(code=1)


@task
def schemas(c: Context) -> None:
    """Write docs/schemas/ from the types that read the files."""
    from rategate.domain.schemas import all_schemas
    from rategate.storage.parsing import dump

    for name, schema in all_schemas().items():
        (ROOT / "docs" / "schemas" / name).write_bytes(dump(schema))


@task(auto_shortflags=False, help={"only": "Run one part: start, scale, imports, report, roll or power."})
def bench(c: Context, only: str = "") -> None:
    """Time the commands at scale, and simulate the regression test's false alarms and power."""
    if code := _python("bench", *filter(None, [only])):
        raise Exit(code=code)
