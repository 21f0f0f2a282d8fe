"""A filesystem whose client caches, and whose operations each wait for a server."""

import asyncio
import os
import time

import pytest

from reaper.stores.disk import pace
from reaper.stores.disk.calls import lstat_afresh
from reaper.stores.limiter import Window
from tests.support.mounts import slowfs
from tests.support.runs import DAY, TEMPLATE, run_files, sweep_site, verdicts
from tests.support.sites import DiskSite

DELETED = ("deleted", "expired")


@pytest.fixture
def client(disk, tmp_path):
    """`disk` as it shows once `mounted`. A write to `disk` itself is another host's."""
    site = DiskSite(tmp_path)
    site.mounted = lambda **how: slowfs(disk.path, site.path, **how)
    return site


def flat_runs(runs, files):
    return {f"u{r % 10}/run-{r}/{n}": b"" for r in range(runs) for n in range(files)}


@pytest.mark.parametrize("name", ["file", "link", "folder", "caf\udce9"])
def test_asking_the_server_gives_what_lstat_gives(tmp_path, name):
    (tmp_path / "file").write_bytes(b"x" * 5000)
    os.utime(tmp_path / "file", ns=(1_600_000_000_123_456_789, -1_500_000_001))
    (tmp_path / "link").symlink_to("file")
    (tmp_path / "folder").mkdir()
    os.link(tmp_path / "file", tmp_path / "caf\udce9")
    descriptor = os.open(tmp_path, os.O_RDONLY)
    try:
        ours, theirs = (call(name, dir_fd=descriptor) for call in (lstat_afresh, os.lstat))
        with pytest.raises(FileNotFoundError):
            lstat_afresh("none", dir_fd=descriptor)
    finally:
        os.close(descriptor)
    assert ours == theirs
    for field in ("atime", "mtime", "ctime", "mtime_ns", "ctime_ns", "blocks"):
        assert getattr(ours, f"st_{field}") == getattr(theirs, f"st_{field}")


@pytest.mark.parametrize("trash_for", [None, "1d"])
def test_write_that_the_clients_cache_hides_keeps_the_run(disk, client, trash_for):
    disk.put_many(run_files("written") | run_files("idle"), age=31 * DAY)
    chunk = "written/array-001/c/0"

    def append():
        (client.path / chunk).stat()
        with open(disk.path / chunk, "ab") as file:
            file.write(b"more")
        assert (client.path / chunk).stat().st_mtime < time.time() - DAY

    with client.mounted(latency=0):
        keys = {"trash_for": trash_for} if trash_for else {}
        found = verdicts(sweep_site(client, "30d", meanwhile=append, **keys))
    assert (found["written"][0], found["idle"][1]) == ("kept", "expired")
    assert disk.get(chunk) == b"chunkmore"


def test_many_operations_are_in_flight_and_each_file_costs_a_few(disk, client):
    disk.put_many(flat_runs(40, 40), age=2 * DAY)
    with client.mounted(latency=0.01) as traffic:
        report = sweep_site(client, "1d", layout=TEMPLATE)
    assert list(verdicts(report).values()) == [DELETED] * 40
    assert disk.keys() == []
    assert traffic.most_at_once >= 16
    assert traffic.round_trips < 6 * 1600


def test_window_settles_near_what_the_server_can_take_and_follows_it():
    async def settle(window, control, slots, latency=0.002):
        """More than `slots` in flight only queue."""
        sizes = []
        for _ in range(60):
            window.wanted, window._permits = 1000, window.most
            control.saw(os.lstat, latency * max(1, window.most / slots))
            sizes.append(window.most)
        return min(sizes[-20:]), max(sizes[-20:])

    async def play():
        control = pace.Pace(window := Window(pace.MOST))
        assert await settle(window, control, slots=1000) == (pace.MOST, pace.MOST)
        for slots in (10, 40):
            fewest, most = await settle(window, control, slots)
            assert slots <= fewest <= most <= 2 * slots
        # A server that is now slow at any load is no reason to stay at the floor.
        assert await settle(window, control, 1000, latency=0.02) > (32, 32)

    asyncio.run(play())


def test_no_more_are_in_flight_at_first_than_the_window_starts_with():
    async def play():
        pace.Pace(window := Window(pace.MOST))
        inside, most = 0, 0

        async def enter():
            nonlocal inside, most
            async with window:
                most = max(most, inside := inside + 1)
                await asyncio.sleep(0)
                inside -= 1

        await asyncio.gather(*(enter() for _ in range(300)))
        return most

    assert asyncio.run(play()) == pace.FIRST


def test_rate_limit_caps_what_is_in_flight():
    assert pace.most_in_flight(1, 100) == pace.FEWEST
    assert pace.most_in_flight(1, 1000) == 20
