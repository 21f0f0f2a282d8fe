"""What only some stores can do. A store inherits the parts that it has."""

import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from reaper.model.space import Disk
from reaper.stores.base import Guard, Store
from reaper.stores.entries import Entries, Entry


@dataclass(frozen=True)
class Retention:
    """What a bucket keeps, and bills, after a delete."""

    versioned: bool = False
    soft_delete_seconds: float = 0


class HasVersions(Store):
    """A delete may leave an old version behind."""

    @abstractmethod
    async def retention(self) -> Retention: ...

    async def refuse_if_locked(self) -> None:
        """Raise if the bucket lets no new object be replaced or deleted."""

    @abstractmethod
    async def purge(self, prefix: str, guard: Guard) -> None:
        """Remove old versions and delete markers under `prefix`, never a current object."""


class Version(NamedTuple):
    entry: Entry  # as a listing showed it while it was current
    id: str  # empty where delete markers lie on no version
    removed: float | None  # when it ceased to be current
    markers: tuple[str, ...] = ()  # the ids of the delete markers directly above it
    buried: bool = False  # under a later version, so that removing markers does not bring it back
    is_soft: bool = False  # soft-deleted: it goes by itself, and no sooner


@dataclass(frozen=True)
class UndeleteTerms:
    """Which objects that are deleted now can come back, and for how long, lifecycle aside."""

    seconds: float
    obstacle: str | None = None  # why none can, although the bucket keeps them
    excluded: re.Pattern[str] | None = None  # matches the start of a whole key that cannot
    needs_version_ids: bool = False  # whether a delete leaves an object that has none in listings


class CanUndelete(HasVersions):
    """An old version can be made current again."""

    revives_by_copy = False  # whether it then has a new tag and time, even if it was not buried

    @abstractmethod
    async def undelete_terms(self) -> UndeleteTerms:
        """As they are now, and not as they were when last asked."""

    @abstractmethod
    async def versions(self, folder: str) -> Sequence[Version]:
        """All of them, current or not, in the order of their keys. A `Pile`, if they are many."""

    @abstractmethod
    async def revive(self, versions: Sequence[Version], guard: Guard) -> None:
        """Make these current, where their keys have no current object. No version is lost."""

    @abstractmethod
    async def copy_versions(
        self, versions: Sequence[Version], folder: str, to: Store, guard: Guard
    ) -> None:
        """Copy these versions from `folder` into `to`, which is another view of this store."""

    @abstractmethod
    async def discard(self, versions: Sequence[Version], guard: Guard) -> None:
        """Remove these old versions for good, and then their markers."""


class HasUploads(Store):
    """A write that is under way does not show in a listing."""

    @abstractmethod
    async def uploads(self) -> Entries:
        """The unfinished multipart uploads, each dated by its latest part."""

    @abstractmethod
    async def abort(self, upload: Entry, guard: Guard) -> None: ...


class HasFolders(Store):
    """A folder may outlive the objects in it."""

    hides_empty_folders = False  # whether such a folder is missing from a walk

    @abstractmethod
    async def prune(self, folders: Sequence[str], guard: Guard) -> dict[str, str]:
        """Remove the empty directories in and including `folders`. Says why where it cannot."""

    async def irreplaceable(self, folders: Sequence[str]) -> set[str]:
        """The directories among these that their owners could not make again, or may not."""
        return set()


class CanRename(Store):
    """A folder is renamed in one step, whatever is in it."""

    @abstractmethod
    async def rename(self, folders: Mapping[str, str], guard: Guard) -> dict[str, str]:
        """Rename folders or regular files, and say why for each that keeps its name. A file
        replaces no user's, and counts as read when it gets a name that is not Reaper's own."""


class IsFilesystem(HasFolders):
    """It has a size, and each directory has rights of its own."""

    @abstractmethod
    def disk_usage(self) -> Disk: ...

    @abstractmethod
    async def owner(self, key: str) -> int | None:
        """The uid of a file or folder. None if it has gone."""

    async def ordinary_owner(self, key: str) -> int | None:
        """The same, but None too if it is root's or the sweeper's."""
        uid = await self.owner(key)
        return uid if self.owners.is_ordinary(uid) else None

    @abstractmethod
    async def write_as_of(self, key: str, data: bytes, mtime: float) -> None:
        """`write` for a private file that is to have this time."""

    @abstractmethod
    async def reserve(self, folders: Sequence[str]) -> list[str]:
        """Make these folders of the root, closed to others. Returns those that a user has made."""

    @abstractmethod
    async def obstacles(self, folders: Sequence[str]) -> dict[str, str]:
        """For each folder that can be seen not to be wholly deletable, the reason."""
