"""Where this user's notices are: in the root, or on this host while the root has no room."""

from collections.abc import Sequence

from reaper.errors import StoreError
from reaper.markers.notice import Notice, read_notice
from reaper.model.names import NOTICES
from reaper.stores import load_store
from reaper.stores.base import Store, StoreSettings
from reaper.stores.entries import Entry
from reaper.stores.parts import IsFilesystem
from reaper.util.spare import new_spare_path, spare_paths
from reaper.util.urls import join


def spare_stores(store: Store) -> list[Store]:
    paths = spare_paths(f"notices {store.url}") if isinstance(store, IsFilesystem) else []
    return [_open(path) for path in paths]


def new_spare_store(store: Store) -> Store:
    """Raises OSError."""
    return _open(new_spare_path(f"notices {store.url}"))


def _open(path: str) -> Store:
    return load_store(path)(path, {}, StoreSettings())


async def list_notices(store: Store) -> tuple[list[Entry], list[Entry]]:
    """Those of this user, and those of others, which authorise nothing. Times are the store's."""
    own, foreign = store.owners.split((await store.level(NOTICES)).files)
    aside = {entry.key: entry for entry in await spare_notices(store)}
    own = [entry for entry in own if entry.key != NOTICES and entry.key not in aside]
    return own + list(aside.values()), foreign


async def spare_notices(store: Store) -> list[Entry]:
    return [
        row._replace(time=row.time + store.clock.skew - spare.clock.skew)
        for spare in spare_stores(store)
        for row in (await spare.level(NOTICES)).files.rows()
    ]


async def read_own_notice(store: Store, key: str) -> Notice | None:
    """None if it has gone. One that has moved aside is newer than what it left in the root."""
    for home in [*spare_stores(store), store]:
        if notice := await read_notice(home, key):
            return notice
    return None


async def remove_notices(store: Store, keys: Sequence[str]) -> None:
    """Raises StoreError."""
    for home in [store, *spare_stores(store)]:
        for key, why in (await home.delete_all(keys, lambda: None)).items():
            raise StoreError(f"cannot delete {join(home.url, key)}: {why}")
