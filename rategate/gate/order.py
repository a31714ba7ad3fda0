"""The order in which a pair's rolls were asked for.

When they landed must not count, since a short answer lands first and is more often a clean one.
"""

from typing import Any
from zlib import crc32

from rategate.domain.rolls import Roll

Order = list[Any]  # each roll's time, then its kind of outcome: a tuple for each would double the memory

ID_BITS = 2**32 - 1  # the part of a time that is the same wherever the roll's file lies


def stand_in(roll: Roll, file_number: int) -> int:
    """The time of a roll with no `started`: it goes by its run's place, and then by its id."""
    return file_number << 32 | crc32(roll.id.encode())


def has(order: Order, roll: Roll) -> bool:
    own = roll.started or stand_in(roll, 0)
    return any(time & ID_BITS == own & ID_BITS for time in order[::2])


def good_among_first(order: Order, k: int) -> int:
    usable = [kind for _, kind in sorted(zip(order[::2], order[1::2], strict=True)) if kind != "error"]
    return usable[:k].count("good")
