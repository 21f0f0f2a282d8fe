"""Shares the directories of a tree out among many calls of `listing.scan`."""

from collections.abc import Awaitable, Callable, Sequence

from reaper.errors import StoreError
from reaper.stores.disk.listing import Job
from reaper.stores.entries import Sink
from reaper.util.tasks import task_group

MOST_JOBS = 256  # in one call


async def walk(
    prefixes: Sequence[str],
    sink: Sink,
    scan: Callable[[list[Job]], Awaitable[list[Job]]],
    at_once: int,
    *,
    asks_first: bool,
) -> None:
    """`scan` does some of its jobs, and returns the others with the new ones that it has found.

    If it `asks_first`, the sink may decline one of `prefixes` too.
    """
    # With each job, whether it is known to be wanted.
    pending = [((prefix, ""), not asks_first) for prefix in sorted(prefixes, reverse=True)]
    running = 0

    async def visit() -> None:
        nonlocal running
        while pending:
            taken = [pending.pop() for _ in range(min(MOST_JOBS, len(pending) // at_once + 1))]
            recruit()
            jobs = [
                job
                for job, is_wanted in taken
                if is_wanted or not job[0].endswith("/") or await sink.wants(job[0])
            ]
            try:
                rest = await scan(jobs) if jobs else []
            except StoreError as error:
                for prefix, _ in jobs:
                    sink.fail(prefix, str(error))
                continue
            given = set(jobs)
            pending.extend((job, job in given) for job in reversed(rest))
        running -= 1

    def recruit() -> None:
        """Each visitor starts the next, for as long as there is work for one."""
        nonlocal running
        if pending and running < at_once:
            running += 1
            tasks.create_task(visit())

    async with task_group() as tasks:
        recruit()
