"""The links that lie in the root itself. Nothing is searched until somebody asks."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from reaper.config.settings import Root
from reaper.evidence.links.index import LinkIndex
from reaper.evidence.links.search import LinkSearch, Names, Stamps, patiently
from reaper.model.links import Link
from reaper.model.names import RESERVED, TRASHED
from reaper.model.runs import Run
from reaper.stores.base import Store
from reaper.stores.disk.store import DiskStore
from reaper.stores.disk.symlinks import Contents
from reaper.stores.disk.workers import Workers
from reaper.util.tasks import Latest, in_parts

SLOW_SECONDS = 1.0
RESTS = (
    4  # a slower look serves for so many times as long as it took, or a sweep would do little else
)


class RootSearch(LinkSearch):
    """Of these folders of the root, and of what the trees of `linked_from` cover of it."""

    def __init__(
        self, root: Root, store: Store | None = None, folders: Sequence[str] = ("",)
    ) -> None:
        super().__init__(root)
        self._store, self._folders = store, folders
        self._named: tuple[str, ...] = ()
        if store and root.max_requests_per_second:
            self.batch = store.batch_size
        if isinstance(store, DiskStore):
            self.at_once = store.limiter.at_once
            self.fewest = 1 if store.is_remote else self.fewest

    def _start(self) -> tuple[list[Link], Names]:
        top, named = self._root.location.rstrip("/") + "/", []
        for tree in self._root.linked_from or ():
            real = self._follow(tree, tree, is_named=True).end
            if inside := self._disk.relative(real):
                named.append(f"{top}{inside}/")
            elif top.startswith(real + "/") or self._disk.contains(real):
                named.append(top)
        self._named = tuple(named)
        starts = (path[:-1] for path in (*named, *(top + folder for folder in self._folders)))
        return [], {path: path for path in starts}

    def _enters(self, directory: str, name: str) -> bool:
        return name.startswith(TRASHED) or not name.startswith(RESERVED)

    def is_named(self, path: str) -> bool:
        return f"{path}/".startswith(self._named)

    async def _read(self, workers: Workers, stamps: Stamps) -> list[Contents | int | None]:
        if isinstance(self._store, DiskStore) and self._store.is_remote:
            return await self._store.read_links(stamps)
        return await super()._read(workers, stamps)

    async def _pace(self, directories: int) -> None:
        if self._store and self._root.max_requests_per_second:
            await self._store.limiter.call(partial(asyncio.sleep, 0))
            self._store.limiter.charge(directories)


class RootLinks:
    """Serves one sweep."""

    def __init__(self, root: Root, store: Store) -> None:
        self._root, self._store, self.are_searched = root, store, root.searches_links
        # The store's outlast a look, of which each wave takes one. No bucket is ever searched.
        self._workers = store.workers if isinstance(store, DiskStore) else Workers()
        self.search_only([""])

    def search_only(self, folders: Sequence[str]) -> None:
        self._search = RootSearch(self._root, self._store, folders)
        self._looks = Latest(partial(self._search.look, self._workers))

    async def look(self, *, must_be_new: bool = False) -> LinkIndex:
        """Raises Doubt."""
        took = self._looks.seconds
        may_rest = took > SLOW_SECONDS and not (must_be_new or self._root.linked_from)
        return await self._looks.get(max_age=(1 + RESTS) * took if may_rest else 0)

    async def into(
        self, runs: Sequence[Run], index: LinkIndex, now: float, *, trashed: bool = False
    ) -> list[list[Link]]:
        """For each run, the links into it that still count `now`. Raises Doubt.

        Those in the trash count only with `trashed`: they let a run go there too, but no further.
        """
        found = [[one for one in index.into(run) if trashed or not one.is_trashed] for run in runs]
        if self._root.max_hold is None:
            return found
        lapsed: set[str] = set()
        for names in in_parts({link.name for links in found for link in links}, 1000):
            lapsed |= await patiently(partial(self._older, names, now - self._root.max_hold))
        return [[link for link in links if link.name not in lapsed] for links in found]

    def _older(self, links: list[str], then: float) -> set[str]:
        """Those that an ordinary user made before then, where the administrator named no tree."""
        found = set()
        for link in links:
            with suppress(OSError):
                status = os.lstat(link)
                made = status.st_ctime
                if self._root.age_from == "mtime":
                    made = min(made, status.st_mtime)
                is_users = self._store.owners.is_ordinary(status.st_uid)
                if is_users and made <= then and not self._search.is_named(link):
                    found.add(link)
        return found
