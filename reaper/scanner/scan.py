"""Lists a root and describes its runs: all of them as a stream, or known ones afresh."""

from bisect import bisect_left
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from reaper.config.settings import Root
from reaper.errors import StoreError
from reaper.evidence.links.in_root import RootLinks
from reaper.evidence.witnesses import Evidence
from reaper.kinds.catalog import DEFAULT_KINDS
from reaper.layouts.shards import Shard
from reaper.layouts.template import MAX_DEPTH
from reaper.model.names import MARKER_PREFIX
from reaper.model.runs import Place, Run
from reaper.scanner.batches import STRIPES, Batches
from reaper.scanner.cache import Cache
from reaper.scanner.describe import Describer
from reaper.scanner.manifests import ManifestReader
from reaper.scanner.outline import Outline
from reaper.scanner.protections import Protections, doubt
from reaper.scanner.recount import Collector, Recount, markers_above
from reaper.scanner.selection import Leftovers, select_runs
from reaper.scanner.sorting import Sorter
from reaper.scanner.surroundings import read_surroundings
from reaper.scanner.tally import Tally, TallySink
from reaper.scanner.unclaimed import Unclaimed
from reaper.scanner.wholes import Wholes
from reaper.stores.base import Store
from reaper.stores.entries import Entries
from reaper.stores.parts import HasUploads
from reaper.util.logs import log
from reaper.util.paths import end_of, folders_above
from reaper.util.tasks import each, task_group
from reaper.util.units import plural

RUNS_AT_ONCE = 96  # that are being described
MOST_NAMES = 10_000  # of directories that are passed over


@dataclass
class ScanSummary:
    """It grows as the scan goes on."""

    paused: bool = False
    is_published: bool = False  # whether rules are published in the root
    passed_over: int = 0
    passed_over_names: list[str] = field(default_factory=list)  # the paths of the first of them
    trash: list[str] = field(default_factory=list)  # folders of a trash, but for the root's own
    hidden: list[str] = field(default_factory=list)  # folders of runs that are being deleted
    reserved: list[str] = field(default_factory=list)  # under `max_hold`: see `Leftovers`
    problems: list[str] = field(default_factory=list)
    users_marker: str | None = None  # under `max_hold`: a user's pin or pause in or above the root
    in_users_whole: str | None = None  # under `max_hold`: why some run is held with no end
    divided: set[str] = field(default_factory=set)  # contexts whose runs come in several batches
    with_notices: list[str] = field(default_factory=list)  # folders below the root that hold some
    too_deep: list[str] = field(default_factory=list)  # folders where `**` gave up
    too_deep_for_auto: str | None = None  # a run that `**` would find
    unclaimed: Unclaimed | None = None  # given by whoever may want to measure what is in no run

    def notes(self) -> Iterator[str]:
        if self.users_marker:
            yield (
                f"{self.users_marker} is an ordinary user's, so it keeps only their runs, even "
                "after you touch it. To keep all runs, remove it and make your own."
            )
        if self.in_users_whole:
            yield (f"max_hold splits no dataset or repository, so {self.in_users_whole}.")
        if self.too_deep_for_auto:
            yield (
                f'Some runs lie too deep for the layout auto, such as "{self.too_deep_for_auto}". '
                "The layout '**' finds runs at any depth."
            )
        if self.too_deep:
            yield (
                f"The search ends {MAX_DEPTH} levels below the root, and left out "
                f'{plural(len(self.too_deep), "folder")}, such as "{self.too_deep[0][:200]}…". '
                "To sweep there, choose a root further down."
            )


@dataclass
class _Batch:
    """What one listing found."""

    runs: list[Run]
    directories: int  # that a search met
    later: list[str]  # the folders that it postponed
    above_later: dict[str, Tally]


