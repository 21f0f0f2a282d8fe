"""Where a manifest was written, which tells a run from a copy that somebody means to keep."""

import asyncio
import os
from functools import cached_property

from reaper.errors import StoreError
from reaper.model.runs import Origin
from reaper.stores.disk.mounts import Mount, mount_of, read_mounts
from reaper.util.urls import scheme_of, split_bucket

# These serve a host's own paths, and a host has many names.
_SERVERS = ("", "sftp", "ssh", "ftp", "smb", "hdfs", "webhdfs")


class Origins:
    """It reads the table of mounts once. URLs are canonical."""

    @cached_property
    def _mounts(self) -> list[Mount]:
        return read_mounts()

    async def of(self, url: str) -> Origin:
        """Of a manifest that is written in this directory now. Raises StoreError."""
        return Origin(url, () if scheme_of(url) else await asyncio.to_thread(self._inodes, url))

    async def is_at(self, origin: Origin, url: str) -> bool:
        """Whether `url` is that directory, under any spelling or mount. Raises StoreError."""
        if _is_same_address(origin.url, url):
            return True
        if not origin.inodes or not (inodes := (await self.of(url)).inodes):
            return False
        # A rename keeps the numbers, so the names count too, but for that of a mount point.
        levels = min(len(inodes), len(origin.inodes))
        then, now = (path.split("/")[::-1][: levels - 1] for path in (origin.url, url))
        return then == now and inodes[:levels] == origin.inodes[:levels]

    def _inodes(self, path: str) -> tuple[int, ...]:
        mount = mount_of(path + "/", self._mounts)
        names, top = path.split("/"), mount.point.count("/") if mount else 1
        try:
            paths = ("/".join(names[:depth]) or "/" for depth in range(len(names), top - 1, -1))
            return tuple(os.lstat(one).st_ino for one in paths)
        except OSError as error:
            raise StoreError(f"cannot look at {error.filename}: {error.strerror}") from None


def _is_same_address(one: str, other: str) -> bool:
    if one == other:
        return True
    (bucket, path), (other_bucket, other_path) = _address(one), _address(other)
    if not (bucket and other_bucket):
        return (bucket, path) == (other_bucket, other_path)
    return path == other_path and (
        bucket == other_bucket or _is_access_point(bucket) or _is_access_point(other_bucket)
    )


def _address(url: str) -> tuple[str, str]:
    """The bucket, if it is in one, and the path. Azure may name the account after an "@"."""
    if not (scheme := scheme_of(url)):
        return "", url[1:]
    bucket, path = split_bucket(url)
    return "" if scheme in _SERVERS else bucket.partition("@")[0], path


def _is_access_point(bucket: str) -> bool:
    return bucket.startswith("arn:") or bucket.endswith("-s3alias")
