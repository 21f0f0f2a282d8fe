"""A symbolic link that leads into a root."""

from collections.abc import Collection
from typing import NamedTuple

from reaper.model.names import TRASHED, has_name_like


class Link(NamedTuple):
    """The paths but its name are relative to the root."""

    name: str  # the path by which a reader comes to it
    place: str  # where it lies; empty outside the root
    needs: Collection[str]  # all that its chain passes in the root
    directory: str  # the directory at which it ends, if it does

    @property
    def is_trashed(self) -> bool:
        return has_name_like(TRASHED, self.place)
