"""Any other fsspec filesystem: one request for each directory, and one for each delete."""

import asyncio
import re
import threading
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any, TypeVar

import fsspec

from reaper.errors import Denied, StoreError
from reaper.stores.base import PIECE, Guard, StoreSettings
from reaper.stores.entries import Entries, Entry, Listing, Sink
from reaper.stores.limiter import RequestLimiter, Transient
from reaper.stores.parts import HasFolders
from reaper.util.paths import folders_above
from reaper.util.tasks import task_group
from reaper.util.text import redact
from reaper.util.urls import canonical, scheme_of

T = TypeVar("T")

_TIME_FIELDS = ("mtime", "last_modified", "LastModified", "updated", "modified", "created")


class FsspecStore(HasFolders):
    def __init__(self, url: str, options: dict[str, Any], settings: StoreSettings) -> None:
        super().__init__(canonical(url), "", RequestLimiter(16, settings.max_requests_per_second))
        self._address, self._options = url, options

    async def connect(self) -> None:
        if mark := re.search("::|#", self.origin):
            raise StoreError(f'fsspec ends a path at "{mark[0]}", so this URL names another place')
        options = self._options | {"skip_instance_cache": True, "use_listings_cache": False}
        try:
            connecting = asyncio.to_thread(fsspec.url_to_fs, self._address, **options)
            self._fs, path = await asyncio.wait_for(connecting, 60)
        except Exception as error:
            problem = f"cannot connect: {error!s:.300}. Check the URL and storage_options"
            raise StoreError(redact(problem)) from None
        # HDFS's own client removes a directory only with all that is in it.
        self.hides_empty_folders = scheme_of(self.origin) in ("abfs", "abfss", "az", "webhdfs")
        # Clients such as FTP's hold one connection, which threads cannot share.
        self._turn = nullcontext() if self._fs.async_impl else threading.Lock()
        # The first part of the path is the container, and nothing above it can be listed.
        self._top = path = path.rstrip("/")
        below = path[1:] if path.startswith("/") else path.partition("/")[2]
        if below and self.origin.endswith("/" + below):
            self._top = path[: -len(below) - 1]
            self.origin, self.prefix = self.origin[: -len(below) - 1], below + "/"

    def _path(self, key: str) -> str:
        return f"{self._top}/{self.prefix}{key}"

    async def _attempt(self, work: Callable[[], T]) -> T | None:
        """`work` in a thread, or None if what it names does not exist."""

        def in_turn() -> T:
            with self._turn:
                return work()

        try:
            return await asyncio.to_thread(in_turn)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except StoreError:
            raise
        except Exception as error:
            status = getattr(error, "status_code", None)
            message = redact(" ".join(f"{type(error).__name__}: {error}".split()))[:300]
            if isinstance(error, PermissionError) or status == 403:
                raise Denied(message) from None
            passing = isinstance(error, ConnectionError | TimeoutError)
            raise (Transient if passing else StoreError)(message) from None

    async def _call(self, work: Callable[[], T]) -> T | None:
        return await self.limiter.call(partial(self._attempt, work))

    def _ls(self, folder: str) -> Listing:
        here = self._path(folder)
        self._fs.invalidate_cache()
        files, folders = [], set()
        found = self._fs.ls(here.removesuffix("/") or "/", detail=True)
        if [(i["name"].lstrip("/"), i["type"]) for i in found] == [(here.strip("/"), "file")]:
            raise NotADirectoryError  # on Azure, this file may hide a folder of its name
        for info in found:
            name = info["name"].lstrip("/")
            if not name.startswith(here.lstrip("/")):
                if name.rstrip("/") == here.strip("/"):
                    continue  # the directory itself, or a file of its name
                raise StoreError(f'the listing of "{folder}" names something outside it')
            key = folder + name[len(here.lstrip("/")) :]
            if info["type"] == "directory" and not info.get("islink"):
                folders.add(key.removesuffix("/") + "/")
            else:
                files.append(Entry(key, info.get("size") or 0, _modified(info), ""))
        return Listing(Entries.of(files), sorted(folders - {folder, "/"}))

    async def exists(self) -> bool:
        listing = await self._call(partial(self._ls, ""))
        return listing is not None and bool(
            listing.files.keys or listing.folders or not self.prefix or not self._fs.async_impl
        )

    async def _level(self, prefix: str) -> Listing:
        listing = await self._call(partial(self._ls, folders_above(prefix)[-1]))
        files, folders = listing or (Entries(), [])
        return Listing(
            Entries.of([row for row in files.rows() if row.key.startswith(prefix)]),
            [folder for folder in folders if folder.startswith(prefix)],
        )

    async def walk(self, prefixes: Sequence[str], sink: Sink) -> None:
        async def visit(prefix: str) -> None:
            try:
                files, folders = await self.level(prefix)
                if not files.keys and not folders and prefix.endswith("/"):
                    await self._confirm_empty(prefix)
            except StoreError as error:
                return sink.fail(prefix, str(error))
            sink.add(files)
            for folder in folders:
                if await sink.wants(folder):
                    tasks.create_task(visit(folder))

        async with task_group() as tasks:
            for prefix in prefixes:
                tasks.create_task(visit(prefix))

    async def _confirm_empty(self, folder: str) -> None:
        """Some filesystems, FTP's among them, report any failure as "not found"."""
        missing = await self._call(partial(self._ls, folder)) is None
        if missing and folder in (await self.level(folder[:-1])).folders:
            raise StoreError(f'"{folder}" exists, but cannot be listed')

    async def read(self, key: str, limit: int) -> bytes | None:
        def fetch() -> bytes:
            with self._fs.open(self._path(key), "rb") as file:
                return bytes(file.read(limit + 1))

        return await self._call(fetch)

    async def pieces(self, key: str, size: int) -> AsyncIterator[bytes]:
        for start in range(0, size, PIECE):
            end = min(size, start + PIECE)
            yield await self._call(partial(self._fs.cat_file, self._path(key), start, end)) or b""

    async def _write(self, key: str, data: bytes) -> None:
        def put() -> float:
            if not self._fs.async_impl:  # the asynchronous ones are object stores
                self._fs.makedirs(self._path(key).rpartition("/")[0], exist_ok=True)
            self._fs.pipe_file(self._path(key), data)
            return _modified(self._fs.info(self._path(key)))

        if (written := await self._attempt(put)) is None:
            raise StoreError(f"cannot write {key}: its directory or container does not exist")
        self.clock.saw(written)

    async def _delete(self, keys: Sequence[str]) -> dict[str, StoreError]:
        (key,) = keys
        # fsspec would tidy such a name, and so delete another.
        if self._fs._strip_protocol(self._path(key)) != self._path(key):
            return {key: StoreError("fsspec cannot address this name")}
        await self._attempt(partial(self._fs.rm_file, self._path(key)))
        return {}

    async def prune(self, folders: Sequence[str], guard: Guard) -> dict[str, str]:
        if not self.hides_empty_folders:
            return {}

        def remove(path: str) -> None:
            """Their rmdir leaves a directory alone, and rm_file takes only an empty one."""
            if self._fs.info(path)["type"] == "directory":  # not a file of the same name
                self._fs.rm_file(path)

        async def attempt(folder: str) -> None:
            guard()
            await self._attempt(partial(remove, self._path(folder[:-1])))

        for top in folders:
            with suppress(StoreError):  # a directory that is not empty stays, as it should
                found = [top]
                for folder in found:
                    found += (await self.level(folder)).folders
                for folder in reversed(found):
                    if await self.level(folder) == (Entries.of([]), []):
                        await self.limiter.call(partial(attempt, folder), kind="delete")
        return {}


def _modified(info: Mapping[str, Any]) -> float:
    if "modificationTime" in info:  # WebHDFS
        return float(info["modificationTime"]) / 1000
    # FTP's MLSD gives UTC. The older LIST gives neither the time zone nor always the year.
    if stamp := re.match(r"\d{14}", str(info.get("modify"))):
        return datetime.strptime(stamp[0] + "Z", "%Y%m%d%H%M%S%z").timestamp()
    for name in _TIME_FIELDS:
        value = info.get(name)
        if isinstance(value, str):
            value = datetime.fromisoformat(value)
        if isinstance(value, datetime):
            return (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
        if isinstance(value, int | float):
            return float(value)
    raise StoreError(
        "this filesystem's listings give no exact modification times, so ages are unknown"
    )
