"""What every store does: list, read, write and delete. `parts.py` has what only some can do.

A *key* names an object relative to the store's URL. A *folder* is a key prefix that ends in a
slash, or is empty. A method that cannot tell the answer raises StoreError: an error never reads
as "empty" or "absent".
"""

import copy
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self, TypeVar

from reaper.errors import Denied, StoreError
from reaper.stores.clock import Clock
from reaper.stores.entries import Entries, Listing, Sink
from reaper.stores.limiter import RequestLimiter, Transient
from reaper.stores.owners import Owners
from reaper.util.paths import folders_above
from reaper.util.tasks import each, in_parts
from reaper.util.urls import join

T = TypeVar("T")

_TWO_DOTS = re.compile(r"\.\.")  # finds them three times as fast as `in`

# Called just before each attempt at a destructive request. It raises to forbid the attempt.
Guard = Callable[[], None]

PIECE = 4 * 2**20  # bytes


@dataclass(frozen=True)
class StoreSettings:
    max_requests_per_second: float | None = None
    roots: int = 1  # that this process may have open at once
    use_ctime: bool = True
    # For a shard, which must not list the keys of others: whether a listing may cross the gaps
    # between prefixes in this folder.
    is_undivided: Callable[[str], bool] | None = None
    # On disk: says of a key whether to give its access time. Without it, none is given.
    counts_read: Callable[[str], bool] | None = None
    # On disk: believe no ordinary user's file in Reaper's own folders, and no date far ahead.
    distrusts_users: bool = False
    # On disk: look at the files as the sweeper of this uid does, and not as this process.
    sweeper: int | None = None


