"""What the world outside a root says about its runs: Slurm's queue, and reference sets."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Generic, TypeVar

from reaper.errors import Doubt
from reaper.scanner.references import ReferenceSets
from reaper.scanner.slurm import canonical_job_id, live_jobs

T = TypeVar("T")


class Evidence:
    """The outside evidence for one root. It holds plain data only, so it outlives event loops."""

    def __init__(
        self,
        root_url: str,
        *,
        slurm: bool,
        references: Sequence[str],
        storage_options: Mapping[str, Any],
        reference_storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        self._slurm = slurm
        self._sets = ReferenceSets(root_url, references, storage_options, reference_storage_options)

    def look(self) -> "Look":
        """A fresh view: none of its answers rests on anything seen before now."""
        return Look(self._slurm, self._sets)


class Look:
    """Asks each source when it is first needed, and at most once."""

    def __init__(self, slurm: bool, sets: ReferenceSets) -> None:
        self._live_jobs = _Once(live_jobs) if slurm else None
        self._referenced = _Once(sets.read)

    async def job_alive(self, job_id: str) -> bool | None:
        """Whether the job has yet to end; None if the root says `slurm = false`. Raises Doubt."""
        if self._live_jobs is None:
            return None
        return canonical_job_id(job_id) in await self._live_jobs.get()

    async def referenced_by(self, run_path: str) -> str | None:
        """The URL of a set that points into a run, given relative to the root. Raises Doubt."""
        return (await self._referenced.get()).set_for(run_path)


class _Once(Generic[T]):
    """Gives all callers the outcome of one fetch, be it an answer or a doubt."""

    def __init__(self, fetch: Callable[[], Awaitable[T]]) -> None:
        self._fetch = fetch
        self._lock = asyncio.Lock()
        self._outcome: T | Doubt | None = None

    async def get(self) -> T:
        if self._outcome is None:
            async with self._lock:
                if self._outcome is None:
                    try:
                        self._outcome = await self._fetch()
                    except Doubt as doubt:
                        self._outcome = doubt
        if isinstance(self._outcome, Doubt):
            # Raising one instance for every run would grow its traceback each time.
            raise Doubt(str(self._outcome)) from self._outcome
        return self._outcome
