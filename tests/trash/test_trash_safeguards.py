"""Safeguards that random schedules seldom need. Without each, the test that is named fails."""

import pytest

from reaper import api
from reaper.producer import checks
from reaper.stores.owners import Owners
from reaper.trash.versions import Versions, restoring
from reaper.trash.versions.waves import DeleteCurrent
from reaper.trash.waves import Emptying
from tests.support.trash import set_versioning
from tests.trash import test_trash as everywhere
from tests.trash import test_trash_buckets as buckets
from tests.trash import test_trash_disks as disks
from tests.trash.test_trash_disks import needs_root, shared  # noqa: F401

FAILURE = (AssertionError, api.RestoreError, pytest.fail.Exception)


async def nothing(*arguments):
    return None


@pytest.fixture
def versioned(minio):
    set_versioning(minio)
    return minio


def test_without_the_look_for_another_deletion(versioned, monkeypatch):
    monkeypatch.setattr(DeleteCurrent, "_leave_remains", nothing)
    with pytest.raises(FAILURE, match="trashed"):
        buckets.test_what_a_cut_off_sweep_left_is_not_taken_for_the_whole_run(versioned)


def test_without_the_second_look_at_versioning(minio, monkeypatch):
    monkeypatch.setattr(Versions, "lack", nothing)
    with pytest.raises(FAILURE, match="trashed"):
        buckets.test_versioning_that_is_suspended_after_the_scan_stops_the_deletion(minio)


def test_without_the_look_at_what_has_the_name(versioned, monkeypatch):
    monkeypatch.setattr(restoring, "walk_objects", nothing)
    with pytest.raises(FAILURE, match="taken its name"):
        everywhere.test_a_name_taken_since_is_never_overwritten_nor_emptied(versioned)


def test_without_refusing_a_pin_on_half_a_run(versioned, monkeypatch):
    monkeypatch.setattr(checks, "RESTORING", ".reaper-nothing")
    with pytest.raises(FAILURE, match="DID NOT RAISE"):
        buckets.test_a_restore_that_is_cut_off_is_kept_and_goes_on(versioned, monkeypatch)


def test_without_the_look_for_later_writes(disk, clock, monkeypatch):
    monkeypatch.setattr(Emptying, "_spare_if_recent", lambda *_: False)
    with pytest.raises(FAILURE, match="emptied"):
        disks.test_a_write_in_the_trash_starts_its_time_again(disk, clock)


@needs_root
def test_without_the_look_at_who_wrote_a_record(shared, monkeypatch):  # noqa: F811
    monkeypatch.setattr(Owners, "is_own", lambda owners, uid: True)
    with pytest.raises(FAILURE, match="emptied"):
        disks.test_another_users_record_empties_nothing(shared)
