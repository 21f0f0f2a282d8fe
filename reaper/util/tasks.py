"""Ways to run coroutines, none of which leaves one running after an error."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import asynccontextmanager
from itertools import islice
from typing import Any, Generic, TypeVar

from reaper.errors import Doubt

T = TypeVar("T")
R = TypeVar("R")


class _TaskGroup(asyncio.TaskGroup):
    def create_task(self, coro: Any, **options: Any) -> asyncio.Task[Any]:
        """Cancellation takes a turn of the loop to reach the tasks of an inner group. If one adds
        to this group meanwhile, it is cancelled there, and does not fail."""
        try:
            return super().create_task(coro, **options)
        except RuntimeError as error:
            if "shutting down" not in str(error):
                raise
            coro.close()
            raise asyncio.CancelledError from None


@asynccontextmanager
async def task_group() -> AsyncIterator[asyncio.TaskGroup]:
    """A TaskGroup that raises its first error as it is, so callers can catch it by type."""
    task = asyncio.current_task()
    cancellations = task.cancelling() if task else 0
    try:
        async with _TaskGroup() as group:
            yield group
    except ExceptionGroup as errors:
        # Python 3.11 can leave the request by which the group woke this task, which `to_its_end`
        # would take for a stop.
        if task and task.cancelling() > cancellations:
            task.uncancel()
        raise errors.exceptions[0] from errors.exceptions[0].__cause__


async def each(work: Callable[[T], Awaitable[R]], items: Iterable[T], at_once: int) -> list[R]:
    """`work` on every item, results in order. Items are drawn only as there is room."""
    results: dict[int, R] = {}
    async with task_group() as group:
        group.create_task(_worker(group, work, enumerate(items), results, at_once - 1))
    return [results[index] for index in range(len(results))]


async def _worker(
    group: asyncio.TaskGroup,
    work: Callable[[T], Awaitable[R]],
    queue: Iterator[tuple[int, T]],
    results: dict[int, R],
    more: int,
) -> None:
    """Each starts the next, so work that never waits costs only two tasks. As a closure it would
    refer to itself, and every result would wait for the collector."""
    for index, item in queue:
        if more > 0:
            group.create_task(_worker(group, work, queue, results, more - 1))
            more = 0
        results[index] = await work(item)


async def to_its_end(work: Awaitable[None], grace: float) -> None:
    """Await `work`. If the caller is or gets cancelled, it still has `grace` seconds to finish."""
    caller, task = asyncio.current_task(), asyncio.ensure_future(work)
    try:
        if not (caller and caller.cancelling()):
            await asyncio.wait([task])
    finally:
        try:
            await asyncio.wait([task], timeout=grace)
        finally:
            finished = not task.cancel()
    if finished:
        task.result()


async def until_stopped(work: Awaitable[object], stop: asyncio.Event, grace: float) -> bool:
    """Await `work`, but cancel it `grace` seconds after `stop` is set. True if it finished."""
    try:
        async with task_group() as tasks, asyncio.timeout(None) as deadline:

            async def watch() -> None:
                await stop.wait()
                deadline.reschedule(asyncio.get_running_loop().time() + grace)

            watcher = tasks.create_task(watch())
            try:
                await work
            finally:
                watcher.cancel()
    except TimeoutError:
        if not deadline.expired():
            raise
        return False
    return True


class Once(Generic[T]):
    """Gives all callers the outcome of one fetch, be it an answer or a doubt."""

    def __init__(self, fetch: Callable[[], Awaitable[T]]) -> None:
        self._fetch = fetch
        self._lock = asyncio.Lock()
        self._outcome: tuple[T] | Doubt | None = None  # in a tuple, since an answer may be None

    async def get(self) -> T:
        if self._outcome is None:
            async with self._lock:
                if self._outcome is None:
                    try:
                        self._outcome = (await self._fetch(),)
                    except Doubt as doubt:
                        self._outcome = doubt
        if isinstance(self._outcome, Doubt):
            # Raising one instance for every run would grow its traceback each time.
            raise Doubt(str(self._outcome)) from self._outcome
        return self._outcome[0]


class Latest(Generic[T]):
    """Fetches again and again, one at a time. All who ask during one fetch share the next."""

    def __init__(self, fetch: Callable[[], Awaitable[T]]) -> None:
        self._fetch, self._outcome, self._turn = fetch, Once(fetch), asyncio.Lock()
        self._began = -math.inf
        self.seconds = 0.0  # that the latest took

    async def get(self, max_age: float = 0) -> T:
        """The outcome of a fetch that began at most so long ago."""
        asked = time.monotonic()
        async with self._turn:
            if self._began > asked - max_age:
                return await self._outcome.get()
            self._outcome, self._began = Once(self._fetch), time.monotonic()
            try:
                return await self._outcome.get()
            finally:
                self.seconds = time.monotonic() - self._began


def in_parts(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    while part := list(islice(rest, size)):
        yield part
