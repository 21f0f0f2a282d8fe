"""Lists a root and describes its runs: all of them, or known ones afresh."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import takewhile

from reaper.errors import StoreError
from reaper.logs import log
from reaper.runs import RESERVED, Place, Run, folders_above, is_pin
from reaper.scanner.describe import Describer, ManifestCache, Surroundings
from reaper.scanner.discovery import Discovery
from reaper.scanner.evidence import Evidence
from reaper.scanner.layouts import Layout, Shard
from reaper.scanner.tally import Census, Tally
from reaper.stores.base import Entries, Store
from reaper.tasks import each, task_group

READERS = 96
Collector = Callable[[str, Entries], None]  # takes a run's folder and some of its entries


@dataclass
class Scan:
    runs: list[Run]
    paused: bool
    passed_over: int
    problems: list[str]


class Scanner:
    def __init__(
        self, store: Store, layout: Layout, evidence: Evidence, manifests: ManifestCache
    ) -> None:
        self.store, self.layout = store, layout
        self._evidence, self._manifests = evidence, manifests
        self.watch: Callable[[Entries], None] | None = None  # sees all that a scan lists

    async def scan(
        self,
        is_kept: Callable[[Run], bool] | None = None,
        *,
        shard: Shard | None = None,
        under: Sequence[str] = ("",),
    ) -> Scan:
        """The runs in the folders `under`, none of which may lie inside a context or a run.

        A run is left unmeasured only if `is_kept` holds for what is known of it.
        """
        census = Discovery(self.layout)
        around = await self._prepare(census)
        describer = Describer(
            self.store, census.tallies, around, self._manifests, self._evidence.look()
        )

        async def judge_early(place: Place, tally: Tally) -> bool:
            return bool(is_kept and is_kept(await describer.describe(place, tally)))

        census.is_kept = judge_early if is_kept else None
        folders = await self._own_folders(under, shard, census) if shard else under
        await self.store.walk([*folders, *_markers_above(under)], census)
        found = census.finish()
        for folder in found.passed_over:
            log.debug("passed_over", root=self.store.url, directory=folder[:-1])
        if shard:
            found.runs = [run for run in found.runs if shard.owns(self.layout, run[0].path)]
        runs = await each(lambda run: describer.describe(*run), found.runs, READERS)
        hasty = [r for r in runs if not (r.measured or r.doubt or (is_kept and is_kept(r)))]
        problems = found.problems + ([around.doubt] if around.doubt and not runs else [])
        runs = await self.measure(runs, hasty)
        return Scan(runs, around.paused, len(found.passed_over), problems)

    async def _prepare(self, census: Census) -> Surroundings:
        census.watch = self.watch
        async with task_group() as tasks:
            around = tasks.create_task(Surroundings.read(self.store))
            tasks.create_task(self._add_uploads(census))
        return around.result()

    async def _add_uploads(self, census: Census) -> None:
        try:
            census.add(await self.store.uploads())
        except StoreError as error:
            census.fail("", str(error))

    async def _own_folders(self, under: Sequence[str], shard: Shard, census: Census) -> list[str]:
        """Go down level by level to the contexts, so that a shard lists none but its own."""
        own = []

        async def visit(folder: str) -> None:
            names = folder.split("/")[:-1]
            if not self.layout.fits(names):
                return
            if self.layout.unit(names) is not None:
                own.extend([folder] if shard.owns(self.layout, folder[:-1]) else [])
                return
            try:
                files, folders = await self.store.level(folder)
            except StoreError as error:
                return census.fail(folder, str(error))
            census.add(files)
            own.extend(inner for inner in folders if is_pin(inner[len(folder) : -1]))
            await each(visit, folders, READERS)

        await each(visit, under, READERS)
        return own

    async def measure(self, runs: list[Run], some: Collection[Run]) -> list[Run]:
        """`runs`, with `some` of them listed again, whole."""
        if not some:
            return runs
        fresh = await self.look_again([run.place for run in some])
        by_path = {run.path: run for run in fresh}
        return [by_path.get(run.path, run) for run in runs]

    async def look_again(
        self, places: Sequence[Place], collect: Collector | None = None
    ) -> list[Run]:
        """These runs as they are now, whole and with fresh evidence."""
        folders = [place.folder for place in places]
        census = _Recount(folders, collect)
        async with task_group() as tasks:
            tasks.create_task(self.store.walk([*folders, *_markers_above(folders)], census))
            around = await self._prepare(census)
        describer = Describer(
            self.store, census.tallies, around, self._manifests, self._evidence.look()
        )
        return await each(lambda p: describer.describe(p, census.tally(p.folder)), places, READERS)

    async def count(
        self, folders: Sequence[str], collect: Collector | None = None
    ) -> dict[str, Tally]:
        """What is in these folders, without reading anything."""
        if not folders:
            return {}
        census = _Recount(folders, collect)
        async with task_group() as tasks:
            tasks.create_task(self.store.walk(folders, census))
            tasks.create_task(self._add_uploads(census))
        for folder in folders:
            census.tally(folder).doubt = census.tally(folder).doubt or census.tally("").doubt
        return {folder: census.tallies[folder] for folder in folders}


def _markers_above(folders: Sequence[str]) -> set[str]:
    """The prefixes of the markers between the root and these folders."""
    return {outer + RESERVED for folder in folders for outer in folders_above(folder[:-1]) if outer}


class _Recount(Census):
    """Tallies known folders, whatever the layout."""

    def __init__(self, folders: Sequence[str], collect: Collector | None) -> None:
        super().__init__()
        self._folders, self._known, self._collect = sorted(folders), set(folders), collect

    def locate(self, key: str) -> tuple[str, str | None]:
        folder = self._folders[bisect_right(self._folders, key) - 1]
        if key.startswith(folder):
            return folder, folder
        # A folder named like a pin holds for the directory that it is in.
        names = takewhile(lambda name: not is_pin(name), key.split("/")[:-1])
        return "".join(name + "/" for name in names), None

    def take(self, folder: str, entries: Entries) -> None:
        super().take(folder, entries)
        if self._collect and folder in self._known:
            self._collect(folder, entries)

    async def wants(self, folder: str) -> bool:
        return True
