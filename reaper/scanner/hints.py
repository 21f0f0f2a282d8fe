"""Remembers which file made a run young, so that the next sweep may look at little else.

A hint only says where to look first. What is found there is judged as any part of a listing is, so
it can keep a run, and otherwise the run is listed whole.
"""

import json
from contextlib import suppress

from reaper.errors import StoreError
from reaper.model.names import is_claim, may_hold_marker
from reaper.scanner.cache import Cache
from reaper.scanner.recount import Recount
from reaper.scanner.tally import Tally
from reaper.stores.base import Store
from reaper.stores.entries import Entries

WORTH_A_HINT = 20  # files. A smaller run is listed as quickly, and so its size is known
MOST_MARKERS = 20


class Hints:
    """Serves one listing."""

    def __init__(self, store: Store, cache: Cache) -> None:
        self._store, self._cache, self._began = store, cache, store.clock.time()
        self._youngest: dict[str, tuple[float, str]] = {}  # the time and the key, by folder

    def see(self, folder: str, entries: Entries) -> None:
        if entries.kind == "object":
            times = map(max, entries.times, entries.reads) if entries.reads else entries.times
            files = (file for file in zip(times, entries.keys, strict=True) if _dates_it(file[1]))
            self._youngest[folder] = max([self._youngest.get(folder, (0.0, "")), *files])

    def remember(self, folder: str, tally: Tally) -> None:
        """For a run that was listed, and is kept."""
        key = self._youngest.get(folder, (0, ""))[1]
        if key and tally.objects >= WORTH_A_HINT and len(tally.markers) <= MOST_MARKERS:
            markers = [entry.key for entry in tally.markers]
            if not any(marker.endswith("/") for marker in markers):
                hint = self._began, sorted({key, *markers}), dict(tally.signs)
                self._cache.put("hint " + folder, json.dumps(hint).encode())

    async def recall(self, folder: str) -> Tally | None:
        """The part of a run that its hint names, as it is now."""
        if not (found := self._cache.get("hint " + folder)):
            return None
        with suppress(StoreError, ValueError):  # the listing reports what cannot be read
            listed_at, keys, signs = json.loads(found[0])
            await self._store.glance(folder, keys, listed_at, sink := Recount([folder], None))
            # No name in its own directory has changed, and the signs go by those.
            if (tally := sink.tally(folder)).newest and not tally.doubt:
                tally.signs, tally.partial = signs, True
                return tally
        return None


def _dates_it(key: str) -> bool:
    return not (may_hold_marker(key) and any(map(is_claim, key.split("/"))))
