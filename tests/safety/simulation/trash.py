"""Schedules for promise 8: runs go to the trash, and restores race with those who empty it."""

import json
from collections import Counter
from contextlib import suppress
from functools import cache
from random import Random

from reaper.config.settings import Config
from reaper.errors import ReaperError
from reaper.producer import pins
from reaper.stores import open_store
from reaper.sweep.hooks import Hooks
from reaper.sweep.pipeline import sweep
from reaper.trash.restore import restore
from reaper.util.schema import validate
from tests.safety.simulation.actors import ACT, URL
from tests.safety.simulation.bucket import Bucket
from tests.safety.simulation.loop import Process, current_process
from tests.safety.simulation.referee import AUDIT, NOTICES, ROOT, Referee
from tests.safety.simulation.schedule import Schedule, World, simulated
from tests.safety.simulation.versions import VersionedBucket
from tests.support.runs import DAY, TEMPLATE, run_files

TRASH_FOR = 3 * ACT
RECORDS = ROOT + ".reaper-trash/"
ELSEWHERE = "-elsewhere"  # ends the name that `restore --to` gives
EARLIER = "array-001/c/deleted-by-its-owner"


@cache
def _config() -> Config:
    root = {"url": URL + ROOT, "layout": TEMPLATE, "rules": [{"older_than": "7d"}]}
    root |= {"trash_for": f"{TRASH_FOR}s", "allow_empty": True}
    return validate(Config, {"audit_log": URL + AUDIT, "roots": [root]})


class TrashReferee(Referee):
    """It knows each object of a run by the request that wrote it, wherever the object is."""

    def __init__(self, bucket, runs, lasting):
        super().__init__(bucket, runs, lasting)
        self._run_of = {b.serial: run for run in runs for b in self._original[run].values()}
        self._reasons: set[tuple[Process, str, str]] = set()
        self.asked: set[tuple[Process, str]] = set()  # to be emptied early
        self._recorded: dict[str, float] = {}  # when a record last named each run

    def is_whole(self, run):
        return self._original[run].items() <= self._bucket.blobs.items()

    def is_whole_at(self, run, place):
        """As the same objects, or as copies."""
        blobs, folders = self._bucket.blobs, (f"{ROOT}{run}/", f"{ROOT}{place}/")
        return all(
            (copy := blobs.get(key.replace(*folders))) and copy.data == blob.data
            for key, blob in self._original[run].items()
        )

    def may_stay_hidden(self, run):
        """A pin that came too late holds what a bucket has left of the run."""
        return run in self.claimed and self.is_gone(run)

    def written(self, process, key, data):
        if key.startswith(AUDIT):
            for record in map(json.loads, data.splitlines()):
                if record["event"] == "intent":
                    path = f"{record['root']}/{record['path']}".removeprefix(URL + ROOT)
                    self._reasons.add((process, path, record["reason"]))
                else:
                    self._bucket.counts[f"{record['outcome']} {record['reason']}"] += 1
        elif key.startswith(RECORDS) and "." not in key.removeprefix(RECORDS):
            for run in json.loads(data)["runs"]:
                self._recorded.setdefault(run["path"], self._bucket.clock)

    def _require_intent(self, process, run, *reasons):
        has_one = any((process, run, reason) in self._reasons for reason in reasons)
        self.require(has_one, f"{run} was touched without a record of the intent")

    def _hidden(self, process, run):
        self._require_intent(process, run, "expired", "unfinished")
        self.require(run in self._recorded, f"{run} went before the trash had a record of it")
        self.require(not self._holds[run], f"{run} went while someone held it")

    def _destroyed(self, process, run):
        self._require_intent(process, run, "emptied")
        self.require(not self._holds[run], f"{run} was emptied while someone held it")
        # A record may be written up to a lease after the time that it gives.
        waited = self._bucket.clock - self._recorded.get(run, self._bucket.clock)
        is_asked = (process, run) in self.asked
        self.require(is_asked or waited > TRASH_FOR - ACT, f"{run} was emptied early")

    def removed(self, process, key, blob):
        self.require(key not in self._lasting, f"{key} was deleted, but had to be kept")
        if run := self._run_of.get(blob.serial):
            (self._destroyed if self._bucket.like_disk else self._hidden)(process, run)

    def version_removed(self, process, key, blob):
        self.require(not key.endswith(EARLIER) or key not in self._bucket.blobs, f"{key} is back")
        if run := self._run_of.get(blob.serial):
            self._destroyed(process, run)

    def moved(self, process, folder, to):
        inside = (blob for key, blob in self._bucket.blobs.items() if key.startswith(folder))
        for run in {self._run_of.get(blob.serial) for blob in inside} - {None}:
            if ".reaper-" not in folder:
                self._hidden(process, run)
            elif ".reaper-" not in to:
                self._require_intent(process, run, "restore")

    def check_end(self):
        """Once each restore that failed has been tried again, and the trash has been emptied."""
        blobs = list(self._bucket.blobs.values())
        for versions in getattr(self._bucket, "history", {}).values():
            blobs += versions.values()
        left = {self._run_of.get(blob.serial) for blob in blobs}
        for key in self._bucket.blobs:
            self.require(not key.startswith(NOTICES), f"the notice {key} is left")
        for run in self.runs:
            is_whole = self.is_whole(run) or self.is_whole_at(run, run + ELSEWHERE)
            self.require(
                is_whole or run not in left or self.may_stay_hidden(run),
                f"{run} is neither whole nor gone",
            )


