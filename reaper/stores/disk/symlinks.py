"""Lists only symbolic links and sub-directories, in calls that take and give plain values."""

import errno
import os
import time
from collections.abc import Sequence
from functools import partial

from . import times
from .calls import lstat_afresh
from .cursor import ONLY_LOOKING
from .listing import SNAPSHOTS, is_snapshot

# Two changes within one tick of a filesystem's clock leave the same time behind.
SETTLING_SECONDS = 5
_TURN_SECONDS = 1.0

# Changes whenever a name in a directory does. Empty if that cannot be relied on yet.
Stamp = tuple[int, ...]
# The stamp, the destination of each link by its name, and the names of the sub-directories.
Contents = tuple[Stamp, dict[str, str], list[str]]

NOTHING: Contents = ((), {}, [])


def read_links(
    directories: Sequence[tuple[str, Stamp]], afresh: bool
) -> list[Contents | int | None]:
    """For each: its contents, None if it still has its stamp, or the number of an error.

    Answers only the first few if they take long, so that a slow disk differs from a dead one.
    `afresh` is for a filesystem whose client may not yet know of a change.
    """
    answers: list[Contents | int | None] = []
    lstat = partial(lstat_afresh, dir_fd=-1) if afresh else os.lstat  # the paths are absolute
    deadline = time.monotonic() + _TURN_SECONDS
    for path, stamp in directories:
        try:
            answers.append(None if stamp and stamp == _stamp(lstat(path)) else _read(path))
        except (FileNotFoundError, NotADirectoryError):
            answers.append(NOTHING)
        except OSError as error:
            # Every ext4 filesystem has one, which only root may read.
            answers.append(NOTHING if path.endswith("/lost+found") else error.errno or errno.EIO)
        if time.monotonic() > deadline:
            break
    return answers


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_dev, status.st_ino, status.st_mtime_ns, status.st_ctime_ns


def _read(path: str) -> Contents:
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW | ONLY_LOOKING)
    try:
        status = os.fstat(descriptor)  # before the listing, so that no change slips between them
        is_settled = status.st_ctime < time.time() - SETTLING_SECONDS
        times.spare_atime(descriptor)
        with os.scandir(descriptor) as entries:
            others = [entry for entry in entries if not entry.is_file(follow_symlinks=False)]
        links, below = {}, []
        for entry in others:
            try:
                if entry.is_symlink():
                    links[entry.name] = os.readlink(entry.name, dir_fd=descriptor)
                elif entry.is_dir() and not (
                    entry.name in SNAPSHOTS and is_snapshot(descriptor, entry.name, entry.stat())
                ):
                    below.append(entry.name)
            except FileNotFoundError:
                continue
        return _stamp(status) if is_settled else (), links, below
    finally:
        os.close(descriptor)
