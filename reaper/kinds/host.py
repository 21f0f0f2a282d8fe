"""What this host shows of processes and locks. Any user may have made the files that it opens.

`evidence/processes.py` finds any use of a run. This finds the one file that shows a program alive.
"""

import errno
import fcntl
import os
import stat
import struct
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

_FLOCK = struct.Struct("hhqqi4x")  # struct flock: type, whence, start, length and pid


class Host:
    """As it is now."""

    @cached_property
    def descriptors(self) -> dict[str, list[tuple[str, str]]]:
        """By the name of each open file: the links to it in /proc, with its paths."""
        found = defaultdict(list)
        for pid in process_ids():
            with suppress(OSError):  # it has ended, or is hidden from this user
                for number, path in open_files(pid):
                    found[path.rpartition("/")[2]].append((f"/proc/{pid}/fd/{number}", path))
        return dict(found)

    def files_named(self, name: str) -> list[tuple[str, str]]:
        """The process and the path of each that is open."""
        return [(link.split("/")[2], path) for link, path in self.descriptors.get(name, ())]

    def opener(self, name: str, status: os.stat_result) -> str | None:
        """A process that has this file open, under whatever path."""
        for link, _ in self.descriptors.get(name, ()):
            with suppress(OSError):
                if os.path.samestat(os.stat(link), status):
                    return link.split("/")[2]
        return None


def process_ids() -> list[str]:
    """Empty on a host without /proc."""
    with suppress(OSError):
        return [name for name in os.listdir("/proc") if name.isdecimal()]
    return []


def open_files(pid: str) -> Iterator[tuple[str, str]]:
    """The number and the target of each descriptor of a process. Raises OSError."""
    for number in os.listdir(f"/proc/{pid}/fd"):
        try:
            yield number, os.readlink(f"/proc/{pid}/fd/{number}")
        except PermissionError:
            raise
        except OSError:
            continue  # it was closed, or its path is too long for /proc


def started(pid: int | str) -> float | None:
    """When a process began; None if it has ended. Raises OSError."""
    fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    booted = time.clock_gettime(time.CLOCK_REALTIME) - time.clock_gettime(time.CLOCK_BOOTTIME)
    is_over = fields[0] == b"Z" and int(fields[17]) < 2  # and no thread of it goes on
    return None if is_over else booted + int(fields[19]) / os.sysconf("SC_CLK_TCK")


@contextmanager
def opened(path: str, directory: int | None = None) -> Iterator[int]:
    """Anything but a regular file counts as absent, since opening a device can have effects."""
    if not stat.S_ISREG(os.lstat(path, dir_fd=directory).st_mode):
        raise FileNotFoundError(errno.ENOENT, "it is no regular file", path)
    file = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=directory)
    try:
        yield file
    finally:
        os.close(file)


def read_start(path: str, size: int, directory: int | None = None) -> bytes:
    with opened(path, directory) as file:
        return os.read(file, size)


def has_record_lock(path: str, directory: int | None = None) -> bool:
    """The sort that Java and `lockf` take. Asking takes no lock."""
    with suppress(FileNotFoundError), opened(path, directory) as file:
        answer = fcntl.fcntl(file, fcntl.F_GETLK, _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0))
        return bool(_FLOCK.unpack(answer)[0] != fcntl.F_UNLCK)
    return False


def has_flock(path: str, directory: int) -> bool:
    """Trying the lock also shows a process in another container, which /proc/locks leaves out."""
    with opened(path, directory) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)  # shared, so no sweep fools another
        except BlockingIOError:
            return True
    return False