class TrashSchedule(Schedule):
    on_disk = 0.4  # the share of such schedules
    referee_class = TrashReferee
    names = ("a/r", "a/s")

    def __init__(self, seed: int) -> None:
        random = self._random = Random(seed)
        like_disk = random.random() < self.on_disk
        bucket = Bucket(random, like_disk=True) if like_disk else VersionedBucket(random)
        self._pace = random.choice((0.05, 0.05, 2, 10))
        self._runs = list(self.names)[: random.choice((1, 1, 2))]
        bucket.fill({f"{ROOT}a/r-2/{name}": b"" for name in ("c", ".reaper-keep")}, 30 * DAY)
        lasting = set(bucket.blobs)
        for run in self._runs:
            bucket.fill(self._files_of(run), 9 * DAY)
        World.__init__(self, f"seed {seed}", bucket, self._runs, lasting)
        self.referee = bucket.witness = self.referee_class(bucket, self._runs, lasting)
        if not like_disk:
            bucket.fill({f"{ROOT}a/r/{EARLIER}": b"chunk"}, 10 * DAY)
            bucket.change(Process("owner"), next(bucket.serials), f"{ROOT}a/r/{EARLIER}", None)
        self._wanted: set[str] = set()

    def _files_of(self, run: str) -> dict[str, bytes]:
        return run_files(ROOT + run, chunks=self._random.randint(1, 3))

    async def sweeper(self) -> None:
        process = current_process()
        report = await sweep(_config(), hooks=Hooks(stop=process.stop))
        for problem in report.roots[0].problems:
            self.referee.require(process.dead or "unexpected" not in problem, problem)

    async def restorer(self, run: str) -> None:
        self._wanted.add(run)
        self.bucket.counts["restores tried"] += 1
        (done,) = await restore([URL + ROOT + run], _config())
        self.bucket.network.note(current_process(), done.error or "SUCCEEDS")
        if not done.error:
            self.bucket.counts["restores granted"] += 1
            self.referee.hold(current_process(), run)

    async def pinner(self, run: str) -> None:
        self.referee.claimed.add(run)
        async with open_store(URL + ROOT + run) as store:
            with suppress(ReaperError):
                await pins.pin(store, name="ana")
                self.referee.hold(current_process(), run)

    def play(self) -> Counter[str]:
        random, step = self._random, self._pace / ACT
        self._cast(self.sweeper, act=0, requests=30, trouble=0.5)
        self._cast(self.sweeper, act=random.choice((0, 1, 1)), requests=30, trouble=0.2)
        for _ in range(random.choice((1, 2))):
            self._cast(self.sweeper, act=4.2, requests=36, trouble=0.5)
        for _ in range(random.choice((0, 1, 1, 2))):
            # Beside the trashing, beside the emptying, or between the two.
            act = random.choice((0, 2, 4.2, 4.2, 4.2, 4.2)) + random.uniform(-2, 16) * step
            run = random.choice(self._runs)
            self._cast(self.restorer, run, act=max(act, 0), requests=30, trouble=0.4)
        if random.random() < 0.3:
            act = random.choice((0, 0, 4.2)) + random.choice((0, 12)) * step
            self._cast(self.pinner, random.choice(self._runs), act=act, requests=24, trouble=0.1)
        with simulated(self.bucket):
            self.let_all_end()
            last = [(ACT, self.sweeper), *((0, self.restorer, run) for run in sorted(self._wanted))]
            # A run may reach the trash only with the first of these, or be held there for a day by
            # a copy that was cut off.
            last += (TRASH_FOR + ACT, self.sweeper), (DAY + ACT, self.sweeper)
            for delay, *work in last:
                self.start(Process(f"last {work[0].__name__}"), delay, *work)
                self.let_all_end(within=2 * DAY)
        self._judge()
        return self.bucket.counts + Counter({"schedules": 1})
