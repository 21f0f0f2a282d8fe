"""What is in a root's trash, and which of it is due to be emptied."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf
from typing import Any

from reaper.config.settings import Root
from reaper.deleter.fallback_notices import spare_notices
from reaper.deleter.waves import Deleter, Job
from reaper.errors import Doubt, ReaperError, StoreError
from reaper.kinds.catalog import LOOSE
from reaper.layouts.template import Layout
from reaper.markers.notice import current_notices
from reaper.model.names import NOTICES, TRASH
from reaper.model.runs import Run
from reaper.policy.trash import due_time, emptied
from reaper.stores import open_store
from reaper.stores.base import Store, StoreSettings
from reaper.trash.base import Trash
from reaper.trash.records import Record, TrashedRun, read_record
from reaper.trash.stores import trash_of
from reaper.trash.waves import Due
from reaper.util.paths import folders_above
from reaper.util.units import format_time
from reaper.util.urls import join


@dataclass
class Contents:
    root: Root
    kind: type[Trash] = Trash
    records: list[Record] = field(default_factory=list)  # less the runs that have left
    problems: list[str] = field(default_factory=list)
    # What may be emptied: the sweeper's own records, once the waves that wrote them have ended.
    settled: list[Record] = field(default_factory=list)

    def runs(self) -> list[TrashedRun]:
        runs = (run for record in self.records for run in record.runs)
        return sorted(runs, key=lambda run: (run.path, run.trashed_at))

    def until(self, run: TrashedRun) -> float | None:
        return due_time(run.trashed_at, run.until, self.root.trash_for)

    def record(self, run: TrashedRun) -> dict[str, Any]:
        """As `--json` gives it."""
        root, until = self.root.location, self.until(run)
        where = {"root": root, **run.describe(), "url": join(root, run.path)}
        return where | {"until": until and format_time(until)}

    def oldest_first(self) -> list[TrashedRun]:
        """The runs that may be emptied, due or not."""
        runs = (run for record in self.settled for run in record.runs if run.until is not None)
        return sorted(runs, key=lambda run: (run.trashed_at, run.newest, run.path))

    def due(self, now: float) -> list[Due]:
        runs = [run for run in self.oldest_first() if (self.until(run) or 0) <= now]
        return [
            replace(due, grace=(self.until(first := due.record.runs[0]) or 0) - first.trashed_at)
            for due in self.select(runs, later=now)
        ]

    def select(self, runs: Collection[TrashedRun], later: float = -inf) -> list[Due]:
        """These runs, to be emptied at once. Of the others, those due after `later` must stay."""
        chosen, layout, found = set(runs), Layout(self.root.layout), []
        # On a bucket, emptying a run takes all the earlier versions in its folder with it.
        first: dict[str, float] = {}
        for run in self.runs() if self.kind.shares_keys else ():
            if run not in chosen and later < (self.until(run) or -inf):
                for folder in folders_above(run.folder):
                    first[folder] = min(run.trashed_at, first.get(folder, inf))
        for record in self.settled:
            going = (r for r in record.runs if r in chosen)
            if free := [r for r in going if r.trashed_at <= first.get(r.folder, inf)]:
                found.append(Due(record, [emptied(_as_run(run, layout)) for run in free], 0))
        return found

    async def empty(self, deleter: Deleter, due: list[Due]) -> None:
        """Have the deleter empty these runs, and remove the records that name nothing."""
        jobs = [Job(one.verdicts, partial(self.kind.emptying, one)) for one in due]
        await deleter.run_all(jobs, self.kind.waves_at_once)
        spent = [record for record in self.settled if not record.runs]
        if spent or any(one.record.is_own for one in due):
            await deleter.tidy_records(TRASH, [record.remove for record in spent])


def _as_run(run: TrashedRun, layout: Layout) -> Run:
    """With its labels, unless it went under another layout."""
    if run.is_file:
        return run.as_run(layout.place_of_file(run.path, LOOSE))
    place = layout.place(run.path.split("/"))
    return run.as_run(place if place and place.context == run.context else None)


async def read_contents(
    contents: Contents, trash: Trash, is_mine: Callable[[str], bool] = lambda path: True
) -> list[Record]:
    """Fill `contents` with the records whose first run `is_mine`. Returns all, as they are stored.

    What cannot be read is among the problems.
    """
    try:
        stored, problems = await trash.records()
    except Doubt as error:
        stored, problems = [], [f"cannot look into the trash: {error}"]
    contents.problems += problems
    mine = [record for record in stored if not record.runs or is_mine(record.runs[0].path)]
    try:
        ended = await _ended(trash.store, [record for record in mine if record.is_own])
    except Doubt as error:
        ended = set()
        contents.problems.append(f"cannot tell what in the trash may be emptied: {error}")
    contents.kind, contents.records = type(trash), await trash.present(mine)
    contents.settled = [r for r in contents.records if r.is_own and r.name in ended]
    return stored


async def _ended(store: Store, records: list[Record]) -> set[str]:
    """A wave has its notice from before its record until its runs are in the trash."""
    if not records:
        return set()
    notices = [notice.name for notice in await current_notices(store)]
    notices += (entry.key.removeprefix(NOTICES) for entry in await spare_notices(store))
    busy = {name.partition(".")[0] for name in notices}
    # A record comes after the files that belong to it, and so may have come since.
    return {
        record.name
        for record in records
        if record.name not in busy
        if record.runs or record.spare or not await read_record(store, record.name)
    }


async def look_into(
    root: Root, store: Store, only: Callable[[TrashedRun], bool] = lambda run: True
) -> Contents:
    """The runs that this user may see, for a listing."""
    contents = Contents(root, type(trash := trash_of(store)))
    try:
        records, contents.problems = await trash.records()
        for record in records:
            record.runs = [run for run in record.runs if not run.name or only(run)]
        contents.records = await trash.present(records)
        in_place = await trash.in_place(contents.runs())
    except Doubt as error:
        return Contents(root, problems=[f"cannot look into the trash: {error}"])
    for record in contents.records:
        record.runs = [run for run in record.runs if only(run) and run not in in_place]
    return contents


async def list_trash(root: Root) -> Contents:
    settings = StoreSettings(root.max_requests_per_second)
    try:
        async with open_store(root.url, root.storage_options, settings) as store:
            if root.is_on_disk and not await store.exists():
                raise StoreError("the directory does not exist. Check the path")
            return await look_into(root, store)
    except ReaperError as error:
        return Contents(root, problems=[str(error)])
