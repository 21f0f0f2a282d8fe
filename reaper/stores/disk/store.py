"""A local or network filesystem."""

import asyncio
import os
import stat
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from reaper.errors import Denied, NoRoom, NotAFile, StoreError
from reaper.model.names import OWN_FOLDERS
from reaper.model.space import Disk
from reaper.stores.base import Guard, StoreSettings
from reaper.stores.disk import listing, removal, rights, times, writing
from reaper.stores.disk.cursor import ONLY_LOOKING, Cursor, Top, split
from reaper.stores.disk.files import regular_files
from reaper.stores.disk.mounts import mount_of, read_mounts
from reaper.stores.disk.workers import Workers
from reaper.stores.entries import Entries, Entry, Listing, Sink
from reaper.stores.limiter import RequestLimiter
from reaper.stores.owners import Owners
from reaper.stores.parts import CanRename, IsFilesystem
from reaper.util.spare import is_full
from reaper.util.tasks import each, task_group
from reaper.util.urls import canonical

T = TypeVar("T")
R = TypeVar("R")

AT_ONCE = min(16, 2 * (os.cpu_count() or 1))
ENTRIES_PER_CALL = 4000
LARGE = 20_000  # entries, from which worker processes pay for their start
_OWN_FOLDERS = tuple("/" + folder for folder in OWN_FOLDERS)


