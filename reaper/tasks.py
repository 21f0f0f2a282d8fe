"""Two ways to run coroutines side by side, neither of which leaves one running after an error."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


@asynccontextmanager
async def task_group() -> AsyncIterator[asyncio.TaskGroup]:
    """A TaskGroup that raises its first error as it is, so callers can catch it by type."""
    try:
        async with asyncio.TaskGroup() as group:
            yield group
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from errors.exceptions[0].__cause__


async def each(work: Callable[[T], Awaitable[R]], items: Iterable[T], at_once: int) -> list[R]:
    """`work` on every item, results in order. Items are drawn only as there is room."""
    results: dict[int, R] = {}
    queue = enumerate(items)
    workers = 1

    async def worker() -> None:
        nonlocal workers
        for index, item in queue:
            if workers < at_once:
                workers += 1
                group.create_task(worker())
            results[index] = await work(item)

    async with task_group() as group:
        group.create_task(worker())
    return [results[index] for index in range(len(results))]
