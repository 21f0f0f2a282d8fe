"""Finds the links that lead into a root. A second look repeats only what has changed."""

import os
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

from reaper.config.settings import Root
from reaper.errors import Doubt, StoreError
from reaper.evidence.chains import CannotFollow, Chain, LocalRoot
from reaper.evidence.links.directories import Directories
from reaper.evidence.links.index import Link, Linked
from reaper.evidence.references.sources import on_disk
from reaper.layouts.kind import Directory
from reaper.layouts.kinds import SIGN
from reaper.layouts.template import Layout
from reaper.model.names import RESERVED
from reaper.stores.disk.symlinks import NOTHING
from reaper.stores.disk.workers import Workers
from reaper.util.tasks import each, in_parts

T = TypeVar("T")

_BATCH = 1000  # directories or links, so that the timeout is for a mount that hangs
_AT_ONCE = 3

Names = dict[str, str]  # for each real path of a directory, the path by which a reader comes to it


class _Followed(NamedTuple):
    """The links of one directory."""

    destinations: dict[str, str]
    links: list[Link]  # those that enter the root
    onward: Names  # the directories in runs at which they end


class LinkSearch:
    def __init__(self, root: Root, layout: Layout) -> None:
        self._root, self._layout = root, layout
        self._directories = Directories()
        self._disk = LocalRoot(root.location)
        self._followed: dict[str, _Followed] = {}  # by real path
        self._on_the_way: set[tuple[str, str]] = set()  # links, with their destinations
        self._no_links: set[str] = set()  # what else was on the way
        self._is_run: dict[str, bool] = {}

    async def look(self) -> Linked:
        """Raises Doubt."""
        await self._forget_if_turned()
        linked = await self._walk()
        self._no_links |= self._disk.no_links()
        if any(map(self._is_link_in_trees, self._no_links)):  # so older links now lead elsewhere
            self._forget()
            linked = await self._walk()
            self._no_links = self._disk.no_links()
        return linked

    async def _walk(self) -> Linked:
        links, level = await _patiently(self._find_trees)
        workers, visited = Workers(), set[str]()
        workers.large = True  # a thread would wait for the interpreter's lock after each entry
        try:
            while waiting := [item for item in level.items() if item[0] not in visited]:
                visited.update(level)
                batches, level = map(dict, in_parts(waiting, _BATCH)), {}
                for found, below in await each(partial(self._visit, workers), batches, _AT_ONCE):
                    links += found
                    level |= below
        finally:
            await workers.close()
        return Linked(links)

    def count_links(self) -> int:
        return sum(len(links) for _, links, _ in self._directories.known.values())

    async def _forget_if_turned(self) -> None:
        """A link on the way, such as `latest`, may lie where no directory is watched."""
        self._on_the_way |= self._disk.links.items()
        self._disk = LocalRoot(self._root.location)
        for batch in in_parts(self._on_the_way, _BATCH):
            if await _patiently(partial(_any_turned, batch)):
                self._forget()
                return

    def _forget(self) -> None:
        self._disk = LocalRoot(self._root.location)
        self._on_the_way, self._no_links, self._followed = set(), set(), {}

    def _is_link_in_trees(self, path: str) -> bool:
        directory, _, name = path.rpartition("/")
        return name in self._directories.known.get(directory, NOTHING)[1]

    def _find_trees(self) -> tuple[list[Link], Names]:
        """A tree needs what a link to it would, or a sweep could delete it with its links."""
        links, trees = [], {}
        for tree in self._root.linked_from or ():
            chain = self._follow(tree, tree)
            if not chain.is_directory or not os.path.isdir(tree):
                raise Doubt(f"linked_from: {tree} is not a directory. Check the path and the mount")
            trees[chain.end] = tree.rstrip("/")
            if needs := self._disk.needed_by(chain):
                links.append(Link(tree, "", needs, self._disk.relative(chain.end)))
        return links, trees

    async def _visit(self, workers: Workers, some: Names) -> tuple[list[Link], Names]:
        """The links in these directories that enter the root, and the directories to go on to."""
        await self._directories.refresh(list(some), workers)
        known = self._directories.known
        linked = {path: name for path, name in some.items() if known[path][1]}
        await self._follow_changed(linked)
        links: list[Link] = []
        below: Names = {}
        for path in linked:
            links += self._followed[path].links
            below |= self._followed[path].onward
        for path, name in some.items():
            for child in known[path][2]:
                if not child.startswith(RESERVED):  # such as a run in the trash
                    below[f"{path}/{child}"] = f"{name}/{child}"
        return links, below

    async def _follow_changed(self, linked: Names) -> None:
        changed: dict[str, _Followed] = {}
        for path in linked:
            destinations = self._directories.known[path][1]
            if path not in self._followed or self._followed[path].destinations != destinations:
                changed[path] = _Followed(destinations, [], {})

        def follow(batch: list[tuple[str, str]]) -> None:
            for path, name in batch:
                self._add(changed[path], path, name, f"{linked[path]}/{name}")

        waiting = ((path, name) for path in changed for name in changed[path].destinations)
        for batch in in_parts(waiting, _BATCH):
            await _patiently(partial(follow, batch))
        self._followed |= changed

    def _add(self, followed: _Followed, directory: str, name: str, shown: str) -> None:
        target = followed.destinations[name]
        chain = self._follow(target if target.startswith("/") else f"{directory}/{target}", shown)
        if needs := self._disk.needed_by(chain):
            end = self._disk.relative(chain.end) if chain.is_directory else ""
            place = self._disk.relative(f"{directory}/{name}")
            followed.links.append(Link(shown, place, needs, end))
            if end and self._lies_in_run(end):
                followed.onward[chain.end] = shown

    def _follow(self, target: str, shown: str) -> Chain:
        try:
            return self._disk.follow(target)
        except CannotFollow as problem:
            raise Doubt(f"linked_from: {shown} {problem}") from None

    def _lies_in_run(self, path: str) -> bool:
        """Below a directory that does not, every run's own links would pass for published ones."""
        names = path.split("/")
        if not self._layout.recognises and len(names) >= self._layout.depth:
            return True
        return any(self._is_one_run(names[:depth]) for depth in range(1, len(names) + 1))

    def _is_one_run(self, names: list[str]) -> bool:
        path = os.path.join(self._root.location, *names)
        if path not in self._is_run:
            try:
                with os.scandir(path) as entries:
                    inside = (e.name + "/" * e.is_dir(follow_symlinks=False) for e in entries)
                    signs = list(filter(SIGN.fullmatch, inside))
            except FileNotFoundError:
                return False
            directory = Directory(names[-1], "".join(names[-2:-1]), signs)
            self._is_run[path] = self._layout.is_one_run(names, directory)
        return self._is_run[path]


def _any_turned(links: list[tuple[str, str]]) -> bool:
    try:
        return any(os.readlink(link) != destination for link, destination in links)
    except OSError:
        return True


async def _patiently(work: Callable[[], T]) -> T:
    try:
        return await on_disk(work)
    except StoreError as error:
        raise Doubt(f"linked_from: cannot follow the links: {error}") from error
