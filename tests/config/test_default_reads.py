"""Reads count on disk unless the settings say otherwise, so the mount must record them."""

import subprocess

import pytest

from reaper.errors import ConfigError
from reaper.stores.disk.mounts import parse_mounts
from tests.support.mounts import tmpfs
from tests.support.receivers import Webhook
from tests.support.runs import DAY, sweep_site


@pytest.fixture
def blind(tmp_path, put, clock):
    """It has one old run, which has just been read."""
    with tmpfs(tmp_path, "noatime") as site:
        put(site, "c/old", 0)
        clock.advance(9 * DAY)
        for key in site.keys():  # noqa: SIM118
            site.get(key)
        yield site


@pytest.mark.parametrize(("age_from", "fails"), [("ctime", True), ("mtime", False)])
def test_check_tells_of_noatime_without_count_reads(blind, cli, configure, age_from, fails):
    done = cli("check", "-c", configure(blind, age_from=age_from), "--json")
    assert ("no read keeps a run" in done.out) == fails == bool(done.code)


@pytest.mark.parametrize("how", ["--yes", "--dry-run"])
def test_a_sweep_is_refused_where_no_read_can_keep_a_run(blind, cli, how):
    before = blind.snapshot()
    done = cli("sweep", blind.url, "--older-than", "7d", how)
    assert done.code == 2 and "noatime" in done.err and "--no-count-reads" in done.err
    assert blind.snapshot() == before
    assert cli("sweep", blind.url, "--older-than", "7d", "--yes", "--no-count-reads").code == 0
    assert not list(blind.keys())


def test_commands_that_only_look_or_restore_work_there(blind, cli, configure):
    flags = "--older-than", "7d", "--yes", "--no-count-reads", "--trash-for", "1d"
    assert cli("sweep", blind.url, *flags).code == 0
    config = configure(blind, trash_for="1d")
    assert cli("restore", f"{blind.url}/c/old", "-c", config).code == 0
    assert cli("du", "-c", config).code == 0 and list(blind.keys())


def test_so_is_one_of_a_root_whose_files_inherit_noatime(disk):
    if subprocess.run(["chattr", "+A", disk.url], capture_output=True).returncode:
        pytest.skip("this filesystem has no such attribute")
    with pytest.raises(ConfigError, match="chattr"):
        sweep_site(disk, count_reads=True)


def test_the_administrator_is_told(blind):
    with Webhook() as hook, pytest.raises(ConfigError):
        try:
            sweep_site(blind, count_reads=True, notify=[hook.url.replace("{owner}", "admin")])
        finally:
            assert "noatime" in str(hook.take())


def test_explain_and_init_say_so(blind, cli, tmp_path):
    assert "noatime" in cli("explain", f"{blind.url}/c/old", "--older-than", "7d").out
    assert "noatime" in cli("init", blind.url, cwd=tmp_path).out
    assert "count_reads = false" in (tmp_path / "reaper.toml").read_text()


def test_the_demo_runs_there(tmp_path, cli, monkeypatch):
    with tmpfs(tmp_path, "noatime") as site:
        monkeypatch.setenv("TMPDIR", site.url)
        done = cli("demo")
    assert done.code == 0 and site.url in done.out


@pytest.mark.parametrize(("kind", "is_blind"), [("nfs4", False), ("lustre", True)])
def test_an_nfs_server_notes_reads_whatever_the_client_asks(kind, is_blind):
    [mount] = parse_mounts(f"40 1 0:50 / /scratch rw,noatime - {kind} server:/x rw".encode())
    assert mount.has_noatime == is_blind
