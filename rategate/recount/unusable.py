"""Whose fault is an error? One that the answer caused counts as a bad roll in every comparison.

Only the stored words tell, so that old and new evidence are read alike.
"""

import re
from functools import lru_cache

from rategate.gate.outcome import Outcome

TRANSPORT = (
    r"timed? ?out\b|\btimeout|\bconnect(ion)?\b.{0,20}(error|refused|reset|closed|failed|broke)|cannot connect|econn\w+"
    r"|network (error|is)|rate.?limit|too many requests|overloaded|service unavailable|bad gateway|server error"
    r"|(http|status|code|error)\W{1,4}(408|429|5\d\d)\b"
)
ON_THE_WAY = re.compile(
    r"HTTP (?!400|413|422)|timed out|the connection broke|the response is not an answer|the server reports an error"
    r"|the answer is not known to be finished: \w+ is error$|the cell has no|the pattern `"
    rf"|(exit code|the detector reports its own failure)(?is:.*({TRANSPORT}))"
)
# Another tool's errors are mostly those of a call or a grader, so there it is the answer's that are listed.
IMPORTED_ANSWER = re.compile(
    r"(?i)^the answer|^a finding|refus(al|ed)|\bempty\b|cut.off|truncated|unreadable|unpars|(invalid|not valid|no) json"
    r"|content.filter|max.tokens"
)


@lru_cache(maxsize=4096)
def caused_by_answer(why: str, provenance: str = "rolled") -> bool:
    if provenance == "rolled":
        return ON_THE_WAY.match(why) is None
    return IMPORTED_ANSWER.search(why) is not None and not re.search(f"(?i)grader|{TRANSPORT}", why)


def is_answered(found: Outcome) -> bool:
    """Of a roll made here: whether a comparison counts it."""
    return caused_by_answer(found.why) if found.kind == "error" else found.kind != "unjudged"
