"""Invoke tasks. Each is a thin call into the library; `invoke --list` shows them."""

import subprocess
import sys
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path

from invoke.context import Context
from invoke.exceptions import Exit
from invoke.tasks import task

from rategate.tasks import (
    DEFAULT_FLOOR,
    all_schemas,
    dump,
    exit_code,
    run_check,
    run_gate,
    run_ledger,
    run_report,
    share,
)

ROOT = Path(__file__).parent
NOTEBOOK = ROOT / "notebooks" / "verification.ipynb"
FLOOR = str(DEFAULT_FLOOR)

HELP = {
    "domain": "Work on this domain alone.",
    "floor": f"A lower rate is BELOW_FLOOR: 0.8 or 4/5 (default: {FLOOR}).",
    "strict_floor": "Fail on BELOW_FLOOR, unless it is waived.",
    "require_measured": "Fail on a routed pair with no record.",
    "base": "Also compare with the merge base with this git ref.",
    "junit": "Also write JUnit XML to this file.",
    "records": "Check this rate file instead.",
    "output": "Write here instead of docs/validation/<domain>.html.",
    "json": "Print JSON alone.",
    "md": "Print Markdown.",
}


def _help(names: str, **own: str) -> dict[str, str]:
    return {name: HELP[name] for name in names.split()} | own


@task(auto_shortflags=False, help=_help("domain base floor strict_floor require_measured junit json"))
def check(
    c: Context,
    domain: str | None = None,
    base: str | None = None,
    floor: str = FLOOR,
    strict_floor: bool = False,
    require_measured: bool = False,
    junit: str | None = None,
    json: bool = False,
) -> None:
    """Run pytest, then the five gates: ledger --check, routing, solutions, recall and precision."""
    _refuse_empty(domain=domain, base=base, junit=junit)
    exact_floor = _floor(floor)
    passed = _python("pytest", to_stderr=json) == 0
    print(f"{'PASS' if passed else 'FAIL'}: pytest\n", file=sys.stderr if json else sys.stdout)
    _finish(
        lambda: run_check(
            root=ROOT,
            domain=domain,
            base=base,
            floor=exact_floor,
            strict_floor=strict_floor,
            require_measured=require_measured,
            junit=_path(junit),
            json=json,
            outside={"pytest": passed},
        )
    )


@task(auto_shortflags=False, help=_help("domain records floor strict_floor json"))
def precision(
    c: Context,
    domain: str | None = None,
    records: str | None = None,
    floor: str = FLOOR,
    strict_floor: bool = False,
    json: bool = False,
) -> None:
    """Check the precision records: does the detector stay green on each safe twin?"""
    _gate("precision", domain, records, floor, strict_floor, json)


@task(auto_shortflags=False, help=_help("domain records floor strict_floor json"))
def recall(
    c: Context,
    domain: str | None = None,
    records: str | None = None,
    floor: str = FLOOR,
    strict_floor: bool = False,
    json: bool = False,
) -> None:
    """Check the recall records: does the detector raise each flaw?"""
    _gate("recall", domain, records, floor, strict_floor, json)


@task(auto_shortflags=False, help=_help("domain md json", check="Fail on a structural gap."))
def ledger(c: Context, domain: str | None = None, md: bool = False, json: bool = False, check: bool = False) -> None:
    """Show by class what is measured and what is pending."""
    _refuse_empty(domain=domain)
    if md and json:
        raise Exit("give --md or --json, not both", code=2)
    _finish(lambda: run_ledger(root=ROOT, domain=domain, md=md, json=json, check=check))


@task(auto_shortflags=False, help=_help("domain output floor base", check="Only fail if the record is out of date."))
def report(
    c: Context,
    domain: str | None = None,
    output: str | None = None,
    floor: str = FLOOR,
    base: str | None = None,
    check: bool = False,
) -> None:
    """Execute the notebook into the HTML verification record."""
    _refuse_empty(domain=domain, output=output, base=base)
    _finish(
        lambda: run_report(
            root=ROOT,
            domain=domain,
            output=_path(output),
            floor=_floor(floor),
            base=base,
            check=check,
            notebook=NOTEBOOK if NOTEBOOK.exists() else None,
        )
    )


@task
def lint(c: Context) -> None:
    """Run ruff on all code, mypy on the source, and import-linter on the order of imports."""
    codes = [_python("ruff", "check"), _python("ruff", "format", "--check"), _python("mypy")]
    codes.append(subprocess.call([Path(sys.executable).with_name("lint-imports"), "--no-cache"], cwd=ROOT))
    if any(codes):
        raise Exit(code=1)


@task
def schemas(c: Context) -> None:
    """Write docs/schemas/ from the types that read the files."""
    for name, schema in all_schemas().items():
        (ROOT / "docs" / "schemas" / name).write_bytes(dump(schema))


@task(auto_shortflags=False, help={"only": "Run one part; a wrong name lists them."})
def bench(c: Context, only: str = "") -> None:
    """Time the commands at scale, and simulate the false alarms and power of `diff`."""
    if code := _python("bench", *only.split()):
        raise Exit(code=code)


def _gate(axis: str, domain: str | None, records: str | None, floor: str, strict_floor: bool, json: bool) -> None:
    _refuse_empty(domain=domain, records=records)
    _finish(
        lambda: run_gate(
            root=ROOT,
            domain=domain,
            axis=axis,
            records=_path(records),
            floor=_floor(floor),
            strict_floor=strict_floor,
            json=json,
        )
    )


def _finish(command: Callable[[], int]) -> None:
    if code := exit_code(command):
        raise Exit(code=code)


def _refuse_empty(**values: str | None) -> None:
    """In CI, an empty value is a variable that nobody set. To pass over it would skip a check."""
    for name, value in values.items():
        if value is not None and not value.strip():
            raise Exit(f"--{name} is empty; give it a value, or leave it out", code=2)


def _floor(text: str) -> Fraction:
    try:
        return share(text)
    except ValueError as error:
        raise Exit(f"--floor: {error}", code=2) from None


def _path(text: str | None) -> Path | None:
    return None if text is None else Path(text)


def _python(*args: str, to_stderr: bool = False) -> int:
    return subprocess.call([sys.executable, "-m", *args], cwd=ROOT, stdout=sys.stderr if to_stderr else None)
