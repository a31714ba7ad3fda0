"""The digest of inputs and verdicts that a verification record carries, so that CI can tell it is current."""

import re
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from rategate.compare.check import Check
from rategate.compare.rechecks import stored_rechecks
from rategate.gate.ledger import NO_FLAWED_SIDE, Row, rows_of
from rategate.gate.parsing import digest
from rategate.gate.terms import Pair

# Committed records rest on the exact form of the digest. A column that the ledger gains stays out of it.
_ledger_columns = attrgetter(
    "class_id",
    "title",
    "n_cells",
    "sample",
    "coverage",
    "discriminator_tested",
    "discriminator_rate",
    "detectors",
    "recall",
    "recall_waived",
    "pending",
    "routed_pairs",
    "resolution",
)
_recheck_facts = attrgetter("time", "passed", "verdict", "pairs", "prompts")


class Digest(NamedTuple):
    digest: str
    green: bool

    @property
    def attributes(self) -> str:
        return f'data-digest="{self.digest}" data-verdict="{"green" if self.green else "red"}"'


def digest_of(check: Check) -> Digest:
    """Return the digest of a check. It leaves out all wording, so that an upgrade does not outdate every page."""
    head = check.snapshot
    changes = check.diff.changes if check.diff else []
    facts = [
        head.inputs,
        str(head.policy.floor),
        [[gate.name, gate.passed] for gate in check.gates],
        [[_ids(v.pair), v.status, v.waived] for v in head.recall.verdicts + head.precision.verdicts],
        [_ledger_facts(row) for row in rows_of(check.ledger)],
        [[_ids(c.pair), c.before.counts, c.after.counts, c.left_out] for c in changes],
    ]
    stored = stored_rechecks(check.domain)
    rechecks = list(stored.by_file.values())
    failed = [one for one in stored.last.values() if not one.passed and one is not rechecks[-1]]
    facts += map(_recheck_facts, rechecks[-1:] + failed)
    facts += [str(error.path) for error in stored.unreadable]
    facts += [path for detector in check.domain.detectors.values() for path in detector.instructions.left_out]
    return Digest(digest(facts), check.passed)


def digest_in(page: bytes) -> Digest | None:
    """Return the digest that a written page carries, or None if it has none."""
    found = re.search(rb'<header [^>]*data-digest="([0-9a-f]{64})" data-verdict="(green|red)"', page)
    return Digest(found[1].decode(), found[2] == b"green") if found else None


def _ids(pair: Pair) -> list[str]:
    return [pair.detector, pair.cell_id, pair.axis]


def _ledger_facts(row: Row) -> object:
    """Return a row as the digest takes it. Stored digests count a class with no flawed side as pending."""
    return _ledger_columns(replace(row, recall="pending") if row.recall == NO_FLAWED_SIDE else row)
