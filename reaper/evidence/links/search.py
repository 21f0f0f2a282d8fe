"""Finds the links that lead into a root. A second look repeats only what has changed."""

import asyncio
import errno
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

from reaper.config.settings import Root
from reaper.errors import Doubt, StoreError
from reaper.evidence.chains import CannotFollow, Chain, LocalRoot
from reaper.evidence.links.index import LinkIndex
from reaper.evidence.on_disk import on_disk
from reaper.model.links import Link
from reaper.stores.disk.mounts import Mount, read_mounts
from reaper.stores.disk.presence import is_remote
from reaper.stores.disk.symlinks import NOTHING, Contents, Stamp, read_links
from reaper.stores.disk.workers import Workers
from reaper.stores.limiter import TIMEOUT
from reaper.util.tasks import each, in_parts

T = TypeVar("T")

MOST_REMEMBERED = 100_000  # directories without links. Each look lists the others again
_BATCH = 1000  # directories or links, so that the timeout is for a mount that hangs
_SMALL_SECONDS = 0.1  # after which worker processes pay for their start
_CLOSED = (errno.EACCES, errno.EPERM, errno.ENAMETOOLONG)

Names = dict[str, str]  # for each real path of a directory, the path by which a reader comes to it
Stamps = list[tuple[str, Stamp]]


class _Followed(NamedTuple):
    """The links of one directory."""

    destinations: dict[str, str]
    links: list[Link]  # those that enter the root


