"""The trash on a disk that real users share, or that is full."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from reaper import api
from reaper.stores.disk.store import DiskStore
from reaper.util.spare import spare_paths
from tests.support.interruptions import under
from tests.support.programs import unavailable
from tests.support.runs import DAY, run_files, sweep_site, verdicts
from tests.support.sites import DiskSite
from tests.support.trash import BRIEF, data_of, in_trash, sweep_when_due
from tests.trash.test_trash import RUN, restore, trash_run

ANA, BEN = 54321, 54322
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")


@contextmanager
def acting_as(user):
    """The kernel then holds this process to that user's rights, with no capability."""
    groups = os.getgroups()
    os.setgroups([])
    os.setresgid(user, user, 0)
    os.setresuid(user, user, 0)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)
        os.setresgid(0, 0, 0)
        os.setgroups(groups)


@pytest.fixture
def shared():
    """A sticky root, in which Ana's run is closed to others. A sweep by root has trashed it."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        site = DiskSite(Path(folder))
        site.put_many(run_files(RUN), age=9 * DAY)
        for path in [site.path / "ctx", *(site.path / "ctx").rglob("*")]:
            os.chown(path, ANA, ANA)
        (site.path / RUN).chmod(0o700)
        site.path.chmod(0o1777)
        assert verdicts(sweep_site(site, "7d", trash_for="7d")) == {RUN: ("trashed", "expired")}
        yield site


@needs_root
@pytest.mark.parametrize("mode", [0o1777, 0o711])
def test_its_owner_restores_a_run_with_no_privilege_and_nobody_else_reads_it(shared, mode):
    shared.path.chmod(mode)
    (hidden,) = (shared.path / "ctx").iterdir()
    with acting_as(BEN):
        with pytest.raises(PermissionError):
            os.listdir(hidden)
        with pytest.raises(api.RestoreError, match="Permission denied"):
            restore(shared)
    with acting_as(ANA):
        restore(shared)
    assert data_of(shared) == run_files(RUN)
    assert verdicts(sweep_site(shared, "7d", trash_for="7d")) == {RUN: ("kept", "not_expired")}


@needs_root
def test_another_users_record_empties_nothing(shared):
    (record,) = (shared.path / ".reaper-trash").iterdir()
    forged = json.loads(record.read_text())
    forged["trashed_at"] = forged["until"] = "2020-01-01T00:00:00Z"
    record.write_text(json.dumps(forged))
    os.chown(record, BEN, BEN)
    report = sweep_site(shared, "7d", trash_for="7d")
    assert (verdicts(report), in_trash(shared)) == ({}, [RUN])
    assert any("Another user's sweep" in note for note in report.notes)


def test_a_run_moves_by_one_rename_and_keeps_its_files(disk, monkeypatch):
    disk.put_many(run_files(RUN, chunks=50))
    inode, moved, rename = (disk.path / RUN).stat().st_ino, [], os.rename
    monkeypatch.setattr(os, "rename", lambda a, b, **k: (moved.append(a), rename(a, b, **k)))
    sweep_site(disk, trash_for="7d")
    (hidden,) = (disk.path / "ctx").iterdir()
    assert [name for name in moved if not name.startswith(".reaper-tmp")] == ["run"]
    assert (hidden.stat().st_ino, len(list(hidden.rglob("c/*")))) == (inode, 50)


def test_the_unfinished_marker_of_a_killed_restore_is_no_data_and_goes_with_the_run(disk):
    before = trash_run(disk)
    (hidden,) = (disk.path / "ctx").iterdir()
    (hidden / ".reaper-tmp.0123").write_bytes(b"{")
    chunk, aside = hidden / "array-001/c/1", disk.path / "aside"
    chunk.rename(aside)
    with pytest.raises(api.RestoreError, match="6 of its 7 objects"):
        restore(disk)
    aside.rename(chunk)
    restore(disk)
    assert data_of(disk) == before | {f"{RUN}/.reaper-tmp.0123": b"{"}
    assert verdicts(sweep_site(disk)) == {RUN: ("deleted", "expired")}
    assert data_of(disk) == {}


def test_a_run_that_lost_a_file_in_the_trash_is_not_passed_off_as_whole(disk):
    trash_run(disk)
    next(disk.path.glob("ctx/.reaper-trash.*/array-001/c/1")).unlink()
    snapshot = disk.snapshot()
    with pytest.raises(api.RestoreError, match="6 of its 7 objects"):
        restore(disk)
    assert disk.snapshot() == snapshot


def test_a_write_in_the_trash_starts_its_time_again(disk, clock):
    trash_run(disk, "1h")
    clock.advance(3600)
    (late := next(disk.path.glob("ctx/.reaper-trash.*")) / "late").write_bytes(b"from a stray job")
    os.utime(late, (time.time(), time.time()))
    assert verdicts(sweep_site(disk, trash_for="1h")) == {RUN: ("kept", "not_expired")}


def test_a_link_in_the_place_of_a_trashed_run_is_not_followed(disk):
    trash_run(disk, BRIEF)
    disk.put_outside("home/thesis", b"precious")
    (hidden,) = (disk.path / "ctx").iterdir()
    shutil.rmtree(hidden)
    hidden.symlink_to(disk.path.parent / "home")
    sweep_when_due(disk)
    assert disk.snapshot_outside() == {"home/thesis": b"precious"}


@pytest.fixture
def small(tmp_path):
    """A filesystem of 1 MiB."""
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "none", tmp_path]).returncode:
        unavailable("mounting is not allowed here")
    yield DiskSite(tmp_path)
    subprocess.run(["umount", tmp_path], check=True)


@needs_root
def test_a_budget_takes_the_trash_as_about_to_be_free(small):
    for days in (9, 8, 7, 6):
        small.put_many(
            run_files(f"c/{days}", chunks=0) | {f"c/{days}/x": bytes(200_000)}, age=days * DAY
        )
    keys = {"budget": {"high": "70%"}, "rules": [{"evict_after": "1d"}], "trash_for": "7d"}
    for _ in range(2):
        assert sweep_site(small, **keys).ok
        assert in_trash(small) == ["c/9"]


@needs_root
def test_the_trash_works_on_a_full_root(small, cli):
    small.put_many(files := run_files(RUN) | run_files("ctx/second") | run_files("ctx/third"))
    filler = small.path.parent / "filler"
    with pytest.raises(OSError, match="No space"):
        filler.write_bytes(bytes(2**21))
    report = sweep_site(small, trash_for="7d")
    assert (report.totals.size("trashed").runs, report.troubles()) == (3, [])
    assert (data_of(small), len(in_trash(small))) == ({}, 3)
    restore(small)
    assert cli("trash", f"{small.url}/ctx/second", "--empty").code == 0
    # That has made room, so the record moves into the root.
    assert sweep_site(small, "7d", trash_for="7d").ok
    assert len(list(small.path.glob(".reaper-trash/*"))) == 1
    assert in_trash(small) == ["ctx/third"]
    assert cli("trash", small.url, "--empty").code == 0
    assert data_of(small) == under(files, RUN + "/")
    assert not spare_records(small)


def spare_records(site):
    return [path for top in spare_paths(f"notices {site.url}") for path in Path(top).glob("*/*")]


def test_a_run_is_dated_although_another_restore_took_the_marker(disk, monkeypatch):
    disk.put_many(run_files(RUN), age=9 * DAY)
    sweep_site(disk, "7d", trash_for="7d")
    rename = DiskStore.rename

    async def after_the_other_gave_up(store, folders, guard):
        next(disk.path.glob("ctx/*/.reaper-restored")).unlink()
        return await rename(store, folders, guard)

    with monkeypatch.context() as patch:
        patch.setattr(DiskStore, "rename", after_the_other_gave_up)
        restore(disk)
    assert (disk.path / RUN / ".reaper-restored").exists()
