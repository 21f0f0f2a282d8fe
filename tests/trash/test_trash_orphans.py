"""No trash is orphaned in silence: it is emptied in time, or sweeps and `du` report it."""

import os
import shutil

import pytest

from reaper import api
from tests.support.runs import DAY, TEMPLATE, run_files, sweep_site, verdicts
from tests.support.trash import BRIEF, data_of, in_trash, old_versions, set_versioning
from tests.trash.test_trash import RUN, restore, trash_run
from tests.trash.test_trash_disks import ANA, needs_root


def strays(report):
    return [note for note in report.notes if "never empty" in note]


@pytest.mark.parametrize("trashy", ["disk", "minio"], indirect=True)
def test_a_sweep_without_trash_for_empties_what_it_finds_in_time(trashy, clock):
    trash_run(trashy, "1m")
    report = sweep_site(trashy)
    assert (verdicts(report), report.trash.runs) == ({}, 1)
    clock.advance(61)
    assert verdicts(sweep_site(trashy)) == {RUN: ("deleted", "emptied")}
    assert (trashy.keys(), old_versions(trashy)) == ([], [])


def test_a_sweep_that_purges_versions_spares_a_run_in_the_trash(minio):
    set_versioning(minio)
    before = trash_run(minio)
    minio.put_many(later := run_files(RUN, chunks=1))
    assert verdicts(sweep_site(minio, purge_versions=True)) == {RUN: ("kept", "deferred")}
    for key in later:
        minio.remove(key)
    restore(minio)
    assert data_of(minio) == before


def test_a_run_follows_its_renamed_parent_and_is_emptied_in_time(disk, clock):
    trash_run(disk)
    (disk.path / "ctx").rename(disk.path / "new")
    assert any("moved with" in note for note in sweep_site(disk, dry_run=True).notes)
    for _ in range(2):
        assert (strays(sweep_site(disk, trash_for="7d")), in_trash(disk)) == ([], ["new/run"])
    clock.advance(7 * DAY)
    assert verdicts(sweep_site(disk, trash_for="7d")) == {"new/run": ("deleted", "emptied")}
    assert disk.keys() == []


def test_a_run_is_restored_in_its_renamed_parent_at_once(disk):
    before = trash_run(disk)
    (disk.path / "ctx").rename(disk.path / "new")
    restore(disk, "new/run")
    assert data_of(disk) == {key.replace("ctx", "new"): data for key, data in before.items()}


def test_a_copy_of_a_trashed_run_is_reported_and_never_emptied(disk, clock):
    trash_run(disk)
    shutil.copytree(disk.path / "ctx", disk.path / "copy")
    assert "copy/.reaper-trash.run." in strays(sweep_site(disk, trash_for="7d"))[0]
    clock.advance(8 * DAY)
    for _ in range(2):
        sweep_site(disk, trash_for="7d")
    assert len(disk.keys()) == 7 and all(key.startswith("copy/") for key in disk.snapshot())


@pytest.mark.parametrize("ending", ["restore", "empty"])
def test_a_run_whose_record_is_lost_is_reported_and_still_comes_back_or_goes(disk, cli, ending):
    before = trash_run(disk)
    shutil.rmtree(disk.path / ".reaper-trash")
    (note,) = strays(sweep_site(disk))
    assert "1 trashed run (71 B)" in note
    assert note in cli("du", disk.url).out
    if ending == "restore":
        restore(disk)
    else:
        assert cli("trash", f"{disk.url}/{RUN}", "--empty").code == 0
    assert disk.snapshot().keys() - {f"{RUN}/.reaper-restored"} == (
        before.keys() if ending == "restore" else set()
    )


def test_without_its_record_a_run_that_lost_a_file_is_not_passed_off_as_whole(disk):
    trash_run(disk)
    shutil.rmtree(disk.path / ".reaper-trash")
    next(disk.path.glob("ctx/.reaper-trash.*/array-001/c/1")).unlink()
    with pytest.raises(api.RestoreError, match="6 of its 7 objects"):
        restore(disk)


def test_on_a_bucket_the_audit_log_stands_in_for_a_lost_record(minio):
    set_versioning(minio)
    before = trash_run(minio)
    for key in minio.snapshot():
        minio.remove(key)
    restore(minio)
    assert data_of(minio) == before


@pytest.mark.parametrize("trashy", ["disk", "minio"], indirect=True)
def test_the_trash_of_an_earlier_root_is_reported(trashy):
    trash_run(trashy, BRIEF)
    keys = {"trash_for": "7d", "dry_run": True, "allow_empty": True}
    above, below = trashy.url.rpartition("/")[0], trashy.url + "/ctx"
    assert f"reaper trash {trashy.url}" in strays(sweep_site(trashy, url=above, **keys))[0]
    assert strays(sweep_site(trashy, url=below, **keys))


@needs_root
def test_under_max_hold_a_run_that_moved_is_not_taken_for_a_forged_name(disk):
    keys = {"trash_for": "7d", "max_hold": "90d", "layout": TEMPLATE}
    disk.put_many(files := run_files(RUN), age=200 * DAY)
    for path in disk.path.rglob("*"):
        os.chown(path, ANA, ANA)
    sweep_site(disk, **keys)
    (disk.path / "ctx").rename(disk.path / "new")
    assert (verdicts(sweep_site(disk, **keys)), in_trash(disk)) == ({}, ["new/run"])
    restore(disk, "new/run")
    assert {key.replace("ctx", "new") for key in files} <= data_of(disk).keys()
