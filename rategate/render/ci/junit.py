"""JUnit XML: a case for each gate and each pair. What is pending or below the floor is skipped, not passed."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from rategate.check import Check
from rategate.gate.verdicts import GateResult, fails
from rategate.render.escape import plain
from rategate.render.shared.rates import flags
from rategate.terms import Pair, Status
from rategate.wording import plural


def junit_xml(checks: list[Check]) -> bytes:
    root = Element("testsuites", name="rategate")
    for check in checks:
        suite = SubElement(root, "testsuite", name=plain(check.domain.name))
        for gate in check.gates:
            message = "; ".join(str(cause) for cause in gate.causes[:20]) or gate.summary
            suite.append(_case(check.domain.name, gate.name, "system-out" if gate.passed else "failure", message))
        for result in check.snapshot.results:
            suite.extend(list(_pairs(f"{check.domain.name}.{result.axis}", result)))
    for element in (root, *root):
        for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("skipped", "skipped")):
            element.set(attribute, str(sum(1 for _ in element.iter(tag))))
    indent(root)
    xml: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return xml + b"\n"


def _pairs(group: str, result: GateResult) -> Iterator[Element]:
    for verdict in result.verdicts:
        facts = [verdict.status.value, verdict.reason]
        if verdict.record and not verdict.hard:
            facts += [verdict.record.counts, verdict.record.provenance]
        facts += [*flags(verdict), *verdict.notes]
        outcome = "system-out" if verdict.status is Status.OK else "skipped"
        if fails(verdict, result.policy):
            outcome, facts = "failure", [*facts, f"fix: {verdict.fix}"]
        yield _case(group, _name(verdict.pair), outcome, "; ".join(filter(None, facts)))
    for pair, errors in result.unmeasured.items():
        outcome = "failure" if result.policy.require_measured else "skipped"
        yield _case(group, _name(pair), outcome, f"UNMEASURED {_errors(errors)}".strip())
    for pair, reason in result.skipped.items():
        yield _case(group, _name(pair), "skipped", f"SKIPPED: {reason}")


def _errors(count: int) -> str:
    return plural(count, "error") if count else ""


def _name(pair: Pair) -> str:
    return f"{pair.cell_id} ({pair.detector})"


def _case(group: str, name: str, outcome: str, message: str) -> Element:
    case = Element("testcase", classname=plain(group), name=plain(name))
    SubElement(case, outcome, {} if outcome == "system-out" else {"message": plain(message)}).text = plain(message)
    return case
