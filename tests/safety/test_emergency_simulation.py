"""Emergency sweeps race with ordinary ones, with pins and with restores."""

import pytest

from reaper.audit.log import AuditLog
from tests.safety import soak
from tests.safety.simulation.emergency import EmergencySchedule
from tests.safety.simulation.schedule import Broken, play

HAPPENINGS = "crashes", "emergency deleted expired", "emergency deleted emptied", "restores granted"


def test_no_schedule_breaks_a_promise():
    seeds = range(soak.amount(150, 2000))
    counts = play(seeds, EmergencySchedule)
    assert all(counts[what] >= len(seeds) / 100 for what in HAPPENINGS), counts


def test_a_restore_from_the_log_goes_by_the_sweep_that_saw_the_whole_run():
    """In this schedule, a second sweep counts a half-deleted run, and crashes."""
    assert play([386], EmergencySchedule)["restores granted"] == 1


def test_an_emergency_whose_records_are_not_marked_is_caught(monkeypatch):
    unmarked = property(lambda log: False, lambda log, value: None)
    monkeypatch.setattr(AuditLog, "is_emergency", unmarked, raising=False)
    with pytest.raises(Broken, match="wrongly marked"):
        play(range(20), EmergencySchedule)
