"""Where this user's notices are: in the root, or on this host while the root has no room."""

from collections.abc import Sequence

from reaper.markers.notice import Notice, read_notice
from reaper.model.names import NOTICES
from reaper.stores.base import Store
from reaper.stores.entries import Entry
from reaper.stores.spare import spare_files, spare_stores


async def list_notices(store: Store) -> tuple[list[Entry], list[Entry]]:
    """Those of this user, and those of others, which authorise nothing. Times are the store's."""
    own, foreign = store.owners.split((await store.level(NOTICES)).files)
    aside = {entry.key: entry for entry in await spare_notices(store)}
    own = [entry for entry in own if entry.key != NOTICES and entry.key not in aside]
    return own + list(aside.values()), foreign


async def spare_notices(store: Store) -> list[Entry]:
    return [
        entry for spare in spare_stores(store) for entry in await spare_files(store, spare, NOTICES)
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
        await home.remove_all(keys)
