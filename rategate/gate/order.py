"""The order in which a pair's rolls were asked for. An entry is one number: the roll's time, then its outcome."""

from zlib import crc32

from rategate.domain.rolls import Roll
from rategate.gate.outcome import Kind

CODES: dict[Kind, int] = {"bad": 0, "good": 1, "error": 2}
ID_BITS = 2**32 - 1  # the part of a time that is the same wherever the roll's file lies


def entry(roll: Roll, kind: Kind, file_number: int) -> int:
    """When it landed must not count, since a short answer lands first and is more often a clean one."""
    return 4 * (roll.started or _stand_in(roll, file_number)) + CODES[kind]


def has(entries: list[int], roll: Roll) -> bool:
    when = roll.started or _stand_in(roll, 0)
    return any(entry // 4 & ID_BITS == when & ID_BITS for entry in entries)


def good_among_first(entries: list[int], k: int) -> int:
    codes = [entry % 4 for entry in sorted(entries)]
    usable = [code for code in codes if code != CODES["error"]]
    return sum(usable[:k])


def _stand_in(roll: Roll, file_number: int) -> int:
    """A roll with no `started` goes by its run's place, and then by its id."""
    return file_number << 32 | crc32(roll.id.encode())
