"""`"output": "sarif"`: the open results of a SARIF 2.1.0 log, as findings.

The structs are the parts of the standard that are read, under its own names. SARIF lets a result point at its rule,
its file and its CWE by id, guid or index, and most of the code follows those pointers. A scan that reports a fault of
its own is an error, whatever results it has.
"""

import re
from collections.abc import Sequence
from typing import Any, TypeVar
from urllib.parse import unquote

from msgspec import Struct
from msgspec.structs import replace

from rategate.gate.manifests import Adapter
from rategate.gate.parsing import convert
from rategate.gate.rules import Finding
from rategate.measure.answers.envelope import likely_setting
from rategate.measure.answers.extraction import json_and_prose
from rategate.measure.answers.failures import refuse_failure, refuse_refusal
from rategate.measure.answers.findings import Place, cwes_in_fields, cwes_in_text, place_of, scalars
from rategate.measure.answers.unusable import Unusable

T = TypeVar("T")
# Some scanners give a file that they could not read as a result, under such a rule.
UNREAD = re.compile(
    r"(?i)(^|[./:])(invalid[-_ ]syntax|(syntax|pars(e|er|ing)|io|internal|fatal)[-_ ]?errors?|E999|E902|[EF]0001)$"
)
HARMLESS_LEVELS = ("note", "none")
SETTLED_KINDS = ("pass", "notApplicable", "informational")
IS_THAT_WEAKNESS = {"equal", "superset", "subset", "relevant"}  # of a rule's relationships


class Message(Struct, frozen=True):
    text: str | None = None
    markdown: str | None = None
    id: str | None = None
    arguments: tuple[str, ...] = ()


class Component(Struct, frozen=True):
    """A tool's driver, an extension or a taxonomy; or a pointer to one of them."""

    name: str = ""
    index: int = -1
    guid: str = ""
    taxa: tuple["Reference", ...] = ()
    rules: "list[Rule] | None" = None


class Reference(Struct, frozen=True, rename="camel"):
    id: str = ""
    index: int = -1
    guid: str = ""
    tool_component: Component = Component()


class Relationship(Struct, frozen=True):
    target: Reference = Reference()
    kinds: tuple[str, ...] = ("relevant",)


class Configuration(Struct, frozen=True):
    level: str | None = None
    rank: float | None = None


class Override(Struct, frozen=True):
    descriptor: Reference = Reference()
    configuration: Configuration = Configuration()


class Origin(Struct, frozen=True, rename="camel"):
    invocation_index: int = -1


class Rule(Struct, frozen=True, rename="camel"):
    id: str = ""
    guid: str = ""
    message_strings: dict[str, Message] | None = None
    default_configuration: Configuration = Configuration()
    relationships: tuple[Relationship, ...] = ()
    properties: dict[str, Any] | None = None


class Tool(Struct, frozen=True):
    driver: Component = Component()
    extensions: tuple[Component, ...] = ()


class Suppression(Struct, frozen=True):
    status: str = "accepted"


class Address(Struct, frozen=True):
    uri: str | None = None
    index: int = -1


class Artifact(Struct, frozen=True):
    location: Address = Address()


class Region(Struct, frozen=True, rename="camel"):
    start_line: int | None = None
    end_line: int | None = None


class Physical(Struct, frozen=True, rename="camel"):
    artifact_location: Address = Address()
    region: Region = Region()


class Location(Struct, frozen=True, rename="camel"):
    physical_location: Physical = Physical()


class Result(Struct, frozen=True, rename="camel"):
    message: Message = Message()
    rule_id: str = ""
    rule_index: int = -1
    rule: Reference = Reference()
    kind: str = "fail"
    level: str | None = None
    rank: float | None = None
    locations: tuple[Location, ...] = ()
    provenance: Origin = Origin()
    baseline_state: str = "new"
    suppressions: list[Suppression] | None = None
    taxa: tuple[Reference, ...] = ()
    properties: dict[str, Any] | None = None


class Notification(Struct, frozen=True):
    level: str = "warning"
    message: Message = Message()


class Invocation(Struct, frozen=True, rename="camel"):
    execution_successful: bool = True
    rule_configuration_overrides: tuple[Override, ...] = ()
    exit_signal_name: str = ""
    process_start_failure_message: str = ""
    tool_execution_notifications: tuple[Notification, ...] = ()
    tool_configuration_notifications: tuple[Notification, ...] = ()


class Run(Struct, frozen=True):
    results: list[Result] | None = None
    tool: Tool = Tool()
    invocations: tuple[Invocation, ...] = ()
    artifacts: tuple[Artifact, ...] = ()
    taxonomies: tuple[Component, ...] = ()


class Log(Struct, frozen=True):
    runs: list[Run]


def read_sarif(answer: str, adapter: Adapter) -> tuple[Finding, ...]:
    """Return a log's open results. Raise ValueError if it is not SARIF, or the scan itself failed."""
    document, prose = json_and_prose(answer)
    if isinstance(document, dict):
        refuse_failure({key: value for key, value in document.items() if key != "runs"})
    try:
        runs = convert(document, Log).runs
    except ValueError as error:
        fix = likely_setting(document, adapter) or "correct `output`, or have the command print SARIF"
        raise Unusable(f"the answer is not SARIF: {error}", fix) from None
    if not runs:
        raise ValueError("the SARIF has no run")
    findings = []
    for run in runs:
        _refuse_failure(run)
        for result in run.results or ():
            finding = _finding(result, run)
            unparsed = not finding.rule and finding.text.startswith(("SyntaxError", "Parsing"))
            if unparsed or UNREAD.search(finding.rule):
                raise ValueError(f"the scan reports that it could not read the artifact: {finding.text}")
            if _is_open(result):
                findings.append(finding)
    if not findings:
        refuse_refusal(prose)
    return tuple(findings)


