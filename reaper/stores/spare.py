"""Where a root's notices, trash records and warnings wait while its filesystem is full.

A *spare store* is a directory of this host that stands in for the root, under the same keys. A
file in it lies *aside*.
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from reaper.errors import NoRoom
from reaper.stores import load_store
from reaper.stores.base import Store, StoreSettings
from reaper.stores.entries import Entry
from reaper.stores.parts import HasFolders, HasVersions, IsFilesystem
from reaper.util.spare import new_spare_path, spare_paths


class Files(NamedTuple):
    """Their times are by the root's clock."""

    own: list[Entry]  # the sweeper's, one for each key
    foreign: list[Entry]  # those in the root that anyone may have forged
    aside: dict[str, Store]  # by key: the place of each of `own` that is not in the root


async def write_or_put_aside(
    root: Store, write: Callable[[Store], Awaitable[None]], spare: Store | None = None
) -> Store | None:
    """Call `write` with the root. If that is full, call it with `spare` or a new spare store, and
    return that. Raises StoreError."""
    try:
        await write(root)
    except NoRoom as error:
        try:
            spare = spare or new_spare_store(root)
        except OSError as cause:
            raise NoRoom(f"{error}: {cause.strerror}. Free a little by hand") from None
        await write(spare)
        return spare
    return None


async def list_both(root: Store, prefix: str, *, newest_wins: bool) -> Files:
    """One level. A copy aside wins over that in the root, unless it is older and `newest_wins`."""
    in_root, foreign = root.owners.split((await root.level(prefix)).files)
    own, aside = {entry.key: entry for entry in in_root}, {}
    for entry, spare in await list_aside(root, prefix):
        if not (newest_wins and entry.key in own and own[entry.key].time > entry.time):
            own[entry.key], aside[entry.key] = entry, spare
    return Files(list(own.values()), foreign, aside)


async def list_aside(root: Store, prefix: str) -> list[tuple[Entry, Store]]:
    """The files of one level, with their times by the root's clock, and the place of each."""
    return [
        (row._replace(time=row.time + root.clock.skew - spare.clock.skew), spare)
        for spare in spare_stores(root)
        for row in (await spare.level(prefix)).files.rows()
    ]


async def remove_from_both(root: Store, keys: Sequence[str]) -> None:
    """The root comes first, or its older copy could count again. Raises StoreError."""
    for home in [root, *spare_stores(root)]:
        await home.remove_all(keys)


async def tidy_both(root: Store, folder: str, *, purge: bool) -> None:
    """Remove the folder where it is empty, and with `purge` its old versions. Raises StoreError."""
    if purge and isinstance(root, HasVersions):
        await root.purge(folder, lambda: None)
    for home in [root, *spare_stores(root)]:
        if isinstance(home, HasFolders):
            await home.prune([folder], lambda: None)


def spare_stores(root: Store) -> list[Store]:
    paths = spare_paths(_purpose(root)) if isinstance(root, IsFilesystem) else []
    return [_open(path) for path in paths]


def new_spare_store(root: Store) -> Store:
    """Raises OSError."""
    return _open(new_spare_path(_purpose(root)))


def _purpose(root: Store) -> str:
    """It names the directory, so a change would lose the records that wait there."""
    return f"notices {root.url}"


def _open(path: str) -> Store:
    return load_store(path)(path, {}, StoreSettings())
