"""Calls that may never return, as on a dead mount.

Each gets a daemon thread of its own, so one that is stuck holds up no other call, nor the exit.
Stores use `asyncio.to_thread` instead: the daemon waits for those calls before it sweeps again.
"""

import asyncio
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")

PATIENCE_SECONDS = 2.0  # for one item of `each_that_answers`
MOST_STUCK = 5  # items. After so many, the remaining ones are left out too


class _DaemonThreads(ThreadPoolExecutor):
    def submit(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        outcome: Future[T] = Future()
        outcome.set_running_or_notify_cancel()

        def deliver() -> None:
            try:
                outcome.set_result(function(*args, **kwargs))
            except asyncio.CancelledError as error:
                # One that leaks out of the call's own event loop must not cancel whoever waits.
                outcome.set_exception(OSError(error))
            except BaseException as error:
                outcome.set_exception(error)

        threading.Thread(target=deliver, name="reaper", daemon=True).start()
        return outcome


THREADS = _DaemonThreads()


async def in_thread(function: Callable[..., T], *args: Any, timeout: float | None = None) -> T:
    """Raises TimeoutError, and leaves the call behind."""
    return await asyncio.wait_for(asyncio.wrap_future(THREADS.submit(function, *args)), timeout)


def each_that_answers(work: Callable[[T], None], items: Iterable[T], stuck: set[T]) -> None:
    """`work` on each item, but for those that raise OSError or do not answer.

    The caller keeps `stuck`, so that an item is not tried again until it has answered.
    """
    queue, done = iter([item for item in items if item not in stuck]), 0

    def go_on() -> None:
        nonlocal done
        for item in queue:
            stuck.add(item)
            with suppress(OSError):
                work(item)
            stuck.discard(item)
            done += 1

    for _ in range(MOST_STUCK):
        before, call = -1, THREADS.submit(go_on)
        while done > before:
            before = done
            if wait([call], PATIENCE_SECONDS).done:
                return call.result()