def _refuse_failure(run: Run) -> None:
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


def _is_open(result: Result) -> bool:
    """Say whether a result is a finding. It is suppressed only if all of its suppressions are accepted."""
    if result.kind in SETTLED_KINDS or result.baseline_state == "absent":
        return False
    return {suppression.status for suppression in result.suppressions or ()} != {"accepted"}


def _finding(result: Result, run: Run) -> Finding:
    wanted = replace(result.rule, id=result.rule_id or result.rule.id, index=max(result.rule_index, result.rule.index))
    rule = _described(wanted, run.tool)
    rule_id = wanted.id or rule.id
    text = f"{_text(result.message, rule)}\n{rule_id}"
    numbers = cwes_in_text(text)
    for properties in (rule.properties or {}, result.properties or {}):
        numbers |= cwes_in_text(str(properties.get("tags"))) | cwes_in_fields(properties)
    related = [link.target for link in rule.relationships if IS_THAT_WEAKNESS.intersection(link.kinds)]
    for taxon in [*result.taxa, *related]:
        numbers |= cwes_in_text(_taxon_label(taxon, run))
    fields = (rule.properties or {}) | (result.properties or {})
    fields |= _level_and_rank(result, rule, rule_id, run)
    return Finding(text, rule_id, tuple(sorted(numbers)), *_place(result, run), scalars(fields))


def _place(result: Result, run: Run) -> Place:
    first = result.locations[0].physical_location if result.locations else Physical()
    listed = _at(run.artifacts, first.artifact_location.index, Artifact())
    uri = first.artifact_location.uri or listed.location.uri
    file = uri if not uri or uri.startswith("file:") else unquote(uri)
    return place_of({"file": file, "line": first.region.start_line, "end_line": first.region.end_line})


def _text(message: Message, rule: Rule) -> str:
    template = (rule.message_strings or {}).get(message.id or "", Message())
    text = message.text or message.markdown or template.text or ""
    arguments = {f"{{{index}}}": argument for index, argument in enumerate(message.arguments)}
    return re.sub(r"\{[0-9]+\}", lambda mark: arguments.get(mark[0], mark[0]), text)


def _taxon_label(taxon: Reference, run: Run) -> str:
    """Return a label such as `CWE-89`. A taxonomy goes by its name, guid or index, and a taxon by its id or index."""
    wanted = taxonomy = taxon.tool_component
    for index, known in enumerate(run.taxonomies):
        same_guid = wanted.guid and wanted.guid.lower() == known.guid.lower()
        if same_guid or wanted.index == index or wanted.name == known.name:
            taxonomy = known
    by_index = _at(taxonomy.taxa, taxon.index, taxon)
    return f"{taxonomy.name}-{taxon.id or by_index.id}"


def _level_and_rank(result: Result, rule: Rule, rule_id: str, run: Run) -> dict[str, Any]:
    """Derive both as section 3.27.10 says: from the result, else from its invocation, else from its rule."""
    if result.kind != "fail":
        return {"level": result.level or "none"}
    index = result.provenance.invocation_index
    if index < 0 and len(run.invocations) == 1:
        index = 0
    overrides = _at(run.invocations, index, Invocation()).rule_configuration_overrides
    sources = [Configuration(result.level, result.rank)]
    for override in sorted(overrides, key=lambda override: -len(override.descriptor.id)):
        named = override.descriptor.id
        if named in _lineage(rule_id) or (not named and rule.id and _described(override.descriptor, run.tool) is rule):
            sources.append(override.configuration)
    sources.append(rule.default_configuration)
    level = next((source.level for source in sources if source.level), "warning")
    return {"level": level, "rank": next((source.rank for source in sources if source.rank is not None), None)}


def _lineage(rule_id: str) -> list[str]:
    """Return a rule's id and those of its parents: `R1/sub`, then `R1`."""
    parts = rule_id.split("/") if rule_id else []
    return ["/".join(parts[:end]) for end in range(len(parts), 0, -1)]


def _described(wanted: Reference, tool: Tool) -> Rule:
    """Find the rule that a reference names by id, guid or index. The component that it names is searched first."""
    home = _at(tool.extensions, wanted.tool_component.index, tool.driver)
    for part in tool.extensions:
        if part.guid and part.guid.lower() == wanted.tool_component.guid.lower():
            home = part
    rules = [rule for part in (home, tool.driver, *tool.extensions) for rule in part.rules or ()]
    by_index = _at(home.rules or (), wanted.index, Rule())
    for rule_id in _lineage(wanted.id):
        if found := next((rule for rule in (by_index, *rules) if rule.id == rule_id), None):
            return found
    return next((rule for rule in rules if wanted.guid and rule.guid.lower() == wanted.guid.lower()), by_index)


def _at(items: Sequence[T], index: int, default: T) -> T:
    """Return the item at an index, or the default. In SARIF, the index -1 means none."""
    return items[index] if 0 <= index < len(items) else default
