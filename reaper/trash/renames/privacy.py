"""A record shows other users no name that a directory hides from them."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import cache

from reaper.errors import Doubt
from reaper.model.names import RESERVED, TRASH
from reaper.stores.base import Guard, Store
from reaper.stores.parts import IsFilesystem
from reaper.trash.records import AT_ONCE, PUBLIC, Record, TrashedRun, encode_record
from reaper.util.paths import folders_above
from reaper.util.tasks import each
from reaper.util.threads import in_thread


async def write_record(root: Store, runs: list[TrashedRun], guard: Guard) -> None:
    """If some name is private, so is the record, and a public copy leaves such names out."""
    record, shown = Record(runs[0].record, runs), runs
    if isinstance(root, IsFilesystem):
        shown = await in_thread(_as_others_see, root.url, runs)
    if shown != runs:
        record.companions.append(key := TRASH + record.name + PUBLIC)
        await root.write(key, encode_record(shown), guard)
    await record.write(root, guard)


def _as_others_see(root: str, runs: list[TrashedRun]) -> list[TrashedRun]:
    @cache
    def is_open(folder: str) -> bool:
        with suppress(OSError):
            return os.stat(os.path.join(root, folder)).st_mode & 0o055 == 0o055
        return False

    def shown(run: TrashedRun) -> TrashedRun:
        # Whoever cannot enter the root cannot read its records either.
        for folder in folders_above(run.path)[not _hides_names(root) :]:
            if not is_open(folder):
                return replace(
                    run, path=folder + "/" * run.path.count("/", len(folder)), context=""
                )
        return run

    return [shown(run) for run in runs]


def _hides_names(directory: str) -> bool:
    """Whether some may enter it who may not list it."""
    with suppress(OSError):
        mode = os.stat(directory).st_mode
        return bool(mode & ~(mode >> 2) & 0o011)
    return True


async def possible_parents(root: Store, parent: str, under: str) -> list[str]:
    """The folders that this user can find for a `parent` in which the private names are empty."""
    folders, given = [""], under.split("/")[:-1]

    async def inside(folder: str) -> list[str]:
        with suppress(Doubt):
            found = (await root.inside(folder).level("")).folders
            return [folder + name for name in found if not name.startswith(RESERVED)]
        return []

    for depth, name in enumerate(parent.split("/")[:-1]):
        if name := name or "".join(given[depth : depth + 1]):
            folders = [f"{folder}{name}/" for folder in folders]
        else:
            folders = [inner for some in await each(inside, folders, AT_ONCE) for inner in some]
    return folders
