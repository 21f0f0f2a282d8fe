"""Trashing, restoring and emptying race, crash and stall; and each safeguard is needed."""

import pytest

from reaper.trash import contents as trash
from reaper.trash import restore_steps, waves
from reaper.trash.records import Record
from reaper.trash.renames import restoring as renaming
from reaper.trash.renames import waves as renames
from reaper.trash.versions import restoring as undeleting
from reaper.trash.waves import Emptying, Trashing
from tests.safety import soak
from tests.safety.simulation.schedule import Broken, play
from tests.safety.simulation.trash import TrashSchedule
from tests.safety.simulation.trash_by_name import ByNameSchedule
from tests.safety.simulation.trash_files import FileSchedule
from tests.safety.test_simulation import no_intent

HAPPENINGS = (
    "schedules",
    "crashes",
    "stalls",
    "late requests",
    "trashed expired",
    "trashed unfinished",
    "deleted emptied",
    "restores tried",
    "restores granted",
)


def test_no_schedule_breaks_the_promise(capsys):
    seeds = range(soak.amount(300, 4000))
    counts = play(seeds, TrashSchedule)
    soak.show(capsys, "Simulation of the trash", {what: counts[what] for what in HAPPENINGS})
    assert all(counts[what] >= len(seeds) / 100 for what in HAPPENINGS), counts
    assert counts["restores granted"] < counts["restores tried"]


def test_a_run_is_emptied_although_a_late_marker_has_made_its_old_name_anew():
    assert play([2327], TrashSchedule)["deleted emptied"] == 1


def test_no_schedule_with_runs_that_people_name_breaks_the_promise():
    seeds = range(soak.amount(150, 2000))
    counts = play(seeds, ByNameSchedule)
    for what in ("emptied early", "emptied early by its owner", "restored elsewhere"):
        assert counts[what] >= len(seeds) / 100, counts


def test_no_schedule_with_runs_that_are_one_file_breaks_the_promise():
    seeds = range(soak.amount(100, 2000))
    counts = play(seeds, FileSchedule)
    for what in ("trashed expired", "deleted emptied", "restores granted"):
        assert counts[what] >= len(seeds) / 20, counts


async def nothing(*arguments):
    return []


def no_record_first(patch):
    patch.setattr(Record, "write", nothing)


def no_wait(patch):
    patch.setattr(trash, "due_time", lambda trashed_at, until, trash_for: trashed_at)


def no_look_at_the_stores_clock(patch):
    patch.setattr(Emptying, "_spare_if_recent", lambda self, run, when: False)


def no_look_for_notices(patch):
    """A restore goes ahead although a sweep is at work on the run."""
    patch.setattr(restore_steps, "current_notices", nothing)


def no_look_for_a_restore(patch):
    """Emptying goes ahead although a restore has pinned the run."""
    for module in (waves, renames):
        patch.setattr(module, "still_emptied", lambda verdict, *_, **__: verdict)


def no_count_of_objects(patch):
    for module in (renaming, undeleting):
        patch.setattr(module, "require_all", lambda *_: None)


def no_wait_for_the_wave(patch):
    """A record whose runs are not in the trash yet is taken for a spent one."""
    patch.setattr(trash, "current_notices", nothing)


def no_notice_left_for_a_late_rename(patch):
    async def withdraw(self):
        await self._lease.withdraw()

    patch.setattr(Trashing, "_withdraw", withdraw)


@pytest.mark.parametrize(
    ("mutate", "harm"),
    [
        (no_record_first, "before the trash had a record"),
        (no_intent, "without a record"),
        (no_wait, "emptied early"),
        (no_look_at_the_stores_clock, "emptied early"),
        (no_look_for_notices, "neither whole nor gone|not whole|held it"),
        (no_look_for_a_restore, "neither whole nor gone|not whole|held it"),
        (no_count_of_objects, "not whole"),
        (no_wait_for_the_wave, "neither whole nor gone"),
        (no_notice_left_for_a_late_rename, "neither whole nor gone|not whole|held it"),
    ],
)
def test_product_without_a_safeguard_is_caught(monkeypatch, mutate, harm):
    mutate(monkeypatch)
    with pytest.raises(Broken, match=rf"^seed \d+: .*({harm})"):
        play(range(3000), TrashSchedule)
