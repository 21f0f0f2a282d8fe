"""Space, snapshots, depth and rights, as different filesystems and sandboxes have them."""

import asyncio
import errno
import os
import pwd
import stat
import subprocess

import pytest

from reaper.stores import open_store
from reaper.stores.disk import cursor, rights
from tests.support.runs import DAY, TEMPLATE, run_files, sweep_site, verdicts

MB = 2**20
DELETED = ("deleted", "expired")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can choose a file's owner")


def with_store(disk, work):
    async def run():
        async with open_store(disk.url, {}) as store:
            return await work(store)

    return asyncio.run(run())


def test_budget_weighs_blocks_and_shares_out_hard_links(disk):
    disk.put_many({"full/data": os.urandom(MB), "one/data": os.urandom(MB), "two/": b""}, age=DAY)
    disk.put("sparse/data", b"")
    os.truncate(disk.path / "sparse/data", 100 * 10**9)
    os.link(disk.path / "one/data", disk.path / "two/data")
    report = sweep_site(
        disk,
        layout="{compute_id}",
        rules=[{"older_than": "30d", "evict_after": "0s"}],
        budget={"high": "2.5MiB", "low": "1MiB"},
    )
    assert set(verdicts(report).values()) == {("kept", "not_expired")}
    runs = {result.verdict.run.path: result.verdict.run for result in report.results}
    halves = {path: round(2 * run.weight / MB) for path, run in runs.items()}
    assert halves == {"full": 2, "one": 1, "two": 1, "sparse": 0}
    assert (runs["sparse"].bytes, runs["two"].bytes) == (100 * 10**9, MB)


@needs_root
@pytest.mark.parametrize("name", [".snapshot", ".snapshots"])
def test_snapshot_directories_are_no_part_of_the_tree(disk, name):
    folders = [name, f"a/{name}", f"a/run/{name}"]
    disk.put_many(run_files("a/run"), age=2 * DAY)
    for folder in folders:
        disk.put_many(run_files(f"{folder}/hourly"))
        (disk.path / folder).chmod(0o555)
    disk.put_many(run_files("a/run"), age=2 * DAY)
    report = sweep_site(disk, "1d", dry_run=True, layout=TEMPLATE)
    assert (report.ok, verdicts(report)) == (True, {"a/run": ("would_delete", "expired")})
    assert with_store(disk, lambda store: store.level("")).folders == ["a/"]
    # A server's goes with its parent. This one does not, which is no success.
    assert verdicts(sweep_site(disk, "1d", layout=TEMPLATE)) == {"a/run": ("failed", "expired")}


def test_users_own_directory_of_that_name_is_data(disk):
    disk.put_many(run_files("old") | run_files("young") | {"old/.snapshot/x": b""}, age=2 * DAY)
    disk.put("young/.snapshot/x")
    assert verdicts(sweep_site(disk, "1d")) == {"old": DELETED, "young": ("kept", "not_expired")}
    assert os.listdir(disk.path) == ["young"]


def test_tree_past_the_deepest_level_is_refused_and_others_go(disk):
    disk.put_many(run_files("deep") | run_files("plain"), age=DAY)
    descriptor = os.open(disk.path / "deep", os.O_RDONLY)
    try:
        for _ in range(cursor.MAX_DEPTH):
            os.mkdir("d", dir_fd=descriptor)
            descriptor, outer = os.open("d", os.O_RDONLY, dir_fd=descriptor), descriptor
            os.close(outer)
        report = sweep_site(disk)
        assert verdicts(report) == {"deep": ("kept", "unreadable"), "plain": DELETED}
        assert "more than 2,048 levels deep" in report.troubles()[0]
    finally:
        os.close(descriptor)
        subprocess.run(["rm", "-rf", disk.path], check=True)  # too deep for pytest's own clean-up


def test_setgid_root_is_swept_where_no_call_may_name_that_bit(disk, monkeypatch):
    """As under systemd's RestrictSUIDSGID."""

    def restricted(descriptor, mode, fchmod=os.fchmod):
        if mode & (stat.S_ISUID | stat.S_ISGID):
            raise OSError(errno.EPERM, os.strerror(errno.EPERM))
        fchmod(descriptor, mode)

    disk.path.chmod(0o2775)
    disk.put_many(run_files("run"), age=DAY)
    monkeypatch.setattr(os, "fchmod", restricted)
    assert verdicts(sweep_site(disk)) == {"run": DELETED}


def test_notices_stay_readable_where_the_server_squashes_the_uid(disk, monkeypatch):
    async def announce(store):
        await store.write(".reaper-deleting/notice", b"")
        return store.owners.sweeper

    stored, umask = os.geteuid(), os.umask(0o077)
    monkeypatch.setattr(os, "geteuid", lambda: stored + 1)
    try:
        assert with_store(disk, announce) == stored
    finally:
        os.umask(umask)
    assert (disk.path / ".reaper-deleting").stat().st_mode & 0o755 == 0o755


@needs_root
def test_capabilities_count_for_nothing_on_nfs():
    assert rights.rights_on("ext4", 65534) == (65534, True, True)
    assert rights.rights_on("nfs4", 65534) == (65534, False, False)


@needs_root
@pytest.mark.parametrize(
    ("in_group", "mode", "replaceable"),
    [
        (True, 0o2775, True),
        (True, 0o755, False),
        (True, 0o757, False),
        (True, 0o765, False),
        (False, 0o775, False),
        (False, 0o1777, True),
    ],
)
def test_owner_can_make_a_directory_again_by_the_parents_group(disk, in_group, mode, replaceable):
    user = pwd.getpwnam("nobody")
    disk.put("ana/")
    os.chown(disk.path / "ana", user.pw_uid, user.pw_gid)
    os.chown(disk.path, 0, user.pw_gid if in_group else 54321)
    disk.path.chmod(mode)
    found = with_store(disk, lambda store: store.irreplaceable(["ana/"]))
    assert found == (set() if replaceable else {"ana/"})
