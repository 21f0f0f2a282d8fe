"""The simulation on a root that has no room for a notice, while a pin still finds some."""

import logging

import pytest

from reaper.deleter import fallback_notices, wave
from reaper.deleter.remains import Remains
from reaper.errors import NoRoom
from reaper.stores import spare as aside
from reaper.util.logs import log
from tests.safety import soak
from tests.safety.simulation.actors import ACT
from tests.safety.simulation.bucket import RenamingStore
from tests.safety.simulation.loop import Process
from tests.safety.simulation.referee import NOTICES, Referee
from tests.safety.simulation.schedule import Broken, Schedule, simulated

SPARE = "spare/"


class FullRootReferee(Referee):
    """A pinned run may be hidden for a moment, but loses nothing and gets its name back."""

    def hold(self, process, run, until=float("inf")):
        self.require(
            run not in self._lost, f"{process.name} was promised {run}, but it is not whole"
        )
        self._holds[run][process] = until

    def moved(self, process, folder, to):
        self._run_in[to] = self._run_in.get(folder)

    def written(self, process, key, data):
        super().written(process, key.replace(SPARE, "tmp/"), data)

    def removed(self, process, key, blob):
        super().removed(process, key.replace(SPARE, "tmp/"), blob)


@pytest.fixture(autouse=True)
def full_root(monkeypatch):
    write, list_aside = RenamingStore._write, aside.list_aside

    async def refuse_notices(self, key, data):
        if self.memory.is_full and (self.prefix + key).startswith(NOTICES):
            raise NoRoom("No space left on device")
        await write(self, key, data)

    def spare(store):
        return store.above()[-1].inside(SPARE)

    async def list_only_notices(store, prefix):
        return await list_aside(store, prefix) if store.prefix + prefix == NOTICES else []

    monkeypatch.setattr(RenamingStore, "_write", refuse_notices)
    monkeypatch.setattr(aside, "list_aside", list_only_notices)
    for module in (aside, fallback_notices):
        monkeypatch.setattr(module, "spare_stores", lambda store: [spare(store)])
    monkeypatch.setattr(aside, "new_spare_store", spare)
    log.set_level(logging.CRITICAL)
    yield
    log.set_level(logging.WARNING)


def play(seed):
    schedule = Schedule(seed)
    bucket, actors, runs = schedule.bucket, schedule.actors, schedule._runs
    bucket.like_disk = bucket.is_full = True
    referee = bucket.witness = actors.referee = FullRootReferee(
        bucket, runs, schedule.referee._lasting
    )
    schedule._cast(actors.sweeper, act=0, requests=40, trouble=0.7).skew = 0
    act = schedule._random.uniform(0, 25) * schedule._pace / ACT
    schedule._cast(actors.pinner, runs[0], act=act, requests=16, trouble=0).skew = 0
    with simulated(bucket):
        schedule.let_all_end()
        for bucket.is_full in (True, False):
            schedule.start(Process("later sweeper"), ACT, actors.sweeper, "100d")
            schedule.let_all_end()
    referee.check_end()
    if referee.breaches:
        raise Broken(f"seed {seed}: {referee.breaches[0]}\n{schedule.story()}")
    return sum(map(referee.is_gone, runs))


def test_no_schedule_on_a_full_root_breaks_a_promise():
    seeds = range(soak.amount(150, 2000))
    assert sum(map(play, seeds)) > len(seeds) / 4


def test_a_run_that_a_late_rename_hides_again_gets_its_name_back():
    assert play(997) == 1  # its neighbour goes


async def no_look_after_hiding(shared, notice, homes, ledger, guard):
    return homes


@pytest.mark.parametrize(
    "mutation",
    [(wave, "check_hidden", no_look_after_hiding), (Remains, "is_hidden_whole", False)],
    ids=["the look after hiding", "giving back what is whole"],
)
def test_product_without_a_safeguard_is_caught(monkeypatch, mutation):
    monkeypatch.setattr(*mutation)
    with pytest.raises(Broken, match=r"held it|not whole"):
        sum(map(play, range(3000)))
