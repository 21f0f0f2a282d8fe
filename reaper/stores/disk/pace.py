"""Finds how many operations a file server can take at once, from how long each of them waits."""

import asyncio
import math
import resource
from collections.abc import Callable
from statistics import median
from time import perf_counter
from typing import TypeVar

from reaper.stores.limiter import Window

T = TypeVar("T")

FEWEST, FIRST, MOST = 4, 8, 128  # operations in flight
ROUND_TRIP = 100e-6  # seconds. A quicker answer came from this host's cache
BLIND = 32  # in flight while the cache answers most calls, and so hides the server's latency
# Latency, as a multiple of the lowest seen. Between the two, the number in flight stays.
CALM, STRAINED = 1.5, 2.0


def most_in_flight(roots: int, per_second: float | None) -> int:
    """Of reads, and of deletes. Each holds a few descriptors."""
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    most = MOST if files == resource.RLIM_INFINITY else min(MOST, files // 12 // roots)
    # Enough to reach the rate at 20 ms, and so few that no burst exceeds a second's share.
    return max(FEWEST, int(min(most, (per_second or math.inf) / 50)))


class Pace:
    """Widens a window while latency stays near the lowest seen, and narrows it when that rises."""

    def __init__(self, window: Window) -> None:
        self._window, self._most = window, window.most
        # By call, since each kind has its own cost.
        self._waits: dict[object, list[float]] = {}
        self._lowest: dict[object, float] = {}
        self._growth = 2.0  # until the server first shows strain
        window.resize(min(FIRST, self._most))

    def timing(self, call: Callable[..., T]) -> Callable[..., T]:
        """`call`, for any thread to make."""
        loop = asyncio.get_running_loop()

        def timed(name: str, *, dir_fd: int) -> T:
            began = perf_counter()
            result = call(name, dir_fd=dir_fd)
            (waits := self._waits.setdefault(call, [])).append(perf_counter() - began)
            if len(waits) >= 32 + 4 * self._window.most:
                self._waits[call] = []
                loop.call_soon_threadsafe(self.saw, call, median(waits))
            return result

        return timed

    def saw(self, call: object, latency: float) -> None:
        window, in_flight = self._window, self._window.in_flight
        if latency < ROUND_TRIP:
            return self._widen(min(self._most, BLIND))
        # What is slow with so few in flight is slow by itself, and is the new measure.
        before = math.inf if in_flight <= FEWEST else self._lowest.get(call, math.inf)
        lowest = self._lowest[call] = min(before, latency)
        if in_flight > window.most:  # the last step back has not yet taken effect
            return
        if latency > STRAINED * lowest:
            self._growth = 1.1
            window.resize(max(FEWEST, in_flight * 3 // 4))
        elif latency < CALM * lowest:
            self._widen(self._most)

    def _widen(self, most: int) -> None:
        window = self._window
        if window.most < min(most, window.wanted):
            window.resize(min(most, math.ceil(window.most * self._growth)))
