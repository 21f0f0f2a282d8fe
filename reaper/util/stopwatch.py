"""Elapsed time, for whatever lapses and so must never seem younger than it is."""

import time


class Stopwatch:
    def __init__(self) -> None:
        self._wall, self._monotonic = time.time(), time.monotonic()

    def elapsed(self) -> float:
        # The monotonic clock stops while a host is suspended; the other can be set back.
        return max(time.time() - self._wall, time.monotonic() - self._monotonic)
