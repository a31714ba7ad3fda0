"""One domain at one moment: loaded once, its rolls counted, and both rate files validated.

Everything that shows or compares a domain starts from this value, and so cannot disagree with the gate.
"""

from functools import cached_property
from pathlib import Path

from msgspec import Struct

from rategate.gate.errors import RategateError
from rategate.gate.loading import load_domain
from rategate.gate.model import Domain
from rategate.gate.parsing import sha256
from rategate.gate.records import load_rate_file
from rategate.gate.status import validate_file
from rategate.gate.tally import Counts, count
from rategate.gate.terms import Axis, Pair
from rategate.gate.tree import Tree, read_file
from rategate.gate.verdicts import GateResult, Policy, Rate, Verdict


class Snapshot(Struct, frozen=True, dict=True):
    domain: Domain
    counts: Counts
    recall: GateResult
    precision: GateResult
    rate_files: dict[str, str]  # the sha256 of each

    @property
    def results(self) -> tuple[GateResult, GateResult]:
        return self.recall, self.precision

    @property
    def policy(self) -> Policy:
        return self.recall.policy

    @property
    def problems(self) -> list[RategateError]:
        return list(dict.fromkeys(self.recall.problems + self.precision.problems))

    @cached_property
    def inputs(self) -> dict[str, str]:
        """Every file that the verdicts rest on, with the sha256 of the bytes that were read."""
        sources = {name: sha256(data) for name, data in self.domain.sources.items()}
        return sources | self.domain.judgements.files | self.counts.files | self.rate_files

    def rates(self) -> dict[Pair, Rate]:
        return self.recall.rates | self.precision.rates

    def unrecorded(self) -> list[str]:
        """Return the detectors whose current rolls have made no record at all."""
        rolled = {pair.detector for pair in self.counts.speaking()}
        return sorted(rolled - {verdict.pair.detector for result in self.results for verdict in result.verdicts})

    def verdicts(self) -> dict[Pair, Verdict]:
        return {verdict.pair: verdict for verdict in self.recall.verdicts + self.precision.verdicts}


def take(tree: Tree, name: str, policy: Policy) -> Snapshot:
    return validate(load_domain(tree, name), policy)


def validate(domain: Domain, policy: Policy, counts: Counts | None = None) -> Snapshot:
    """Hold both rate files against the evidence, which is counted here unless the caller has counted it."""
    files = [load_rate_file(domain.rate_file(axis), domain.tree.read) for axis in Axis]
    counts = counts or count(domain)
    recall, precision = (validate_file(file, domain, counts, policy) for file in files)
    hashes = {file.name: file.sha256 for file in files if file.sha256}
    return Snapshot(domain, counts, recall, precision, hashes)


def validate_named_file(path: Path, domain: Domain, policy: Policy) -> GateResult:
    """Validate a rate file that the caller names, wherever it lies."""
    file = load_rate_file(str(path), lambda name, limit: read_file(name, limit, name))
    return validate_file(file, domain, count(domain), policy)
