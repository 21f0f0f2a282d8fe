"""Writes Reaper's own files, and finds out what the filesystem makes of them."""

import errno
import os
import stat
import uuid
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from reaper.model.names import NOTICES, OWN_FOLDERS, RESERVED, TEMPORARY
from reaper.stores.disk.cursor import Cursor, Top, split
from reaper.stores.disk.rights import is_locked_out


class Writer(NamedTuple):
    uid: int  # that its files get, as far as is known
    shares: bool  # whether all who may write to the root may write to Reaper's own folders in it


def put(
    top: Top, key: str, data: bytes, writer: Writer, *, private: bool, mtime: float | None = None
) -> os.stat_result:
    """Create or replace a file in one step, and return its status."""
    # A sweep may remove an empty directory just after it is made.
    for _ in range(10):
        with suppress(FileNotFoundError):
            return _put(top, key, data, writer, private, mtime)
    return _put(top, key, data, writer, private, mtime)


def _put(
    top: Top, key: str, data: bytes, writer: Writer, private: bool, mtime: float | None
) -> os.stat_result:
    folder, name = split(key)
    temporary = TEMPORARY + uuid.uuid4().hex
    if not top[2:]:  # a root that was there is not made again
        os.makedirs(top[0], exist_ok=True)
    with Cursor(top) as cursor:
        root = os.fstat(cursor.open(""))
        parent = cursor.open(folder, create=True)
        place = os.fstat(parent)
        will_open_up = folder in OWN_FOLDERS and place.st_uid == writer.uid
        if not will_open_up and is_locked_out(place, writer.uid):
            raise PermissionError(
                errno.EPERM,
                f"the directory is sticky, and the server maps this user to uid {writer.uid}. "
                "Sweep as root, or with CAP_FOWNER",
            )
        flags, mode = os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if private else 0o644
        try:
            with open(os.open(temporary, flags, mode, dir_fd=parent), "wb") as file:
                if RESERVED in key:  # a marker is no use to a sweeper that cannot read it
                    with suppress(PermissionError):
                        os.fchmod(file.fileno(), mode)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
                if mtime is not None:  # only now, since NFS dates a file when it gets the data
                    os.utime(file.fileno(), (mtime, mtime))
                status = os.fstat(file.fileno())
            if folder in OWN_FOLDERS:
                _open_up(parent, status.st_uid, root.st_mode if writer.shares else 0)
            os.rename(temporary, name, src_dir_fd=parent, dst_dir_fd=parent)
        except OSError:
            with suppress(OSError):
                os.unlink(temporary, dir_fd=parent)
            raise
        with suppress(OSError):  # some network filesystems cannot sync a directory
            os.fsync(parent)
    return status


def _open_up(folder: int, uid: int, like: int) -> None:
    """Whoever may sweep the root writes in Reaper's own folders, and whoever pins reads there."""
    # An NFS client applies the sticky bit by the unmapped uid, and would lock the sweeper out.
    if like & stat.S_ISVTX and uid != os.geteuid():
        like = 0
    mode = like & 0o1777 | 0o755  # without the setgid bit, which a service may be forbidden to name
    status = os.fstat(folder)
    if status.st_uid == uid and status.st_mode & 0o1777 != mode:
        os.fchmod(folder, mode)


def close(top: Top, keys: Sequence[str]) -> None:
    """Let only their owner read these regular files."""
    with Cursor(top) as cursor:
        for folder, name in map(split, keys):
            with suppress(FileNotFoundError):
                mode = os.lstat(name, dir_fd=(parent := cursor.open(folder))).st_mode
                if stat.S_ISREG(mode) and mode & 0o077:
                    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
                    with open(os.open(name, flags, dir_fd=parent), "rb") as file:
                        os.fchmod(file.fileno(), 0o600)


def unnamed_file(top: Top) -> os.stat_result | None:
    """The status of a new file that leaves no trace. None where there is none, as on NFS."""
    with suppress(OSError, AttributeError), Cursor(top) as cursor:
        descriptor = os.open(".", os.O_TMPFILE | os.O_WRONLY, 0o600, dir_fd=cursor.open(""))
        try:
            return os.fstat(descriptor)
        finally:
            os.close(descriptor)
    return None


def named_file(top: Top, writer: Writer) -> os.stat_result:
    """The status of a new file among the notices, which is removed at once."""
    with Cursor(top) as cursor:
        name = TEMPORARY + uuid.uuid4().hex
        status = put(top, NOTICES + name, b"", writer, private=False)
        os.unlink(name, dir_fd=cursor.open(NOTICES))
        if writer.shares:
            with suppress(OSError):
                os.rmdir(NOTICES[:-1], dir_fd=cursor.open(""))
    return status
