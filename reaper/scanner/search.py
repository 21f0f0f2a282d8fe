"""Sorts a listing for `**`, where any directory may turn out to be a run or a dataset.

What a directory is may show only after its content: a bucket may list metadata after chunks.
So each gets a tally until that is known, and `selection.py` decides once the listing is done.
"""

from bisect import bisect_left
from collections import Counter
from contextlib import suppress
from itertools import chain, dropwhile

from reaper.errors import StoreError
from reaper.layouts.kinds import SIGN, names_context
from reaper.layouts.template import Layout
from reaper.scanner.discovery import WORTH_SKIPPING, Discovery
from reaper.scanner.selection import place_of
from reaper.scanner.tally import Tally, is_pin_or_pause
from reaper.stores.base import Store
from reaper.stores.bucket import BucketStore
from reaper.stores.entries import Entries
from reaper.util.paths import end_of, folders_above
from reaper.util.tasks import each

# Once a listing has met so many directories, it postpones those that it has not begun.
MOST_DIRECTORIES = 2000
ASKED_FOR = 30  # what a folder counts as that is about to be listed
_NOTHING = Tally()


class Search(Discovery):
    def __init__(self, layout: Layout, store: Store, folders: list[str]) -> None:
        super().__init__(layout, looks_into_runs=True)
        self._store, self._tops = store, set(folders)
        self._keys_below: Counter[str] = Counter()  # of each folder that is begun, outside runs
        self._runs: set[str] = set()
        self._looked_ahead: set[str] = set()
        self._asked_for = 0

    @property
    def directories(self) -> int:
        return len(self._keys_below)

    def locate(self, key: str) -> tuple[str, str | None]:
        names = key.split("/", self._layout.deepest + 1)[:-1]
        folder = ""
        for depth, name in enumerate(names, 1):
            inner = f"{folder}{name}/"
            if inner not in self._keys_below:
                if SIGN.fullmatch(inner, len(folder)):
                    self.tally(folder).saw(name + "/")
                    if self._is_run(folder):
                        return folder, folder
                if is_pin_or_pause(name):
                    return folder, inner
                if depth > self._layout.deepest or not self._layout.admits(depth - 1, name):
                    return inner, inner
                self._keys_below[inner] = 0
                self._is_run(inner)
            if inner in self._runs:
                return inner, inner
            folder = inner
        return folder, None

    def add(self, entries: Entries) -> None:
        """Unlike above the runs of other layouts, a directory may hold any number of files."""
        if self.watch:
            self.watch(entries)
        keys, start = entries.keys, 0
        while start < len(keys):
            folder, prefix = self.locate(keys[start])
            end = bisect_left(keys, end_of(prefix or folder), start)
            if not prefix:
                deeper = (n for n in range(start + 1, end) if keys[n].find("/", len(folder)) >= 0)
                end = next(deeper, end)
            self.take(folder, entries.cut(start, end))
            if not prefix:
                self._is_run(folder)
                self._keys_below.update(dict.fromkeys(folders_above(folder), end - start))
            start = end

    def _is_run(self, folder: str) -> bool:
        """Whether it is one whatever else may yet show in it. If so, that is noted for `locate`."""
        names, tally = folder.split("/")[:-1], self.tallies.get(folder, _NOTHING)
        if names and self._layout.is_one_run(names, tally.as_directory(names, may_hold_runs=True)):
            self._runs.add(folder)
        return folder in self._runs

    async def wants(self, folder: str) -> bool:
        is_new = folder not in self._keys_below and folder not in self._tops
        home = self.locate(folder)[0]
        if refusing := await self._refusing(home):
            self.tally(refusing).partial = True
            return False
        if is_new and home == folder and not any(map(names_context, folder.split("/")[:-2])):
            if self.directories + self._asked_for > MOST_DIRECTORIES:
                self.postponed.add(folder)
                self.tally(folder).partial = True  # should it turn out to be part of a run
                return False
            self._asked_for += ASKED_FOR
        return True

    async def _refusing(self, home: str) -> str | None:
        """The outermost folder, down to `home`, of which no more is needed."""
        for folder in dropwhile(lambda outer: outer not in self._tops, folders_above(home)):
            if folder not in self._keys_below or folder in self.postponed:
                return folder
            if self._is_run(folder):
                tally = self.tallies.get(folder, _NOTHING)
                place = place_of(self._layout, folder.split("/")[:-1], tally)
                # Until it is begun, it may yet show a manifest, and so be of another kind.
                is_done = await self._known_kept(place, tally) if place else tally.exists
                return folder if is_done else None
            if self._keys_below[folder] >= WORTH_SKIPPING and not self._is_closed(folder):
                await self._look_ahead(folder)
            if self._is_closed(folder):
                return folder
        return None

    def _is_closed(self, folder: str) -> bool:
        tally = self.tallies.get(folder, _NOTHING)
        return self._layout.is_closed(tally.as_directory(folder.split("/")[:-1]))

    async def _look_ahead(self, folder: str) -> None:
        """Ask a bucket for the signs that its listing would give only after many more pages."""

        async def look(start: str) -> None:
            with suppress(StoreError):  # it only saves requests
                files, folders = await self._store.level(folder + start)
                for key in chain(files.keys, folders):
                    self.tally(folder).saw(key[len(folder) :])

        lists_by_prefix = isinstance(self._store, BucketStore) and self._store.ordered
        if lists_by_prefix and folder not in self._looked_ahead:
            self._looked_ahead.add(folder)
            starts = [start for kind in self._layout.kinds for start in kind.late_signs]
            await each(look, starts, len(starts))
