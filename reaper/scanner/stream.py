"""One scan: lists a root's folders batch by batch, and gives out their runs as it goes."""

import math
from bisect import bisect_left
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass

from reaper.errors import StoreError
from reaper.kinds.catalog import BY_AGE, LOOSE
from reaper.kinds.signs import NO_SIGNS
from reaper.kinds.wholes import wholes_in
from reaper.layouts.template import Layout
from reaper.layouts.walk import Step
from reaper.model.runs import Place, Run
from reaper.scanner.batches import BATCH_RUNS, Batches
from reaper.scanner.describe import Describer
from reaper.scanner.idle import Area, Candidate, Idle, handed_over, sort_runs
from reaper.scanner.loose import date_together, loose_places
from reaper.scanner.own_directories import own_directories
from reaper.scanner.recount import tally_files
from reaper.scanner.selection import Leftovers, Selection, Visit
from reaper.scanner.sorting import Sorter
from reaper.scanner.summary import ScanSummary
from reaper.scanner.tally import Tally
from reaper.stores.base import Store
from reaper.stores.entries import Entries
from reaper.util.paths import end_of, folders_above, parent_of
from reaper.util.tasks import each, in_parts

Tallies = Mapping[str, Tally]  # by folder


@dataclass
class Stream:
    store: Store
    layout: Layout
    summary: ScanSummary
    describer: Describer  # it knows the directories of the outline
    uploads: Entries
    sorter: Callable[[list[str]], Sorter]
    take: Callable[[list[Run]], Awaitable[None]]
    is_kept: Callable[[Run], bool] | None
    is_wanted: Callable[[Place], bool]  # of what is found beside the folders that were asked for
    measure: Callable[[list[Run], list[Run]], Awaitable[list[Run]]]
    idle: Idle | None

    async def scan(self, folders: list[str], outer: Tallies, at_once: int) -> dict[str, Area]:
        """`outer` has the tallies of the directories above them.

        Returns the areas of those that may yet turn out to lie in an idle directory.
        """
        describer, batches = self.describer.below(outer), Batches(folders)
        share, areas = max(1, at_once // max(1, len(folders))), dict[str, Area]()

        async def scan_batch(some: list[str]) -> None:
            found, runs, sink = await self._list(describer, some)
            batches.learn(len(some), runs, sink.directories)
            later = sorted(found.leftovers.later)
            parents = {parent_of(folder) for folder in later}
            self.summary.divided.update(folder[:-1] for folder in parents)
            # What lies above `some` was listed before, and shows here only in part.
            inside = {f: t for f, t in sink.tallies.items() if f not in outer} if self.idle else {}
            above = {f for parent in parents for f in folders_above(parent)} & sink.tallies.keys()
            above_later = {f: sink.tallies[f] for f in above if f.startswith(tuple(some))}
            await self.take_loose(describer, found.leftovers, sink.tallies)
            tops = found.tops if self.idle else []
            if not self.idle:
                await self.take(runs)
                runs = []
            del sink, found  # or each level of postponed folders would keep a listing
            below = await self.scan(later, {**outer, **above_later}, share) if later else {}
            if self.idle:
                areas.update(await self._ascend(self.idle, tops, runs, below, {**outer, **inside}))

        await each(scan_batch, batches, at_once)
        return areas

    async def _list(
        self, describer: Describer, folders: list[str]
    ) -> tuple[Selection, list[Run], Sorter]:
        sink, is_kept, uploads = self.sorter(folders), self.is_kept, self.uploads

        async def judge_early(place: Place, tally: Tally) -> bool:
            return bool(is_kept and is_kept(await describer.describe(place, tally, sink.tallies)))

        sink.is_kept = judge_early if is_kept else None
        if self.idle:
            sink.recent = math.inf if self.summary.unclaimed else self.idle.recent
        for folder in folders if uploads.keys else ():
            keys = uploads.keys
            sink.add(uploads.cut(bisect_left(keys, folder), bisect_left(keys, end_of(folder))))
        await self.store.walk(folders, sink)
        sink.is_kept = None  # it refers to the sink, which would then wait for the collector
        await sink.confirm_signs(describer.outer)
        if self.idle and sink.postponed:
            await self.store.walk(sink.resume(), sink)
        self.summary.too_deep_for_auto = self.summary.too_deep_for_auto or sink.too_deep_for_auto
        found = Selection(self.layout, sink.tallies, sink.postponed, folders)
        runs = await describer.describe_all(found.runs, sink.tallies)
        for run, (place, tally) in zip(runs, found.runs, strict=True):
            if sink.hints and is_kept and not run.doubt and is_kept(run):
                sink.hints.remember(place.folder, tally)
        hasty = [r for r in runs if not (r.measured or r.doubt or (is_kept and is_kept(r)))]
        runs = await self.measure(runs, hasty)
        independent = await _independent(describer, runs, sink.tallies)
        if len(independent) < len(runs) or self.idle:
            named = {r.path for r in independent if r.kind in (None, *self.layout.kinds.named)}
            found.leftovers.passed_over += (r.place.folder for r in runs if r.path not in named)
        self.summary.note(found.leftovers)
        return found, independent, sink

    async def _ascend(
        self,
        idle: Idle,
        tops: list[Visit],
        runs: list[Run],
        below: dict[str, Area],
        tallies: Tallies,
    ) -> dict[str, Area]:
        """Go back up through a batch. Give out the runs of each directory that has no candidate
        above it, and return the areas of the others."""
        places = await own_directories(self.store, handed_over(tops, tallies, self.layout.depth))
        by_folder = {run.place.folder: run for run in runs}
        areas, final, waiting = {}, list[Run](), list(tops)
        for visit in waiting:  # which grows
            if (depth := visit.folder.count("/")) < self.layout.depth:
                waiting += visit.inside
                continue
            area = idle.area(visit, by_folder, below, places)
            self._charge(visit, by_folder)
            for candidate in (*area.idle, *area.idle_wholes):
                if candidate.above is None:
                    above = folders_above(candidate.folder[:-1])
                    candidate.above = {f: tallies[f] for f in above if f in tallies}
            if depth > self.layout.depth:
                areas[visit.folder] = area
                final += idle.free_runs(visit.folder, area)
            else:
                final += await self._runs_of(idle, area)
        for some in in_parts(final, BATCH_RUNS):
            await self._give(some)
        return areas

    def _charge(self, top: Visit, runs: Mapping[str, Run]) -> None:
        """Count for budgets all that is in no run so far."""
        waiting = [top]
        while waiting and (unclaimed := self.summary.unclaimed):
            folder, step, tally, inside = waiting.pop()
            is_run = folder in runs and runs[folder].kind in self.layout.kinds.named
            if not is_run and step is not Step.MISFIT:
                unclaimed.charge(tally.by_uid)
            waiting += inside

    async def _runs_of(self, idle: Idle, area: Area) -> list[Run]:
        async def describe(candidate: Candidate) -> list[Run]:
            place, above = idle.place(candidate.folder), candidate.above or {}
            place.inner = tuple(run.place for run in inner[place.folder])
            run = await self.describer.describe(place, candidate.tally, above)
            if not await _independent(self.describer, [run], above):
                return inner[place.folder]
            if self.summary.unclaimed:
                self.summary.unclaimed.charge(candidate.unclaimed, -1)
            return [run]

        found = [c for c in area.idle if not _is_in_whole(idle.place(c.folder), c.above or {})]
        free, inner = sort_runs(area.runs, found)
        return free + [run for runs in await each(describe, found, 32) for run in runs]

    async def take_loose(self, describer: Describer, met: Leftovers, tallies: Tallies) -> None:
        """Give out the loose files of the directories that were met."""
        for folder in met.with_files if LOOSE in self.layout.kinds.named else ():
            if folder.count("/") != self.layout.depth - 1:
                continue
            try:
                places = await loose_places(self.store, self.layout, folder)
                if not places or _is_in_whole(places[0], {**tallies, **describer.outer}):
                    continue
                names = {place.path: place.folder for place in places}
                files = date_together(await tally_files(self.store, names))
                found = ((p, files[p.folder]) for p in places if p.folder in files)
                for some in in_parts((one for one in found if self.is_wanted(one[0])), BATCH_RUNS):
                    runs = await describer.describe_all(some, tallies)
                    await self._give(await _independent(describer, runs, tallies))
            except StoreError as error:
                self.summary.problems.append(f"files in {folder} may be missed: {error}")

    async def _give(self, runs: list[Run]) -> None:
        """For runs that come apart from others in their contexts."""
        named = self.layout.kinds.named
        runs = [run for run in runs if run.kind in named and self.is_wanted(run.place)]
        self.summary.divided.update(run.place.context for run in runs)
        for run in runs if self.summary.unclaimed else ():
            if self.summary.unclaimed and run.kind in BY_AGE:
                self.summary.unclaimed.leave_out(run)
        await self.take(runs)


async def _independent(describer: Describer, runs: Sequence[Run], tallies: Tallies) -> list[Run]:
    return [run for run in runs if run.doubt or not await describer.is_part(run, tallies)]


def _is_in_whole(place: Place, tallies: Tallies) -> bool:
    """Only those below the root count. One that holds the root is a fault of the configuration."""
    for folder in folders_above(place.path)[1:]:
        name = place.path[len(folder) :].partition("/")[0]
        signs = tallies[folder].signs if folder in tallies else NO_SIGNS
        for whole in wholes_in(signs):
            if whole.has_part(name) and not (whole.only_signs and place.is_file):
                return True
    return False
