"""Runs that are one file."""

import os
import shutil

import pytest

import reaper
from reaper import api
from reaper.stores.disk.store import DiskStore
from reaper.sweep.scope import Scope
from tests.support.runs import DAY, run_files, sweep_site, verdicts
from tests.support.trash import data_of, in_trash
from tests.trash.test_trash import restore
from tests.trash.test_trash_disks import ANA, BEN, acting_as, needs_root, small  # noqa: F401
from tests.trash.test_trash_users import listed, run_as, site  # noqa: F401

FILE = "ana/raw.tar"
KEYS = {"layout": "{user}/**", "kinds": ["tracked", "loose"], "trash_for": "7d"}
TRASHED = ("trashed", "expired")


def sweep(where, **keys):
    return sweep_site(where, "7d", **(KEYS | keys))


@pytest.fixture
def home(disk):
    disk.put_many({FILE: b"raw", "ana/.profile": b""}, age=9 * DAY)
    report = sweep(disk)
    assert (verdicts(report), report.troubles()) == ({FILE: TRASHED}, [])
    return disk


def test_a_file_comes_back_as_it_was_and_young(home):
    (hidden,) = home.path.glob("ana/.reaper-trash.raw.tar.*")
    before = hidden.stat()
    report = sweep(home)
    assert (verdicts(report), report.trash.runs, report.left_out) == ({}, 1, [])
    restore(home, FILE)
    after = (home.path / FILE).stat()
    assert (after.st_ino, after.st_mtime, after.st_nlink) == (before.st_ino, before.st_mtime, 1)
    assert (verdicts(sweep(home)), in_trash(home)) == ({FILE: ("kept", "not_expired")}, [])
    with pytest.raises(api.RestoreError, match="it is there now"):
        restore(home, FILE)


def test_a_file_is_emptied_in_time_and_its_namesake_and_directory_stay(home, clock):
    clock.advance(7 * DAY)
    home.put(FILE, b"new")
    report = sweep_site(home, "30d", **KEYS)
    assert (report.totals.size("deleted").bytes, report.troubles()) == (3, [])
    assert home.snapshot() == {FILE: b"new", "ana/.profile": b""}


def test_a_file_that_is_made_during_the_restore_is_not_replaced(home, monkeypatch):
    rename = DiskStore.rename

    async def just_too_late(store, names, guard):
        home.put(FILE, b"new")
        return await rename(store, names, guard)

    with monkeypatch.context() as patch:
        patch.setattr(DiskStore, "rename", just_too_late)
        with pytest.raises(api.RestoreError, match="File exists"):
            restore(home, FILE)
    with pytest.raises(api.RestoreError, match="taken its name"):
        restore(home, FILE)
    api.restore(home.path / FILE, to=home.path / "ana/old.tar")
    assert data_of(home) == {FILE: b"new", "ana/old.tar": b"raw", "ana/.profile": b""}


def test_a_file_follows_its_renamed_directory_or_is_reported(home):
    (home.path / "ana").rename(home.path / "ann")
    assert (sweep(home).left_out, in_trash(home)) == ([], ["ann/raw.tar"])
    shutil.rmtree(home.path / ".reaper-trash")
    assert "ann/.reaper-trash.raw.tar." in sweep(home).left_out[0]
    restore(home, "ann/raw.tar")
    assert home.get("ann/raw.tar") == b"raw"


def test_a_directory_does_not_go_with_a_trashed_file_in_it(home):
    assert verdicts(sweep_site(home, layout="{compute_id}")) == {"ana": ("kept", "unreadable")}


def test_a_pin_just_before_the_rename_keeps_a_file(disk):
    disk.put(FILE, b"raw", age=9 * DAY)
    report = sweep(disk, meanwhile=lambda: reaper.pin(disk.path / FILE))
    assert verdicts(report) == {FILE: ("kept", "pinned")}


@needs_root
def test_its_owner_lists_restores_and_empties_a_private_file(site):  # noqa: F811
    for name in (FILE, "ana/second"):
        site.put(name, b"raw", age=9 * DAY)
        os.chown(site.path / name, ANA, ANA)
    assert verdicts(sweep(site))[FILE] == TRASHED
    assert FILE in listed(ANA, site, site.url) and FILE not in listed(BEN, site, site.url)
    assert run_as(ANA, site, "restore", site.path / FILE).exit_code == 0
    assert run_as(ANA, site, "trash", site.path / "ana/second", "--empty").exit_code == 0
    assert sorted(os.listdir(site.path / "ana")) == ["merger", "raw.tar"]


@needs_root
def test_an_emergency_deletes_files_on_a_full_disk(small):  # noqa: F811
    small.put_many({FILE: bytes(400_000)} | run_files("ana/run"), age=5 * DAY)
    with pytest.raises(OSError, match="No space"):
        small.put("ana/.filler", bytes(2**21))
    keys = {
        "rules": [{"older_than": "9d", "evict_after": "2d"}],
        "budget": {"high": "90%", "low": "10%"},
    }
    report = sweep(small, scope=Scope(emergency=True), **keys)
    assert verdicts(report) == dict.fromkeys((FILE, "ana/run"), ("deleted", "over_budget"))
    assert not [key for key in small.keys() if "raw.tar" in key]  # noqa: SIM118
    assert in_trash(small) == []


def test_settings_under_which_a_restored_file_would_go_again_are_refused(disk):
    with pytest.raises(api.ConfigError, match="restored file would go again"):
        sweep(disk, count_reads=False)
