"""A local or network filesystem."""

import asyncio
import os
import stat
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from reaper.errors import Denied, NoRoom, NotAFile, NotAFolder, StoreError
from reaper.model.names import OWN_FOLDERS
from reaper.model.space import Disk
from reaper.stores.base import Guard, StoreSettings, failures_of
from reaper.stores.disk import listing, presence, removal, rights, times, writing
from reaper.stores.disk.calls import LOCAL, Calls, fstat_afresh, lstat_afresh
from reaper.stores.disk.cursor import ONLY_LOOKING, Cursor, Top, split
from reaper.stores.disk.files import regular_files
from reaper.stores.disk.level import level
from reaper.stores.disk.mounts import mount_of, read_mounts
from reaper.stores.disk.pace import Pace, most_in_flight
from reaper.stores.disk.symlinks import Contents, Stamp, read_links
from reaper.stores.disk.walk import walk
from reaper.stores.disk.workers import Workers
from reaper.stores.entries import Entries, Listing, Sink
from reaper.stores.limiter import RequestLimiter
from reaper.stores.owners import Owners
from reaper.stores.parts import CanRename, IsFilesystem
from reaper.util.spare import is_full
from reaper.util.tasks import in_parts
from reaper.util.urls import canonical

T = TypeVar("T")

AT_ONCE = min(16, 2 * (os.cpu_count() or 1))
ENTRIES_PER_CALL = 4000
REMOTE_ENTRIES_PER_CALL = 256  # each may wait for a server
FEW = 32  # entries, which are not worth a call of their own
LARGE = 20_000  # entries, from which worker processes pay for their start
_OWN_FOLDERS = tuple("/" + folder for folder in OWN_FOLDERS)


