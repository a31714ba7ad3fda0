"""Load one domain once, and judge both of its rate files."""

from pathlib import Path

from msgspec import Struct

from rategate import tally
from rategate.domain import Domain
from rategate.evidence import Evidence, load_evidence
from rategate.gate import judge
from rategate.loading import load_domain
from rategate.model import Axis, Pair, Problem
from rategate.records import load_rate_file
from rategate.tally import Tally
from rategate.tree import Tree
from rategate.verdicts import GateResult, Policy, Rate, Verdict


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
