"""Work that may never return, as on a dead mount, kept apart from everything else."""

import asyncio
import ctypes
import gc
import importlib
import os
import sys
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, Generic, NoReturn, TypeVar

from reaper.config import Config
from reaper.stores.urls import scheme_of

T = TypeVar("T")

_MODULES = {"s3": "reaper.stores.s3", "gs": "reaper.stores.gcs"}
_MALLOC_TRIM = getattr(ctypes.CDLL(None), "malloc_trim", None)
_M_ARENA_MAX = -8


class Apart(Generic[T]):
    """Runs a coroutine in a thread of its own, with its own event loop and pool of threads."""

    def __init__(self, work: Callable[[asyncio.Event], Coroutine[Any, Any, T]]) -> None:
        """`work` is given the event that `stop` sets. Needs a running loop."""
        self._home = asyncio.get_running_loop()
        self._loop = asyncio.new_event_loop()
        self._stop = asyncio.Event()
        self.stopped = False
        self.result: asyncio.Future[T] = self._home.create_future()
        # Later than the result if the work gave up on a call that still holds a thread.
        self.ended = asyncio.Event()
        threading.Thread(target=self._run, args=(work,), daemon=True).start()

    def stop(self) -> None:
        self.stopped = True
        _tell(self._loop, self._stop.set)

    def _run(self, work: Callable[[asyncio.Event], Coroutine[Any, Any, T]]) -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                try:
                    _tell(self._home, self._give, runner.run(work(self._stop)), None)
                except (Exception, asyncio.CancelledError) as error:
                    _tell(self._home, self._give, None, error)
            _release_memory()
        finally:
            _tell(self._home, self.ended.set)

    def _give(self, value: T, error: BaseException | None) -> None:
        if self.result.cancelled():
            return
        if error is None:
            self.result.set_result(value)
        else:
            # A cancellation that leaks out of the work must not cancel whoever waits for it.
            self.result.set_exception(error if isinstance(error, Exception) else OSError(error))


def _release_memory() -> None:
    """A store's client is all cycles, and glibc holds on to what each thread has freed."""
    gc.collect()
    if _MALLOC_TRIM:
        _MALLOC_TRIM(0)


def share_one_heap() -> None:
    """glibc gives threads heaps of their own, and trims only the first one's end."""
    if _MALLOC_TRIM:
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def _tell(loop: asyncio.AbstractEventLoop, callback: Callable[..., None], *values: object) -> None:
    with suppress(RuntimeError):  # the loop has closed
        loop.call_soon_threadsafe(callback, *values)


def import_stores(config: Config) -> None:
    """Threads that import the same packages at once can find them half made."""
    for url in (config.audit_log, *(root.url for root in config.roots)):
        if module := _MODULES.get(scheme_of(url)):
            importlib.import_module(module)


def leave(status: int) -> NoReturn:
    """End the process now. An ordinary exit waits for every thread of a pool, stuck or not."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):
            stream.flush()
    os._exit(status)
