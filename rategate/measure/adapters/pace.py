"""When a server says "slow down", all of its calls wait, and fewer run at a time until it recovers.

A rate limit is the server's, not one call's. Calls that each retried by themselves would keep it in force.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from email.utils import parsedate_to_datetime

from rategate.gate.errors import RategateError

LONGEST_WAIT = 120  # seconds; asked for more, the run stops and says when to resume
PATIENCE = 90  # seconds of waiting with no answer in between
MOST_HOLDS = 40
WORTH_SAYING = 1  # second
log = logging.getLogger("rategate")


class Halt(RategateError):
    """Start no more calls, but let those under way finish: they are paid for."""


class Pace:
    def __init__(self, name: str, workers: int, may_start: Callable[[], None]) -> None:
        """`may_start` raises Halt once the run is to end."""
        self.name, self.workers, self.may_start = name, workers, may_start
        self.width = float(workers)
        self.running = 0
        self.resume_at = 0.0
        self.slowed_at = 0.0
        self.holds = 0  # since the last answer
        self.waited = 0.0
        self.room = asyncio.Condition()

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[float]:
        """Wait for a free place and for the end of any hold, then yield the time at which the call starts."""
        async with self.room:
            await self.room.wait_for(lambda: self.running < int(self.width))
            self.running += 1
        try:
            while (left := self.resume_at - time.monotonic()) > 0:
                await asyncio.sleep(left)
            self.may_start()
            yield time.monotonic()
        finally:
            self.running -= 1
            async with self.room:
                self.room.notify(2)

    def succeeded(self) -> None:
        self.holds, self.waited = 0, 0.0
        self.width = min(self.workers, self.width + 1 / self.width)

    def slow_down(self, started: float, asked: float | None, why: str) -> None:
        """Hold all calls after a 429, 503 or 529, and halve how many run at once.

        Calls that were already under way get the same refusal, and do not halve it again.
        """
        if started < self.slowed_at:
            self.hold(asked or 0, why)
            return
        if self.holds >= MOST_HOLDS or self.waited >= PATIENCE:
            raise Halt(f"{self.name}: the server still answers {why}", "run the same command later; it resumes")
        wait = min(8, 2**self.holds / 2) if asked is None else max(asked, self.holds / 50)
        self.slowed_at = time.monotonic()
        self.width = max(1, self.width / 2)
        self.holds += 1
        self.waited += wait
        self.hold(wait, why)

    def hold(self, seconds: float, why: str) -> None:
        if seconds > LONGEST_WAIT:
            at = time.strftime("%H:%M:%S", time.localtime(time.time() + min(seconds, 10**8)))
            what = f"{self.name}: the server asks for a wait of {seconds:.0f} s ({why})"
            raise Halt(what, f"resume after {at} with the same command")
        now = time.monotonic()
        if seconds >= WORTH_SAYING and self.resume_at <= now:
            log.info("%s: waiting %.0f s, as the server answered %s", self.name, seconds, why[:100])
        self.resume_at = max(self.resume_at, now + seconds)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the seconds that a response asks to wait. It may give milliseconds, seconds or a date."""
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
