"""Which domain and detector a command means, and the writing of that detector's manifest."""

from rategate import limits
from rategate.domain.model import Detector, Domain
from rategate.errors import FileError, UsageError
from rategate.rebuild.records import sound_domain
from rategate.storage.parsing import dump, parse
from rategate.storage.tree import Tree
from rategate.wording import some
from rategate.writing import store_file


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
        raise UsageError(f"several domains have {some(cells) or detector or 'a detector'}; choose one with --domain")
    return domains[0].name


def detector_in(domain: Domain, name: str | None) -> Detector:
    if name is None and len(domain.rated) != 1:
        raise UsageError(f"choose the detector with --detector: {some(domain.rated)}")
    return domain.detectors[name or domain.rated[0]]


def set_key(tree: Tree, detector: Detector, key: str, value: dict[str, str]) -> str:
    """Write one key of its manifest, and return the path. A key of the owner's is never written over."""
    path = f"{detector.folder}/detector.json"
    manifest = parse(tree.read(path, limits.MANIFEST_BYTES))
    if not isinstance(manifest.get(key) or {}, dict):
        raise FileError(path, f"has a `{key}` of your own, which this would replace", "give yours another name")
    store_file(tree, path, dump(manifest | {key: value}))
    return path
