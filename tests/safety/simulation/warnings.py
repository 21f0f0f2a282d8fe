"""Schedules for promise 7: sweepers crash and stall, deliveries fail, and owners answer."""

import asyncio
import json
import logging
import re
from collections import Counter, defaultdict
from functools import cache
from random import Random

import pytest

from reaper.config.settings import Config
from reaper.errors import ReaperError
from reaper.sweep.hooks import Hooks
from reaper.sweep.pipeline import sweep
from reaper.util.logs import log
from reaper.util.schema import validate
from reaper.util.units import format_time
from reaper.warnings import delivery
from reaper.warnings.delivery import Failure, Fault, Receipt
from tests.safety.simulation.actors import ACT, URL
from tests.safety.simulation.bucket import Bucket
from tests.safety.simulation.loop import Process, current_process
from tests.safety.simulation.referee import AUDIT, ROOT, is_data
from tests.safety.simulation.schedule import MISHAPS, Broken, Stage, simulated
from tests.support.runs import DAY, TEMPLATE, run_files

WARNED = ROOT + ".reaper-warned/"
POST = "json://memory/"
CLOCK_SLACK = 10  # the product ignores a few seconds between two clocks


@cache
def _config(wait: float, older_than: float, dry_run: bool) -> Config:
    root = {
        "url": URL + ROOT,
        "layout": TEMPLATE,
        "min_age": "0s",
        "rules": [{"older_than": f"{older_than}s"}],
        "warn_before": f"{wait}s",
        "notify": [POST + "{owner}", POST],
    }
    return validate(Config, {"audit_log": URL + AUDIT, "dry_run": dry_run, "roots": [root]})


class WarnedWorld(Stage):
    """A bucket whose sweepers warn, and the referee of their deletions."""

    def __init__(self, seed: int, wait: float, older_than: float) -> None:
        self.seed, self.wait, self._older_than = seed, wait, older_than
        self.random = Random(seed)
        super().__init__(Bucket(self.random, like_disk=self.random.random() < 0.3))
        self.bucket.witness = self
        self.owners: dict[str, str] = {}
        self.messages: list[tuple[float, str, str]] = []  # when, to whom, and the text
        self.told: dict[str, list[float]] = defaultdict(list)  # by run
        # For each run: sweeps that begin after the first time must ignore warnings before the other
        self.voided: dict[str, list[tuple[float, float]]] = defaultdict(list)
        self.lost: set[str] = set()
        self.breaches: list[str] = []
        self._began: dict[Process, float] = {}

    def put(self, run: str, owner: str, age: float) -> None:
        self.owners[run] = owner
        self.bucket.fill(run_files(ROOT + run, chunks=1, owner=owner or None), age)

    def run(self) -> None:
        """Raises Broken."""
        log.set_level(logging.CRITICAL)
        try:
            with simulated(self.bucket), pytest.MonkeyPatch.context() as patch:
                patch.setattr(delivery, "deliver", self._deliver)
                self.let_all_end(within=30 * DAY)
        finally:
            log.set_level(logging.WARNING)
        self.require(not self.breaches, "".join(self.breaches[:1]))

    def require(self, holds: object, message: str) -> None:
        if not holds:
            raise Broken(f"seed {self.seed}: {message}\n{self.story()}")

    async def sweeper(self) -> None:
        process = current_process()
        began = self._began[process] = self.bucket.clock
        config = _config(self.wait, self._older_than, not process.may_write)
        (report,) = (await sweep(config, hooks=Hooks(stop=process.stop))).roots
        self.breaches += [p for p in report.problems if "unexpected" in p and not process.dead]
        is_calm = not (process.mishaps or process.failure_rate or report.dry_run)
        for result in report.results if is_calm else ():
            if result.verdict.reason == "pinned":
                self.voided[result.path].append((self.bucket.clock, began - ACT))

    async def pinner(self, run: str) -> None:
        if run not in self.lost:
            self.bucket.fill({f"{ROOT}{run}/.reaper-keep": b""}, age=0)
            await asyncio.sleep(ACT)
            self.bucket.blobs.pop(f"{ROOT}{run}/.reaper-keep", None)

    async def _deliver(self, url: str, message: delivery.Message, recipient: str) -> Receipt:
        """A message is a request like any other, which may be lost, or arrive unacknowledged."""
        process = current_process()
        self.breaches += ["a dry run sent a message"] * (not process.may_write)

        def arrive() -> None:
            self.messages.append((self.bucket.clock, recipient, message.body))
            warning = message.body.partition("reaper pin")[0] * ("It will delete" in message.body)
            for run in re.findall(f"(?m)^  {URL}{ROOT}(.*)", warning):
                self.breaches += [f"{recipient} heard of {run}"] * (self.owners[run] != recipient)
                self.told[run].append(self.bucket.clock)
                self.bucket.counts["warnings delivered"] += 1

        try:
            if self.random.random() < 6 * process.failure_rate:
                raise ReaperError("refused")
            async with asyncio.timeout(delivery.PATIENCE):
                await self.bucket.network.send(f"tell {recipient}", arrive, change=True)
        except (ReaperError, TimeoutError) as error:
            self.bucket.counts["deliveries failed"] += 1
            fault = Fault.SILENT if isinstance(error, TimeoutError) else Fault.REFUSED
            return Receipt(Failure(fault, repr(error)))
        return Receipt()

    def written(self, process: Process, key: str, data: bytes) -> None:
        if not process.may_write and not key.startswith(AUDIT):
            self.breaches.append(f"a dry run wrote {key}")

    def removed(self, process: Process, key: str, blob: object) -> None:
        if is_data(key):
            self.moved(process, "/".join(key.split("/")[:3]) + "/", "")

    def moved(self, process: Process, folder: str, to: str) -> None:
        if (run := folder[len(ROOT) : -1]) not in self.owners or run in self.lost:
            return
        self.lost.add(run)
        void = max((t for known, t in self.voided[run] if known < self._began[process]), default=0)
        if not any(
            void <= t <= self.bucket.clock - self.wait + CLOCK_SLACK for t in self.told[run]
        ):
            self.breaches.append(f"{run} lost data before its owner had had the time to answer")
            self.bucket.network.note(process, "BREACH")


