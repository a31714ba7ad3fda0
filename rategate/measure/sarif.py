"""Findings from a SARIF 2.1.0 log."""

import re
from typing import Any

from msgspec import Struct

from rategate.domain.rules import Finding
from rategate.measure import cwe
from rategate.storage.parsing import convert

# Some scanners give a file that they could not read as a result, under such a rule.
UNREAD = re.compile(
    r"(?i)(^|[./:])(invalid[-_ ]syntax|(syntax|pars(e|er|ing)|io|internal|fatal)[-_ ]?errors?|E999|E902|[EF]0001)$"
)
HARMLESS_LEVELS = ("note", "none")
SETTLED_KINDS = ("pass", "notApplicable", "informational")
IS_THAT_WEAKNESS = {"equal", "superset", "subset", "relevant"}  # of a rule's relationships


class _Message(Struct, frozen=True):
    text: str | None = None
    markdown: str | None = None
    id: str | None = None
    arguments: tuple[str, ...] = ()


class _Component(Struct, frozen=True):
    name: str = ""
    index: int = -1
    guid: str = ""
    taxa: tuple["_Reference", ...] = ()


class _Reference(Struct, frozen=True, rename="camel"):
    id: str = ""
    index: int = -1
    tool_component: _Component = _Component()


class _Relationship(Struct, frozen=True):
    target: _Reference = _Reference()
    kinds: tuple[str, ...] = ("relevant",)


class _Rule(Struct, frozen=True, rename="camel"):
    id: str = ""
    message_strings: dict[str, _Message] | None = None
    relationships: tuple[_Relationship, ...] = ()
    properties: dict[str, Any] | None = None


class _Driver(Struct, frozen=True):
    rules: list[_Rule] | None = None


class _Tool(Struct, frozen=True):
    driver: _Driver = _Driver()
    extensions: tuple[_Driver, ...] = ()


class _Suppression(Struct, frozen=True):
    status: str = "accepted"


class _Result(Struct, frozen=True, rename="camel"):
    message: _Message = _Message()
    rule_id: str = ""
    rule_index: int = -1
    rule: _Reference = _Reference()
    kind: str = "fail"
    baseline_state: str = "new"
    suppressions: list[_Suppression] | None = None
    taxa: tuple[_Reference, ...] = ()
    properties: dict[str, Any] | None = None


class _Notification(Struct, frozen=True):
    level: str = "warning"
    message: _Message = _Message()


class _Invocation(Struct, frozen=True, rename="camel"):
    execution_successful: bool = True
    exit_signal_name: str = ""
    process_start_failure_message: str = ""
    tool_execution_notifications: tuple[_Notification, ...] = ()
    tool_configuration_notifications: tuple[_Notification, ...] = ()


class _Run(Struct, frozen=True):
    results: list[_Result] | None = None
    tool: _Tool = _Tool()
    invocations: tuple[_Invocation, ...] = ()
    taxonomies: tuple[_Component, ...] = ()


class _Log(Struct, frozen=True):
    runs: list[_Run]


def read(document: Any) -> tuple[Finding, ...]:
    """The open results of every run. A ValueError says that the scan itself failed."""
    try:
        runs = convert(document, _Log).runs
    except ValueError as error:
        raise ValueError(f"the answer is not SARIF: {error}") from None
    if not runs:
        raise ValueError("the SARIF has no run")
    findings = []
    for run in runs:
        _refuse_failure(run)
        for result in run.results or ():
            finding = _finding(result, run)
            if UNREAD.search(finding.rule) or (
                not finding.rule and finding.text.startswith(("SyntaxError", "Parsing"))
            ):
                raise ValueError(f"the scan reports that it could not read the artifact: {finding.text}")
            if _is_open(result):
                findings.append(finding)
    return tuple(findings)


def _refuse_failure(run: _Run) -> None:
    for call in run.invocations:
        for note in call.tool_execution_notifications + call.tool_configuration_notifications:
            if note.level not in HARMLESS_LEVELS:
                raise ValueError(f"the scan reports a fault of its own ({note.level}): {note.message.text}")
        if not call.execution_successful:
            raise ValueError("the scan reports that it failed: executionSuccessful is false")
        if ending := call.exit_signal_name or call.process_start_failure_message:
            raise ValueError(f"the scan reports that it failed: {ending}")
    if run.results is None:
        raise ValueError("the scan did not finish: its run has no `results`")


def _is_open(result: _Result) -> bool:
    if result.kind in SETTLED_KINDS or result.baseline_state == "absent":
        return False
    return {suppression.status for suppression in result.suppressions or ()} != {"accepted"}


def _finding(result: _Result, run: _Run) -> Finding:
    rule = _rule_of(result, run.tool)
    rule_id = result.rule_id or result.rule.id or rule.id
    text = f"{_text(result.message, rule)}\n{rule_id}"
    numbers = cwe.in_text(text)
    for properties in (rule.properties or {}, result.properties or {}):
        numbers |= cwe.in_text(str(properties.get("tags"))) | cwe.in_fields(properties)
    related = [link.target for link in rule.relationships if IS_THAT_WEAKNESS.intersection(link.kinds)]
    for taxon in [*result.taxa, *related]:
        numbers |= cwe.in_text(_taxon_label(taxon, run))
    return Finding(text, rule_id, tuple(sorted(numbers)))


def _text(message: _Message, rule: _Rule) -> str:
    template = (rule.message_strings or {}).get(message.id or "", _Message())
    text = message.text or message.markdown or template.text or ""
    arguments = {f"{{{index}}}": argument for index, argument in enumerate(message.arguments)}
    return re.sub(r"\{[0-9]+\}", lambda mark: arguments.get(mark[0], mark[0]), text)


def _taxon_label(taxon: _Reference, run: _Run) -> str:
    """Such as `CWE-89`. A taxonomy goes by its name, its guid or its index, and a taxon by its id or index."""
    wanted = taxonomy = taxon.tool_component
    for index, known in enumerate(run.taxonomies):
        same_guid = wanted.guid and wanted.guid.lower() == known.guid.lower()
        if same_guid or wanted.index == index or wanted.name == known.name:
            taxonomy = known
    by_index = dict(enumerate(taxonomy.taxa)).get(taxon.index, taxon)
    return f"{taxonomy.name}-{taxon.id or by_index.id}"


def _rule_of(result: _Result, tool: _Tool) -> _Rule:
    if rule_id := result.rule_id or result.rule.id:
        rules = (rule for part in (tool.driver, *tool.extensions) for rule in part.rules or ())
        if found := next((rule for rule in rules if rule.id == rule_id), None):
            return found
    part = dict(enumerate(tool.extensions)).get(result.rule.tool_component.index, tool.driver)
    return dict(enumerate(part.rules or ())).get(max(result.rule_index, result.rule.index), _Rule())
