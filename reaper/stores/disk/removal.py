"""Renames and removes, by calls that take and give only plain values."""

import errno
import os
import stat
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from reaper.model.names import GONE, RESERVED, has_name_like

from . import times
from .calls import LOCAL, Calls
from .cursor import Cursor, Top, split
from .listing import SNAPSHOTS, absent

_ABSENT = (FileNotFoundError, NotADirectoryError)
_TAKEN = (errno.ENOTEMPTY, errno.EEXIST, errno.ENOTDIR, errno.EISDIR)


def unlink(top: Top, keys: Sequence[str], has_links: bool, calls: Calls = LOCAL) -> dict[str, str]:
    """`has_links` is whether some of the files may have other names, which costs a look at each."""
    failed = {}
    with Cursor(top, calls) as cursor:
        opened, descriptor = None, -1
        for key in keys:
            folder, slash, name = key.rpartition("/")
            try:
                if folder != opened:
                    opened = None
                    descriptor, opened = cursor.open(folder + slash), folder
                if has_links:
                    times.note_unlinking(descriptor, name)
                _remove(calls.unlink, descriptor, folder, name)
            except FileNotFoundError:
                pass
            except OSError as error:
                failed[key] = str(error.strerror)
    return failed


def _remove(remove: Callable[..., None], descriptor: int, folder: str, name: str) -> None:
    """Go and conda leave directories read-only. Their owner opens them, once the run is hidden."""
    try:
        remove(name, dir_fd=descriptor)
    except PermissionError:
        if not has_name_like(GONE, folder):
            raise
        # Without the setgid bit, which a service may be forbidden to name.
        os.fchmod(descriptor, os.fstat(descriptor).st_mode & 0o1777 | stat.S_IRWXU)
        remove(name, dir_fd=descriptor)


def prune(top: Top, folders: Sequence[str], calls: Calls = LOCAL) -> dict[str, str]:
    """Remove the empty directories in and including each folder."""
    failed = {}
    with Cursor(top, calls) as cursor:
        for first in folders:
            stack = [(first, False)]
            while stack:
                folder, emptied = stack.pop()
                try:
                    parent, name = split(folder[:-1])
                    _remove(os.rmdir, cursor.open(parent), parent, name)
                except _ABSENT:
                    pass
                except OSError as error:
                    # No listing shows a snapshot directory, so only this can report one that stays.
                    is_full = error.errno in (errno.ENOTEMPTY, errno.EEXIST)
                    if not is_full or (emptied and name in SNAPSHOTS):
                        failed[first] = f'cannot remove "{folder}": {error.strerror}'
                    elif not emptied:
                        stack.append((folder, True))
                        if name not in SNAPSHOTS or has_name_like(GONE, folder):
                            stack += [(inner, False) for inner in _folders_in(cursor, folder)]
    return failed


def _folders_in(cursor: Cursor, folder: str) -> list[str]:
    try:
        with os.scandir(cursor.open(folder)) as entries:
            return [f"{folder}{e.name}/" for e in entries if e.is_dir(follow_symlinks=False)]
    except OSError:
        return []


def move_aside(descriptor: int, name: str) -> None:
    """Free a name of Reaper's own that a user has taken."""
    aside = f"{name}.moved-{uuid.uuid4().hex[:12]}"
    with suppress(FileNotFoundError):
        os.rename(name, aside, src_dir_fd=descriptor, dst_dir_fd=descriptor)


def _rename_file(name: str, to: str, *, src_dir_fd: int, dst_dir_fd: int) -> None:
    places: dict[str, Any] = {"src_dir_fd": src_dir_fd, "dst_dir_fd": dst_dir_fd}
    if not stat.S_ISREG((status := os.lstat(name, dir_fd=src_dir_fd)).st_mode):
        raise NotADirectoryError(errno.ENOTDIR, "it is no regular file")
    if to.startswith(RESERVED):
        return os.rename(name, to, **places)
    with suppress(PermissionError):  # then only its ctime shows that it is wanted
        now = time.time_ns(), status.st_mtime_ns
        os.utime(name, ns=now, dir_fd=src_dir_fd, follow_symlinks=False)
    # A rename would replace a file that has just been made, and NFS has no flag against that.
    os.link(name, to, follow_symlinks=False, **places)
    try:
        with suppress(FileNotFoundError):
            os.unlink(name, dir_fd=src_dir_fd)
    except PermissionError:
        os.unlink(to, dir_fd=dst_dir_fd)
        raise
    return None


def rename(top: Top, pairs: Sequence[tuple[str, str]], distrusts_users: bool) -> dict[str, str]:
    failed = {}
    with Cursor(top) as cursor:
        for folder, to in pairs:
            parent, name = split(folder.removesuffix("/"))
            new_parent, new_name = split(to.removesuffix("/"))
            try:
                cursor.open(split(folder)[0])  # a link in a folder's place is refused here
                work = os.rename if folder.endswith("/") else _rename_file
                source = os.dup(cursor.open(parent))
                try:
                    target = cursor.open(new_parent)
                    move = partial(work, name, new_name, src_dir_fd=source, dst_dir_fd=target)
                    try:
                        move()
                    except OSError as error:
                        # A user can tell from a run's name in the trash which it gets next.
                        is_taken = error.errno in _TAKEN and new_name.startswith(GONE)
                        if not (distrusts_users and is_taken):
                            raise
                        move_aside(target, new_name)
                        move()
                finally:
                    os.close(source)
            except absent(distrusts_users):
                pass
            except OSError as error:
                failed[folder] = f"cannot rename it: {error.strerror}"
    return failed
