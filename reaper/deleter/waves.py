"""Gathers a root's deletions into waves as they come, and runs several at a time."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import NamedTuple, TypeVar

from reaper.deleter.context import DeletionContext
from reaper.deleter.recovery import LapsedNotices, UnfinishedDeletion, confirm_lapsed
from reaper.deleter.takeover import Takeover
from reaper.deleter.wave import Wave
from reaper.errors import AuditError, StoreError
from reaper.markers.notice import MAX_NOTICE_BYTES
from reaper.model.names import NOTICES
from reaper.model.results import RunResult
from reaper.model.verdicts import Verdict
from reaper.policy.links import linkers_first
from reaper.policy.reconfirm import stopped
from reaper.stores.base import Guard, Store
from reaper.stores.spare import remove_from_both, tidy_both
from reaper.util.logs import log
from reaper.util.tasks import each, task_group

T = TypeVar("T")

WAVE_RUNS = 1000
WAVE_OBJECTS = 50_000
WAVES_AT_ONCE = 24  # of which half are kept for folders that are about to run out of deletes
RUNS_AT_ONCE = 12_000  # about two seconds of CPU, so that there is work while some waves wait
# Of paths. A notice names each twice, at up to 12 bytes a character, and must stay readable.
WAVE_CHARACTERS = MAX_NOTICE_BYTES // 32
FIRST_WAVES = 8  # which start at once, so that even a short sweep gets to delete
LINGER_SECONDS = 1.0  # for which a wave that is not full waits for more runs
TAKEOVERS_AT_ONCE = 32


Removal = Callable[[Store, Guard], Awaitable[None]]


class Job(NamedTuple):
    verdicts: list[Verdict]
    make: Callable[[DeletionContext, str], Wave]  # given the name of its notice


@dataclass(eq=False)
class _Progress:
    """Of a wave that is under way."""

    folder: str  # at the top of the root, that of its first run
    runs: int
    objects: int
    deleted: int = 0

    @property
    def share_left(self) -> float:
        return max(0, 1 - self.deleted / max(1, self.objects))


class Deleter:
    """Every verdict that it is given ends as a result in `shared`, even if it is cancelled."""

    def __init__(
        self, shared: DeletionContext, tasks: asyncio.TaskGroup, stop: asyncio.Event
    ) -> None:
        self._shared, self._tasks, self._stop = shared, tasks, stop
        self._filling: list[Verdict] = []
        self._objects = self._characters = self._submitted = 0
        self._linger: asyncio.TimerHandle | None = None
        self._ready: list[list[Verdict]] = []
        self._running: list[_Progress] = []
        self._last: list[Verdict] = []  # on runs that go after those that link into them
        self._changed = asyncio.Event()
        self._audit_failed = self.has_written = False
        self._purges_notices = shared.root.purge_versions or bool(shared.root.trash_for)

    async def submit(self, verdicts: Sequence[Verdict]) -> None:
        """Returns once there is room for more. Neighbours should come together, so that one page
        lists many of them."""
        self._last += (verdict for verdict in verdicts if verdict.run.linkers)
        verdicts = [verdict for verdict in verdicts if not verdict.run.linkers]
        # A wave of several stretches takes longer to list, so only late and short ones wait.
        self._submitted += bool(verdicts)
        objects = sum(verdict.run.objects for verdict in verdicts)
        fullness = max(len(verdicts) / WAVE_RUNS, objects / WAVE_OBJECTS)
        goes_alone = verdicts and (self._submitted <= FIRST_WAVES or fullness >= 1 / 8)
        if goes_alone:
            self._flush()
        for verdict in verdicts:
            self._filling.append(verdict)
            self._objects += verdict.run.objects
            self._characters += len(verdict.run.path)
            if (
                len(self._filling) >= WAVE_RUNS
                or self._objects >= WAVE_OBJECTS
                or self._characters >= WAVE_CHARACTERS
            ):
                self._flush()
        if goes_alone:
            self._flush()
        elif self._filling and not self._linger:
            self._linger = asyncio.get_running_loop().call_later(LINGER_SECONDS, self._flush)
        await self._wait_while(
            lambda: sum(map(len, self._ready)) >= WAVE_RUNS or len(self._ready) >= WAVES_AT_ONCE
        )

    async def drain(self) -> None:
        """Wait until all that was submitted has its result."""
        self._flush()
        await self._wait_while(lambda: bool(self._running))
        self._last = linkers_first(self._last)
        while self._last:  # whatever their size, since runs that link to each other go together
            lengths = accumulate(len(verdict.run.path) for verdict in self._last[:WAVE_RUNS])
            count = max(1, sum(length <= WAVE_CHARACTERS for length in lengths))
            self._filling, self._last = self._last[:count], self._last[count:]
            self._flush()
            await self._wait_while(lambda: bool(self._running))

    def close(self) -> None:
        """Start nothing more. What has not begun is kept."""
        self._ready += [self._take_filling(), self._last]
        self._last = []
        while self._ready:
            self._leave(self._ready.pop())

    async def _wait_while(self, busy: Callable[[], bool]) -> None:
        while busy():
            self._changed.clear()
            await self._changed.wait()

    def _take_filling(self) -> list[Verdict]:
        if self._linger:
            self._linger.cancel()
        verdicts, self._filling, self._linger = self._filling, [], None
        self._objects = self._characters = 0
        return verdicts

    def _flush(self) -> None:
        verdicts = self._take_filling()
        for trashes in (False, True):
            if some := [verdict for verdict in verdicts if self._trashes(verdict) == trashes]:
                self._ready.append(some)
                self._start_waves()

    def _trashes(self, verdict: Verdict) -> bool:
        """A run that is one file always goes by way of the trash, if only for a moment."""
        return bool(self._shared.root.trash_for) or verdict.run.place.is_file

    def _start_waves(self) -> None:
        """A bucket throttles each prefix apart, so no folder should be without deletes. Its next
        wave starts, and lists, once less than one wave is left to delete there."""
        while self._ready and sum(wave.runs for wave in self._running) < RUNS_AT_ONCE:
            verdicts = min(self._ready, key=self._waves_left)
            if len(self._running) * (2 if self._waves_left(verdicts) >= 1 else 1) >= WAVES_AT_ONCE:
                return
            self._start(verdicts)
            self._ready = [other for other in self._ready if other is not verdicts]
            self._changed.set()

    def _waves_left(self, verdicts: list[Verdict]) -> float:
        """In the folder of these runs."""
        folder = _first_folder(verdicts)
        return sum(wave.share_left for wave in self._running if wave.folder == folder)

    def _start(self, verdicts: list[Verdict]) -> None:
        objects = sum(verdict.run.objects for verdict in verdicts)
        wave = _Progress(_first_folder(verdicts), len(verdicts), objects)
        shared = replace(self._shared, advance=partial(self._advanced, wave))
        kind = shared.trash.trashing if self._trashes(verdicts[0]) else Wave
        task = self._tasks.create_task(self._run(verdicts, partial(kind, shared, verdicts)))
        task.add_done_callback(partial(self._ended, wave))
        self._running.append(wave)

    def _advanced(self, wave: _Progress, objects: int) -> None:
        self._shared.advance(objects)
        wave.deleted += objects
        self._start_waves()

    def _ended(self, wave: _Progress, task: asyncio.Task[None]) -> None:
        self._running.remove(wave)
        self._changed.set()
        if not task.cancelled() and not task.exception():
            self._start_waves()

    async def _run(self, verdicts: list[Verdict], make: Callable[[str], Wave]) -> None:
        if self._stop.is_set() or self._audit_failed:
            return self._leave(verdicts)
        self.has_written = True
        try:
            await make(self._shared.rivals.new_name()).run()
        except AuditError as error:
            self._shared.problems += [] if self._audit_failed else [str(error)]
            self._audit_failed = True
        log.debug("wave_finished", root=self._shared.root.location, runs=len(verdicts))

    def _leave(self, verdicts: Iterable[Verdict]) -> None:
        for verdict in verdicts:
            self._shared.record(RunResult(stopped(verdict), "kept"))

    async def finish_old(self, lapsed: LapsedNotices) -> None:
        """Finish the deletions that were cut off, and remove the notices that mean nothing."""
        shared, store = self._shared, self._shared.scanner.store
        waiting = {old.notice.name: old for old in lapsed.unfinished}

        async def take_over(old: UnfinishedDeletion) -> None:
            del waiting[old.notice.name]
            await self._run(old.verdicts, partial(Takeover, shared, old))

        try:
            lapsed = await confirm_lapsed(store, lapsed, shared.audit.sweep_id)
            for some in _in_rounds(
                lapsed.unfinished, lambda old: {r.path for r in old.notice.runs}
            ):
                await each(take_over, some, TAKEOVERS_AT_ONCE)
            self.has_written |= bool(lapsed.litter)
            await remove_from_both(store, lapsed.litter)
        except StoreError as error:
            shared.problems.append(f"cannot take over unfinished deletions: {error}")
        finally:
            self._leave(verdict for old in waiting.values() for verdict in old.verdicts)

    async def run_all(self, jobs: list[Job], at_once: int) -> None:
        """Run waves of another kind, such as those that empty the trash."""
        waiting = dict(enumerate(jobs))

        async def run(number: int) -> None:
            job = waiting.pop(number)
            await self._run(job.verdicts, partial(job.make, self._shared))

        try:
            for some in _in_rounds(list(waiting), lambda n: {v.run.path for v in jobs[n].verdicts}):
                await each(run, some, at_once)
        finally:
            self._leave(verdict for job in waiting.values() for verdict in job.verdicts)

    async def tidy_records(self, folder: str, removals: Iterable[Removal]) -> None:
        """Remove spent files from one of Reaper's own folders, and then what it has left."""
        store, self._purges_notices = self._shared.scanner.store, True
        try:
            await each(lambda remove: remove(store, lambda: None), removals, WAVES_AT_ONCE)
            if not self._stop.is_set():
                await tidy_both(store, folder, purge=True)
        except StoreError as error:
            self._shared.problems.append(f"cannot remove old records from {folder}: {error}")

    async def tidy_notices(self) -> None:
        try:
            await tidy_both(self._shared.scanner.store, NOTICES, purge=self._purges_notices)
        except StoreError as error:
            self._shared.problems.append(f"cannot remove old notices: {error}")


@asynccontextmanager
async def open_deleter(
    shared: DeletionContext, lapsed: LapsedNotices, stop: asyncio.Event
) -> AsyncIterator[Deleter]:
    """It starts on `lapsed` at once, and ends when all that it was given is done."""
    async with task_group() as tasks:
        deleter = Deleter(shared, tasks, stop)
        tasks.create_task(deleter.finish_old(lapsed))
        try:
            yield deleter
            await deleter.drain()
        finally:
            deleter.close()
    if deleter.has_written and not stop.is_set():
        await deleter.tidy_notices()


def _in_rounds(olds: list[T], paths_of: Callable[[T], set[str]]) -> Iterator[list[T]]:
    """Rounds in which no two waves name the same run."""
    while olds:
        now: list[T] = []
        later: list[T] = []
        taken: set[str] = set()
        for old in olds:
            paths = paths_of(old)
            (later if paths & taken else now).append(old)
            taken |= paths
        yield now
        olds = later


def _first_folder(verdicts: list[Verdict]) -> str:
    return verdicts[0].run.path.partition("/")[0]
