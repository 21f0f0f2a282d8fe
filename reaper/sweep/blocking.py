"""Runs a sweep or a restore for a caller that is not asynchronous, or whose event loop is busy."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from reaper.config.settings import Config
from reaper.model.reports import Report
from reaper.sweep.hooks import Hooks
from reaper.sweep.pipeline import sweep
from reaper.sweep.scope import Scope

T = TypeVar("T")


def sweep_in_thread(config: Config, scope: Scope) -> Report:
    """An interrupt stops the sweep as a signal stops the command, and is raised after that."""
    return block_on(lambda stop: sweep(config, scope, Hooks(stop=stop)))


def block_on(start: Callable[[asyncio.Event], Coroutine[Any, Any, T]]) -> T:
    """An interrupt sets the event that `start` is given, and is raised once the work has ended."""
    stop = asyncio.Event()
    # A loop from a factory is not made the caller's current one.
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    loop = runner.get_loop()

    def work() -> T:
        with runner:
            return runner.run(start(stop))

    with ThreadPoolExecutor(1, "reaper") as thread:
        try:
            return thread.submit(work).result()
        finally:
            with suppress(RuntimeError):  # the loop is closed once the work has ended
                loop.call_soon_threadsafe(stop.set)
