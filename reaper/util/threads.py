"""Calls that may never return, as on a dead mount.

Each gets a daemon thread of its own, so one that is stuck holds up no other call, nor the exit.
Stores use `asyncio.to_thread` instead: the daemon waits for those calls before it sweeps again,
while a command leaves them behind too.
"""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, TypeVar
from weakref import WeakSet

T = TypeVar("T")

PATIENCE_SECONDS = 2.0  # for one item of `each_that_answers`
MOST_IN_POOL = 2048  # threads, which start only as the stores' limiters admit calls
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
_with_many_threads: WeakSet[asyncio.AbstractEventLoop] = WeakSet()


def allow_many_threads(pool: ThreadPoolExecutor | None = None) -> None:
    """A loop's own pool has only a few for each core. The first call for a loop decides."""
    if (loop := asyncio.get_running_loop()) not in _with_many_threads:
        _with_many_threads.add(loop)
        loop.set_default_executor(pool or ThreadPoolExecutor(MOST_IN_POOL, "reaper"))


def run_command(work: Awaitable[T]) -> T:
    """As `asyncio.run`, which would wait for ever for a call that is stuck."""

    async def main() -> T:
        allow_many_threads(THREADS)
        return await work

    return asyncio.run(main())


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
