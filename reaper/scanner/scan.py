"""Lists a root and describes its runs: all of them as a stream, or known ones afresh."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from functools import partial

from reaper.config.settings import Root
from reaper.evidence.links.in_root import RootLinks
from reaper.evidence.witnesses import Evidence
from reaper.kinds.catalog import DEFAULT_KINDS, IDLE
from reaper.layouts.shards import Shard
from reaper.model.names import MARKER_PREFIX
from reaper.model.runs import Manifest, Place, Protection, Run
from reaper.scanner.batches import STRIPES
from reaper.scanner.cache import Cache
from reaper.scanner.describe import Describer
from reaper.scanner.hints import Hints
from reaper.scanner.idle import Idle
from reaper.scanner.manifests import ManifestReader
from reaper.scanner.outline import Outline
from reaper.scanner.protections import Protections, doubt
from reaper.scanner.recount import Collector, Recount, count, list_uploads, markers_above
from reaper.scanner.selection import Leftovers
from reaper.scanner.sorting import Sorter
from reaper.scanner.stream import Stream
from reaper.scanner.summary import ScanSummary
from reaper.scanner.surroundings import read_surroundings
from reaper.scanner.tally import Tally, TallySink
from reaper.scanner.wholes import Wholes
from reaper.stores.base import Store
from reaper.stores.entries import Entries, Entry
from reaper.util.paths import folders_above
from reaper.util.tasks import task_group


class Scanner:
    def __init__(self, root: Root, store: Store, evidence: Evidence, cache: Cache) -> None:
        self.store, self.layout = store, root.make_layout()
        self.watch: Callable[[Entries], None] | None = None  # sees all that is listed in runs
        # Whether to note the signs in a run, such as `.git`. Kinds are told by them.
        self.looks_into_runs = self.layout.recognises or root.kinds != DEFAULT_KINDS
        self.links = RootLinks(root, store)
        self._root, self._evidence, self._cache = root, evidence, cache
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
        as_of: float | None = None,
    ) -> None:
        """Give `take` the runs in the folders `under`, whole contexts at a time, but for those
        that `summary` calls divided.

        The scan waits while `take` does. A run is left unmeasured only if `is_kept` holds for what
        is known of it.
        """
        root, layout = self._root, self.layout
        finds_idle = IDLE in root.kinds
        summary.url, summary.counts_passed_over = self.store.url, not finds_idle
        if finds_idle and summary.unclaimed:
            summary.unclaimed.depth = layout.depth
        summary.keeps_reserved = root.max_hold is not None
        leftovers, unlisted, protections = Leftovers(), Recount([], None), self.protections()
        outline = Outline(self.store, layout, shard, leftovers)
        # Whether a directory is idle depends on all that is around it.
        widest = (folders_above(folder)[: layout.depth + 1][-1] for folder in under)
        async with task_group() as tasks:
            reading = tasks.create_task(read_surroundings(protections))
            listing = tasks.create_task(self._uploads(unlisted))
            await outline.read(list(set(widest)) if finds_idle else under, listing)
        around = reading.result() + ([doubt(why)] if (why := unlisted.tally("").doubt) else [])
        protections.put_on(any_run := Run(Place(""), 0), around)
        summary.paused, summary.is_published = any_run.paused, outline.has_policy
        users = (one for one in around if one.user is not None and one.kind != "doubt")
        summary.users_marker = next((one.pin.key for one in users), None)
        summary.note(leftovers)
        if layout.anywhere:
            summary.divided.update(folder[:-1] for folder in outline.tallies)
        found_any, asked = False, set(under)
        on_the_way = {outer for folder in under for outer in folders_above(folder)}

        async def give(runs: list[Run]) -> None:
            nonlocal found_any
            found_any |= bool(runs)
            summary.see(runs)
            await take(runs)

        def is_wanted(place: Place) -> bool:
            is_near = place.folder in on_the_way or not asked.isdisjoint(folders_above(place.path))
            return is_near and (not shard or shard.owns(layout, place.path))

        def sorter(folders: list[str]) -> Sorter:
            sink = Sorter(layout, self.store, folders, looks_into_runs=self.looks_into_runs)
            sink.watch = self.watch
            if is_kept and self.store.is_remote:
                sink.hints = Hints(self.store, self._cache)
            return sink

        describer = self._describer(protections, outline.tallies, around, self._manifests.read)
        stream = Stream(
            self.store,
            layout,
            summary,
            describer,
            listing.result(),
            sorter=sorter,
            take=give,
            is_kept=is_kept,
            is_wanted=is_wanted,
            measure=self.measure,
            idle=Idle(root, layout, self.store.clock.now(), as_of) if finds_idle else None,
        )
        await stream.take_loose(describer, leftovers, {})
        await stream.scan(outline.folders, outline.tallies, STRIPES)
        if any_run.doubt and not found_any:
            summary.problems.append(any_run.doubt)

    def _describer(
        self,
        protections: Protections,
        outer: Mapping[str, Tally],
        around: list[Protection],
        read: Callable[[Entry], Awaitable[Manifest]],
    ) -> Describer:
        """Wholes show only in the tallies of the directories above, so it needs `outer`."""
        evidence = self._evidence.snapshot()
        wholes = Wholes(self.layout, protections) if outer else None
        return Describer(
            protections, outer, around, read, evidence, self._root, self.layout, wholes
        )

    async def _uploads(self, sink: TallySink) -> Entries:
        if self._root.list_uploads:
            return await list_uploads(self.store, sink)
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
        folders, protections = [p.folder for p in places if not p.is_file], self.protections()
        markers = markers_above([place.folder for place in places])
        sink = outer = Recount(folders, collect)
        sink.watch, uploads = self.watch, uploads and self._root.list_uploads
        async with task_group() as tasks:
            around = tasks.create_task(read_surroundings(protections))
            if any("/" + MARKER_PREFIX in folder for folder in folders):
                # Such a run is itself among the markers of the directory around it.
                outer = Recount([], None)
                tasks.create_task(self.store.walk_afresh(markers, outer))
                await sink.add_prefixes(self.store, folders, uploads=uploads)
                outer.tally("").doubt = outer.tally("").doubt or sink.tally("").doubt
            else:
                await sink.add_prefixes(self.store, [*folders, *markers], uploads=uploads)
        await sink.add_files(self.store, {p.path: p.folder for p in places if p.is_file})
        found = [(place, sink.tally(place.folder)) for place in places]
        for path, newest in (dates or {}).items():
            tally = sink.tally(path + "/")
            tally.newest = max(tally.newest, newest)
        read = partial(self._manifests.read, before_deletion=True)
        describer = self._describer(protections, above or {}, around.result(), read)
        return await describer.describe_all(found, outer.tallies)

    async def testimony(self, runs: Sequence[Run]) -> list[Run]:
        """These runs with what the witnesses say of them now. Nothing is listed."""
        evidence = self._evidence.snapshot()
        return [await evidence.about(run) for run in runs]

    async def count(
        self, folders: Sequence[str], collect: Collector | None = None, *, uploads: bool = True
    ) -> Mapping[str, Tally]:
        """`count` with the root's uploads. It goes past the caches only to `collect` keys."""
        uploads, afresh = uploads and self._root.list_uploads, collect is not None
        return await count(self.store, folders, collect, uploads=uploads, afresh=afresh)
