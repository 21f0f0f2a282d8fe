"""The heartbeat: an empty file that a producer rewrites for as long as it lives."""

from collections.abc import Iterable

from reaper.model.names import HEARTBEAT
from reaper.model.runs import MISSED_HEARTBEATS
from reaper.stores.base import Store
from reaper.stores.entries import Entry
from reaper.util.stopwatch import Stopwatch


async def beat(store: Store) -> None:
    await store.write(HEARTBEAT, b"")


def last_beat(markers: Iterable[Entry]) -> float | None:
    """The time of the newest heartbeat among a run's markers."""
    return max((e.time for e in markers if e.key.endswith("/" + HEARTBEAT)), default=None)


class Freshness:
    """Made just before a heartbeat is written; says whether a sweep may since have ignored it."""

    def __init__(self, interval: float) -> None:
        self._lasts = (MISSED_HEARTBEATS - 1) * interval  # one to spare, for coarse clocks
        self._since = Stopwatch()

    def has_lapsed(self) -> bool:
        return self._since.elapsed() >= self._lasts
