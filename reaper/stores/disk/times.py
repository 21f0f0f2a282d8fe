"""Which times on disk show that somebody wrote, and the traces that keep Reaper's own out of them.

mtime can be set to anything. ctime cannot, but it also moves when another hard link comes or goes.
"""

import fcntl
import os
import stat
import sys
import time
from contextlib import suppress

FAR_AHEAD = 86400  # seconds. An mtime further in the future is no clock's error, but a wrong date
_UNLINKED = "user.reaper.unlinked"  # holds the file's mtime in ns, and when its other name went
_UNLINKING_SECONDS = 5
_NOATIME = getattr(os, "O_NOATIME", 0)
_GET_FLAGS, _NOATIME_FLAG = 0x80086601, 0x80  # Linux's FS_IOC_GETFLAGS and FS_NOATIME_FL


def spare_atime(descriptor: int) -> None:
    """Have a listing or a read leave no trace, where this user may ask for that."""
    try:  # noqa: SIM105
        fcntl.fcntl(descriptor, fcntl.F_SETFL, _NOATIME)
    except OSError:
        pass


def has_noatime_flag(directory: str) -> bool:
    """Whether `chattr +A` was given to a directory, whose new files then inherit it."""
    with suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
        try:
            flags = fcntl.ioctl(descriptor, _GET_FLAGS, bytes(8))
            return bool(int.from_bytes(flags[:4], sys.byteorder) & _NOATIME_FLAG)
        finally:
            os.close(descriptor)
    return False


def moved_at(directory: os.stat_result) -> float:
    """When a directory was moved or given other rights, or 0.

    A name that comes or goes in it sets both times anew, and nothing else records the move.
    """
    return directory.st_ctime if directory.st_ctime_ns != directory.st_mtime_ns else 0.0


def note_unlinking(directory: int, name: str) -> None:
    """If a file is about to be left with one name, record on it why its ctime moves."""
    with suppress(OSError, AttributeError):  # only Linux has these attributes
        status = os.lstat(name, dir_fd=directory)
        if status.st_nlink == 2 and stat.S_ISREG(status.st_mode):
            note = f"{status.st_mtime_ns} {time.time():.0f}".encode()
            os.setxattr(f"/proc/self/fd/{directory}/{name}", _UNLINKED, note, follow_symlinks=False)


def was_unlinked(directory: int, name: str, status: os.stat_result) -> bool:
    """Whether the last thing that happened to a file is that Reaper removed its other name."""
    try:
        note = os.getxattr(f"/proc/self/fd/{directory}/{name}", _UNLINKED, follow_symlinks=False)
        mtime, when = map(int, note.split())
    except (OSError, AttributeError, ValueError):
        return False
    return mtime == status.st_mtime_ns and when - 2 < status.st_ctime < when + _UNLINKING_SECONDS
