"""What is in a root's trash, and which of it is due to be emptied. It only reads."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf

from reaper.config.settings import Root
from reaper.deleter.emptying import DueRecord
from reaper.deleter.recovery import write_probe
from reaper.errors import Doubt
from reaper.layouts.template import Layout
from reaper.markers.notice import current_notices
from reaper.markers.trash import EMPTYING, TRASHED, TrashedRun, read_record
from reaper.model.names import TRASH
from reaper.model.runs import Run
from reaper.model.totals import Totals, Volume
from reaper.policy.trash import due_time, emptied
from reaper.stores.base import Store
from reaper.stores.parts import CanRename, IsFilesystem
from reaper.util.paths import folders_above
from reaper.util.tasks import each
from reaper.util.urls import scheme_of

AT_ONCE = 32


@dataclass
class Record:
    name: str
    runs: list[TrashedRun]  # less those that have left the trash
    uid: int | None  # on disk, of the user who wrote it
    companions: list[str]  # the keys that go when it does
    is_own: bool = True  # that of another user authorises nothing


@dataclass
class Trash:
    records: list[Record] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    # What a sweep may act on: its own records, once the waves that wrote them have ended.
    settled: list[Record] = field(default_factory=list)

    def runs(self) -> Iterator[TrashedRun]:
        return (run for record in self.records for run in record.runs)

    def volume_after(self, totals: Totals) -> Volume:
        """What it holds once a sweep with these totals has added to it and emptied it."""
        held = Volume.of(run.as_run() for run in self.runs()) + totals.size("trashed")
        gone = totals.sizes.get(("deleted", "emptied"), Volume())
        return Volume(held.runs - gone.runs, held.objects - gone.objects, held.bytes - gone.bytes)

    def litter(self) -> list[str]:
        """The keys of records that name nothing any more."""
        spent = (record for record in self.settled if not record.runs)
        return [key for record in spent for key in (TRASH + record.name, *record.companions)]

    def due(self, root: Root, now: float | None) -> list[DueRecord]:
        """As of `now`; or all of it at once, if that is None."""
        layout, found = Layout(root.layout), []
        waiting = self._waiting(root, now) if now is not None and scheme_of(root.url) else {}
        for record in (record for record in self.settled if record.runs):
            first = record.runs[0]
            until = due_time(first.trashed_at, first.until, root.trash_for)
            if until is not None and (now is None or until <= now):
                free = [r for r in record.runs if r.trashed_at <= waiting.get(r.path + "/", inf)]
                verdicts = [emptied(as_run(run, layout)) for run in free]
                grace = 0 if now is None else until - first.trashed_at
                if verdicts:
                    found.append(DueRecord(record.runs, verdicts, record.companions, grace))
        return found

    def _waiting(self, root: Root, now: float) -> dict[str, float]:
        """For each folder, when the first run in it went that is not due yet.

        On a bucket, emptying a run takes all the earlier versions in its folder with it.
        """
        first: dict[str, float] = {}
        for run in self.runs():
            if now < (due_time(run.trashed_at, run.until, root.trash_for) or 0):
                for folder in folders_above(run.path + "/"):
                    first[folder] = min(run.trashed_at, first.get(folder, inf))
        return first


def as_run(run: TrashedRun, layout: Layout) -> Run:
    """With its labels, unless it went under another layout."""
    place = layout.place(run.path.split("/"))
    return run.as_run(place if place and place.context == run.context else None)


async def read_records(store: Store) -> Trash:
    """Every run that the records name, whether or not it has left the trash. Raises Doubt."""
    files = (await store.inside(TRASH).level("")).files
    uids = dict(zip(files.keys, files.uids or [], strict=False))
    keys: dict[str, list[str]] = defaultdict(list)
    for key in files.keys:
        keys[key.partition(".")[0]].append(key)
    keys.pop("", None)  # files that are being written
    trash = Trash()

    async def read(name: str) -> None:
        try:
            runs = await read_record(store, name)
        except Doubt as error:
            return trash.problems.append(str(error))
        companions = [TRASH + key for key in keys[name] if key != name]
        return trash.records.append(Record(name, runs, uids.get(keys[name][0]), companions))

    await each(read, keys, AT_ONCE)
    trash.records.sort(key=lambda record: record.name)
    return trash


async def read_trash(
    store: Store,
    is_mine: Callable[[str], bool] = lambda path: True,
    sweep_id: str | None = None,
    only: Callable[[TrashedRun], bool] | None = None,
) -> Trash:
    """`is_mine` picks records by their first run. What cannot be read is among the problems.

    Given a `sweep_id`, it may write a probe among the notices. `only` picks runs, for a listing.
    """
    try:
        trash = await read_records(store)
    except Doubt as error:
        return Trash(problems=[f"cannot look into the trash: {error}"])
    trash.records = [r for r in trash.records if not r.runs or is_mine(r.runs[0].path)]
    for record in trash.records if only else ():
        record.runs = list(filter(only, record.runs))
    trash.records = [record for record in trash.records if record.runs or not only]
    if not trash.records:
        return trash
    if isinstance(store, IsFilesystem):
        if sweep_id and any(record.uid != store.own_uid for record in trash.records):
            with suppress(Doubt):  # on NFS, only a write shows whose files are this user's
                await write_probe(store, sweep_id)
        for record in trash.records:
            record.is_own = record.uid == store.own_uid
    try:
        # A wave holds its notice from before its record until its runs are in the trash.
        busy = {notice.name.partition(".")[0] for notice in await current_notices(store)}
        for record in (r for r in trash.records if r.is_own and r.name not in busy):
            # A list of objects comes before its record, which may have come since.
            if record.runs or not await read_record(store, record.name):
                trash.settled.append(record)
    except Doubt as error:
        trash.problems.append(f"cannot tell what in the trash may be emptied: {error}")
    left = await _have_left(store, trash)
    for record in trash.records:
        record.runs = [run for run in record.runs if run not in left]
    return trash


async def holder_above(store: Store) -> str | None:
    """The root above this directory that has runs from it in its trash."""
    for view in store.above():
        path = store.prefix[len(view.prefix) :]
        if any((run.path + "/").startswith(path) for run in (await read_trash(view)).runs()):
            return view.url
    return None


async def _have_left(store: Store, trash: Trash) -> set[TrashedRun]:
    """The runs that were restored, or emptied already. In doubt a run has not left."""
    if not isinstance(store, CanRename):
        keys = {key for record in trash.records for key in record.companions}
        return {run for run in trash.runs() if run.restored_key in keys}
    seen: set[str] = set()
    left: set[TrashedRun] = set()

    async def look(parent: str) -> None:
        with suppress(Doubt):
            seen.update((await store.level(parent + TRASHED)).folders)

    async def look_again(run: TrashedRun) -> None:
        with suppress(Doubt):  # in the order in which a run takes these names
            for start in (TRASHED, EMPTYING):
                if await store.inside(run.hidden(start)).exists():
                    return
            left.add(run)

    await each(look, {run.path[: run.path.rfind("/") + 1] for run in trash.runs()}, AT_ONCE)
    await each(look_again, (run for run in trash.runs() if run.hidden() not in seen), AT_ONCE)
    return left
