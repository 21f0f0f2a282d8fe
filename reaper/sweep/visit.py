"""One root's part in a sweep, whether or not it can be opened."""

from contextlib import AsyncExitStack, ExitStack, suppress
from dataclasses import replace

from reaper.config.settings import Root
from reaper.errors import NoRoom
from reaper.model.names import OWN_FOLDERS
from reaper.scanner.reads import why_reads_are_unseen
from reaper.scanner.scan import Scanner
from reaper.stores.parts import IsFilesystem
from reaper.sweep.assessment import Assessment
from reaper.sweep.cache_file import CacheFile
from reaper.sweep.hooks import Sweep
from reaper.sweep.notes import taken_note
from reaper.sweep.opening import RootCache, open_scanner, require_root
from reaper.sweep.publishing import refuse_if_published
from reaper.sweep.records import read_records
from reaper.sweep.results import Refused, Results
from reaper.sweep.root_sweep import RootSweep
from reaper.sweep.scope import Mode
from reaper.util.tasks import task_group, until_stopped
from reaper.warnings.health import tell_health


class Visit:
    """Call `stream`; or `open` and then `act`."""

    def __init__(self, sweep: Sweep, root: Root, cache: RootCache | None = None) -> None:
        self.results = Results(sweep, root)
        self._sweep, self._root, self._cache = sweep, root, cache or RootCache(root)
        self._cache_file = CacheFile(sweep.config, root, sweep.scope.shard)
        self._opened: RootSweep | None = None
        self._closing = ExitStack()

    async def stream(self) -> None:
        stop = self._sweep.hooks.stop
        async with AsyncExitStack() as stack:
            if not stop.is_set() and await until_stopped(self.open(stack), stop, grace=0):
                await self.act(self._sweep.mode)

    async def open(self, stack: AsyncExitStack) -> RootSweep | None:
        """The store stays open as long as `stack`. If it cannot be opened, the results say why."""
        sweep, root, cache = self._sweep, self._root, self._cache
        with self.results.catching():
            scanner = await stack.enter_async_context(open_scanner(root, cache, sweep.scope))
            await self._get_ready(scanner)
            sweep_id = sweep.audit.sweep_id if sweep.mode is Mode.DELETE else None
            records = await read_records(root, scanner, sweep.scope, sweep.mode, sweep_id)
            scope = (
                replace(sweep.scope, measure=True) if sweep.config.metrics_owners else sweep.scope
            )
            assessment = Assessment(root, scanner, scope, records)
            self._opened = RootSweep(sweep, assessment, self.results, cache.entries)
            stack.enter_context(self._closing).callback(self._opened.close)
        return self._opened

    async def _get_ready(self, scanner: Scanner) -> None:
        root, cache, store = self._root, self._cache, scanner.store
        deletes = self._sweep.mode is Mode.DELETE
        async with task_group() as tasks:
            if not cache.is_loaded:
                tasks.create_task(self._cache_file.load(cache.entries))
            if deletes and self._sweep.config.is_from_flags and not root.publishes:
                tasks.create_task(refuse_if_published(store))
            await require_root(root, scanner, cache, self._sweep.audit.mentions)
        cache.is_loaded = True
        if self._sweep.mode is not Mode.LOOK and (why := why_reads_are_unseen(root)):
            raise Refused(why)
        await store.identify(may_write=deletes)
        if deletes and root.max_hold is not None and isinstance(store, IsFilesystem):
            with suppress(NoRoom):
                self.results.report.notes += map(taken_note, await store.reserve(OWN_FOLDERS))

    async def act(self, mode: Mode) -> None:
        with self._closing:
            if self._opened:
                await self._opened.run(mode)
        # A plan covers too little of a root to say whether its sweeps work.
        is_whole = not (self._sweep.hooks.stop.is_set() or self._sweep.scope.filters)
        is_misuse = self.results.is_refused and self._sweep.config.is_from_flags
        if mode is Mode.DELETE and is_whole and not is_misuse:
            with self.results.catching():
                await self._tell_administrator()

    async def _tell_administrator(self) -> None:
        store = self._opened.scanner.store if self._opened else None
        config, shard, cache = self._sweep.config, self._sweep.scope.shard_name, self._cache
        cache.health = await tell_health(
            config, self._root, store, shard, self.results.report, cache.health
        )

    async def save_cache(self) -> None:
        if self._opened:
            notes_repeats = self._sweep.config.dry_run and self._sweep.config.audit_repeats is False
            await self._cache_file.save(self._cache.entries, however_small=notes_repeats)
