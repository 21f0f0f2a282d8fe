"""The daemon's main loop. It touches no disk or bucket, so it always answers a signal."""

import asyncio
import gc
import logging
import signal
import time
from collections.abc import Callable
from contextlib import suppress

from prometheus_client import Gauge, ProcessCollector

from reaper.audit.log import open_audit_log
from reaper.config.schedule import parse_schedule
from reaper.config.settings import Config
from reaper.daemon.systemd import SystemdNotifier
from reaper.daemon.timetable import Timetable
from reaper.daemon.worker import Worker
from reaper.errors import ConfigError, ReaperError
from reaper.metrics.collector import Metrics
from reaper.metrics.endpoint import Endpoint
from reaper.stores import load_store
from reaper.util.logs import log
from reaper.util.tasks import task_group, until_stopped
from reaper.util.threads import in_thread
from reaper.util.units import format_time, plural
from reaper.util.urls import scheme_of

STOP_SECONDS = 8.5  # a sweep that can still act ends within 7
LOAD_SECONDS = 60
BEAT_SECONDS = 5
SILENT_SECONDS = 60  # without a beat, after which /healthz fails


async def serve(load: Callable[[], Config]) -> None:
    """Sweep on schedule until SIGTERM or SIGINT. Raises ReaperError if it cannot start."""
    stop, reload = asyncio.Event(), asyncio.Event()
    for number, event in ((signal.SIGTERM, stop), (signal.SIGINT, stop), (signal.SIGHUP, reload)):
        asyncio.get_running_loop().add_signal_handler(number, event.set)
    logging.getLogger().addHandler(_LibraryLogs(logging.WARNING))
    logging.captureWarnings(True)
    daemon = Daemon(load)
    try:
        await until_stopped(daemon.run(reload), stop, grace=0)
        log.info("stopping")
    finally:
        await daemon.close()
    log.info("stopped")


class _LibraryLogs(logging.Handler):
    """What libraries report is redacted, and is JSON, like the rest of the log."""

    def emit(self, record: logging.LogRecord) -> None:
        log.warning("library", logger=record.name, message=self.format(record))


class Daemon:
    def __init__(self, load: Callable[[], Config]) -> None:
        self._load = load
        self._status = ""
        self._beat = time.monotonic()
        self._workers: dict[str, Worker] = {}
        self._systemd = SystemdNotifier()
        self._metrics = Metrics()
        self._timetable = Timetable(self._due)
        registry = self._metrics.registry
        self._endpoint = Endpoint(registry, lambda: time.monotonic() - self._beat < SILENT_SECONDS)
        ProcessCollector(registry=registry)
        self._refused = Gauge(
            "reaper_reload_failed", "1 if the last reload was refused.", registry=registry
        )

    async def run(self, reload: asyncio.Event) -> None:
        await self._configure()
        gc.freeze()  # so that the collection after each sweep passes over the imported modules
        self._systemd.send(ready=1, status=self._status)
        log.info("started", message=self._status)
        async with task_group() as tasks:
            tasks.create_task(self._keep_beating())
            while await reload.wait():
                reload.clear()
                await self._reload()

    async def close(self) -> None:
        self._systemd.send(stopping=1)
        self._timetable.close()
        for worker in self._workers.values():
            worker.configure(None)
        deadline = asyncio.get_running_loop().time() + STOP_SECONDS
        for root, worker in self._workers.items():
            try:
                async with asyncio.timeout_at(deadline):
                    await worker.recorded()
            except TimeoutError:
                message = "the sweep did not stop in time. A later one finishes what it began"
                log.error("stuck", root=root, message=message)

    async def _due(self, root: str) -> None:
        with suppress(KeyError):  # a reload has just removed it
            self._workers[root].request()

    async def _keep_beating(self) -> None:
        watchdog = self._systemd.watchdog_seconds
        while True:
            self._timetable.look_at_clock()
            self._beat = time.monotonic()
            if watchdog:
                self._systemd.send(watchdog=1)
            await asyncio.sleep(min(BEAT_SECONDS, watchdog / 3 or BEAT_SECONDS))

    async def _reload(self) -> None:
        self._systemd.send(reloading=1, monotonic_usec=time.monotonic_ns() // 1000)
        try:
            await self._configure()
        except Exception as error:  # the old configuration is better than none
            cause = error if isinstance(error, ReaperError) else repr(error)
            self._refused.set(1)
            self._systemd.send(ready=1, status=f"{self._status}. Reload refused: {cause}")
            log.error("reload_refused", message=f"{cause} (the old configuration stays in force)")
        else:
            self._refused.set(0)
            self._systemd.send(ready=1, status=self._status)
            log.info("reloaded", message=self._status)

    async def _configure(self) -> None:
        """Take on the configuration as it is now, all of it or none."""
        try:
            config = await in_thread(asyncio.run, self._read(), timeout=LOAD_SECONDS)
        except TimeoutError:
            raise ConfigError(
                f"the configuration did not load within {LOAD_SECONDS} s. "
                "Check the mounts of the file, its roots and the audit log"
            ) from None
        schedules = {r.location: parse_schedule(r.schedule, config.timezone) for r in config.roots}
        self._endpoint.move(config.metrics)
        self._metrics.watch(schedules)
        for location in self._workers.keys() - schedules:
            self._workers[location].configure(None)
            # A busy one stays, so that no sweep overlaps it if its root comes back.
            if not self._workers[location].busy:
                del self._workers[location]
        for location, alone in _by_root(config).items():
            worker = self._workers.setdefault(location, Worker(location, self._metrics))
            worker.configure(alone, len(schedules))
        self._timetable.follow(schedules)
        for root in config.roots:
            following = format_time(self._timetable.next_time(root.location).timestamp())
            log.info("scheduled", root=root.location, schedule=root.schedule, next=following)
        self._status = f"Sweeping {plural(len(schedules), 'root')}" + " (dry run)" * config.dry_run

    async def _read(self) -> Config:
        config = self._load()
        config.require_rules()
        for url in config.urls:
            load_store(url)
        if not scheme_of(config.audit_log):  # a store may be down for now; a path is wrong for good
            async with open_audit_log(config.audit_log, {}, ""):
                pass
        return config


def _by_root(config: Config) -> dict[str, Config]:
    """For each root, just the settings that bear on its sweeps."""
    shared = {
        "audit_storage_options": config.audit_options if scheme_of(config.audit_log) else {},
        "audit_repeats": bool(config.audit_repeats),
        "timezone": "UTC",
        "metrics": None,
    }
    return {
        root.location: config.model_copy(
            update=shared | {"roots": (root.model_copy(update={"schedule": ""}),)}
        )
        for root in config.roots
    }
