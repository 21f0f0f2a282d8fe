"""Lists one directory, and nothing below it."""

import os
import stat
from collections.abc import Callable
from contextlib import suppress

from reaper.model.names import may_hold_marker
from reaper.stores.disk import times
from reaper.stores.disk.calls import Calls
from reaper.stores.disk.cursor import Cursor, Top, split
from reaper.stores.disk.listing import SNAPSHOTS, absent, is_snapshot
from reaper.stores.entries import Entries, Entry, Listing


def level(
    top: Top,
    prefix: str,
    distrusts_users: bool,
    is_forged: Callable[[int], bool] | None,
    afresh: Calls,
) -> Listing:
    """Names and markers come from the server, since pins and notices must see each other."""
    folder, start = split(prefix)
    rows, folders, more = [], [], {}
    with suppress(*absent(distrusts_users)), Cursor(top, afresh) as cursor:
        times.spare_atime(descriptor := cursor.open(folder))
        with os.scandir(descriptor) as entries:
            wanted = (entry for entry in entries if entry.name.startswith(start))
            names = [(entry.name, entry.is_dir(follow_symlinks=False)) for entry in wanted]
        for name, is_folder in names:
            key = folder + name
            if is_folder and not is_forged and name not in SNAPSHOTS:
                folders.append(key + "/")
                continue
            try:
                lstat = afresh.lstat if may_hold_marker(key) else os.lstat
                status = lstat(name, dir_fd=descriptor)
            except FileNotFoundError:
                continue
            if is_forged and is_forged(status.st_uid):
                continue
            if not stat.S_ISDIR(status.st_mode):
                when = status.st_mtime
                if distrusts_users and when - status.st_ctime > times.FAR_AHEAD:
                    when = status.st_ctime
                rows.append(Entry(key, status.st_size, when, ""))
                more[key] = status.st_uid, status.st_blocks * 512 // (status.st_nlink or 1)
            elif not is_snapshot(descriptor, name, status):
                folders.append(key + "/")
    files = Entries.of(rows)
    files.uids = [more[key][0] for key in files.keys]
    files.spaces = [more[key][1] for key in files.keys]
    return Listing(files, sorted(folders))
