"""Which domain a command means, when it names cells and no domain."""

from rategate.errors import UsageError
from rategate.rebuild.records import sound_domain
from rategate.storage.tree import Tree
from rategate.wording import some


def domain_with(tree: Tree, names: list[str], cells: list[str], detector: str | None) -> str:
    domains = [sound_domain(tree, name) for name in names]
    for cell in cells:
        domains = [domain for domain in domains if cell in domain.cells]
        if not domains:
            raise UsageError(f"no cell is named {cell}")
    domains = [domain for domain in domains if detector is None or detector in domain.detectors]
    if not domains:
        raise UsageError(f"no detector is named {detector}")
    if len(domains) > 1:
        raise UsageError(f"several domains have {some(cells)}; choose one with --domain")
    return domains[0].name