class LinkSearch(ABC):
    batch, at_once, fewest = _BATCH, 8, 16  # directories in a call, and calls

    def __init__(self, root: Root) -> None:
        self._root, self._layout = root, root.make_layout()
        self.known: dict[str, Contents] = {}  # by real path. An unchanged one keeps its object
        self._disk = LocalRoot(root.location)
        self._mounts: list[Mount] = []
        self._followed: dict[str, _Followed] = {}  # by real path
        self._on_the_way: set[tuple[str, str]] = set()  # links, with their destinations
        self._no_links: set[str] = set()  # what else was on the way

    @abstractmethod
    def _start(self) -> tuple[list[Link], Names]:
        """What counts as a link without being one, and the directories to search. Raises Doubt."""

    @abstractmethod
    def _enters(self, directory: str, name: str) -> bool: ...

    @abstractmethod
    def is_named(self, path: str) -> bool:
        """Whether a real path is in a tree of `linked_from`, all of which must be readable."""

    async def _pace(self, directories: int) -> None:  # noqa: B027
        """Wait until so many may be listed."""

    async def _read(self, workers: Workers, stamps: Stamps) -> list[Contents | int | None]:
        afresh = any(stamp and is_remote(path + "/", self._mounts) for path, stamp in stamps)
        return await asyncio.wait_for(workers.run(read_links, stamps, afresh), TIMEOUT)

    async def look(self, workers: Workers) -> LinkIndex:
        """The `workers` are the caller's to close. Raises Doubt."""
        await self._forget_if_turned()
        links = await self._walk(workers)
        self._no_links |= self._disk.no_links()
        if any(map(self._is_known_link, self._no_links)):  # so older links now lead elsewhere
            self._forget()
            links = await self._walk(workers)
            self._no_links = self._disk.no_links()
        return LinkIndex(links, self._layout)

    def count_links(self) -> int:
        return sum(len(links) for _, links, _ in self.known.values())

    async def _walk(self, workers: Workers) -> list[Link]:
        links, starts = await patiently(self._start)
        self._mounts = read_mounts()
        waiting, began = list(starts.items()), time.monotonic()
        while waiting:
            # A thread waits for the interpreter's lock after each entry.
            workers.large |= time.monotonic() - began > _SMALL_SECONDS
            size = min(self.batch, len(waiting) // self.at_once + self.fewest)
            waiting, now = waiting[: -size * self.at_once], waiting[-size * self.at_once :]
            visit = partial(self._visit, workers, starts)
            for found, below in await each(visit, map(dict, in_parts(now, size)), self.at_once):
                links += found
                waiting += below.items()
        return links

    async def _forget_if_turned(self) -> None:
        """A link on the way, such as `latest`, may lie where no directory is watched."""
        self._on_the_way |= self._disk.links.items()
        self._disk = LocalRoot(self._root.location)
        for batch in in_parts(self._on_the_way, _BATCH):
            if await patiently(partial(_any_turned, batch)):
                self._forget()
                return

    def _forget(self) -> None:
        self._disk = LocalRoot(self._root.location)
        self._on_the_way, self._no_links, self._followed = set(), set(), {}

    def _is_known_link(self, path: str) -> bool:
        directory, _, name = path.rpartition("/")
        return name in self.known.get(directory, NOTHING)[1]

    async def _visit(
        self, workers: Workers, starts: Names, some: Names
    ) -> tuple[list[Link], Names]:
        """The links in the first of these directories that enter the root, and where to go on."""
        listed = await self._list(workers, list(some))
        below = {path: name for path, name in some.items() if path not in listed}
        for path, (_, _, children) in listed.items():
            for child in children:
                if self._enters(path, child) and f"{path}/{child}" not in starts:
                    below[f"{path}/{child}"] = f"{some[path]}/{child}"
        linked = {path: some[path] for path in listed if listed[path][1]}
        await self._follow_changed(linked)
        return [link for path in linked for link in self._followed[path].links], below

    async def _list(self, workers: Workers, paths: list[str]) -> dict[str, Contents]:
        await self._pace(len(paths))
        stamps = [(path or "/", self.known.get(path, NOTHING)[0]) for path in paths]
        try:
            answers = await self._read(workers, stamps)
        except OSError as error:
            why = error.strerror or f"no answer within {TIMEOUT:.0f} s"
            raise Doubt(
                f"cannot look for links in {paths[0]} or a directory near it: {why}. "
                "Check the mount"
            ) from None
        listed = {}
        for path, answer in zip(paths, answers, strict=False):
            if isinstance(answer, int):
                if answer not in _CLOSED or self.is_named(path):
                    raise Doubt(
                        f"cannot list {path[:1000]}: {os.strerror(answer)}. It may hold links into "
                        "the root, so let Reaper's user read it, or change linked_from"
                    )
                answer = NOTHING
            listed[path] = contents = answer or self.known[path]
            if contents[1] or path in self.known or len(self.known) < MOST_REMEMBERED:
                self.known[path] = contents
        return listed

    async def _follow_changed(self, linked: Names) -> None:
        changed: dict[str, _Followed] = {}
        for path in linked:
            destinations = self.known[path][1]
            if path not in self._followed or self._followed[path].destinations != destinations:
                changed[path] = _Followed(destinations, [])

        def follow(batch: list[tuple[str, str]]) -> None:
            for path, name in batch:
                self._add(changed[path], path, name, f"{linked[path]}/{name}")

        waiting = ((path, name) for path in changed for name in changed[path].destinations)
        for batch in in_parts(waiting, _BATCH):
            await patiently(partial(follow, batch))
        self._followed |= changed

    def _add(self, followed: _Followed, directory: str, name: str, shown: str) -> None:
        target = os.path.join(directory + "/", followed.destinations[name])
        chain = self._follow(target, shown, is_named=self.is_named(directory))
        if needs := self._disk.needed_by(chain):
            end = self._disk.relative(chain.end) if chain.is_directory else ""
            place = self._disk.relative(f"{directory}/{name}")
            followed.links.append(Link(shown, place, tuple(needs), end))

    def _follow(self, target: str, shown: str, *, is_named: bool) -> Chain:
        try:
            return self._disk.follow(target)
        except CannotFollow as problem:
            if is_named:
                raise Doubt(f"linked_from: {shown} {problem}") from None
            return problem.so_far


def _any_turned(links: list[tuple[str, str]]) -> bool:
    try:
        return any(os.readlink(link) != destination for link, destination in links)
    except OSError:
        return True


async def patiently(work: Callable[[], T]) -> T:
    try:
        return await on_disk(work)
    except StoreError as error:
        raise Doubt(f"cannot follow the links into the root: {error}") from error
