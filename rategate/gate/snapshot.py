"""Load one domain once, and judge both of its rate files."""

from pathlib import Path

from msgspec import Struct

from rategate.domain.evidence import Evidence, load_evidence
from rategate.domain.loading import load_domain
from rategate.domain.model import Domain
from rategate.domain.records import load_rate_file
from rategate.gate import tally
from rategate.gate.judge import judge
from rategate.gate.tally import Tally
from rategate.gate.verdicts import GateResult, Policy, Rate, Verdict
from rategate.storage.tree import Tree
from rategate.terms import Axis, Pair, Problem


class Snapshot(Struct, frozen=True):
    domain: Domain
    evidence: Evidence
    tallies: dict[Pair, Tally]
    recall: GateResult
    precision: GateResult

    @property
    def results(self) -> tuple[GateResult, GateResult]:
        return self.recall, self.precision

    @property
    def rates(self) -> dict[Pair, Rate]:
        return self.recall.rates | self.precision.rates

    @property
    def verdicts(self) -> dict[Pair, Verdict]:
        return {verdict.pair: verdict for result in self.results for verdict in result.verdicts}

    @property
    def problems(self) -> list[Problem]:
        return list(dict.fromkeys(self.recall.problems + self.precision.problems))


def take(tree: Tree, name: str, policy: Policy) -> Snapshot:
    domain = load_domain(tree, tree.domain(name))
    evidence = load_evidence(domain)
    tallies = tally.current(domain, evidence)
    files = (load_rate_file(tree, domain.rate_file(axis)) for axis in Axis)
    recall, precision = (judge(file, domain, evidence, tallies, policy) for file in files)
    return Snapshot(domain, evidence, tallies, recall, precision)


def judge_file(path: Path, domain: Domain, policy: Policy) -> GateResult:
    """Judge a rate file that the caller names, wherever it lies."""
    evidence = load_evidence(domain)
    file = load_rate_file(domain.tree, path, confined=False)
    return judge(file, domain, evidence, tally.current(domain, evidence), policy)
