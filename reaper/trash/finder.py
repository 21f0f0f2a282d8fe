"""Finds runs in the trash by where they were, with no configuration: any directory above may be
the root."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from reaper.config.settings import Root
from reaper.errors import Denied, Doubt
from reaper.model.names import TRASH
from reaper.stores import open_store
from reaper.stores.base import Store
from reaper.trash.base import Trash
from reaper.trash.records import Record, TrashedRun
from reaper.trash.stores import trash_of
from reaper.util.urls import contains, join


def root_around(url: str, roots: Sequence[Root]) -> Root | None:
    return next((root for root in roots if contains(root.location, url)), None)


class Found(NamedTuple):
    trash: Trash
    record: Record
    run: TrashedRun

    @property
    def url(self) -> str:
        return join(self.trash.store.url, self.run.path)


@dataclass
class _Index:
    """Of the records in one directory."""

    trash: Trash
    records: list[Record] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    is_closed: bool = False
    by_path: dict[str, list[Found]] = field(default_factory=lambda: defaultdict(list))
    by_id: dict[str, Found] = field(default_factory=dict)


class Finder(AsyncExitStack):
    """It opens each store and reads each record once, however many runs it is asked for."""

    def __init__(self) -> None:
        super().__init__()
        self._tops: list[tuple[Store, Mapping[str, Any] | None]] = []
        self._indexes: dict[str, _Index] = {}

    async def place(self, url: str, options: Mapping[str, Any] | None) -> Store:
        """The store as seen from this canonical URL."""
        for top, its_options in self._tops:
            if its_options == options and contains(top.url, url):
                path = url.removeprefix(top.url).strip("/")
                return top.inside(path and path + "/")
        store = await self.enter_async_context(open_store(url, options))
        self._tops.append(([store, *store.above()][-1], options))
        return store

    async def named(self, place: Store) -> list[Found]:
        """The runs that went to the trash from here, the latest first. Some may have left it."""
        if not (indexes := [await self._index(view) for view in place.above()]):
            return []

        def path_in(index: _Index) -> str:
            return place.prefix[len(index.trash.store.prefix) : -1]

        found = [one for index in indexes for one in index.by_path.get(path_in(index), ())]
        # Those whose record is private or lost, or has them in a directory that was renamed.
        lying = await indexes[0].trash.lying_at(name := path_in(indexes[0]))
        for run in lying + ([] if found else await indexes[0].trash.lying_at("")):
            index = next((index for index in indexes if run.id in index.by_id), None)
            row = index.by_id[run.id] if index else None
            if (run.name or (row and row.run.name)) != name or row in found:
                continue
            if index and row:
                run = replace(row.run, path=path_in(index), context="")
                found.append(Found(row.trash, Record(run.record, [run], is_own=False), run))
            elif not self.problems(place):
                found.append(Found(indexes[0].trash, Record("", [run], is_own=False), run))
        return sorted(found, key=lambda one: -one.run.trashed_at)

    async def present(self, place: Store) -> list[Found]:
        """Those of `named` that are in the trash."""
        return [
            one
            for one in await self.named(place)
            if await one.trash.contains(one.run, one.record.companions)
            if not await one.trash.in_place([one.run])
        ]

    async def around(self, place: Store) -> Found | None:
        """The run in the trash that this place lay in."""
        for view in place.above():
            with suppress(Doubt):
                for one in await self.present(view):
                    return one
        return None

    async def below(self, place: Store) -> list[Found]:
        found: list[Found] = []
        for view in [place, *place.above()]:
            trash = (index := await self._index(view)).trash
            for record in await trash.present(index.records, place.prefix[len(view.prefix) :]):
                found += (Found(trash, record, run) for run in record.runs)
        return [one for one in found if one.url != place.url]

    def problems(self, place: Store) -> list[str]:
        """With the records that were read for this place."""
        indexes = (self._indexes.get(view.url) for view in [place, *place.above()])
        return [problem for index in indexes if index for problem in index.problems]

    def closed(self, place: Store) -> list[str]:
        indexes = {view.url: self._indexes.get(view.url) for view in place.above()}
        return [join(url, TRASH) for url, index in indexes.items() if index and index.is_closed]

    async def _index(self, view: Store) -> _Index:
        if view.url not in self._indexes:
            index = self._indexes[view.url] = _Index(trash_of(view))
            try:
                index.records, index.problems = await index.trash.records()
            except Denied:  # it may only lie above the caller's own prefix
                index.is_closed = True
            except Doubt as error:  # such as a file of that name, which anyone may put in /tmp
                index.problems.append(str(error))
            for record in index.records:
                for run in record.runs:
                    index.by_id[run.id] = one = Found(index.trash, record, run)
                    index.by_path[run.path].append(one)
        return self._indexes[view.url]
