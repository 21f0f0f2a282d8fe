"""One seed gives one schedule: the runs, the processes, their timing and their faults."""

import asyncio
import itertools
import logging
import os
import random as global_random
import sys
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from random import Random
from types import SimpleNamespace

import pytest

from reaper.deleter import waves
from reaper.errors import ReaperError
from reaper.scanner import sorting
from reaper.util.logs import log
from tests.safety.simulation.actors import ACT, Actors
from tests.safety.simulation.bucket import Bucket, MemoryStore, RenamingStore
from tests.safety.simulation.loop import Process
from tests.safety.simulation.referee import ROOT, Referee
from tests.support.runs import DAY, run_files

LAPSED = b'{"until": "2020-01-01T00:00:00Z"}'
MISHAPS = (*["crashes", "stalls"] * 3, "late requests", "late requests", "outages", "stop signals")
# Most mishaps come with a write or a delete. A sweeper's second and third are its two notices.
AT_STAKE = [("change", 1, 10), ("change", 2, 3)]
KEPT = "a/r-2"  # its name starts like that of a run that goes


class Broken(AssertionError):
    """A promise was broken. The message tells all that happened."""


@contextmanager
def simulated(bucket: Bucket) -> Iterator[None]:
    """Every s3:// URL leads to `bucket`, and time and chance are the bucket's."""
    numbers, state = itertools.count(), global_random.getstate()
    store = bucket.store or (RenamingStore if bucket.like_disk else MemoryStore)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "reaper.stores.s3.store", SimpleNamespace(S3Store=store))
        patch.setattr(MemoryStore, "memory", bucket, raising=False)
        patch.setattr(os, "environ", {"USER": "simulated"})
        patch.setattr(time, "time", bucket.loop.wall_clock)
        patch.setattr(time, "monotonic", bucket.loop.monotonic_clock)
        patch.setattr(uuid, "uuid4", lambda: uuid.UUID(int=next(numbers) << 88))
        # Small, so that a few objects make several waves and a listing that jumps.
        patch.setattr(waves, "WAVE_RUNS", bucket.random.choice((1, 3, 3)))
        patch.setattr(sorting, "WORTH_SKIPPING", 2)
        global_random.seed(bucket.random.random())
        try:
            yield
        finally:
            global_random.setstate(state)


class Stage:
    """A bucket, and the processes that use it."""

    def __init__(self, bucket: Bucket) -> None:
        self.bucket = bucket
        self._processes: list[Process] = []

    def start(self, process: Process, delay: float, work, *arguments) -> None:
        async def live() -> None:
            await asyncio.sleep(delay)
            with suppress(ReaperError):
                await work(*arguments)

        self._processes.append(process)
        self.bucket.loop.spawn(process, live())

    def let_all_end(self, within: float = DAY / 3) -> None:
        self.bucket.loop.run(limit=within)
        for process in self._processes:
            if not process.task.cancelled():
                process.task.result()  # raises too if it hangs

    def story(self) -> str:
        lines = (f"{at:9.2f}  {who:16} {what}" for at, who, what in self.bucket.network.trace)
        return "\n".join(lines)


class World(Stage):
    """With the usual actors, and the referee who watches them."""

    def __init__(self, name: str, bucket: Bucket, runs: list[str], lasting: set[str]) -> None:
        super().__init__(bucket)
        self._name = name
        self.referee = bucket.witness = Referee(bucket, runs, lasting)
        self.actors = Actors(bucket, self.referee, bucket.random)

    def _judge(self) -> None:
        self.referee.check_end()
        if self.referee.breaches:
            raise Broken(f"{self._name}: {self.referee.breaches[0]}\n{self.story()}")


