"""Promise 7 in simulated time; and the product, with a safeguard taken out, is caught."""

import asyncio
from collections import Counter

import pytest

from reaper.model.reasons import REASONS
from reaper.model.verdicts import Warned
from reaper.policy import reconfirm, waiting
from reaper.warnings import records as warning_records
from reaper.warnings.notifier import Notifier
from tests.safety import soak
from tests.safety.simulation.actors import ACT
from tests.safety.simulation.loop import Process, current_process
from tests.safety.simulation.schedule import Broken
from tests.safety.simulation.warnings import WarnedWorld, WarningSchedule
from tests.support.runs import DAY

HOUR = 3600
Records = warning_records.WarningRecords


def test_no_run_goes_before_its_owner_has_had_the_time():
    seeds = range(soak.amount(150, 2000))
    counts = sum((WarningSchedule(seed).play() for seed in seeds), Counter())
    happenings = "warnings delivered", "deliveries failed", "crashes", "stalls", "stop signals"
    assert all(counts[what] >= len(seeds) / 100 for what in happenings), counts


def _and_then(method, result):
    async def changed(*arguments):
        await method(*arguments)
        return result

    return changed


def _trusting(self, document, entry, honest=Records._warnings_in):
    return honest(self, document, entry._replace(time=0))


async def _tidy_every_end(self, written_before, *, purge, honest=Records.tidy):
    self._ends = {name: set() for name in self._ends}
    await honest(self, written_before, purge=purge)


NEVER_VOIDING = {reason: it._replace(voids_warning=False) for reason, it in REASONS.items()}
MUTANTS = {
    "the wait": (waiting.Waiting, "apply", lambda self, verdict, **_: verdict),
    "only a delivery counts": (Notifier, "send", _and_then(Notifier.send, None)),
    "a write voids": (Warned, "is_for", lambda self, run: True),
    "a protection voids": (waiting, "REASONS", NEVER_VOIDING),
    "an end outlasts its warning": (Records, "tidy", _tidy_every_end),
    "the store dates a record": (Records, "_warnings_in", _trusting),
    "the store's clock ends the wait": (reconfirm, "_still_waits", lambda verdict, now: False),
}


@pytest.mark.parametrize("safeguard", MUTANTS)
def test_each_safeguard_is_needed(safeguard, monkeypatch):
    monkeypatch.setattr(*MUTANTS[safeguard])
    with pytest.raises(Broken, match="lost data before its owner"):
        for seed in range(500):
            WarningSchedule(seed).play()


class StallAfterTelling(WarnedWorld):
    async def _deliver(self, url, message, recipient):
        receipt = await super()._deliver(url, message, recipient)
        if current_process().name == "stalling":
            await asyncio.sleep(3 * ACT)
        return receipt


def test_warning_that_is_recorded_after_a_pin_came_and_went_is_given_again():
    world = StallAfterTelling(0, wait=3 * ACT, older_than=HOUR)
    world.put("a/r", "ana", 9 * DAY)
    world.start(Process("stalling"), 0, world.sweeper)
    world.start(Process("ana"), 1.5 * ACT, world.pinner, "a/r")
    world.start(Process("sees the pin, and no record"), 2 * ACT, world.sweeper)
    for day in 1, 2:
        world.start(Process(f"day {day}"), day * DAY, world.sweeper)
    world.run()
    assert len(world.told["a/r"]) == 2 and world.lost == {"a/r"}


def test_believing_a_late_record_is_caught(monkeypatch):
    monkeypatch.setattr(warning_records, "SECONDS_TO_RECORD", DAY)
    with pytest.raises(Broken, match="lost data before its owner"):
        test_warning_that_is_recorded_after_a_pin_came_and_went_is_given_again()


@pytest.mark.parametrize(("older_than", "most_a_day"), [(7 * DAY, 2), (HOUR, 3)])
def test_hourly_sweeps_of_hourly_runs_send_a_few_messages_a_day(older_than, most_a_day):
    world = WarnedWorld(0, wait=3 * DAY, older_than=older_than)
    world.bucket.page_size, world.bucket.skips = 1000, False

    async def produce(run):
        world.put(run, "ana", older_than - 3 * DAY if older_than > DAY else 0)

    hours = range(0, 5 * 24, 3)
    for hour in hours:
        if older_than > DAY:
            world.put(f"a/r{hour}", "ana", older_than - 3 * DAY - hour * HOUR)
        else:
            world.start(Process("producer"), hour * HOUR, produce, f"a/r{hour}")
    for hour in range(5 * 24):
        world.start(Process(f"hour {hour}"), hour * HOUR + 60, world.sweeper)
    world.run()
    heard = Counter(recipient for _, recipient, _ in world.messages)
    assert 5 <= heard["ana"] <= 5 * most_a_day + 1 and 5 <= heard[""] <= 7, heard
    assert {len(times) for times in world.told.values()} == {1} and len(world.lost) >= 8
