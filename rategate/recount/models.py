"""Did the model that was asked for answer? A gateway may fall back to another, and say so only in its reply."""

import re
from collections import defaultdict
from collections.abc import Mapping

from rategate.domain.adapters import Server
from rategate.domain.model import Domain
from rategate.recount.tallies import Dated
from rategate.terms import Pair
from rategate.wording import some

PREFIX = re.compile(r".*/|([a-z-]+\.)+(?=[a-z])")  # openai/, us.anthropic.
SUFFIX = re.compile(r"([-_@:](\d{4}-\d\d-\d\d|\d\d-\d\d(\d\d)?|\d{8}|\d{6}|\d{3,4}|latest|v\d+:\d+)|\.gguf)+$")


def stand_ins(domain: Domain, tallies: Mapping[Pair, Dated]) -> list[str]:
    """A warning for each detector whose rolls name another model."""
    served: dict[str, set[str]] = defaultdict(set)
    for pair, tally in tallies.items():
        served[pair.detector].update(tally.models)
    warnings = []
    for name, models in served.items():
        adapter = domain.detectors[name].adapter
        if isinstance(adapter, Server) and (others := sorted(one for one in models if not is_same(adapter.model, one))):
            warnings.append(f"{name} asks for the model {adapter.model}, but was served {some(others)}")
    return warnings


def is_same(asked: str, served: str) -> bool:
    """A dated or prefixed form of a name is the same model. Two dates are two models."""
    wanted, got = (_bare(name).removesuffix("-latest").removesuffix(":latest") for name in (asked, served))
    return wanted == got or SUFFIX.sub("", got) == wanted or SUFFIX.sub("", wanted) == got


def _bare(name: str) -> str:
    name = name.strip().lower()
    while found := PREFIX.match(name.removesuffix(".gguf")):
        name = name[found.end() :]
    return name
