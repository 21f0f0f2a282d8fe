"""Where this user's notices are: in the root, or on this host while the root has no room."""

from reaper.markers.notice import Notice, read_notice
from reaper.model.names import NOTICES
from reaper.stores.base import Store
from reaper.stores.entries import Entry
from reaper.stores.spare import list_aside, list_both, spare_stores


async def list_notices(store: Store) -> tuple[list[Entry], list[Entry]]:
    """Those of this user, and those of others, which authorise nothing. Times are the store's."""
    own, foreign, _ = await list_both(store, NOTICES, newest_wins=False)
    return [entry for entry in own if entry.key != NOTICES], foreign


async def spare_notices(store: Store) -> list[Entry]:
    return [entry for entry, _ in await list_aside(store, NOTICES)]


async def read_own_notice(store: Store, key: str) -> Notice | None:
    """None if it has gone. One that has moved aside is newer than what it left in the root."""
    for home in [*spare_stores(store), store]:
        if notice := await read_notice(home, key):
            return notice
    return None
