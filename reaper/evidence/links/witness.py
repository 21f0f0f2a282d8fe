"""A run stays while a symbolic link in the trees of `linked_from` leads into it or through it."""

import os
from dataclasses import replace
from functools import partial

from reaper.config.settings import Root
from reaper.errors import Doubt
from reaper.evidence.links.in_root import RootSearch
from reaper.evidence.links.index import LinkIndex
from reaper.evidence.links.search import LinkSearch, Names
from reaper.evidence.witness import CheckStatus, Witness
from reaper.model.links import Link
from reaper.model.names import RESERVED
from reaper.model.runs import Run
from reaper.stores.disk.workers import Workers
from reaper.util.tasks import Latest
from reaper.util.units import plural


class TreeSearch(LinkSearch):
    """Of the trees, as far as they lie outside the root."""

    def _start(self) -> tuple[list[Link], Names]:
        """A tree needs what a link to it would, or a sweep could delete it with its links."""
        links, trees = [], {}
        for tree in self._root.linked_from or ():
            chain = self._follow(tree, tree, is_named=True)
            if not chain.is_directory or not os.path.isdir(tree):
                raise Doubt(f"linked_from: {tree} is not a directory. Check the path and the mount")
            with os.scandir(tree) as entries:
                if not any(entries):
                    raise Doubt(
                        f"linked_from: {tree} is empty, as if it were not mounted. Check the "
                        "mount. If it may be empty, put any file in it"
                    )
            if not self._disk.contains(chain.end):
                trees[chain.end] = tree.rstrip("/")
            if needs := self._disk.needed_by(chain):
                links.append(Link(tree, "", needs, self._disk.relative(chain.end)))
        return links, trees

    def _enters(self, directory: str, name: str) -> bool:
        return not name.startswith(RESERVED) and not self._disk.contains(f"{directory}/{name}")

    def is_named(self, path: str) -> bool:
        return True


async def _look(search: LinkSearch) -> LinkIndex:
    async with Workers() as workers:
        return await search.look(workers)


class Links(Witness[LinkIndex]):
    name = "linked_from"

    def __init__(self, root: Root) -> None:
        super().__init__(root)
        self.begin_sweep()

    def begin_sweep(self) -> None:
        self.search = TreeSearch(self.root)
        self._looks = Latest(partial(_look, self.search))

    def concerns(self, run: Run) -> bool:
        return bool(self.root.linked_from)

    async def observe(self) -> LinkIndex:
        return await self._looks.get()

    def testify(self, seen: LinkIndex, run: Run) -> Run:
        links = [] if run.referenced_by else seen.into(run)
        return replace(run, referenced_by=links[0].name) if links else run

    async def check(self) -> tuple[CheckStatus, str] | None:
        if not self.root.linked_from:
            return None
        searches = self.search, RootSearch(self.root, folders=())
        try:
            links = [link for search in searches for link in (await _look(search)).links]
        except Doubt as error:
            return "failed", str(error)
        entering = sum(link.name not in self.root.linked_from for link in links)
        found = plural(sum(search.count_links() for search in searches), "link")
        return "ok", f"{found} found, {entering:,} into the root"
