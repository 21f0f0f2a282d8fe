"""What a listing gives, and what takes it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol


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
    uids: list[int] | None = None  # on disk
    kind: Literal["object", "directory", "upload"] = "object"
    spaces: list[int] | None = None  # on disk: the bytes that each really takes there
    reads: list[float] | None = None  # on disk, if asked for: access times that count, or else 0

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
            self.spaces and self.spaces[start:end],
            self.reads and self.reads[start:end],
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
