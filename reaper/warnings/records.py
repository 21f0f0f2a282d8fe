"""The records of delivered warnings, in `<root>/.reaper-warned/`.

No record is ever rewritten, so sweeps that run side by side cannot undo each other's work. A
`sent-` record names the runs of one message. An `ended-` record names the warnings that no longer
stand. Each is removed once nothing depends on it.
"""

import itertools
import json
import math
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from reaper.deleter.records import remove_records
from reaper.errors import Doubt, StoreError
from reaper.markers.documents import parse_object
from reaper.model.names import TEMPORARY, WARNED
from reaper.model.runs import Run
from reaper.model.verdicts import Warned
from reaper.stores.base import Store
from reaper.stores.entries import Entry
from reaper.util.tasks import each, in_parts
from reaper.util.units import format_time, parse_time, plural
from reaper.util.urls import join

RUNS_IN_RECORD = 5000
MAX_RECORD_BYTES = 64 * 2**20
AT_ONCE = 16
# Until a warning is on record, a sweep that sees a pin cannot end it. So a late record is void.
SECONDS_TO_RECORD = 600
MALFORMED = (ValueError, TypeError, KeyError, AttributeError, OverflowError)


class Delivery(NamedTuple):
    message: str
    recipient: str
    began: float
    ended: float


class Sent(NamedTuple):
    """What is kept of a record besides its runs."""

    message: str  # the same in every record of one message
    recipient: str
    written: float


async def own_files(store: Store, prefix: str) -> tuple[list[Entry], list[Entry]]:
    """This user's files, and those of others, which anyone may have forged."""
    files = (await store.level(prefix)).files
    me = os.geteuid()
    rows = list(zip(files.rows(), files.uids or [me] * len(files.keys), strict=True))
    return [e for e, uid in rows if uid == me], [e for e, uid in rows if uid != me]


