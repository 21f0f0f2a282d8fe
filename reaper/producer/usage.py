"""How much a computation wrote."""

from collections.abc import Sequence
from dataclasses import dataclass

from reaper.errors import StoreError
from reaper.model.names import RESERVED
from reaper.stores.base import Store
from reaper.stores.entries import Entries
from reaper.stores.objects import walk_objects


@dataclass(frozen=True)
class Usage:
    objects: int
    bytes: int


async def measure(store: Store, folders: Sequence[str]) -> Usage:
    """What is in these folders now, without Reaper's own files."""
    objects = total = 0

    def count(entries: Entries) -> None:
        nonlocal objects, total
        for key, size in zip(entries.keys, entries.sizes, strict=True):
            if (name := key.rpartition("/")[2]) and not name.startswith(RESERVED):
                objects, total = objects + 1, total + size

    if folders and await store.exists():
        try:
            await walk_objects(store, count, sorted(folders))
        except StoreError as error:
            raise StoreError(f"cannot measure the run: {error}") from None
    return Usage(objects, total)
