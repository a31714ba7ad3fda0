"""The order in which a pair's rolls were asked for, at eight bytes a roll."""

from array import array

from rategate.gate.outcome import Kind

CODES: dict[Kind, int] = {"bad": 0, "good": 1, "error": 2}
ID_BITS = 2**32 - 1  # the part of a time that is the same wherever the roll's file lies


class Order:
    __slots__ = ("_entries",)

    def __init__(self) -> None:
        self._entries = array("q")

    def add(self, when: int, kind: Kind) -> None:
        self._entries.append(4 * when + CODES[kind])

    def has(self, when: int) -> bool:
        return any(entry // 4 & ID_BITS == when & ID_BITS for entry in self._entries)

    def good_among_first(self, k: int) -> int:
        usable = [entry % 4 for entry in sorted(self._entries) if entry % 4 != CODES["error"]]
        return sum(usable[:k])
