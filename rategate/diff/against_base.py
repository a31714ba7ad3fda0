"""Is each detector worse on these cells than it was? The working tree against its merge base."""

from msgspec.structs import replace

from rategate.diff import coverage, settling, sides
from rategate.diff.base import open_base
from rategate.diff.causes import causes
from rategate.diff.changes import SAME_HASHES, SAME_ROLLS, WAIVED, Change, Diff, Entry, incomplete
from rategate.diff.compare import compare, moved
from rategate.diff.departures import departures, without_new_imports
from rategate.diff.margin import weigh_margin
from rategate.diff.noise import compare_noise
from rategate.diff.rules import new_overrulings, rule_effects
from rategate.diff.sides import Before, Was
from rategate.domain.loading import load_domain
from rategate.domain.records import Record
from rategate.errors import RategateError
from rategate.gate.snapshot import Snapshot, judge_domain
from rategate.gate.status import how_to_measure
from rategate.gate.tally import Tally, count
from rategate.gate.verdicts import Policy
from rategate.recount.tallies import Marked
from rategate.recount.waivers import drop_reason
from rategate.storage.tree import Tree
from rategate.terms import Pair
from rategate.wording import pinned_note


def take_and_compare(
    tree: Tree, name: str, policy: Policy, ref: str, alpha: float, hashed: bool = False, kind: type[Tally] = Marked
) -> tuple[Snapshot, Diff]:
    domain = replace(load_domain(tree, name), base=ref)
    head = judge_domain(domain, count(domain, kind if issubclass(kind, Marked) else Marked, hashed), policy)
    return head, against_base(head, ref, alpha)


def against_base(head: Snapshot, ref: str, alpha: float) -> Diff:
    """When git cannot give the base, the diff fails and says why."""
    try:
        base = open_base(head, ref)
        if head.problems:
            return incomplete(base.title, alpha, head.problems)
        before = sides.before(base.past, head) if base.past else None
        diff = Diff(base.title, alpha, before=before)
        diff.overrulings.extend(new_overrulings(base.past.domain if base.past else None, head.domain))
        if head.recall.pinned:
            diff.notes.append(pinned_note(head.recall.pinned))
        diff.notes.extend(base.notes)
        diff.removed_domains = base.removed
        if before:
            _Pairing(diff, before, head).fill()
    except RategateError as error:
        return incomplete(f"against {ref}", alpha, [error])
    diff.causes.extend(causes(diff, head.domain, ref))
    return diff


