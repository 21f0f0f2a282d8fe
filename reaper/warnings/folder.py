"""The files in `<root>/.reaper-warned/`. They name everyone's runs, so they are private.

While the root is full, new files go to a directory of this host, and stay there until they are
replaced or removed.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from reaper.deleter.erase import prune
from reaper.errors import NoRoom, StoreError
from reaper.markers.documents import parse_object
from reaper.model.names import WARNED
from reaper.stores.base import Store
from reaper.stores.entries import Entry
from reaper.stores.parts import HasVersions
from reaper.stores.spare import new_spare_store, spare_files, spare_stores

MAX_BYTES = 64 * 2**20
MALFORMED = (ValueError, TypeError, KeyError, AttributeError, OverflowError)


class Folder:
    """Its methods raise StoreError."""

    def __init__(self, store: Store, start: str = WARNED) -> None:
        self.store, self.start = store, start
        self._spare: dict[str, Store] = {}  # by name: the place of each file that is not in `store`

    async def files(self, name: str = "") -> tuple[list[Entry], list[Entry]]:
        """Those that start with `name`: the sweeper's, and those that anyone may have forged.

        Their keys are names, and their times are the store's.
        """

        def named(entry: Entry) -> Entry:
            return entry._replace(key=entry.key[len(self.start) :])

        store, prefix = self.store, self.start + name
        own, foreign = store.owners.split((await store.level(prefix)).files)
        found = {entry.key: entry for entry in map(named, own)}
        for spare in spare_stores(store):
            for entry in map(named, await spare_files(store, spare, prefix)):
                if entry.key not in found or found[entry.key].time <= entry.time:
                    found[entry.key], self._spare[entry.key] = entry, spare
        return list(found.values()), list(map(named, foreign))

    async def read(self, name: str) -> dict[str, Any] | None:
        """Of a file that `files` gave. None if it has gone. Raises ValueError too."""
        data = await self._spare.get(name, self.store).read(self.start + name, MAX_BYTES)
        return None if data is None else parse_object(data)

    async def read_state(self, name: str) -> dict[str, Any]:
        """Empty unless the sweeper wrote it and it is sound. Its loss costs one more message."""
        if any(entry.key == name for entry in (await self.files(name))[0]):
            with suppress(ValueError):
                return await self.read(name) or {}
        return {}

    async def write(self, name: str, document: dict[str, Any]) -> None:
        key, data = self.start + name, json.dumps({"format": 1, **document}).encode()
        try:
            await self.store.write(key, data, private=True)
        except NoRoom as error:
            try:
                spare = self._spare.get(name) or new_spare_store(self.store)
            except OSError:
                raise error from None
            await spare.write(key, data, private=True)
            self._spare[name] = spare
        else:
            if name in self._spare:
                await self._spare.pop(name).remove(key)

    async def make_private(self, names: Sequence[str]) -> None:
        if keys := [self.start + name for name in names if name not in self._spare]:
            await self.store.make_private(keys)

    async def remove(self, names: Sequence[str], *, purge: bool) -> None:
        if not names:
            return
        for home in [self.store, *spare_stores(self.store)]:
            keys = [self.start + name for name in names]
            for why in (await home.delete_all(keys, lambda: None)).values():
                raise StoreError(f"cannot remove old records from {self.start}: {why}")
            if purge and isinstance(home, HasVersions):
                await home.purge(self.start, lambda: None)
            await prune(home, [self.start], lambda: None)
