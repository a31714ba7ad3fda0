"""`judge`: judge what is stored and unjudged, then rebuild the records."""

from msgspec import Struct
from msgspec.structs import replace

from rategate.domain.model import Domain
from rategate.measure.calls import Effort
from rategate.measure.estimate import Estimate, add_judging
from rategate.measure.judging.asking import judge_of
from rategate.measure.judging.backlog import Waiting, backlog, questions_for, still_unjudged
from rategate.measure.run import Run
from rategate.measure.spending import Spent
from rategate.rebuild.records import Rebuilt, open_for_writing, sound_counts, write_records
from rategate.repository import lock
from rategate.storage.tree import Tree


class JudgedDomain(Struct, frozen=True):
    domain: Domain
    spent: Spent
    left: dict[str, list[str]]  # the cells that are still unjudged, by the reason
    rebuilt: Rebuilt


def judge(tree: Tree, name: str, effort: Effort, base: str | None = None) -> JudgedDomain:
    with lock.writer(tree.root / "domains" / name, effort.notify):
        domain, counts = open_for_writing(tree, name)
        domain = replace(domain, base=base)
        waiting, run = backlog(domain, counts, base), Run(domain, effort)
        run.judge(waiting)
        return JudgedDomain(
            domain, run.spent, still_unjudged(waiting, domain), write_records(domain, sound_counts(domain))
        )


def foresee_judging(tree: Tree, name: str, base: str | None) -> Estimate:
    """Calls nothing."""
    domain, counts = open_for_writing(tree, name)
    return with_backlog(Estimate(), domain, backlog(domain, counts, base))


def with_backlog(found: Estimate, domain: Domain, waiting: list[Waiting]) -> Estimate:
    if waiting and (asked := questions_for(waiting, domain)):
        add_judging(found, judge_of(domain), len(asked), sum(len(one.text()) for one in asked))
    return found
