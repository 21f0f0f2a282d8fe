"""Lays the objects of a trashed run beside the bucket's versions, a key at a time."""

import asyncio
import heapq
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from typing import Any

from reaper.stores.entries import Entry
from reaper.stores.parts import Version
from reaper.util.tasks import in_parts

AT_A_TIME = 10_000  # keys


@dataclass(slots=True)
class History:
    key: str
    listed: Entry | None = None  # as it was when the run went
    current: Entry | None = None
    versions: list[Version] = field(default_factory=list)

    @property
    def is_folder(self) -> bool:
        """Some servers keep no versions of a folder marker. It has no data, and is made anew."""
        return self.key.endswith("/") and not (self.listed and self.listed.size)

    def own(self) -> Version | None:
        """The version that was current when the run went."""
        if not (listed := self.listed):
            return None
        # Two kinds of listing may round one time differently.
        near = [v for v in self.versions if v.id and is_same(v.entry, listed)]
        return min(near, key=lambda v: abs(v.entry.time - listed.time)) if near else None


def is_same(one: Entry, other: Entry) -> bool:
    return one.tag == other.tag and abs(one.time - other.time) < 1


async def histories(
    listed: Iterable[Entry], versions: Iterable[Version] = (), current: Iterable[Entry] = ()
) -> AsyncIterator[list[History]]:
    """Each of the three is in the order of its keys. A lease can be renewed between the parts."""
    rows: Iterable[tuple[str, str, Any]] = heapq.merge(
        ((entry.key, "listed", entry) for entry in listed),
        ((version.entry.key, "", version) for version in versions),
        ((entry.key, "current", entry) for entry in current),
        key=itemgetter(0),
    )

    def history(key: str, group: Iterable[tuple[str, str, Any]]) -> History:
        one = History(key)
        for _, name, row in group:
            setattr(one, name, row) if name else one.versions.append(row)
        return one

    for part in in_parts((history(*each) for each in groupby(rows, itemgetter(0))), AT_A_TIME):
        yield part
        await asyncio.sleep(0)
