"""The plain path, on fsspec filesystems that behave unlike an object store."""

import json
import os
import stat
import sys
from types import SimpleNamespace

import pytest
from fsspec.implementations.arrow import ArrowFSWrapper
from fsspec.implementations.local import LocalFileSystem

from reaper.errors import StoreError
from reaper.stores import refuse_unsafe_root
from reaper.stores.plain import _modified
from tests.support.programs import LOOPBACK, Process, free_port
from tests.support.runs import DAY, TEMPLATE, many_runs, sweep_site, verdicts


class WebHdfs(LocalFileSystem):
    """Has real directories, deletes an empty one as it does a file, and cannot find one."""

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix(f"webhdfs://{LOOPBACK}"))

    def ls(self, path, **options):
        if path.endswith("/closed"):
            raise FileNotFoundError(path)
        return super().ls(path, **options)

    def rm_file(self, path):
        (os.rmdir if stat.S_ISDIR(os.lstat(path).st_mode) else os.unlink)(path)


@pytest.fixture
def served_as(disk, monkeypatch):
    def served_as(scheme, filesystem):
        monkeypatch.setitem(sys.modules["fsspec.registry"]._registry, scheme, filesystem)
        return SimpleNamespace(url=f"{scheme}://{LOOPBACK}{disk.path}", storage_options={})

    return served_as


@pytest.fixture
def remote(served_as):
    return served_as("webhdfs", WebHdfs)


def test_directories_go_with_their_run_and_links_are_not_followed(disk, remote):
    disk.put("c/run/a/b")
    disk.put_outside("precious/data")
    (disk.path / "c/run/link").symlink_to(disk.path.parent / "precious")
    assert verdicts(sweep_site(remote, layout=TEMPLATE)) == {"c/run": ("deleted", "expired")}
    assert list(disk.path.iterdir()) == []
    assert disk.snapshot_outside() == {"precious/data": b"x"}


def test_folder_that_is_there_but_not_found_is_doubt(disk, remote):
    disk.put_many({"c/run/a": b"x", "c/run/closed/.reaper-keep": b""})
    assert verdicts(sweep_site(remote, layout=TEMPLATE)) == {"c/run": ("kept", "unreadable")}
    assert len(disk.keys()) == 2


@pytest.fixture
def ftp(disk):
    port = free_port()
    command = [sys.executable, "-m", "pyftpdlib", "-i", LOOPBACK, "-p", port, "-w"]
    with Process([*command, "-d", disk.path.parent, "-u", "ana", "-P", "dummy"], port):
        options = {"username": "ana", "password": "dummy"}
        yield SimpleNamespace(url=f"ftp://{LOOPBACK}:{port}/tmp", storage_options=options)


def test_root_on_ftp_is_refused_and_nothing_behind_a_link_goes(disk, ftp):
    disk.put("c/run/a")
    disk.put_outside("precious/data")
    (disk.path / "c/run/link").symlink_to(disk.path.parent / "precious")
    assert "does not sweep ftp://" in sweep_site(ftp, layout=TEMPLATE).troubles()[0]
    assert disk.keys() == ["c/run/a", "c/run/link"]
    assert disk.snapshot_outside() == {"precious/data": b"x"}


def test_reference_sets_are_still_read_over_ftp(disk, ftp, sim):
    sim.put_many(many_runs(["c/used", "c/unused"]), age=DAY)
    disk.put("a.json", json.dumps({"x/0": [f"{sim.url}/c/used/array-001/c/0", 0, 5]}))
    sets = {"references": [f"{ftp.url}/*.json"], "reference_storage_options": ftp.storage_options}
    assert verdicts(sweep_site(sim, **sets)) == {
        "c/used": ("kept", "referenced"),
        "c/unused": ("deleted", "expired"),
    }


@pytest.mark.parametrize(
    "scheme", ["sftp", "ssh", "smb", "dir", "simplecache", "blockcache", "asyncwrapper", "dbfs"]
)
def test_root_that_is_not_known_to_be_safe_is_refused(scheme):
    with pytest.raises(StoreError, match=f"does not sweep {scheme}://"):
        refuse_unsafe_root(f"{scheme}://{LOOPBACK}/tmp")


@pytest.mark.parametrize("url", ["hdfs:///tmp", "hdfs://default/tmp"])
def test_hdfs_root_must_name_its_server(url):
    with pytest.raises(StoreError, match="names no NameNode"):
        refuse_unsafe_root(url)


@pytest.mark.parametrize("rest", ["#old", "::memory://x"])
def test_url_that_fsspec_would_cut_short_is_refused(azure, rest):
    azure.put("c/run/a")
    report = sweep_site(azure, layout=TEMPLATE, url=azure.url + rest)
    assert "names another place" in report.troubles()[0]
    assert azure.keys() == ["c/run/a"]


def test_webhdfs_gives_milliseconds():
    assert _modified({"accessTime": 1, "modificationTime": 1320171722771}) == 1320171722.771


def test_file_written_just_before_a_recursive_rmdir_survives(disk, served_as):
    """HDFS goes through this wrapper."""
    arrow = pytest.importorskip("pyarrow.fs")

    class Hadoop(ArrowFSWrapper):
        def __init__(self, **options):
            super().__init__(arrow.LocalFileSystem(), **options)

        def rmdir(self, path):
            disk.put("c/run/a/late")
            super().rmdir(path)
            lost.append(path)

    lost = []
    disk.put("c/run/a/b")
    site = served_as("hdfs", Hadoop)
    assert verdicts(sweep_site(site, layout=TEMPLATE)) == {"c/run": ("deleted", "expired")}
    assert (lost, disk.keys()) == ([], [])


def test_adls_directories_go_with_their_run(azure):
    """A hierarchical namespace shows each directory as a blob with this mark."""
    for name in ("c", "c/run", "c/run/a"):
        azure.client.upload_blob(f"tmp/{name}", b"", metadata={"hdi_isfolder": "true"})
    azure.put("c/run/a/b")
    assert verdicts(sweep_site(azure, layout=TEMPLATE)) == {"c/run": ("deleted", "expired")}
    assert azure.keys() == []


def test_azure_folder_behind_a_file_of_its_name_is_doubt(azure):
    azure.put_many({"c/run/out/.reaper-keep": b"", "c/run/out": b"x"})
    assert verdicts(sweep_site(azure, layout=TEMPLATE)) == {"c/run": ("kept", "unreadable")}
    assert len(azure.keys()) == 2
