"""Which trash a store has."""

from reaper.stores.base import Store
from reaper.stores.parts import CanRename, CanUndelete
from reaper.trash.base import Trash
from reaper.trash.renames import Renames
from reaper.trash.versions import Versions


def trash_of(root: Store) -> Trash:
    if isinstance(root, CanRename):
        return Renames(root)
    return Versions(root) if isinstance(root, CanUndelete) else Trash(root)
