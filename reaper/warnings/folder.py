"""The files in `<root>/.reaper-warned/`. They name everyone's runs, so they are private.

While the root is full, new files go to a directory of this host, and stay there until they are
replaced or removed. Once there is room, the root gets a copy of each record.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from reaper.errors import NoRoom, StoreError
from reaper.markers.documents import parse_object
from reaper.model.names import WARNED
from reaper.stores.base import Store
from reaper.stores.entries import Entry
from reaper.stores.parts import IsFilesystem
from reaper.stores.spare import (
    list_aside,
    list_both,
    remove_from_both,
    tidy_both,
    write_or_put_aside,
)

MAX_BYTES = 64 * 2**20
MALFORMED = (ValueError, TypeError, KeyError, AttributeError, OverflowError)


class Folder:
    """Its methods raise StoreError."""

    def __init__(self, store: Store, start: str = WARNED) -> None:
        self.store, self.start = store, start
        self._spare: dict[str, Store] = {}  # by key: the place of each file that is not in `store`

    async def files(self, name: str = "") -> tuple[list[Entry], list[Entry]]:
        """Those that start with `name`: the sweeper's, and those that anyone may have forged.

        Their keys are names, and their times are the store's.
        """

        def named(entry: Entry) -> Entry:
            return entry._replace(key=entry.key[len(self.start) :])

        own, foreign, aside = await list_both(self.store, self.start + name, newest_wins=True)
        self._spare |= aside
        return list(map(named, own)), list(map(named, foreign))

    async def read(self, name: str) -> dict[str, Any] | None:
        """Of a file that `files` gave. None if it has gone. Raises ValueError too."""
        key = self.start + name
        data = await self._spare.get(key, self.store).read(key, MAX_BYTES)
        return None if data is None else parse_object(data)

    async def read_state(self, name: str) -> dict[str, Any]:
        """Empty unless the sweeper wrote it and it is sound. Its loss costs one more message."""
        if any(entry.key == name for entry in (await self.files(name))[0]):
            with suppress(ValueError):
                return await self.read(name) or {}
        return {}

    async def write(self, name: str, document: dict[str, Any]) -> None:
        key, data = self.start + name, json.dumps({"format": 1, **document}).encode()

        async def write_to(home: Store) -> None:
            await home.write(key, data, private=True)

        if spare := await write_or_put_aside(self.store, write_to, self._spare.get(key)):
            self._spare[key] = spare
        elif key in self._spare:
            await self._spare.pop(key).remove(key)

    async def copy_to_root(self, starts: tuple[str, ...]) -> None:
        """Of the files that lie aside and start so, since other users and wider roots look only in
        the root. A copy keeps its time, or it would count as a record that came too late."""
        store = self.store
        if not (self._spare and isinstance(store, IsFilesystem)):
            return
        there = set((await store.level(self.start)).files.keys)
        with suppress(NoRoom):
            for (key, _, time, _), spare in await list_aside(store, self.start):
                is_missing = key.startswith(starts, len(self.start)) and key not in there
                if is_missing and (data := await spare.read(key, MAX_BYTES)) is not None:
                    await store.write_as_of(key, data, time)

    async def make_private(self, names: Sequence[str]) -> None:
        if keys := [key for name in names if (key := self.start + name) not in self._spare]:
            await self.store.make_private(keys)

    async def remove(self, names: Sequence[str], *, purge: bool) -> None:
        if not names:
            return
        try:
            await remove_from_both(self.store, [self.start + name for name in names])
        except StoreError as error:
            raise StoreError(f"cannot remove old records from {self.start}: {error}") from None
        await tidy_both(self.store, self.start, purge=purge)
