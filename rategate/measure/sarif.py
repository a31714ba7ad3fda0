"""Findings from a SARIF 2.1.0 log."""

import re
from typing import Any

from msgspec import Struct

from rategate.domain.rules import Finding
from rategate.measure.cwe import cwes
from rategate.storage.parsing import convert


class _Message(Struct, frozen=True):
    text: str | None = None
    markdown: str | None = None
    id: str | None = None
    arguments: tuple[str, ...] = ()


class _Component(Struct, frozen=True):
    name: str = ""
    index: int = -1


class _Reference(Struct, frozen=True, rename="camel"):
    id: str = ""
    index: int = -1
    tool_component: _Component = _Component()


class _Relationship(Struct, frozen=True):
    target: _Reference = _Reference()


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
    tool_execution_notifications: tuple[_Notification, ...] = ()
    tool_configuration_notifications: tuple[_Notification, ...] = ()


class _Run(Struct, frozen=True):
    results: list[_Result] | None = None
    tool: _Tool = _Tool()
    invocations: tuple[_Invocation, ...] = ()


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
    for run in runs:
        _refuse_failure(run)
    return tuple(_finding(result, run.tool) for run in runs for result in run.results or () if _is_open(result))


def _refuse_failure(run: _Run) -> None:
    for call in run.invocations:
        for note in call.tool_execution_notifications + call.tool_configuration_notifications:
            if note.level == "error":
                raise ValueError(f"the scan reports an error: {note.message.text}")
        if not call.execution_successful:
            raise ValueError("the scan reports that it failed: executionSuccessful is false")
    if run.results is None:
        raise ValueError("the scan did not finish: its run has no `results`")


def _is_open(result: _Result) -> bool:
    statuses = {suppression.status for suppression in result.suppressions or ()}
    settled = result.kind in ("pass", "notApplicable", "informational") or result.baseline_state == "absent"
    return not settled and statuses != {"accepted"}


def _finding(result: _Result, tool: _Tool) -> Finding:
    rule = _rule_of(result, tool)
    rule_id = result.rule_id or result.rule.id or rule.id
    message = result.message
    template = (rule.message_strings or {}).get(message.id or "", _Message())
    text = message.text or message.markdown or template.text or ""
    arguments = {f"{{{index}}}": argument for index, argument in enumerate(message.arguments)}
    text = re.sub(r"\{[0-9]+\}", lambda mark: arguments.get(mark[0], mark[0]), text)
    taxa = (*result.taxa, *(relationship.target for relationship in rule.relationships))
    labels = [f"{taxon.tool_component.name}-{taxon.id}" for taxon in taxa]
    for properties in filter(None, (rule.properties, result.properties)):
        labels += [str(properties.get("tags")), f"CWE-{properties.get('cwe')}"]
    return Finding(f"{text}\n{rule_id}", rule_id, cwes(" ".join([*labels, rule_id, text])))


def _rule_of(result: _Result, tool: _Tool) -> _Rule:
    if rule_id := result.rule_id or result.rule.id:
        rules = (rule for part in (tool.driver, *tool.extensions) for rule in part.rules or ())
        if found := next((rule for rule in rules if rule.id == rule_id), None):
            return found
    part = dict(enumerate(tool.extensions)).get(result.rule.tool_component.index, tool.driver)
    return dict(enumerate(part.rules or ())).get(max(result.rule_index, result.rule.index), _Rule())
