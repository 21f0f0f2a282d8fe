"""Looks at files whose names are known, without listing their directories."""

import stat
import time
from collections.abc import Sequence
from contextlib import suppress

from reaper.stores.disk.calls import Calls
from reaper.stores.disk.cursor import Cursor, Top, split
from reaper.stores.disk.times import FAR_AHEAD
from reaper.stores.entries import Entries


def regular_files(top: Top, keys: Sequence[str], use_ctime: bool, calls: Calls) -> Entries:
    """No directory of their own dates them, so every change of ctime does."""
    rows, horizon = [], time.time() + FAR_AHEAD
    with Cursor(top, calls) as cursor:
        for key in sorted(keys):
            folder, name = split(key)
            with suppress(FileNotFoundError, NotADirectoryError):
                it = calls.lstat(name, dir_fd=cursor.open(folder))
                if stat.S_ISREG(it.st_mode):
                    mtime = it.st_ctime if it.st_mtime - it.st_ctime > FAR_AHEAD else it.st_mtime
                    when = max(mtime, it.st_ctime, cursor.moved_at) if use_ctime else mtime
                    read = it.st_atime if when < it.st_atime <= horizon else 0.0
                    space = it.st_blocks * 512 // (it.st_nlink or 1)
                    rows.append((key, it.st_size, when, mtime, it.st_uid, space, read))
    if not rows:
        return Entries()
    found, sizes, times, mtimes, uids, spaces, reads = map(list, zip(*rows, strict=True))
    return Entries(found, sizes, times, mtimes=mtimes, uids=uids, spaces=spaces, reads=reads)