class Scanner:
    def __init__(self, root: Root, store: Store, evidence: Evidence, cache: Cache) -> None:
        self.store, self.layout = store, root.make_layout()
        self.watch: Callable[[Entries], None] | None = None  # sees all that is listed in runs
        # Whether to note the signs in a run, such as `.git`. Kinds are told by them.
        self.looks_into_runs = self.layout.recognises or root.kinds != DEFAULT_KINDS
        self.links = RootLinks(root, store)
        self._root, self._evidence = root, evidence
        self._manifests = ManifestReader(store, cache)

    def protections(self) -> Protections:
        """It has read no marker yet."""
        return Protections(self.store, self._root.max_hold)

    async def scan(
        self,
        take: Callable[[list[Run]], Awaitable[None]],
        summary: ScanSummary,
        is_kept: Callable[[Run], bool] | None = None,
        *,
        shard: Shard | None = None,
        under: Sequence[str] = ("",),
    ) -> None:
        """Give `take` the runs in the folders `under`, whole contexts at a time, but for those
        that `summary` calls divided.

        The scan waits while `take` does. A run is left unmeasured only if `is_kept` holds for what
        is known of it.
        """
        leftovers, unlisted, protections = Leftovers(), Recount([], None), self.protections()
        outline = Outline(self.store, self.layout, shard, leftovers)
        async with task_group() as tasks:
            reading = tasks.create_task(read_surroundings(protections))
            listing = tasks.create_task(self._uploads(unlisted))
            await outline.read(under, listing)
        around, uploads = reading.result(), listing.result()
        around += [doubt(why)] if (why := unlisted.tally("").doubt) else []
        protections.put_on(any_run := Run(Place(""), 0), around)
        summary.paused, summary.is_published = any_run.paused, outline.has_policy
        users = (one for one in around if one.user is not None and one.kind != "doubt")
        summary.users_marker = next((one.pin.key for one in users), None)
        self._note(leftovers, summary)
        wholes = Wholes(self.layout, protections)
        evidence, found_any = self._evidence.snapshot(), False

        async def scan_folders(folders: list[str], outer: dict[str, Tally], at_once: int) -> None:
            """`outer` has the tallies of the directories above them."""
            read, owner_from = self._manifests.read, self._root.owner_from
            describer = Describer(
                protections, outer, around, read, evidence, owner_from, self.layout, wholes
            )
            batches = Batches(folders)

            async def scan_batch(some: list[str]) -> None:
                nonlocal found_any
                batch = await self._list(uploads, describer, is_kept, summary, some)
                if self._root.max_hold is not None:
                    summary.in_users_whole = summary.in_users_whole or _held_for_ever(batch.runs)
                batches.learn(len(some), batch.runs, batch.directories)
                found_any |= bool(batch.runs)
                await take(batch.runs)
                batch.runs = []
                if batch.later:
                    share = max(1, at_once // len(folders))
                    await scan_folders(batch.later, outer | batch.above_later, share)

            await each(scan_batch, batches, at_once)

        if self.layout.anywhere:
            summary.divided.update(folder[:-1] for folder in outline.tallies)
        await scan_folders(outline.folders, outline.tallies, STRIPES)
        if any_run.doubt and not found_any:
            summary.problems.append(any_run.doubt)

    async def _list(
        self,
        uploads: Entries,
        describer: Describer,
        is_kept: Callable[[Run], bool] | None,
        summary: ScanSummary,
        folders: list[str],
    ) -> _Batch:
        leftovers = Leftovers()
        sink = Sorter(self.layout, self.store, folders, looks_into_runs=self.looks_into_runs)

        async def judge_early(place: Place, tally: Tally) -> bool:
            return bool(is_kept and is_kept(await describer.describe(place, tally, sink.tallies)))

        sink.is_kept, sink.watch = judge_early if is_kept else None, self.watch
        for folder in folders if uploads.keys else ():
            keys = uploads.keys
            sink.add(uploads.cut(bisect_left(keys, folder), bisect_left(keys, end_of(folder))))
        await self.store.walk(folders, sink)
        sink.is_kept = None  # it refers to the sink, which would then wait for the collector
        await sink.confirm_signs(describer.outer)
        found = select_runs(self.layout, sink.tallies, folders, leftovers, sink.postponed)
        summary.too_deep_for_auto = summary.too_deep_for_auto or sink.too_deep_for_auto
        parents = {folders_above(folder[:-1])[-1] for folder in leftovers.later}
        summary.divided.update(folder[:-1] for folder in parents)
        above = {outer for parent in parents for outer in folders_above(parent)}
        # What lies above `folders` was listed before, and shows here only in part.
        inside = (f for f in above & sink.tallies.keys() if f.startswith(tuple(folders)))
        above_later = {folder: sink.tallies[folder] for folder in inside}
        runs = await _describe_all(describer, found, sink.tallies)
        hasty = [r for r in runs if not (r.measured or r.doubt or (is_kept and is_kept(r)))]
        runs = await self.measure(runs, hasty)
        tracked = {
            r.path for r in runs if not r.doubt and await describer.is_tracked(r, sink.tallies)
        }
        runs = [run for run in runs if run.path not in tracked]
        leftovers.passed_over += (path + "/" for path in sorted(tracked))
        self._note(leftovers, summary)
        return _Batch(runs, sink.directories, sorted(leftovers.later), above_later)

    def _note(self, leftovers: Leftovers, summary: ScanSummary) -> None:
        for folder in leftovers.passed_over:
            log.debug("passed_over", root=self.store.url, directory=folder[:-1])
        summary.with_notices += leftovers.with_notices
        if summary.unclaimed:
            summary.unclaimed.note(leftovers)
        summary.too_deep += leftovers.too_deep
        summary.passed_over += len(leftovers.passed_over)
        room = MOST_NAMES - len(summary.passed_over_names)
        summary.passed_over_names += (folder[:-1] for folder in leftovers.passed_over[:room])
        summary.trash += leftovers.trash
        summary.hidden += leftovers.hidden
        summary.reserved += leftovers.reserved if self._root.max_hold is not None else []
        summary.problems += leftovers.problems

    async def _uploads(self, sink: TallySink) -> Entries:
        """Every unfinished upload. An error goes to `sink`."""
        try:
            if isinstance(self.store, HasUploads) and self._root.list_uploads:
                return await self.store.uploads()
        except StoreError as error:
            sink.fail("", str(error))
        return Entries(kind="upload")

    async def measure(self, runs: list[Run], some: Collection[Run]) -> list[Run]:
        """`runs`, with `some` of them listed again, whole."""
        if not some:
            return runs
        by_path = {run.path: run for run in await self.rescan([run.place for run in some])}
        return [by_path.get(run.path, run) for run in runs]

    async def rescan(
        self,
        places: Sequence[Place],
        collect: Collector | None = None,
        *,
        uploads: bool = True,
        dates: Mapping[str, float] | None = None,
        above: Mapping[str, Tally] | None = None,
    ) -> list[Run]:
        """These runs as they are now, whole and with fresh evidence.

        `dates` has the newest write of each, for runs whose data is elsewhere. Around the runs it
        looks only for names that start like Reaper's own; `above` adds what a caller saw there.
        """
        if not places:
            return []
        folders, protections = [place.folder for place in places], self.protections()
        sink = outer = Recount(folders, collect)
        sink.watch = self.watch
        async with task_group() as tasks:
            around = tasks.create_task(read_surroundings(protections))
            if any("/" + MARKER_PREFIX in folder for folder in folders):
                # Such a run is itself among the markers of the directory around it.
                outer = Recount([], None)
                tasks.create_task(self.store.walk_afresh(markers_above(folders), outer))
                await self._fill(sink, folders, uploads=uploads)
                outer.tally("").doubt = outer.tally("").doubt or sink.tally("").doubt
            else:
                await self._fill(sink, [*folders, *markers_above(folders)], uploads=uploads)
        found = [(place, sink.tally(place.folder)) for place in places]
        for path, newest in (dates or {}).items():
            tally = sink.tally(path + "/")
            tally.newest = max(tally.newest, newest)
        read = partial(self._manifests.read, before_deletion=True)
        evidence, owner_from = self._evidence.snapshot(), self._root.owner_from
        describer = Describer(
            protections,
            above or {},
            around.result(),
            read,
            evidence,
            owner_from,
            self.layout,
            Wholes(self.layout, protections) if above else None,
        )
        return await _describe_all(describer, found, outer.tallies)

    async def count(
        self, folders: Sequence[str], collect: Collector | None = None, *, uploads: bool = True
    ) -> Mapping[str, Tally]:
        """What is in these folders, without reading anything."""
        sink = Recount(folders, collect)
        if folders:
            await self._fill(sink, folders, uploads=uploads, afresh=collect is not None)
        doubt = sink.tally("").doubt
        for tally in map(sink.tally, folders):
            tally.doubt = tally.doubt or doubt
        return sink.tallies

    async def _fill(
        self, sink: Recount, prefixes: Sequence[str], *, uploads: bool, afresh: bool = True
    ) -> None:
        walk = self.store.walk_afresh if afresh else self.store.walk
        async with task_group() as tasks:
            tasks.create_task(walk(prefixes, sink))
            if uploads:
                sink.add(await self._uploads(sink))


def _held_for_ever(runs: list[Run]) -> str | None:
    endless = ((r, p) for r in runs for p in r.pins if not p.is_explicit and p.until is None)
    return next((f'"{run.path}" stays: {pin.reason}' for run, pin in endless), None)


async def _describe_all(
    describer: Describer, found: Sequence[tuple[Place, Tally]], tallies: Mapping[str, Tally]
) -> list[Run]:
    return await each(lambda one: describer.describe(*one, tallies), found, RUNS_AT_ONCE)
