"""Lets only one of several sweeps delete a run, so that it is recorded as deleted once.

Each writes its notice first, and then reads those of the others. No promise rests on this: two
sweeps that delete the same run do no harm.
"""

import asyncio
import itertools
import re
import time
from contextlib import suppress

from reaper.deleter.fallback_notices import list_notices, read_own_notice
from reaper.deleter.recovery import is_leased
from reaper.errors import Doubt
from reaper.markers.notice import Notice
from reaper.model.names import TEMPORARY
from reaper.stores.base import Store
from reaper.stores.entries import Entry
from reaper.util.tasks import each

PATIENCE = 30.0  # seconds, for another sweep to go ahead or to give way


class Rivals:
    def __init__(self, store: Store, sweep_id: str, shard: str) -> None:
        """`shard` is its name, or empty if the root is swept whole."""
        self._store, self._sweep_id = store, sweep_id
        self._shard = shard and "-" + shard
        self._numbers = itertools.count()
        self._read: dict[Entry, Notice | None] = {}

    def new_name(self) -> str:
        """For a notice of this sweep."""
        return f"{self._sweep_id}-{next(self._numbers)}{self._shard}"

    async def claimed(self, notice: Notice) -> set[str]:
        """The runs of this sweep's `notice` that another sweep will delete.

        A notice that says `deleting` wins. Of two that say `checking`, the first by name wins, but
        waits to see that the other has noticed it.
        """
        mine, lost = {run.path for run in notice.runs}, set[str]()
        deadline, pause = time.monotonic() + PATIENCE, 0.05
        with suppress(Doubt):
            while True:
                undecided: set[str] = set()
                for other in await self._live_notices():
                    shared = mine.intersection(run.path for run in other.runs)
                    wins = other.state == "deleting" or other.name < notice.name
                    (lost if wins else undecided).update(shared)
                if undecided <= lost or time.monotonic() > deadline:
                    break
                await asyncio.sleep(pause := min(2 * pause, 2))
        return lost

    async def _live_notices(self) -> list[Notice]:
        store = self._store
        files, _ = await list_notices(store)
        entries = [e for e in files if self._may_compete(e.key) and is_leased(store, e)]

        async def read(entry: Entry) -> Notice | None:
            if entry.tag and entry in self._read:
                return self._read[entry]
            return await read_own_notice(store, entry.key)

        notices = await each(read, entries, 16)
        self._read = dict(zip(entries, notices, strict=True))
        return [notice for notice in notices if notice and not notice.ended]

    def _may_compete(self, key: str) -> bool:
        if self._sweep_id in key.rpartition(".")[2] or TEMPORARY in key:
            return False
        # The other shards of the same division have other runs.
        theirs = re.search(r"-shard\d+(of\d+)$", key)
        return not (theirs and self._shard.endswith(theirs[1]) and theirs[0] != self._shard)