class Store(ABC):
    batch_size = 1  # the most keys for one call of `delete`

    def __init__(self, origin: str, prefix: str, limiter: RequestLimiter) -> None:
        self.origin = origin  # the top that can be reached: "/" or "s3://bucket"
        self.prefix = prefix  # the folder below the origin that keys are relative to
        self.limiter = limiter
        self.clock = Clock()
        self.owners = Owners()
        self._overlooked: set[str] = set()  # folders below the origin

    @property
    def url(self) -> str:
        return join(self.origin, self.prefix.removesuffix("/"))

    def above(self) -> list[Self]:
        """The same store seen from each directory above this one, nearest first."""
        views = []
        for prefix in reversed(folders_above(self.prefix)[:-1]):
            views.append(view := copy.copy(self))
            view.prefix = prefix
        return views

    def inside(self, folder: str) -> Self:
        """The same store seen from a folder below this one."""
        view = copy.copy(self)
        view.prefix += folder
        return view

    @property
    def is_remote(self) -> bool:
        """Whether each file that is looked at costs a round trip, and not just each page."""
        return False

    async def connect(self) -> None:  # noqa: B027
        """Find credentials and open connections."""

    async def close(self) -> None:  # noqa: B027
        """Release what `connect` and later calls took."""

    async def identify(self, *, may_write: bool) -> None:  # noqa: B027
        """Have `owners` know which uid this process's files get. Call it when a root is opened."""

    @abstractmethod
    async def exists(self) -> bool:
        """Whether the store's own directory exists. A prefix does while it holds an object."""

    @abstractmethod
    async def _level(self, prefix: str) -> Listing:
        """`level`, with no folder overlooked."""

    async def level(self, prefix: str) -> Listing:
        """The files and folders that start with `prefix` and lie no deeper than it does."""
        try:
            return await self._level(prefix)
        except Denied:
            if self.prefix + prefix[: prefix.rfind("/") + 1] in self._overlooked:
                return Listing(Entries(), [])
            raise

    def overlook_above(self, folders: Sequence[str]) -> None:
        """Let the levels above these folders look empty if this user may not list them.

        A pin or a pause there is then missed, so this is for views, and never for a sweep.
        """
        for folder in folders:
            self._overlooked.update(folders_above(self.prefix + folder)[:-1])

    async def shows(self, key: str) -> bool:
        """Whether a listing from any folder above finds `key`, which is known to exist."""
        return True

    @abstractmethod
    async def walk(self, prefixes: Sequence[str], sink: Sink) -> None:
        """Give `sink` each key under `prefixes` once. Errors go to the sink too.

        No prefix starts with another. One that is no folder may be listed to one level only.
        """

    async def walk_afresh(self, prefixes: Sequence[str], sink: Sink) -> None:
        """`walk`, past every cache between here and the server. For the look before a deletion."""
        await self.walk(prefixes, sink)

    async def glance(  # noqa: B027
        self, folder: str, keys: Sequence[str], listed_at: float, sink: Sink
    ) -> None:
        """Where it `is_remote`: give `sink` the folder itself and just these files, as a walk
        would. It gives nothing if a name directly in the folder has changed since `listed_at`."""

    @abstractmethod
    async def read(self, key: str, limit: int) -> bytes | None:
        """At most `limit` + 1 bytes of a regular file, or None if it does not exist."""

    async def files(self, keys: Sequence[str]) -> Entries:
        """Those of these keys that are regular files, with the times that a walk would give."""
        levels = await each(self.level, keys, self.limiter.at_once)
        rows = zip(keys, levels, strict=True)
        return Entries.of(
            [row for key, level in rows for row in level.files.rows() if row.key == key]
        )

    async def pieces(self, key: str, size: int) -> AsyncIterator[bytes]:
        """An object of `size` bytes that never changes, a few MB at a time if the store can."""
        yield await self.read(key, size) or b""

    @abstractmethod
    async def _write(self, key: str, data: bytes) -> None:
        """One attempt at `write`."""

    async def _write_private(self, key: str, data: bytes) -> None:
        await self._write(key, data)

    async def write(
        self, key: str, data: bytes, guard: Guard = lambda: None, *, private: bool = False
    ) -> None:
        """Create or replace an object, atomically and durably, with the folders above it.

        On disk, only its writer may read a `private` file.
        """

        async def attempt() -> None:
            guard()
            await (self._write_private if private else self._write)(key, data)

        await self.limiter.call(attempt, kind="write")

    async def make_private(self, keys: Sequence[str]) -> None:  # noqa: B027
        """Close these files as if they were written `private`. Their mtimes stay."""

    @abstractmethod
    async def _delete(self, keys: Sequence[str]) -> dict[str, StoreError]:
        """One attempt at `delete`."""

    async def delete(self, keys: Sequence[str], guard: Guard = lambda: None) -> dict[str, str]:
        """Delete exactly these keys, and say why for each that may remain. Absent is deleted."""
        failed = dict.fromkeys(escaping(keys), 'its name holds ".."')
        pending = [key for key in keys if key not in failed] if failed else keys

        async def attempt() -> None:
            nonlocal pending
            guard()
            errors = await self._delete(pending)
            pending = [key for key, error in errors.items() if isinstance(error, Transient)]
            failed.update({k: str(e) for k, e in errors.items() if not isinstance(e, Transient)})
            if pending:
                raise errors[pending[0]]

        try:
            if pending:
                await self.limiter.call(attempt, kind="delete", keys=pending)
        except StoreError as error:
            failed.update(dict.fromkeys(pending, str(error)))
        return failed

    async def delete_all(self, keys: Sequence[str], guard: Guard) -> dict[str, str]:
        """`delete` for any number of keys."""
        batches = in_parts(keys, self.batch_size)
        return await failures_of(partial(self.delete, guard=guard), batches, self.limiter.at_once)

    async def remove(self, key: str) -> None:
        """Delete one key, or raise."""
        await self.remove_all([key])

    async def remove_all(self, keys: Sequence[str], guard: Guard = lambda: None) -> None:
        """Try every key, and then raise if any may remain."""
        for key, why in (await self.delete_all(keys, guard)).items():
            raise StoreError(f"cannot delete {join(self.url, key)}: {why}")


async def failures_of(
    work: Callable[[T], Awaitable[dict[str, str]]], batches: Iterable[T], at_once: int
) -> dict[str, str]:
    """`work` on every batch. It says why for each key that failed, and this gives them all."""
    failures = await each(work, batches, at_once)
    return {key: why for failed in failures for key, why in failed.items()}


def escaping(keys: Sequence[str]) -> list[str]:
    """The keys with a `..` in their path, which some servers resolve to another place."""
    if not _TWO_DOTS.search("".join(keys)):
        return []
    return [key for key in keys if ".." in key.split("/")]
