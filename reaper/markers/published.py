"""Finds the rules that a sweep has published, and says whether to believe them."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from reaper.errors import Denied, Doubt, StoreError
from reaper.model.names import POLICY, PUBLISHED
from reaper.stores.base import Store
from reaper.stores.owners import Owners
from reaper.stores.parts import IsFilesystem
from reaper.util.files import parse_toml
from reaper.util.tasks import each

MAX_POLICY_BYTES = 4 * 2**20


class Publication(NamedTuple):
    root: Store
    text: bytes
    author: int | None  # on disk

    @property
    def is_believed(self) -> bool:
        return self.root.owners.is_in_charge(self.author, self.root.url)

    @property
    def is_for_caller(self) -> bool:
        """Whether, on disk, this process is an ordinary user to the sweeper who wrote it."""
        return self.author is not None and Owners.on_disk(self.author).is_ordinary(os.geteuid())


@dataclass
class Search:
    found: Publication | None = None
    distrusted: Publication | None = None  # one that any user could have written
    closed: bool = False  # whether some place could not be looked into


async def find_policy(store: Store) -> Search:
    """The published rules at or above this directory. Raises Doubt.

    The outermost count, since roots do not nest and a user can write any file further in.
    """
    search = Search()

    async def look(view: Store) -> Publication | None:
        try:
            return await _policy_in(view)
        except Doubt as error:
            search.closed |= isinstance(error, Denied)
            # On disk, anyone can put a folder or a link of this name in /tmp.
            if isinstance(error, Denied) or isinstance(view, IsFilesystem):
                return None
            raise

    for one in filter(None, await each(look, [store, *store.above()], 8)):
        if one.is_believed or (one.author is not None and one.root.owners.is_own(one.author)):
            search.found = one
        else:
            search.distrusted = one
    return search


async def _policy_in(root: Store) -> Publication | None:
    if (text := await root.read(POLICY, MAX_POLICY_BYTES)) is None:
        return None
    author = (await authors(root)).get(POLICY) if isinstance(root, IsFilesystem) else None
    return Publication(root, text, author)


async def forgers(root: Store, uids: Iterable[int]) -> set[int]:
    """Those of these users whose files in Reaper's own folders count for nothing here.

    Under `max_hold`, one user's notice must not stop the others' pins and restores.
    """
    with suppress(Doubt, OSError, ValueError):
        others = {uid for uid in uids if not root.owners.is_own(uid)}
        others = {uid for uid in others if not root.owners.is_in_charge(uid, root.url)}
        if others and (found := await _policy_in(root)) and found.is_believed:
            return others if "max_hold" in parse_toml(found.text.decode()) else set()
    return set()


async def authors(root: Store) -> dict[str, int | None]:
    """Each published file, the latest last. On disk, with the user who wrote it."""
    files = (await root.level(PUBLISHED)).files
    uids = dict(zip(files.keys, files.uids or [], strict=False))
    return {row.key: uids.get(row.key) for row in sorted(files.rows(), key=lambda row: row.time)}


class NameTaken(StoreError):
    """Any user can cause it, so it fails no sweep."""


async def read_own(root: Store, key: str, limit: int) -> bytes | None:
    """What the sweeper has published under this name, if anything. Raises NameTaken."""
    files, folders = await root.level(key)
    if key + "/" in folders:
        raise NameTaken(f"a folder has the name {key}. Remove that")
    is_own = any(entry.key == key for entry in root.owners.split(files)[0])
    return await root.read(key, limit) if is_own else None


async def withdraw(root: Store, start: str) -> list[str]:
    """Remove the sweeper's own files whose names have this start, and return those names."""
    keys = [entry.key for entry in root.owners.split((await root.level(start)).files)[0]]
    for key in keys:
        await root.remove(key)
    return keys
