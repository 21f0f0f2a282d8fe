"""Lists directories, in calls of bounded size that take and give only plain values."""

import math
import os
import stat
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from operator import attrgetter, itemgetter
from typing import Any

from reaper.model.names import may_hold_marker

from . import times
from .calls import LOCAL, Calls
from .cursor import Cursor, Top, split

SNAPSHOTS = frozenset({".snapshot", ".snapshots", ".zfs"})
TICK = 0.011  # seconds. A kernel can stamp a directory so much later than a file that came into it

# A key prefix to list, and NUL-joined names where only part of a wide directory is meant.
Job = tuple[str, str]
# Key, size, time and mtime; then the space that a file takes, or the uid of a directory.
Row = tuple[str, int, float, float, int, int]  # key, size, time, mtime, uid, space
Columns = tuple[list[str], list[int], list[float], list[float], list[int], list[int]]


def absent(distrusts_users: bool) -> tuple[type[OSError], ...]:
    """What shows that there is no such directory. Any user can put a file or link in its place."""
    return (FileNotFoundError, NotADirectoryError) if distrusts_users else (FileNotFoundError,)


def scan(
    top: Top,
    jobs: Sequence[Job],
    budget: int,
    use_ctime: bool,
    use_atime: bool,
    distrusts_users: bool,
    calls: Calls = LOCAL,
) -> tuple[Columns, Columns, dict[str, str], list[Job], bool, dict[str, float]]:
    """List about `budget` entries. Remotely it leaves what it finds to other calls, side by side.

    Gives files, directories, problems, the jobs that remain, whether any file has hard links, and
    the access times of the files that were read since their last write.
    """
    found = _Scan(jobs, budget, use_ctime, use_atime, distrusts_users, calls)
    turns = len(jobs) if calls.is_remote else math.inf
    problems: dict[str, str] = {}
    with Cursor(top, calls) as cursor:
        while turns and found.queue and len(found.files) + len(found.directories) < budget:
            turns -= 1
            prefix, packed = found.queue.popleft()
            folder, start = split(prefix)
            try:
                found.visit(cursor, folder, start, packed)
            except absent(distrusts_users):
                continue
            except OSError as error:
                shown = folder if len(folder) < 1000 else folder[:200] + "…"
                problems[prefix] = f'cannot list "{shown or "."}": {error.strerror}'
    files, directories = _columns(found.files), _columns(found.directories)
    return files, directories, problems, list(found.queue), found.has_links, found.reads


