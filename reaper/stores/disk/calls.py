"""The system calls that are made for each file, in the forms that a network filesystem needs.

Its client answers `stat` from a cache, for up to a minute by default, and so can miss what another
host has written.
"""

import errno
import os
import struct
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

_NOFOLLOW, _NO_AUTOMOUNT, _EMPTY_PATH, _FORCE_SYNC = 0x100, 0x800, 0x1000, 0x2000
_BASIC_STATS = 0x7FF
# Linux's `struct statx`, which is the same on every architecture.
_STATX = struct.Struct("=16x3IH2x3Q8xqI4x16xqI4xqI4x8x2I112x")


class Calls(NamedTuple):
    lstat: Callable[..., os.stat_result] = os.lstat
    fstat: Callable[[int], os.stat_result] = os.fstat
    unlink: Callable[..., None] = os.unlink
    is_remote: bool = False


LOCAL = Calls()


def lstat_afresh(name: str, *, dir_fd: int) -> os.stat_result:
    """As `os.lstat`, by asking the server."""
    ctypes, statx = _statx()
    flags = _NOFOLLOW | _NO_AUTOMOUNT | _EMPTY_PATH | _FORCE_SYNC
    answer = ctypes.create_string_buffer(_STATX.size)
    if statx(dir_fd, os.fsencode(name), flags, _BASIC_STATS, answer):
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
    links, uid, gid, mode, inode, size, blocks, a, a_ns, c, c_ns, m, m_ns, major, minor = (
        _STATX.unpack(answer)
    )
    return os.stat_result(
        (mode, inode, os.makedev(major, minor), links, uid, gid, size, a, m, c),
        {
            "st_atime": a + 1e-9 * a_ns,
            "st_mtime": m + 1e-9 * m_ns,
            "st_ctime": c + 1e-9 * c_ns,
            "st_mtime_ns": m * 10**9 + m_ns,
            "st_ctime_ns": c * 10**9 + c_ns,
            "st_blocks": blocks,
        },
    )


def fstat_afresh(descriptor: int) -> os.stat_result:
    """For a directory, this also has the client forget the names in it if they have changed."""
    return lstat_afresh("", dir_fd=descriptor)


@cache
def _statx() -> tuple[Any, Any]:
    import ctypes  # here, since it would double the time that a worker process takes to start

    try:
        return ctypes, ctypes.CDLL(None, use_errno=True).statx
    except AttributeError:
        why = "only statx can ask a file server, and that needs glibc 2.28 or later"
        raise OSError(errno.ENOSYS, why) from None