class DiskStore(CanRename, IsFilesystem):
    def __init__(self, url: str, options: dict[str, Any], settings: StoreSettings) -> None:
        path, rate = canonical(url), settings.max_requests_per_second
        super().__init__(
            "/", path.strip("/") and path.strip("/") + "/", RequestLimiter(AT_ONCE, rate)
        )
        # Each file is a request to the filesystem, so under a rate limit the calls are small.
        self.batch_size = self._budget = int(min(ENTRIES_PER_CALL, max(1, (rate or 1e9) / 10)))
        self._use_ctime = settings.use_ctime
        self._counts_read = settings.counts_read
        self._distrusts_users = settings.distrusts_users
        self._absent = listing.absent(self._distrusts_users)
        self._workers = Workers()
        self._seen = 0
        self._has_links = False  # whether a listing has shown a file with several names
        self._shared = not settings.distrusts_users
        self.owners = Owners.on_disk(settings.sweeper)
        self._mounts = read_mounts()

    async def close(self) -> None:
        await self._workers.close()

    @property
    def _top(self) -> Top:
        here = "/" + self.prefix
        inside = (m.point[len(here) :] for m in self._mounts if m.point.startswith(here))
        return self.url, frozenset(inside) - {""}

    async def _call(self, what: str, work: Callable[[], Awaitable[T]], guard: Guard | None) -> T:
        async def attempt() -> T:
            if guard:
                guard()
            try:
                return await work()
            except OSError as error:
                raise _failure(what, error) from None

        return await self.limiter.call(attempt, kind="delete" if guard else "read")

    async def _in_thread(self, what: str, work: Callable[[], T], guard: Guard | None = None) -> T:
        return await self._call(what, partial(asyncio.to_thread, work), guard)

    async def exists(self) -> bool:
        def look() -> bool:
            with suppress(*self._absent), Cursor(self._top):
                return True
            return False

        return await self._in_thread(f"open {self.url}", look)

    async def _level(self, prefix: str) -> Listing:
        return await self._in_thread(f"list /{self.prefix}{prefix}", partial(self._list, prefix))

    def _list(self, prefix: str) -> Listing:
        folder, start = split(prefix)
        rows, folders, more = [], [], {}
        hides_forged = self._distrusts_users and f"/{self.prefix}{folder}".endswith(_OWN_FOLDERS)
        with suppress(*self._absent), Cursor(self._top) as cursor:
            times.spare_atime(descriptor := cursor.open(folder))
            for name in os.listdir(descriptor):
                if name.startswith(start):
                    with suppress(FileNotFoundError):
                        status = os.lstat(name, dir_fd=descriptor)
                        if hides_forged and self.owners.is_ordinary(status.st_uid):
                            continue
                        if not stat.S_ISDIR(status.st_mode):
                            when = status.st_mtime
                            if self._distrusts_users and when - status.st_ctime > times.FAR_AHEAD:
                                when = status.st_ctime
                            rows.append(Entry(folder + name, status.st_size, when, ""))
                            space = status.st_blocks * 512 // (status.st_nlink or 1)
                            more[folder + name] = status.st_uid, space
                        elif not listing.is_snapshot(descriptor, name, status):
                            folders.append(f"{folder}{name}/")
        files = Entries.of(rows)
        files.uids = [more[key][0] for key in files.keys]
        files.spaces = [more[key][1] for key in files.keys]
        return Listing(files, sorted(folders))

    async def walk(self, prefixes: Sequence[str], sink: Sink) -> None:
        self._mounts = read_mounts()
        top = self._top
        pending: list[listing.Job] = [(prefix, "") for prefix in sorted(prefixes, reverse=True)]
        how = self._budget, self._use_ctime, self._counts_read is not None, self._distrusts_users
        running = 0

        async def visit() -> None:
            nonlocal running
            while pending:
                jobs = [pending.pop() for _ in range(min(256, len(pending) // AT_ONCE + 1))]
                work = partial(self._workers.run, listing.scan, top, jobs, *how)
                try:
                    found = await self._call("list", work, None)
                except StoreError as error:
                    for prefix, _ in jobs:
                        sink.fail(prefix, str(error))
                    continue
                files, folders, problems, rest, has_links, reads = found
                self._count(len(files[0]) + len(folders[0]))
                self._has_links |= has_links
                entries = Entries(*files[:3], mtimes=files[3], uids=files[4], spaces=files[5])
                if reads and (counts := self._counts_read):
                    entries.reads = [reads[k] if k in reads and counts(k) else 0 for k in files[0]]
                sink.add(entries)
                sink.add(Entries(*folders[:3], None, *folders[3:5], kind="directory"))
                for prefix, problem in problems.items():
                    sink.fail(prefix, problem)
                asked = set(jobs)
                for job in reversed(rest):
                    if job in asked or not job[0].endswith("/") or await sink.wants(job[0]):
                        pending.append(job)
                while running < min(AT_ONCE, len(pending)):
                    running += 1
                    tasks.create_task(visit())
            running -= 1

        async with task_group() as tasks:
            running = 1
            tasks.create_task(visit())

    def _count(self, entries: int) -> None:
        self.limiter.charge(entries)
        self._seen += entries
        self._workers.large = self._seen > LARGE

    async def read(self, key: str, limit: int) -> bytes | None:
        def fetch() -> bytes | None:
            folder, name = split(key)
            with suppress(FileNotFoundError), Cursor(self._top) as cursor:
                parent = cursor.open(folder)
                # Looked at before it is opened, since opening a device can have effects.
                if not stat.S_ISREG(os.lstat(name, dir_fd=parent).st_mode):
                    raise NotAFile(f"cannot read {key}: it is not a regular file")
                flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | ONLY_LOOKING
                with open(os.open(name, flags, dir_fd=parent), "rb") as file:
                    times.spare_atime(file.fileno())
                    return file.read(limit + 1)
            return None

        return await self._in_thread(f"read {key}", fetch)

    async def _write(self, key: str, data: bytes, *, private: bool = False) -> None:
        put = partial(writing.put, self._top, key, data, private=private, shared=self._shared)
        try:
            status = await asyncio.to_thread(put)
        except OSError as error:
            raise _failure(f"write /{self.prefix}{key}", error) from None
        self.clock.saw(status.st_mtime)
        self.owners.saw(status.st_uid)

    async def _write_private(self, key: str, data: bytes) -> None:
        await self._write(key, data, private=True)

    async def make_private(self, keys: Sequence[str]) -> None:
        await self._in_thread("close files to others", partial(writing.close, self._top, keys))

    async def identify(self, *, may_write: bool) -> None:
        def probe() -> os.stat_result | None:
            if (status := writing.unnamed_file(self._top)) or not may_write:
                return status
            with suppress(OSError):  # whatever has to be written later reports this
                return writing.named_file(self._top, shared=self._shared)
            return None

        if status := await self._in_thread(f"write in {self.url}", probe):
            self.owners.saw(status.st_uid)

    @property
    def own_uid(self) -> int:  # type: ignore[override]
        assert self.owners.sweeper is not None
        return self.owners.sweeper

    @own_uid.setter
    def own_uid(self, uid: int) -> None:
        self.owners.sweeper = uid

    async def _delete(self, keys: Sequence[str]) -> dict[str, StoreError]:
        try:
            failed = await self._workers.run(removal.unlink, self._top, list(keys), self._has_links)
        except OSError as error:
            raise StoreError(str(error.strerror)) from None
        return {key: StoreError(problem) for key, problem in failed.items()}

    async def rename(self, folders: Mapping[str, str], guard: Guard) -> dict[str, str]:
        async def some(pairs: list[tuple[str, str]]) -> dict[str, str]:
            self.limiter.charge(len(pairs))
            work = partial(removal.rename, self._top, pairs, self._distrusts_users)
            return await self._in_thread("rename", work, guard)

        return await _in_parts(some, list(folders.items()), min(self._budget, 200))

    async def files(self, keys: Sequence[str]) -> Entries:
        self.limiter.charge(len(keys))
        work = partial(regular_files, self._top, keys, self._use_ctime)
        found, counts = await self._in_thread("look at files", work), self._counts_read
        reads = zip(found.keys, found.reads or (), strict=True)
        found.reads = [read if counts and counts(key) else 0 for key, read in reads]
        return found

    async def ordinary_owner(self, key: str) -> int | None:
        uid = await self._in_thread(f"look at {key}", partial(rights.owner, self._top, key))
        return uid if self.owners.is_ordinary(uid) else None

    async def reserve(self, folders: Sequence[str]) -> list[str]:
        work = partial(rights.reserve, self._top, folders, self.owners.is_ordinary)
        return await self._in_thread(f"make Reaper's own folders in {self.url}", work)

    async def irreplaceable(self, folders: Sequence[str]) -> set[str]:
        return await self._in_thread(
            "check rights", partial(rights.irreplaceable, self._top, folders)
        )

    async def obstacles(self, folders: Sequence[str]) -> dict[str, str]:
        top, mount = self._top, mount_of("/" + self.prefix, self._mounts)
        held = rights.rights_on(mount.kind if mount else "", self.own_uid)
        # A listing stops at a mounted directory, but takes a mounted file for any other.
        mounted = {split(point[:-1])[0]: point[:-1] for point in top[1]}
        found = {f: f'"{mounted[f]}" is another mount' for f in mounted.keys() & folders}
        if held.any_mode and held.any_owner:
            return found

        async def some(part: list[str]) -> dict[str, str]:
            self.limiter.charge(len(part))
            work = partial(rights.obstacles, top, part, held)
            return await self._in_thread("check rights", work)

        return found | await _in_parts(some, list(folders), self._budget)

    async def prune(self, folders: Sequence[str], guard: Guard) -> dict[str, str]:
        if self._distrusts_users:  # or a user could make them anew
            folders = [folder for folder in folders if folder not in OWN_FOLDERS]

        async def some(part: list[str]) -> dict[str, str]:
            self.limiter.charge(len(part))
            work = partial(self._workers.run, removal.prune, self._top, part)
            try:
                return await self._call("remove directories", work, guard)
            except StoreError as error:
                return dict.fromkeys(part, str(error))

        return await _in_parts(some, list(folders), min(self._budget, len(folders) // 16 + 1))

    def disk_usage(self) -> Disk:
        try:
            it = os.statvfs(self.url)
        except OSError as error:
            raise _failure(f"measure the filesystem of {self.url}", error) from None
        # As df does, this leaves out what is reserved for root.
        used, inodes = (it.f_blocks - it.f_bfree) * it.f_frsize, it.f_files - it.f_ffree
        size = used + it.f_bavail * it.f_frsize
        return Disk(used, size, inodes, inodes + it.f_favail) if it.f_files else Disk(used, size)


def _failure(what: str, error: OSError) -> StoreError:
    kind = Denied if isinstance(error, PermissionError) else StoreError
    return (NoRoom if is_full(error) else kind)(f"cannot {what}: {error.strerror}")


async def _in_parts(
    work: Callable[[list[T]], Awaitable[dict[str, R]]], items: list[T], size: int
) -> dict[str, R]:
    parts = (items[start : start + size] for start in range(0, len(items), size))
    return {key: value for done in await each(work, parts, AT_ONCE) for key, value in done.items()}