class _Scan:
    def __init__(
        self,
        jobs: Sequence[Job],
        budget: int,
        use_ctime: bool,
        use_atime: bool,
        distrusts_users: bool,
        calls: Calls,
    ) -> None:
        self._lstat = calls.lstat
        self.queue = deque(jobs)
        self.files: list[Row] = []
        self.directories: list[Row] = []
        self.has_links = False
        self.reads: dict[str, float] = {}
        self._budget, self._use_ctime, self._use_atime = budget, use_ctime, use_atime
        self._horizon = time.time() + times.FAR_AHEAD
        # Or else files that are dated a month apart, far ahead, would each in turn look new.
        self._lead = times.FAR_AHEAD if distrusts_users else math.inf

    def visit(self, cursor: Cursor, folder: str, start: str, packed: str) -> None:
        descriptor = cursor.open(folder)
        if packed:
            self._add(descriptor, os.fstat(descriptor), folder, start, packed.split("\0"))
            return
        times.spare_atime(descriptor)
        names, later = _names(descriptor, start, self._budget)
        self.queue.extend((folder + start, part) for part in later)
        own = os.fstat(descriptor)
        latest = self._add(descriptor, own, folder, start, names)
        if start:
            return
        # Files that arrive back-dated move their directory's mtime. By mtime they are still old.
        arrivals = chain([latest], () if self._use_ctime else _ctimes(descriptor, later))
        by_arrival = any(ctime >= own.st_mtime - TICK for ctime in arrivals)
        mtime = 0.0 if by_arrival else min(own.st_mtime, own.st_ctime)
        when = max(own.st_ctime, cursor.moved_at) if self._use_ctime else mtime
        self.directories.append((folder, 0, when, mtime, own.st_uid, 0))

    def _add(
        self, descriptor: int, own: os.stat_result, folder: str, start: str, names: list[str]
    ) -> float:
        """Returns the latest ctime among the names, or -1. This loop is most of a scan's cost."""
        latest = -1.0
        files, use_ctime, horizon, lstat = self.files, self._use_ctime, self._horizon, self._lstat
        use_atime, lead = self._use_atime, self._lead
        believed = own.st_ctime  # a file's ctime up to this needs no second look
        for name in sorted(names):  # which leaves little for the last sort to do
            try:
                status = lstat(name, dir_fd=descriptor)
            except FileNotFoundError:
                continue
            ctime = status.st_ctime
            if status.st_mode & 0o170000 != 0o040000:  # no directory
                when = mtime = status.st_mtime
                space = status.st_blocks * 512
                if mtime > horizon or mtime - ctime > lead:
                    when = mtime = ctime
                if is_linked := status.st_nlink > 1:
                    self.has_links = True
                    space //= status.st_nlink
                # A hard link's ctime moves with its other names. Its directory shows when it came.
                if use_ctime and ctime > mtime and not is_linked:
                    if ctime <= believed:
                        when = ctime
                    elif not times.was_unlinked(descriptor, name, status):
                        when = ctime
                        believed = ctime + 1  # what follows within a second hardly matters
                files.append((folder + name, status.st_size, when, mtime, status.st_uid, space))
                # Merely following a link moves its atime. One far ahead was set, and is no read.
                if use_atime and when < status.st_atime <= horizon and stat.S_ISREG(status.st_mode):
                    self.reads[folder + name] = status.st_atime
            elif is_snapshot(descriptor, name, status):
                continue
            elif start:
                self.directories.append((f"{folder}{name}/", 0, 0.0, 0.0, status.st_uid, 0))
            else:
                self.queue.append((f"{folder}{name}/", ""))
            if ctime > latest:
                latest = ctime
        return latest


def is_snapshot(parent: int, name: str, status: os.stat_result) -> bool:
    """Whether a directory is a file server's read-only view of the past, and not in the tree."""
    if name not in SNAPSHOTS or status.st_uid != 0 or not stat.S_ISDIR(status.st_mode):
        return False
    return not (status.st_mode & 0o222 and os.access(name, os.W_OK, dir_fd=parent))


def _ctimes(descriptor: int, packed: list[str]) -> Iterator[float]:
    for name in chain.from_iterable(part.split("\0") for part in packed):
        with suppress(FileNotFoundError):
            status = os.lstat(name, dir_fd=descriptor)
            if not is_snapshot(descriptor, name, status):
                yield status.st_ctime


def _columns(rows: Sequence[Row]) -> Columns:
    """Sorted by key."""
    ordered = sorted(rows, key=itemgetter(0))
    columns: list[Any] = [list(map(itemgetter(n), ordered)) for n in range(6)]
    return columns[0], columns[1], columns[2], columns[3], columns[4], columns[5]


def _names(descriptor: int, start: str, most: int) -> tuple[list[str], list[str]]:
    """A directory's names: some for now, every marker among them, and the rest packed small."""
    later: list[str] = []
    with os.scandir(descriptor) as entries:
        names = map(attrgetter("name"), entries)
        wanted = (name for name in names if name.startswith(start)) if start else names
        now = list(islice(wanted, most))
        while part := list(islice(wanted, most)):
            if may_hold_marker(packed := "\0".join(part)):
                now += [name for name in part if may_hold_marker(name)]
                packed = "\0".join(name for name in part if not may_hold_marker(name))
            later.append(packed)
    return now, [part for part in later if part]
