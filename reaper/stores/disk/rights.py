"""What this process may remove, and what a directory's owner could make again."""

import os
import pwd
import re
import stat
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from reaper.stores.disk.calls import Calls
from reaper.stores.disk.cursor import Cursor, Top, split
from reaper.stores.disk.removal import move_aside

_CAPABILITY_BITS = {"CAP_DAC_OVERRIDE": 1, "CAP_FOWNER": 3, "CAP_SYS_PTRACE": 19}
# On these a server decides, and it knows a user's ids but not a process's capabilities.
_SERVED = ("nfs", "cifs", "smb", "9p", "fuse")


class Rights(NamedTuple):
    uid: int  # as the filesystem knows this process
    any_mode: bool
    any_owner: bool


def rights_on(kind: str, uid: int) -> Rights:
    """On a filesystem of this kind. Older C libraries hide capabilities from `os.access`."""
    if kind.startswith(_SERVED) or (held := capabilities()) is None:
        return Rights(uid, False, uid == 0)
    return Rights(uid, "CAP_DAC_OVERRIDE" in held, "CAP_FOWNER" in held)


def capabilities() -> set[str] | None:
    """Those that this process has, of the ones that Reaper can use. None without /proc."""
    with suppress(OSError):
        if held := re.search(rb"CapEff:\s*(\w+)", Path("/proc/self/status").read_bytes()):
            return {name for name, bit in _CAPABILITY_BITS.items() if int(held[1], 16) >> bit & 1}
    return None


def is_locked_out(directory: os.stat_result, uid: int) -> bool:
    """Whether this process, whose files get `uid`, may not rename even those in a directory.

    An NFS client applies the sticky bit itself, and by the uid that the server has not yet mapped.
    """
    if not directory.st_mode & stat.S_ISVTX or os.geteuid() in (uid, directory.st_uid):
        return False
    return "CAP_FOWNER" not in (capabilities() or ())


def obstacles(top: Top, folders: Sequence[str], rights: Rights, calls: Calls) -> dict[str, str]:
    """The directories among these that this process may not empty."""
    found = {}
    with Cursor(top, calls) as cursor:
        for folder in folders:
            with suppress(OSError):  # the listing reports these
                descriptor = cursor.open(folder)
                if not _may_write(descriptor, rights) and os.listdir(descriptor):
                    found[folder] = f'"{folder}" is read-only to this user'
                elif not rights.any_owner and _guards_others(descriptor, rights.uid):
                    found[folder] = f'"{folder}" is sticky and holds files of other users'
                elif is_locked_out(os.fstat(descriptor), rights.uid) and os.listdir(descriptor):
                    found[folder] = f'"{folder}" is sticky, and the server maps this user\'s uid'
    return found


def _may_write(descriptor: int, rights: Rights) -> bool:
    """Now, or after the change of mode that an owner may make."""
    if rights.any_mode or os.access(".", os.W_OK, dir_fd=descriptor, effective_ids=True):
        return True
    status = os.fstat(descriptor)
    return status.st_uid == rights.uid and not status.st_mode & stat.S_IWUSR


def _guards_others(descriptor: int, user: int) -> bool:
    status = os.fstat(descriptor)
    if not status.st_mode & stat.S_ISVTX or status.st_uid == user:
        return False
    return any(os.lstat(name, dir_fd=descriptor).st_uid != user for name in os.listdir(descriptor))


def irreplaceable(top: Top, folders: Sequence[str]) -> set[str]:
    """The directories whose owners cannot be shown to have the right to write to the parent."""
    found, groups_of = set(folders), cache(_groups_of)
    with Cursor(top) as cursor:
        for folder in folders:
            with suppress(OSError):
                owner = os.fstat(cursor.open(folder)).st_uid
                parent = os.fstat(descriptor := cursor.open(split(folder[:-1])[0]))
                if parent.st_uid == owner:
                    needed = 0o300
                elif _has_acl(descriptor) or (groups := groups_of(owner)) is None:
                    needed = 0o033  # with an ACL, the group's bits are only an upper bound
                else:
                    needed = 0o030 if parent.st_gid in groups else 0o003
                if parent.st_mode & needed == needed:
                    found.discard(folder)
    return found


def _groups_of(uid: int) -> list[int] | None:
    try:
        user = pwd.getpwuid(uid)
    except KeyError:
        return None
    return os.getgrouplist(user.pw_name, user.pw_gid)


def _has_acl(descriptor: int) -> bool:
    with suppress(OSError, AttributeError):
        return "system.posix_acl_access" in os.listxattr(descriptor)
    return False


def owner(top: Top, key: str) -> int | None:
    folder, name = split(key)
    with suppress(FileNotFoundError), Cursor(top) as cursor:
        return os.lstat(name, dir_fd=cursor.open(folder)).st_uid
    return None


def reserve(top: Top, folders: Sequence[str], is_ordinary: Callable[[int], bool]) -> list[str]:
    """Returns the folders that a user owns. They stay, since that user's sweep may need them."""
    taken = []
    with Cursor(top) as cursor:
        root = cursor.open("")
        for folder in folders:
            with suppress(FileNotFoundError):
                if not stat.S_ISDIR(os.lstat(name := folder[:-1], dir_fd=root).st_mode):
                    move_aside(root, name)
            status = os.fstat(descriptor := cursor.open(folder, create=True))
            if is_ordinary(status.st_uid):
                taken.append(folder)
            elif status.st_mode & 0o777 != 0o755:
                os.fchmod(descriptor, 0o755)
    return taken