class DiskStore(CanRename, IsFilesystem):
    """A local disk is limited by the cores, so it is worked on by a few processes. A remote one is
    limited by round trips, so many threads wait on it together."""

    def __init__(self, url: str, options: dict[str, Any], settings: StoreSettings) -> None:
        path, rate = canonical(url).strip("/"), settings.max_requests_per_second
        self.prefix, self._mounts = path and path + "/", read_mounts()
        at_once = most_in_flight(settings.roots, rate) if self.is_remote else AT_ONCE
        super().__init__("/", self.prefix, RequestLimiter(at_once, rate))
        # Each file is a request to the filesystem, so under a rate limit the calls are small.
        self.batch_size = self._budget = int(min(ENTRIES_PER_CALL, max(1, (rate or 1e9) / 10)))
        self._paces: dict[str, Pace] = {}
        if self.is_remote:
            self._budget = min(self._budget, FEW if rate else REMOTE_ENTRIES_PER_CALL)
            self._paces = {kind: Pace(self.limiter.windows[kind]) for kind in ("read", "delete")}
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()  # by folder
        self._use_ctime = settings.use_ctime
        self._counts_read = settings.counts_read
        self._distrusts_users = settings.distrusts_users
        self._absent = listing.absent(self._distrusts_users)
        self.workers = Workers()
        self._seen = 0
        self._has_links = False  # whether a listing has shown a file with several names
        self._shared = not settings.distrusts_users
        self.owners = Owners.on_disk(settings.sweeper)
        self._devices: dict[str, int] = {}  # by prefix: where `identify` found the root

    async def close(self) -> None:
        await self.workers.close()

    @property
    def is_remote(self) -> bool:
        return presence.is_remote("/" + self.prefix, self._mounts)

    @property
    def _top(self) -> Top:
        here = "/" + self.prefix
        inside = (m.point[len(here) :] for m in self._mounts if m.point.startswith(here))
        top = self.url, frozenset(inside) - {""}
        return (*top, self._devices[self.prefix]) if self.prefix in self._devices else top

    def _calls(self, *, afresh: bool = False) -> Calls:
        if not self.is_remote:
            return LOCAL
        calls = Calls(lstat_afresh, fstat_afresh) if afresh else LOCAL
        if self._paces:
            lstat = self._paces["read"].timing(calls.lstat)
            calls = calls._replace(lstat=lstat, unlink=self._paces["delete"].timing(os.unlink))
        return calls._replace(is_remote=True)

    async def _run(self, function: Callable[..., T], *args: object, afresh: bool = False) -> T:
        """One of the functions that worker processes offer."""
        if (calls := self._calls(afresh=afresh)).is_remote:
            return await asyncio.to_thread(function, self._top, *args, calls)
        return await self.workers.run(function, self._top, *args)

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
            with suppress(*self._absent), Cursor(self._top) as cursor:
                cursor.open("")
                return True
            return False

        return await self._in_thread(f"open {self.url}", look)

    async def _level(self, prefix: str) -> Listing:
        place = f"/{self.prefix}{prefix}"
        hides_forged = self._distrusts_users and split(place)[0].endswith(_OWN_FOLDERS)
        is_forged = self.owners.is_ordinary if hides_forged else None
        how = self._distrusts_users, is_forged, self._calls(afresh=True)
        return await self._in_thread(f"list {place}", partial(level, self._top, prefix, *how))

    async def walk(self, prefixes: Sequence[str], sink: Sink, *, afresh: bool = False) -> None:
        self._mounts = read_mounts()
        scan = partial(self._scan, sink, afresh=afresh)
        await walk(prefixes, sink, scan, self.limiter.at_once, asks_first=self.is_remote)

    async def walk_afresh(self, prefixes: Sequence[str], sink: Sink) -> None:
        await self.walk(prefixes, sink, afresh=True)

    async def glance(self, folder: str, keys: Sequence[str], listed_at: float, sink: Sink) -> None:
        def look() -> os.stat_result:
            with Cursor(self._top) as cursor:
                return os.fstat(cursor.open(folder))

        if (own := await self._in_thread(f"look at {folder}", look)).st_ctime < listed_at:
            sink.add(Entries([folder], [0], [0], None, [0], [own.st_uid], "directory"))
            await self._scan(sink, [split(key) for key in keys], afresh=False)

    async def read_links(self, stamps: Sequence[tuple[str, Stamp]]) -> list[Contents | int | None]:
        """`symlinks.read_links`, among this store's other reads."""
        work = partial(read_links, stamps, self.is_remote)
        return await self._in_thread(f"look for links in {stamps[0][0]}", work)

    async def _scan(
        self, sink: Sink, jobs: list[listing.Job], *, afresh: bool
    ) -> list[listing.Job]:
        how = self._budget, self._use_ctime, self._counts_read is not None, self._distrusts_users
        work = partial(self._run, listing.scan, jobs, *how, afresh=afresh)
        files, folders, problems, rest, has_links, reads = await self._call("list", work, None)
        self._count(len(files[0]) + len(folders[0]))
        self._has_links |= has_links
        entries = Entries(*files[:3], mtimes=files[3], uids=files[4], spaces=files[5])
        if reads and (counts := self._counts_read):
            entries.reads = [reads[k] if k in reads and counts(k) else 0 for k in files[0]]
        sink.add(entries)
        sink.add(Entries(*folders[:3], None, *folders[3:5], kind="directory"))
        for prefix, problem in problems.items():
            sink.fail(prefix, problem)
        return rest

    def _count(self, entries: int) -> None:
        self.limiter.charge(entries)
        self._seen += entries
        self.workers.large |= self._seen > LARGE

    async def read(self, key: str, limit: int) -> bytes | None:
        lstat = self._calls(afresh=True).lstat

        def fetch() -> bytes | None:
            folder, name = split(key)
            with suppress(FileNotFoundError), Cursor(self._top) as cursor:
                parent = cursor.open(folder)
                # Looked at before it is opened, since opening a device can have effects.
                if not stat.S_ISREG(lstat(name, dir_fd=parent).st_mode):
                    raise NotAFile(f"cannot read {key}: it is not a regular file")
                flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | ONLY_LOOKING
                with open(os.open(name, flags, dir_fd=parent), "rb") as file:
                    times.spare_atime(file.fileno())
                    return file.read(limit + 1)
            return None

        return await self._in_thread(f"read {key}", fetch)

    async def _write(self, key: str, data: bytes, *, private: bool = False) -> None:
        writer = writing.Writer(self._uid, self._shared)
        put = partial(writing.put, self._top, key, data, writer, private=private)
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

    async def write_as_of(self, key: str, data: bytes, mtime: float) -> None:
        writer = writing.Writer(self._uid, self._shared)
        put = partial(writing.put, self._top, key, data, writer, private=True, mtime=mtime)
        await self._in_thread(f"write /{self.prefix}{key}", put)

    async def identify(self, *, may_write: bool) -> None:
        def probe() -> os.stat_result | None:
            # Or a root that is unmounted in mid-sweep would give way to what lies beneath it.
            with Cursor(self._top) as cursor:
                self._devices[self.prefix] = cursor.device
            if (status := writing.unnamed_file(self._top)) or not may_write:
                return status
            with suppress(OSError):  # whatever has to be written later reports this
                return writing.named_file(self._top, writing.Writer(self._uid, self._shared))
            return None

        if status := await self._in_thread(f"open {self.url}", probe):
            self.owners.saw(status.st_uid)

    @property
    def _uid(self) -> int:
        assert self.owners.sweeper is not None
        return self.owners.sweeper

    async def delete(self, keys: Sequence[str], guard: Guard = lambda: None) -> dict[str, str]:
        """A directory changes one entry at a time, so remotely each gets one call at a time."""
        delete = super().delete
        if not self.is_remote:
            return await delete(keys, guard)

        async def in_turn(some: list[str]) -> dict[str, str]:
            async with self._turns.setdefault(split(some[0])[0], asyncio.Lock()):
                parts = in_parts(some, self._budget)
                return await failures_of(partial(delete, guard=guard), parts, 1)

        return await failures_of(in_turn, _by_folder(keys), self.limiter.at_once)

    async def _delete(self, keys: Sequence[str]) -> dict[str, StoreError]:
        try:
            failed = await self._run(removal.unlink, list(keys), self._has_links)
        except OSError as error:
            raise StoreError(str(error.strerror)) from None
        return {key: StoreError(problem) for key, problem in failed.items()}

    async def rename(self, folders: Mapping[str, str], guard: Guard) -> dict[str, str]:
        async def some(pairs: list[tuple[str, str]]) -> dict[str, str]:
            self.limiter.charge(len(pairs))
            work = partial(removal.rename, self._top, pairs, self._distrusts_users)
            return await self._in_thread("rename", work, guard)

        return await failures_of(some, in_parts(folders.items(), min(self._budget, 200)), AT_ONCE)

    async def files(self, keys: Sequence[str]) -> Entries:
        self.limiter.charge(len(keys))
        work = partial(regular_files, self._top, keys, self._use_ctime, self._calls(afresh=True))
        found, counts = await self._in_thread("look at files", work), self._counts_read
        reads = zip(found.keys, found.reads or (), strict=True)
        found.reads = [read if counts and counts(key) else 0 for key, read in reads]
        return found

    async def owner(self, key: str) -> int | None:
        return await self._in_thread(f"look at {key}", partial(rights.owner, self._top, key))

    async def reserve(self, folders: Sequence[str]) -> list[str]:
        work = partial(rights.reserve, self._top, folders, self.owners.is_ordinary)
        return await self._in_thread(f"make Reaper's own folders in {self.url}", work)

    async def irreplaceable(self, folders: Sequence[str]) -> set[str]:
        return await self._in_thread(
            "check rights", partial(rights.irreplaceable, self._top, folders)
        )

    async def obstacles(self, folders: Sequence[str]) -> dict[str, str]:
        top, mount = self._top, mount_of("/" + self.prefix, self._mounts)
        held = rights.rights_on(mount.kind if mount else "", self._uid)
        # A listing stops at a mounted directory, but takes a mounted file for any other.
        mounted = {split(point[:-1])[0]: point[:-1] for point in top[1]}
        found = {f: f'"{mounted[f]}" is another mount' for f in mounted.keys() & folders}
        if held.any_mode and held.any_owner:
            return found

        async def some(part: list[str]) -> dict[str, str]:
            self.limiter.charge(len(part))
            work = partial(rights.obstacles, top, part, held, self._calls())
            return await self._in_thread("check rights", work)

        return found | await self._side_by_side(some, folders)

    async def prune(self, folders: Sequence[str], guard: Guard) -> dict[str, str]:
        if self._distrusts_users:  # or a user could make them anew
            folders = [folder for folder in folders if folder not in OWN_FOLDERS]

        async def some(part: list[str]) -> dict[str, str]:
            self.limiter.charge(len(part))
            work = partial(self._run, removal.prune, part)
            try:
                return await self._call("remove directories", work, guard)
            except StoreError as error:
                return dict.fromkeys(part, str(error))

        return await self._side_by_side(some, folders)

    async def _side_by_side(
        self, work: Callable[[list[str]], Awaitable[dict[str, str]]], folders: Sequence[str]
    ) -> dict[str, str]:
        at_once = self.limiter.at_once
        size = min(self._budget, len(folders) // max(16, at_once) + 1)
        return await failures_of(work, in_parts(folders, size), at_once)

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
    kind = {PermissionError: Denied, NotADirectoryError: NotAFolder}.get(type(error), StoreError)
    return (NoRoom if is_full(error) else kind)(f"cannot {what}: {error.strerror}")


def _by_folder(keys: Sequence[str]) -> Iterator[list[str]]:
    """Folders with few keys come together."""
    few: list[str] = []
    for _, group in groupby(sorted(keys), lambda key: split(key)[0]):
        if len(some := list(group)) >= FEW:
            yield some
        elif len(few := few + some) >= FEW:
            yield few
            few = []
    if few:
        yield few
