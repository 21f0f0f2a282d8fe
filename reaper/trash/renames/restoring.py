"""Gives a run its name back, or another."""

import grp
import os
import stat
from contextlib import suppress

from reaper.deleter.erase import prune
from reaper.errors import Denied, NoRoom, NotAFile, RestoreError
from reaper.model.names import RESTORED
from reaper.stores.base import Store
from reaper.stores.objects import walk_objects
from reaper.stores.parts import CanRename, IsFilesystem
from reaper.trash.records import TrashedRun
from reaper.trash.renames.names import hidden
from reaper.trash.restore_steps import (
    TAKEN,
    TO_TAKEN,
    is_content,
    is_stamped,
    require_all,
    require_no_notice,
    stamp,
)
from reaper.util.users import name_of_uid


async def rename_back(root: CanRename, run: TrashedRun, home: Store) -> None:
    # Seen from as near as can be, since its owner may have no right to list the root.
    parent = root.inside(run.parent)
    near = next(v for v in [parent, *parent.above()] if home.prefix[:-1].startswith(v.prefix))
    source = (root.prefix + hidden(run)).removeprefix(near.prefix)
    target = home.prefix.removeprefix(near.prefix)
    if not await home.above()[0].exists():
        raise RestoreError(f"{home.above()[0].url} does not exist. Make it first")
    if await _is_taken(near, target):
        raise RestoreError(TAKEN if home.prefix == root.prefix + run.folder else TO_TAKEN)
    if run.is_file:
        return await _rename_file_back(root, run, home, near)
    require_all(run, await _count_files(near.inside(source)), "Files were removed from the trash")
    # A read-only directory or a full quota takes no marker. Then the rename's ctime dates it.
    with suppress(Denied, NoRoom):
        await near.write(source + RESTORED, stamp(run))
    try:
        await require_no_notice(root, run, home)
        if run.files and not await _has_content(near, source):
            raise RestoreError("it has just left the trash")
        if refused := await near.rename({source: target}, lambda: None):
            raise RestoreError(refused[source] + (who_can(parent) or who_can(home.above()[0])))
    except RestoreError:
        await near.delete([source + RESTORED])
        if run.files and not await _has_content(near, source):  # only the marker made it
            await prune(near, [source], lambda: None)
        raise
    # Another restore, which gave up, may have taken the marker away.
    if not await is_stamped(home, run) and await _count_files(home) >= max(run.files, 1):
        with suppress(Denied, NoRoom):
            await home.write(RESTORED, stamp(run))
    await require_no_notice(root, run, home)
    if not await home.exists() or await _count_files(home) < run.files:
        raise RestoreError("a sweep took it at the same moment. `reaper trash` shows if it is left")
    return None


async def _rename_file_back(root: Store, run: TrashedRun, home: Store, near: CanRename) -> None:
    """It can hold no marker, and needs none: the rename dates it, and it is never half there."""
    source = (root.prefix + hidden(run)).removeprefix(near.prefix)
    target = home.prefix[:-1].removeprefix(near.prefix)
    await require_no_notice(root, run, home)
    if refused := await near.rename({source: target}, lambda: None):
        why = who_can(root.inside(run.parent)) or who_can(home.above()[0])
        raise RestoreError(refused[source] + why)
    await require_no_notice(root, run, home)
    if not (await near.files([target])).keys:
        raise RestoreError("it has just left the trash")


def who_can(parent: Store) -> str:
    """A sentence on who may rename a run in this directory, if this user may not."""
    with suppress(OSError):
        status = os.stat(parent.url) if isinstance(parent, IsFilesystem) else None
        if not status or os.statvfs(parent.url).f_flag & os.ST_RDONLY:
            return ""
        owner = name_of_uid(status.st_uid)
        if not os.access(parent.url, os.W_OK, effective_ids=True):
            group = f", the group {_group(status.st_gid)}" if status.st_mode & stat.S_IWGRP else ""
            writers = f"{owner}{group} or root" if status.st_uid else f"root{group}"
            return f". Only those who may write in {parent.url} can: ask {writers}"
        if status.st_mode & stat.S_ISVTX and os.geteuid() not in (0, status.st_uid):
            return f". {parent.url} is sticky, so only the run's owner or {owner} can"
    return ""


def _group(gid: int) -> str:
    with suppress(KeyError):
        return grp.getgrgid(gid).gr_name
    return str(gid)


async def _is_taken(store: Store, folder: str) -> bool:
    """Without listing the directory around it, which may hold very many runs."""
    try:
        return await store.read(folder[:-1], 0) is not None or await store.inside(folder).exists()
    except NotAFile:
        return True


async def _count_files(store: Store) -> int:
    counts: list[int] = []
    if await store.exists():
        await walk_objects(store, lambda entries: counts.append(sum(map(is_content, entries.keys))))
    return sum(counts)


async def _has_content(store: Store, folder: str) -> bool:
    files, folders = await store.level(folder)
    return bool(folders) or any(map(is_content, files.keys))