class _Pairing:
    """Goes through what the base had measured, and files each pair in the diff."""

    def __init__(self, diff: Diff, before: Before, head: Snapshot) -> None:
        self.diff, self.before, self.head = diff, before, head
        self.after = sides.validated(head)
        self.verdicts = head.verdicts()
        self.departed = departures(before, head)
        self.waived = self._newly_waived()

    def fill(self) -> None:
        self.diff.notes.extend(self.before.notes)
        fell_back = self._fell_back()
        changes = []
        for pair, was in self.before.pairs.items():
            self._check_coverage(pair, was, pair in fell_back)
            after = self.after.get(pair)
            if after and was.tally.unjudged:
                self.diff.unjudged.append(pair)
            elif after:
                changes.append(self._change(pair, was, after))
        self._check_stamps()
        self._check_rules()
        self._test(changes)

    def _change(self, pair: Pair, was: Was, after: Marked) -> Change:
        record, scene = self.verdicts[pair].record, self.head.domain.cells[pair.cell_id].scene
        change = Change(pair, was.tally, after, label=was.label, scene=scene.id if scene else None)
        change.rehashed = record is None or was.binding != record.binding
        pooled = not change.rehashed and was.tally.provenance == after.provenance != "transcribed"
        if pooled and pair not in self.departed.gone and after.answered > was.tally.answered:
            good, n, all_good, answered = change.table
            change.added = good, n, min(max(0, all_good - good), answered - n), answered - n
        if record and pair not in self.departed.gone and _same_rolls(was, record, after):
            change.left_out = SAME_ROLLS
        elif pooled and pair.detector in self.before.settling:
            change.left_out = SAME_HASHES  # the after holds the rolls of the before, and more of the same
        elif pair in self.waived:
            change.left_out = WAIVED
            if change.drop > 0:
                self.diff.accepted.append(Entry(pair, f"{change.told}: {self.waived[pair]}"))
        return change

    def _test(self, changes: list[Change]) -> None:
        diff, before, today = self.diff, self.before, self.head.domain
        settled = [change for change in changes if change.pair.detector in before.settling]
        diff.compared = settling.judge_cells(settled, before, today, diff.alpha)
        diff.accepted += settling.judge_added(changes, self.waived, diff.alpha)
        diff.notes += settling.notes(before, changes, diff.alpha)
        diff.comparisons = compare(changes, diff.alpha, before.first_k, before.settling)
        for comparison in diff.comparisons:
            weigh_margin(comparison, before)
        diff.changes = moved(diff.comparisons)
        diff.noise = compare_noise(changes, before, self.head)

    def _newly_waived(self) -> dict[Pair, str]:
        """A waiver accepts one drop: it must be new since the base, or give a new reason."""
        waived = {}
        for pair, verdict in self.verdicts.items():
            waiver = verdict.record and verdict.record.waiver
            if not waiver or not waiver.regression_ok or not waiver.holds(self.head.policy.today):
                continue
            was = self.before.pairs.get(pair)
            old = was and was.record and was.record.waiver
            if old and drop_reason(old) == drop_reason(waiver):
                self.diff.spent_waivers.add(pair)
            else:
                waived[pair] = str(drop_reason(waiver))
        return waived

    def _fell_back(self) -> set[Pair]:
        pairs = []
        for pair, tally in self.after.items():
            was = self.before.pairs.get(pair) if tally.provenance == "imported" else None
            if was and was.tally.provenance == "rolled":
                pairs.append(pair)
        return without_new_imports(pairs, self.before, self.head)

    def _check_coverage(self, pair: Pair, was: Was, fell_back: bool) -> None:
        if reason := coverage.withdrawn(pair, was, self.before, self.head.domain):
            if pair not in self.after or coverage.was_routed(was, self.before):
                self.diff.dropped.append(Entry(pair, reason))
        elif pair in self.departed.gone and pair in self.after:
            gone = coverage.rolls_gone(pair, was, self.before, self.head.domain)
            self._fail_unless_waived(gone, self.diff.lost)
        elif lost := coverage.lost(pair, was, self.verdicts.get(pair), self.before, self.head):
            self.diff.lost.append(lost)
        elif fell_back:
            reason = "it was rolled, and now rests on imports that the base had already"
            self.diff.lost.append(Entry(pair, reason, self._measure(pair)))

    def _check_stamps(self) -> None:
        for pair, tally in self.after.items():
            if pair in self.departed.restamped:
                reason = "its rolls were stored under other hashes at the base"
                self.diff.restamped.append(Entry(pair, reason, self._measure(pair)))
            elif tally.provenance == "transcribed" and pair in self.before.pairs:
                record = self.verdicts[pair].record
                if record and coverage.restamped(self.before.pairs[pair].record, record):
                    reason = "its hash changed, but not its counts, date or source"
                    self.diff.restamped.append(Entry(pair, reason, self._measure(pair)))

    def _check_rules(self) -> None:
        effects = rule_effects(self.before, self.head)
        self.diff.recounted.extend(effects.recounted)
        for pair in effects.broken:
            reason = "the cell's rule used to match a stored finding on vuln, and now matches none"
            self._fail_unless_waived(Entry(pair, reason, "correct the rule", "waive"), self.diff.broken)

    def _fail_unless_waived(self, entry: Entry, failures: list[Entry]) -> None:
        if entry.pair in self.waived:
            self.diff.accepted.append(Entry(entry.pair, f"{entry.reason}: {self.waived[entry.pair]}"))
        else:
            failures.append(entry)

    def _measure(self, pair: Pair) -> str:
        return how_to_measure(self.head.domain, self.head.domain.detectors[pair.detector])


def _same_rolls(was: Was, record: Record, after: Marked) -> bool:
    if was.tally.provenance != after.provenance:
        return False
    if after.provenance == "transcribed":
        return was.record is not None and coverage.same_claim(was.record, record)
    before = was.tally
    same_counts = (before.catches, before.k, before.errors) == (after.catches, after.k, after.errors)
    return same_counts and was.binding == record.binding