class WarningSchedule(WarnedWorld):
    def __init__(self, seed: int) -> None:
        super().__init__(seed, wait=3 * ACT, older_than=ACT // 2)
        for run, owner in ("a/r", "ana"), ("a/s", "ana"), ("b/r", ""):
            self.put(run, owner, self.random.choice((9 * DAY, 0)))

    async def writer(self, run: str) -> None:
        if run not in self.lost:
            self.bucket.fill({f"{ROOT}{run}/array-001/c/0": b"again"}, age=0)
            self.voided[run].append((self.bucket.clock, self.bucket.clock))

    async def forger(self, run: str) -> None:
        """On a bucket, whoever may write a record can stand in for a message, but not the wait."""
        blobs = [b for key, b in self.bucket.blobs.items() if key.startswith(f"{ROOT}{run}/a")]
        if run in self.lost:
            return
        then = format_time(self.bucket.clock - 9 * DAY)
        row = {"path": run, "newest": max(b.time for b in blobs), "objects": 3, "goes_at": then}
        row["owner"] = self.owners[run] or None
        record = {"message": "m", "to": "", "delivered": then, "runs": [row]}
        record["began"] = format_time(self.bucket.clock)
        self.bucket.fill({WARNED + "sent-forged.json": json.dumps(record).encode()}, age=0)
        self.told[run].append(self.bucket.clock)

    def play(self) -> Counter[str]:
        random = self.random
        for number, act in enumerate([0, 2, 3.5, 5.5, *random.choices(range(7), k=2)]):
            process = Process(f"sweeper-{number}", latency=random.choice((0.05, 2)))
            process.skew = random.choice((0, 0, 0, 0, DAY, -DAY))
            process.failure_rate = random.choice((0, 0, 0, 0.05))
            process.may_write = random.random() < 0.95
            if random.random() < 0.3:
                process.mishaps["change", random.randint(1, 9)] = random.choice(MISHAPS)
            self.start(process, act * ACT + random.uniform(0, 20), self.sweeper)
        for user in random.choices((self.writer, self.pinner, self.pinner, self.forger), k=2):
            delay = random.choice((1.5, 1.5, random.uniform(0, 5))) * ACT
            self.start(Process(user.__name__), delay, user, random.choice(list(self.owners)))
        for day in 2, 3:
            self.start(Process(f"day {day}"), day * DAY, self.sweeper)
        self.run()
        self.require(self.lost == self.owners.keys(), "a run that is due never went")
        left = [key for key in self.bucket.blobs if re.match(WARNED + "(sent|ended)-", key)]
        self.require(not left, f"{left} are left")
        return self.bucket.counts + Counter({"warnings voided": len(self.voided)})
