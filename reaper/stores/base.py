"""What every store does.

A *key* names an object relative to the store's URL. A *folder* is a key prefix that ends in a
slash, or is empty. A method that cannot tell the answer raises StoreError: an error never reads
as "empty" or "absent".
"""

import copy
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol, Self

from reaper.errors import StoreError
from reaper.runs import folders_above
from reaper.stores.gate import Gate, Transient
from reaper.stores.urls import join
from reaper.tasks import each

# Called just before each attempt at a destructive request. It raises to forbid the attempt.
Guard = Callable[[], None]


@dataclass(frozen=True)
class Tuning:
    max_requests_per_second: float | None = None
    use_ctime: bool = True
    own_keys_only: bool = False  # never list across a gap between prefixes, as a shard must not


class Entry(NamedTuple):
    key: str
    size: int
    time: float
    tag: str  # changes when the content does; empty where the store has no such thing


@dataclass(slots=True)
class Entries:
    """Part of a listing, sorted by key. Columns, since a row object for each key is slow."""

    keys: list[str] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    tags: list[str] | None = None  # for uploads, the upload ids
    mtimes: list[float] | None = None  # on disk, where `times` also count ctime
    uids: list[int] | None = None  # on disk, for directories and in `level`
    kind: Literal["object", "directory", "upload"] = "object"

    @classmethod
    def of(cls, rows: Sequence[Entry], kind: Literal["object", "upload"] = "object") -> "Entries":
        columns = [list(column) for column in zip(*sorted(rows), strict=True)] or [[], [], [], []]
        return cls(columns[0], columns[1], columns[2], columns[3], kind=kind)

    def row(self, index: int) -> Entry:
        tag = self.tags[index] if self.tags else ""
        return Entry(self.keys[index], self.sizes[index], self.times[index], tag)

    def rows(self) -> list[Entry]:
        return [self.row(index) for index in range(len(self.keys))]

    def cut(self, start: int, end: int) -> "Entries":
        if start == 0 and end == len(self.keys):
            return self
        return Entries(
            self.keys[start:end],
            self.sizes[start:end],
            self.times[start:end],
            self.tags and self.tags[start:end],
            self.mtimes and self.mtimes[start:end],
            self.uids and self.uids[start:end],
            self.kind,
        )


class Listing(NamedTuple):
    files: Entries
    folders: list[str]


class Sink(Protocol):
    """Takes what a walk finds, in no particular order."""

    def add(self, entries: Entries) -> None: ...

    async def wants(self, folder: str) -> bool:
        """Whether to list `folder`, or the rest of it. A walk need not ask, and may list more."""

    def fail(self, prefix: str, problem: str) -> None:
        """Some of the keys that start with `prefix` could not be listed."""


@dataclass(frozen=True)
class Retention:
    """What a bucket keeps, and bills, after a delete."""

    versioned: bool = False
    soft_delete_seconds: float = 0


class Store(ABC):
    batch_size = 1  # the most keys for one call of `delete`
    hides = False  # whether `rename` works
    keeps_folders = False  # whether a folder outlives its objects, unseen by a listing

    def __init__(self, origin: str, prefix: str, gate: Gate) -> None:
        self.origin = origin  # the top that can be reached: "/" or "s3://bucket"
        self.prefix = prefix  # the folder below the origin that keys are relative to
        self.gate = gate
        self.skew = 0.0  # the store's clock minus the host's

    @property
    def url(self) -> str:
        return join(self.origin, self.prefix.removesuffix("/"))

    def clock(self) -> float:
        """The time by the store's clock, as last seen."""
        return time.time() + self.skew

    def now(self) -> float:
        """The earlier of the host's clock and the store's, so that neither makes a run old."""
        return time.time() + min(self.skew, 0)

    def saw_clock(self, stamp: float) -> None:
        # Stamps come rounded and late, so a small difference is no skew.
        skew = stamp - time.time()
        self.skew = skew if abs(skew) > 5 else 0.0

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

    async def connect(self) -> None:  # noqa: B027
        """Find credentials and open connections."""

    async def close(self) -> None:  # noqa: B027
        """Release what `connect` and later calls took."""

    @abstractmethod
    async def exists(self) -> bool:
        """Whether the store's own directory exists. A prefix does while it holds an object."""

    @abstractmethod
    async def level(self, prefix: str) -> Listing:
        """The files and folders that start with `prefix` and lie no deeper than it does."""

    @abstractmethod
    async def walk(self, prefixes: Sequence[str], sink: Sink) -> None:
        """Give `sink` each key under `prefixes` once. Errors go to the sink too.

        No prefix starts with another. One that is no folder may be listed to one level only.
        """

    @abstractmethod
    async def read(self, key: str, limit: int) -> bytes | None:
        """At most `limit` + 1 bytes of a regular file, or None if it does not exist."""

    @abstractmethod
    async def _write(self, key: str, data: bytes) -> None:
        """One attempt at `write`."""

    async def write(self, key: str, data: bytes, guard: Guard = lambda: None) -> None:
        """Create or replace an object, atomically and durably, with the folders above it."""

        async def attempt() -> None:
            guard()
            await self._write(key, data)

        await self.gate.call(attempt, kind="write")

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
                await self.gate.call(attempt, kind="delete")
        except StoreError as error:
            failed.update(dict.fromkeys(pending, str(error)))
        return failed

    async def delete_all(self, keys: Sequence[str], guard: Guard) -> dict[str, str]:
        """`delete` for any number of keys."""
        size = self.batch_size
        batches = (keys[start : start + size] for start in range(0, len(keys), size))
        failures = await each(lambda batch: self.delete(batch, guard), batches, self.gate.at_once)
        return {key: why for failed in failures for key, why in failed.items()}

    async def remove(self, key: str) -> None:
        """Delete one key, or raise."""
        if failed := await self.delete([key]):
            raise StoreError(f"cannot delete {join(self.url, key)}: {failed[key]}")

    async def uploads(self) -> Entries:
        """Every unfinished multipart upload."""
        return Entries(kind="upload")

    async def abort(self, upload: Entry, guard: Guard) -> None:
        raise NotImplementedError

    async def rename(self, folders: Mapping[str, str], guard: Guard) -> dict[str, str]:
        """Rename folders within their parents, and say why for each that keeps its name."""
        raise NotImplementedError

    async def obstacles(self, folders: Sequence[str]) -> dict[str, str]:
        """For each folder that can be seen not to be wholly deletable, the reason."""
        return {}

    async def prune(self, folders: Sequence[str], guard: Guard) -> dict[str, str]:
        """Remove the empty directories in and including `folders`. Says why where it cannot."""
        return {}

    async def purge(self, prefix: str, guard: Guard) -> None:  # noqa: B027
        """Remove old versions and delete markers under `prefix`, never a current object."""

    async def retention(self) -> Retention:
        return Retention()

    def disk_usage(self) -> tuple[int, int] | None:
        """The bytes used and the bytes in all, of a filesystem."""
        return None


def escaping(keys: Sequence[str]) -> list[str]:
    """The keys with a `..` in their path, which some servers resolve to another place."""
    if ".." not in "".join(keys):
        return []
    return [key for key in keys if ".." in key.split("/")]
