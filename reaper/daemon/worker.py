"""The sweeps of one root, one after another."""

import asyncio
import time
from concurrent.futures import Future

from reaper.config.settings import Config
from reaper.errors import ReaperError
from reaper.metrics.collector import Metrics
from reaper.model.reports import RootReport
from reaper.sweep.hooks import Hooks
from reaper.sweep.opening import RootCache
from reaper.sweep.pipeline import sweep
from reaper.sweep.scope import Scope
from reaper.util.logs import log
from reaper.util.process import release_memory
from reaper.util.threads import THREADS

MOST_PROBLEMS = 20  # logged for one sweep
STUCK_SECONDS = 60


class Worker:
    def __init__(self, location: str, metrics: Metrics) -> None:
        self._location, self._metrics = location, metrics
        self._config: Config | None = None
        self._caches: dict[str, RootCache] = {}
        self._scope = Scope(totals_only=True)
        self._due = False
        self._sweep: _Sweep | None = None
        self._task: asyncio.Task[None] | None = None

    @property
    def busy(self) -> bool:
        return self._task is not None and not self._task.done()

    def configure(self, config: Config | None, roots: int = 1) -> None:
        """Sweep the one root of `config` from now on, as one of `roots`; with None, nothing.

        A sweep under other settings is stopped, since it may delete what the new ones keep.
        """
        self._scope = Scope(totals_only=True, roots=roots)
        if config == self._config:
            return
        self._config, self._caches = config, {}
        if self._sweep and self._sweep.stop():
            self._due = True

    def request(self) -> None:
        """Sweep now, or once after the sweep under way, however often this is called."""
        self._due = True
        if not self.busy:
            self._task = asyncio.create_task(self._work())

    async def recorded(self) -> None:
        """Wait for the report of the sweep under way."""
        if self._sweep:
            await asyncio.wait([self._sweep.report])

    async def _work(self) -> None:
        while self._due and (config := self._config):
            self._due = False
            last = await self._sweep_once(config)
            if last and not (await asyncio.wait([last.ended], timeout=STUCK_SECONDS))[0]:
                # More sweeps would only add more stuck threads.
                message = "a call has not returned, and the next sweep waits. Check the mount"
                log.error("stuck", root=self._location, message=message)
                await asyncio.wait([last.ended])

    async def _sweep_once(self, config: Config) -> "_Sweep | None":
        """None if no thread could be started."""
        started = time.monotonic()
        try:
            self._sweep = _Sweep(config, self._scope, self._caches)
            report = await self._sweep.report
        except Exception as error:  # whatever it is, the next sweep may do better
            log.debug("unexpected_error", root=self._location, exc_info=True)
            problem = str(error) if isinstance(error, ReaperError) else f"unexpected {error!r}"
            report = RootReport(self._location, config.dry_run, problems=[problem])
            report.seconds = time.monotonic() - started
        finished, self._sweep = self._sweep, None
        self._metrics.record(report)
        for message in report.troubles()[:MOST_PROBLEMS]:
            log.error("problem", root=report.url, message=message)
        for message in report.notes:
            log.warning("note", root=report.url, message=message)
        return finished


class _Sweep:
    """One sweep, in a thread with its own event loop, where a dead mount holds up no other root."""

    def __init__(self, config: Config, scope: Scope, caches: dict[str, RootCache]) -> None:
        self._scope = scope
        self._stop, self._report = Future[None](), Future[RootReport]()
        self.report = asyncio.wrap_future(self._report)
        # Later than the report if the sweep gave up on a call that still holds a thread.
        self.ended = asyncio.wrap_future(THREADS.submit(self._run, config, caches))

    def stop(self) -> bool:
        """Whether it was still under way."""
        if not self._stop.done():
            self._stop.set_result(None)
        return not self.report.done()

    def _run(self, config: Config, caches: dict[str, RootCache]) -> None:
        with asyncio.Runner() as runner:
            try:
                self._report.set_result(runner.run(self._sweep(config, caches)))
            except (Exception, asyncio.CancelledError) as error:
                # A cancellation that leaks out of the sweep must not cancel the worker.
                self._report.set_exception(
                    error if isinstance(error, Exception) else OSError(error)
                )
        release_memory()

    async def _sweep(self, config: Config, caches: dict[str, RootCache]) -> RootReport:
        (root,) = config.roots
        if not caches:  # made here, since it may resolve paths
            caches[root.location] = RootCache(root)
        stop = asyncio.Event()
        asyncio.wrap_future(self._stop).add_done_callback(lambda _: stop.set())
        return (await sweep(config, self._scope, Hooks(stop=stop), caches)).roots[0]
