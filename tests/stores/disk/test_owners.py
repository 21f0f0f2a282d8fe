"""Whose file counts, and which modes a write may change."""

import asyncio
import os
import stat

import pytest

from reaper.stores import open_store
from reaper.stores.base import StoreSettings


def with_store(disk, work, **settings):
    async def run():
        async with open_store(disk.url, {}, StoreSettings(**settings)) as store:
            await work(store)
            return store

    return asyncio.run(run())


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("has_unnamed_files", [True, False])
def test_sweeper_is_known_as_the_filesystem_sees_it(disk, monkeypatch, has_unnamed_files):
    stored = os.geteuid()
    monkeypatch.setattr(os, "geteuid", lambda: stored + 1)
    if not has_unnamed_files:
        monkeypatch.delattr(os, "O_TMPFILE")
    store = with_store(disk, lambda store: store.identify(may_write=True))
    assert store.inside("a/").owners.is_own(stored)
    assert not store.owners.is_own(stored + 1)
    assert os.listdir(disk.path) == []


def test_view_as_another_sweeper_outlasts_a_write(disk):
    owners = with_store(disk, lambda store: store.write("file", b""), sweeper=4321).owners
    assert (owners.is_own(4321), owners.is_own(os.geteuid())) == (True, False)
    assert [owners.is_ordinary(uid) for uid in (0, 4321, 4322)] == [False, False, True]


def test_write_into_a_hidden_run_leaves_its_mode(disk):
    disk.path.chmod(0o1777)
    (run := disk.path / ".reaper-gone-run").mkdir()
    run.chmod(0o2700)
    with_store(disk, lambda store: store.write(f"{run.name}/.reaper-restored", b""))
    assert mode_of(run) == 0o2700


def test_private_file_is_closed_to_others(disk):
    with_store(disk, lambda store: store.write(".reaper-warned/a", b"", private=True))
    assert mode_of(disk.path / ".reaper-warned/a") == 0o600
    disk.put("open")
    with_store(disk, lambda store: store.make_private(["open", "missing"]))
    assert mode_of(disk.path / "open") == 0o600


def test_own_folder_is_not_sticky_where_the_uid_is_mapped(disk, monkeypatch):
    disk.path.chmod(0o1777)
    monkeypatch.setattr(os, "geteuid", lambda: 54321)
    with_store(disk, lambda store: store.write(".reaper-deleting/a", b""))
    assert mode_of(disk.path / ".reaper-deleting") == 0o755