class Schedule(World):
    top = ""  # the folder between the root and the contexts
    states = ("succeeded", "running", None)  # of the runs that expire

    def __init__(self, seed: int) -> None:
        self._random = Random(seed)
        self.bucket = Bucket(self._random, like_disk=self._random.random() < 0.3)
        self._pace = self._random.choice((0.05, 0.05, 2, 15))
        self._runs = [self.top + run for run in ("a/r", "a/s", "b/r")]
        del self._runs[self._random.choice((1, 1, 2, 3)) :]
        super().__init__(f"seed {seed}", self.bucket, self._runs, self._furnish())

    def _furnish(self) -> set[str]:
        """Fill the bucket, and return the keys that must stay."""
        random, fill = self._random, self.bucket.fill
        top = ROOT + self.top
        fill({"tmp-2/a/r/c": b"neighbour", top + "a/r.txt": b"loose"}, 30 * DAY)
        fill(run_files(top + KEPT, chunks=1), 30 * DAY)
        name, data, age = random.choice(
            [
                ("array-001/c/0", b"chunk", 6.5 * DAY),  # expired by a clock that is a day ahead
                (".reaper-keep", b"", 30 * DAY),
                (".reaper-run.json", b"{", 30 * DAY),
            ]
        )
        fill({f"{top}{KEPT}/{name}": data}, age)
        lasting = set(self.bucket.blobs)
        for run in self._runs:
            state = random.choice(self.states)
            fill(run_files(ROOT + run, state, random.randint(1, 3), heartbeat_seconds=60), 9 * DAY)
            # A stale marker, which the deletion takes and a new one may replace.
            stale = random.choice(("", "", ".reaper-heartbeat", ".reaper-keep.old2"))
            fill({f"{ROOT}{run}/{stale}": LAPSED} if stale else {}, 9 * DAY)
        fill({top + "b/.reaper-keep.old": LAPSED} if self._runs[2:] else {}, 9 * DAY)
        return lasting

    def _cast(self, work, *arguments, act: float, requests: int, trouble: float) -> Process:
        """Start a process in an act. It sends about so many requests."""
        random = self._random
        process = Process(
            f"{work.__name__}-{len(self._processes)}",
            latency=self._pace * random.choice((0.1, 1, 1)),
            skew=random.choice((0, 0, 0, DAY, -DAY)),
            failure_rate=random.choice((0, 0, 0.01, 0.05)),
        )
        while random.random() < trouble:
            kind, *span = random.choice([("request", 1, requests), *AT_STAKE])
            process.mishaps[kind, random.randint(*span)] = random.choice(MISHAPS)
            trouble /= 3
        self.start(process, act * ACT + random.uniform(0, 12 * self._pace), work, *arguments)
        return process

    def play(self) -> Counter[str]:
        """Raises Broken."""
        random, actors, referee = self._random, self.actors, self.referee
        self._cast(actors.sweeper, act=0, requests=26, trouble=0.8)
        second = self._cast(actors.sweeper, act=random.choice((0, 1, 1)), requests=32, trouble=0.4)
        second.may_write = random.random() < 0.95
        readers = [actors.pinner] * 3 + [actors.context_pinner]
        writers = [actors.resumer] * 3 + [actors.starter, actors.silent_writer]
        for kinds in random.choice(([readers], [writers], [readers, writers], [readers, readers])):
            user = random.choice(kinds)
            # Beside a sweeper's scan, beside its deletion, or between the two sweepers.
            act = random.choice((0, 0, 0.5, 1)) + random.choice((0, 12)) * self._pace / ACT
            self._cast(user, random.choice(self._runs), act=act, requests=24, trouble=0.25)
        with simulated(self.bucket):
            self.let_all_end()
            if any("/.reaper-deleting/" in key for key in self.bucket.blobs):
                # Mostly under a rule that expires nothing, so that only the notices can act.
                older_than = random.choice(("7d", "100d", "100d"))
                self.start(Process("last sweeper"), ACT, actors.sweeper, older_than)
                self.let_all_end()
                for run in set(self._runs) - referee.claimed if older_than == "7d" else ():
                    referee.require(referee.is_gone(run), f"{run} expired, but is still there")
        self._judge()
        gone = sum(map(referee.is_gone, self._runs))
        return self.bucket.counts + Counter({"schedules": 1, "runs deleted": gone})


def play(seeds: range, kind: type[Schedule] = Schedule) -> Counter[str]:
    """Raises Broken for the first schedule that breaks a promise."""
    counts: Counter[str] = Counter()
    log.set_level(logging.CRITICAL)
    try:
        for seed in seeds:
            counts.update(kind(seed).play())
    finally:
        log.set_level(logging.WARNING)
    return counts