class WarningRecords:
    def __init__(self, store: Store, warn_before: float) -> None:
        self._store, self._warn_before = store, warn_before
        self.standing: dict[str, Warned] = {}  # by path
        self.sent: dict[str, Sent] = {}  # by the record's name
        self.is_known = False  # whether all of them could be read
        self.problems: list[str] = []
        self.notes: list[str] = []
        self._ends: dict[str, set[str]] = {}  # for each `ended-` record, the records that it names
        self._ending: list[tuple[str, str]] = []  # a record and a path, yet to be written
        self._litter: list[str] = []
        self._numbers = itertools.count()

    async def read(self, *, any_author: bool = False) -> None:
        """What cannot be read counts as no warning."""
        try:
            entries, foreign = await own_files(self._store, WARNED)
            if any_author:
                entries += foreign
            elif foreign:
                self.notes.append(
                    f"Ignored {plural(len(foreign), 'file')} of another user in {WARNED}, such as "
                    f'"{_name(foreign[0])}". Only the sweeping user\'s own records count.'
                )
            await self._read_all(entries)
            self.is_known = True
        except Doubt as error:
            self.standing.clear()
            self.problems.append(f"cannot tell who has been warned: {error}")

    async def _read_all(self, entries: list[Entry]) -> None:
        ended: dict[str, set[str]] = defaultdict(set)
        void_until = -math.inf

        async def read_ended(entry: Entry) -> None:
            nonlocal void_until

            def take(document: dict[str, Any]) -> None:
                self._ends[_name(entry)] = {record for record, _ in document["ended"]}
                for record, path in document["ended"]:
                    ended[record].add(path)

            if not await self._read_one(entry, take):
                void_until = max(void_until, entry.time)  # it may have ended any earlier warning

        async def read_sent(entry: Entry) -> None:
            def take(document: dict[str, Any]) -> None:
                name = _name(entry)
                rows = self._warnings_in(document, entry)
                self.sent[name] = Sent(str(document["message"]), str(document["to"]), entry.time)
                for path, warned in rows if entry.time > void_until else ():
                    if path not in ended[name]:
                        self._stand(path, warned)

            await self._read_one(entry, take)

        # In this order, since an `ended-` record is removed only after the records that it names.
        await each(read_ended, (e for e in entries if _name(e).startswith("ended-")), AT_ONCE)
        await each(read_sent, (e for e in entries if _name(e).startswith("sent-")), AT_ONCE)
        stale = self._store.clock.time() - 86400
        self._litter = [_name(e) for e in entries if TEMPORARY in e.key and e.time < stale]

    async def _read_one(self, entry: Entry, take: Callable[[dict[str, Any]], None]) -> bool:
        """False if it is malformed. Raises Doubt."""
        try:
            if (data := await self._store.read(entry.key, MAX_RECORD_BYTES)) is not None:
                take(parse_object(data))
        except MALFORMED as error:
            why = error if isinstance(error, ValueError) else "it is not a record of warnings"
            self.problems.append(
                f"cannot use {join(self._store.url, entry.key)}: {why}. "
                "Its runs are warned of again. Remove it after this sweep"
            )
            return False
        return True

    def _warnings_in(self, document: dict[str, Any], entry: Entry) -> list[tuple[str, Warned]]:
        if entry.time - parse_time(document["began"]) > SECONDS_TO_RECORD:
            return []
        # No record can claim to be older than the store says that it is.
        at, name = max(parse_time(document["delivered"]), entry.time), _name(entry)
        rows = []
        for row in document["runs"]:
            until = max(parse_time(row["goes_at"]), at + self._warn_before)
            owner = row["owner"] and sys.intern(row["owner"])
            warned = Warned(at, until, float(row["newest"]), row["objects"], owner, name)
            rows.append((sys.intern(row["path"]), warned))
        return rows

    def _stand(self, path: str, warned: Warned) -> None:
        """Of two warnings of one run, the later stands."""
        if other := self.standing.get(path):
            other, warned = sorted((other, warned), key=lambda one: (one.at, one.record))
            self._ending.append((other.record, path))
        self.standing[path] = warned

    async def add(self, delivery: Delivery, runs: Sequence[tuple[Run, float]]) -> list[Warned]:
        """Record a delivery, with the time that it gave for each run. Raises StoreError."""
        message, recipient, began, at = delivery
        name = f"sent-{message}-{next(self._numbers)}.json"
        rows = [
            {
                "path": run.path,
                "newest": run.newest,
                "objects": run.data_objects,
                "owner": run.owner,
                "goes_at": format_time(goes_at, "microseconds"),
            }
            for run, goes_at in runs
        ]
        times = {"began": format_time(began), "delivered": format_time(at, "microseconds")}
        await self._write(name, message=message, to=recipient, **times, runs=rows)
        return [
            Warned(at, max(until, at + self._warn_before), r.newest, r.data_objects, r.owner, name)
            for r, until in runs
        ]

    def end(self, paths: Iterable[str]) -> None:
        """`save_ends` makes it last."""
        self._ending += [(self.standing.pop(path).record, path) for path in paths]

    async def probe(self, sweep: str) -> None:
        """Raise StoreError unless a later sweep will believe what this one records."""
        await self._write(name := f"ended-{sweep}-{next(self._numbers)}.json", ended=[])
        if not (await own_files(self._store, WARNED + name))[0]:
            await remove_records(self._store, [name], purge=False)
            raise StoreError("the filesystem gives this user's files to another. Sweep as that one")
        self._ends[name] = set()

    async def save_ends(self, sweep: str) -> None:
        """Raises StoreError."""
        for part in in_parts(self._ending, RUNS_IN_RECORD):
            name = f"ended-{sweep}-{next(self._numbers)}.json"
            await self._write(name, ended=part)
            self._ends[name] = {record for record, _ in part}
        self._ending = []

    async def tidy(self, written_before: float, *, purge: bool) -> None:
        """Call after `save_ends`. Raises StoreError."""
        needed = {warned.record for warned in self.standing.values()}
        old = [n for n, s in self.sent.items() if n not in needed and s.written < written_before]
        await remove_records(self._store, old, purge=purge)
        # Listed afresh, since another sweep may have ended a warning that this one has not read.
        if spent := [n for n, named in self._ends.items() if not named & (self.sent.keys() - old)]:
            left = {key[len(WARNED) :] for key in (await self._store.level(WARNED)).files.keys}
            spent = [name for name in spent if not self._ends[name] & left]
        await remove_records(self._store, spent + self._litter, purge=purge)

    async def _write(self, name: str, **document: object) -> None:
        await self._store.write(WARNED + name, json.dumps({"format": 1, **document}).encode())


def _name(entry: Entry) -> str:
    return entry.key.removeprefix(WARNED)
