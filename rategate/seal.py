"""The digest of inputs and verdicts that a verification record carries, so that CI can tell it is current."""

import re
from typing import NamedTuple

import msgspec

from rategate import limits
from rategate.check import Check
from rategate.storage.parsing import digest

PAGE_BYTES = 64 * limits.MIB


class Seal(NamedTuple):
    digest: str
    green: bool

    @property
    def attributes(self) -> str:
        return f'data-digest="{self.digest}" data-verdict="{"green" if self.green else "red"}"'


def of(check: Check) -> Seal:
    """Wording is left out, so that a new rategate does not date every record."""
    changes = check.diff.changes if check.diff else []
    facts = [
        check.domain.tree.hashes,
        str(check.snapshot.recall.policy.floor),
        [[gate.name, gate.passed] for gate in check.gates],
        [[v.pair, v.status, v.waived] for result in check.snapshot.results for v in result.verdicts],
        [msgspec.structs.astuple(row) for row in check.ledger.rows],
        [[change.pair, change.before.counts, change.after.counts, change.left_out] for change in changes],
    ]
    return Seal(digest(facts), check.passed)


def read(page: bytes) -> Seal | None:
    found = re.search(rb'<header [^>]*data-digest="([0-9a-f]{64})" data-verdict="(green|red)"', page)
    return Seal(found[1].decode(), found[2] == b"green") if found else None
