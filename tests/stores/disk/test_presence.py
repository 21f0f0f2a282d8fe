"""A root whose filesystem is not mounted is a failure, and nothing is written beneath it."""

import os
import subprocess

import pytest

from reaper.stores.disk import presence
from tests.support.mounts import tmpfs
from tests.support.runs import DAY, run_files, sweep_site, verdicts

WRITES = {"publish": True, "max_hold": "90d"}


@pytest.fixture
def etc(tmp_path, monkeypatch):
    (etc := tmp_path / "etc").mkdir()
    monkeypatch.setattr(presence, "FSTAB", etc / "fstab")
    monkeypatch.setattr(presence, "UNITS", etc)
    return etc


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("fstab", "server:/x\t{root}/  nfs  _netdev,nofail 0 0\r\n"),
        ("fstab", "# scratch\nserver:/x {parent} lustre\n"),
        ("fstab", "server:/x {root} nfs noauto"),
        ("scratch.mount", "[Mount]\nWhat=server:/x\nWhere = {root}\n"),
    ],
)
def test_bare_mount_point_that_the_host_names_fails_and_stays_bare(disk, etc, file, text):
    (etc / file).write_text(text.format(root=disk.path, parent=disk.path.parent))
    report = sweep_site(disk, **WRITES)
    assert "is not mounted" in report.troubles()[0]
    assert os.listdir(disk.path) == []


@pytest.mark.parametrize(
    ("line", "is_swept"),
    [("s:/x {} nfs", False), ("s:/x {} nfs noauto", True), ("#s:/x {} nfs", True)],
)
def test_runs_beneath_a_mount_that_must_be_there_stay(disk, etc, line, is_swept):
    (etc / "fstab").write_text(line.format(disk.path))
    disk.put_many(run_files("run"), age=DAY)
    assert (sweep_site(disk).ok, disk.keys() == []) == (is_swept, is_swept)


def test_mount_that_an_earlier_sweep_saw_is_missed(tmp_path):
    with tmpfs(tmp_path, "size=1m") as site:
        assert sweep_site(site).ok
    site.path.mkdir()
    assert "is not mounted" in sweep_site(site, **WRITES).troubles()[0]
    assert os.listdir(site.path) == []
    assert sweep_site(site, allow_empty=True).ok
    site.put_many(run_files("moved-here"), age=DAY)
    assert verdicts(sweep_site(site)) == {"moved-here": ("deleted", "expired")}
    assert sweep_site(site).ok


def test_filesystem_that_is_replaced_in_mid_sweep_loses_nothing(tmp_path):
    with tmpfs(tmp_path, "size=1m") as site:
        site.put_many(run_files("run"), age=DAY)

        def replace():
            subprocess.run(["cp", "-a", site.path, tmp_path / "copy"], check=True)
            subprocess.run(["mount", "--bind", tmp_path / "copy", site.path], check=True)

        try:
            report = sweep_site(site, meanwhile=replace)
            assert not report.ok
            assert "unmounted" in " ".join(report.troubles())
            assert (os.listdir(site.path), site.snapshot()) == (["run"], run_files("run"))
        finally:
            subprocess.run(["umount", site.path], check=True)
