"""Where a root's notices, trash records and warnings wait while its filesystem is full.

A *spare store* is a directory of this host that stands in for the root, under the same keys.
"""

from reaper.stores import load_store
from reaper.stores.base import Store, StoreSettings
from reaper.stores.entries import Entry
from reaper.stores.parts import IsFilesystem
from reaper.util.spare import new_spare_path, spare_paths


def spare_stores(root: Store) -> list[Store]:
    paths = spare_paths(_purpose(root)) if isinstance(root, IsFilesystem) else []
    return [_open(path) for path in paths]


def new_spare_store(root: Store) -> Store:
    """Raises OSError."""
    return _open(new_spare_path(_purpose(root)))


async def spare_files(root: Store, spare: Store, prefix: str) -> list[Entry]:
    """The files of one level of a spare store, with their times by the root's clock."""
    rows = (await spare.level(prefix)).files.rows()
    return [row._replace(time=row.time + root.clock.skew - spare.clock.skew) for row in rows]


def _purpose(root: Store) -> str:
    """It names the directory, so a change would lose the records that wait there."""
    return f"notices {root.url}"


def _open(path: str) -> Store:
    return load_store(path)(path, {}, StoreSettings())
