"""A person's own directory is never removed, be it idle, a whole or an empty context."""

from collections.abc import Mapping

from reaper.model.people import People, is_named_after
from reaper.stores.base import Store
from reaper.stores.parts import HasFolders


async def own_directories(store: Store, folders: Mapping[str, People]) -> set[str]:
    """Those that are named after one of their people, or that their owners could not make again.

    Raises StoreError.
    """
    own = {folder for folder, people in folders.items() if is_named_after(folder, people)}
    others = [folder for folder in folders if folder not in own]
    if others and isinstance(store, HasFolders):
        own |= await store.irreplaceable(others)
    return own
