"""Lists and reads the files of reference sets, on disk or in a store."""

import os
import stat
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any, NamedTuple, Protocol

from reaper.errors import StoreError
from reaper.evidence.on_disk import on_disk
from reaper.evidence.references.spellings import local_path
from reaper.stores import open_store
from reaper.stores.base import Store
from reaper.stores.disk.symlinks import SETTLING_SECONDS
from reaper.stores.disk.times import spare_atime


class File(NamedTuple):
    key: str
    size: int
    version: object  # changes when the content does; None where a listing cannot tell


class Source(Protocol):
    """Keys and folders are as in a store. Both methods raise StoreError."""

    url: str

    async def level(self, prefix: str) -> tuple[list[File], list[str]]:
        """The files and folders that start with `prefix` and lie no deeper than it does."""

    async def read(self, key: str, limit: int) -> bytes | None:
        """At most `limit` + 1 bytes, or None if the file does not exist."""


@asynccontextmanager
async def open_source(url: str, options: Mapping[str, Any]) -> AsyncIterator[Source]:
    if (path := local_path(url)) is not None:
        yield _Disk(path)
    else:
        async with open_store(url, options) as store:
            yield _Remote(store)


class _Remote:
    def __init__(self, store: Store) -> None:
        self.url = store.url
        self._store = store

    async def level(self, prefix: str) -> tuple[list[File], list[str]]:
        settled = self._store.clock.now() - SETTLING_SECONDS
        entries, folders = await self._store.level(prefix)
        files = [
            File(row.key, row.size, row if row.tag or row.time < settled else None)
            for row in entries.rows()
            if row.key and not row.key.endswith("/")  # not a folder's marker
        ]
        return files, folders

    async def read(self, key: str, limit: int) -> bytes | None:
        return await self._store.read(key, limit)


class _Disk:
    """Follows links, as a set's readers do. The local store never does, since it deletes."""

    def __init__(self, path: str) -> None:
        self.url = os.path.join(os.getcwd(), path) if not os.path.isabs(path) else path

    async def level(self, prefix: str) -> tuple[list[File], list[str]]:
        return await on_disk(lambda: self._level(prefix))

    async def read(self, key: str, limit: int) -> bytes | None:
        return await on_disk(lambda: self._read(key, limit))

    def _level(self, prefix: str) -> tuple[list[File], list[str]]:
        folder, start = os.path.split(prefix)
        settled = time.time() - SETTLING_SECONDS
        try:
            names = os.listdir(os.path.join(self.url, folder))
        except (FileNotFoundError, NotADirectoryError):
            return [], []
        files, folders = [], []
        for key in (os.path.join(folder, name) for name in names if name.startswith(start)):
            try:
                found = os.stat(os.path.join(self.url, key))
            except FileNotFoundError:
                files.append(File(key, 0, None))  # If the pattern wants it, reading it fails.
                continue
            if not stat.S_ISDIR(found.st_mode):
                version = (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
                files.append(
                    File(key, found.st_size, version if found.st_ctime < settled else None)
                )
            elif not self._leads_back(key):
                folders.append(f"{key}/")
        return files, folders

    def _leads_back(self, key: str) -> bool:
        path = os.path.join(self.url, key)
        if not os.path.islink(path):
            return False
        names = key.split("/")
        above = (os.path.join(self.url, *names[:depth]) for depth in range(len(names)))
        return any(os.path.samefile(path, folder) for folder in above)

    def _read(self, key: str, limit: int) -> bytes | None:
        try:
            # Without O_NONBLOCK, opening a FIFO waits for a writer.
            descriptor = os.open(os.path.join(self.url, key), os.O_RDONLY | os.O_NONBLOCK)
        except FileNotFoundError:
            return None
        with open(descriptor, "rb") as file:
            if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                raise StoreError("it is not a regular file. Remove it, or narrow the pattern")
            spare_atime(descriptor)  # a link or another root may hide the set from `CountsRead`
            return file.read(limit + 1)
