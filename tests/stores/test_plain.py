"""The plain path, on fsspec filesystems that behave unlike an object store."""

from types import SimpleNamespace

import fsspec
import pytest
from fsspec.implementations.local import LocalFileSystem

from tests.support.runs import TEMPLATE, sweep_site, verdicts


class Remote(LocalFileSystem):
    """Has real directories, as SFTP does, and calls a closed one missing, as FTP does."""

    protocol = "remote"

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("remote://"))

    def ls(self, path, **options):
        if path.endswith("/closed"):
            raise FileNotFoundError(path)
        return super().ls(path, **options)


@pytest.fixture
def remote(disk):
    fsspec.register_implementation("remote", Remote, clobber=True)
    return SimpleNamespace(url=f"remote://{disk.path}", storage_options={})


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
