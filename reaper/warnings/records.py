"""The records of delivered warnings.

No record is ever rewritten, so sweeps that run side by side cannot undo each other's work. A
`sent-` record names the runs of one message. An `ended-` record names the warnings that no longer
stand. Each is removed once nothing depends on it. Records are private, so the name of a `sent-`
record ends in the time until which it promises anything.
"""

import itertools
import math
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from reaper.errors import Denied, NotAFile
from reaper.model.names import TEMPORARY
from reaper.model.runs import Run
from reaper.model.verdicts import UNKNOWN, Terms, Warned
from reaper.stores.entries import Entry
from reaper.util.tasks import each, in_parts
from reaper.util.units import format_time, parse_time
from reaper.warnings.folder import MALFORMED, Folder

RUNS_IN_RECORD = 5000
AT_ONCE = 16
# Until a warning is on record, a sweep that sees a pin cannot end it. So a late record is void.
SECONDS_TO_RECORD = 600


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


class WarningRecords:
    """Those of one sweeper. Its methods raise StoreError."""

    def __init__(self, folder: Folder, terms: Terms, *, may_be_private: bool = False) -> None:
        self.folder, self._terms, self._may_be_private = folder, terms, may_be_private
        self.private_until = 0.0  # the last date of the records that this user may not read
        self.malformed_until = 0.0  # and of those that nobody can
        self.standing: dict[str, list[Warned]] = {}  # by path: one for each of the run's owners
        self.sent: dict[str, Sent] = {}  # by the record's name
        self.malformed: dict[str, str] = {}  # why, by the record's name
        self._found: list[Entry] = []
        self._ends: dict[str, set[str]] = {}  # for each `ended-` record, the records that it names
        self._ending: list[tuple[str, str]] = []  # a record and a path, yet to be written
        self._numbers = itertools.count()

    @property
    def were_found(self) -> bool:
        return bool(self._found)

    def of(self, run: Run) -> Warned | None:
        """The warning that ends last, if each of the run's owners has one."""
        if run.path not in self.standing or self.unwarned(run):
            return None
        return max(self._for(run), key=lambda warned: warned.until)

    def unwarned(self, run: Run) -> list[str]:
        told = {warned.whose for warned in self._for(run)}
        return [name for name in run.owners if name not in told]

    def _for(self, run: Run) -> list[Warned]:
        return [warned for warned in self.standing.get(run.path, ()) if warned.is_for(run)]

    async def read(self, entries: list[Entry]) -> None:
        ended: dict[str, set[str]] = defaultdict(set)
        void_until = -math.inf

        async def read_ended(entry: Entry) -> None:
            nonlocal void_until

            def take(document: dict[str, Any]) -> None:
                self._ends[entry.key] = {record for record, _ in document["ended"]}
                for record, path in document["ended"]:
                    ended[record].add(path)

            # It may have ended any earlier warning. But only a sweep that warns can replace one.
            if not await self._read_one(entry.key, take) and self._terms.warn_before is not None:
                void_until = max(void_until, entry.time)

        async def read_sent(entry: Entry) -> None:
            def take(document: dict[str, Any]) -> None:
                rows = self._warnings_in(document, entry)
                sent = Sent(str(document["message"]), str(document["to"]), entry.time)
                self.sent[entry.key] = sent
                for path, warned in rows if entry.time > void_until else ():
                    if path not in ended[entry.key]:
                        self._stand(path, warned)

            await self._read_one(entry.key, take)

        self._found = entries
        # In this order, since an `ended-` record is removed only after the records that it names.
        await each(read_ended, (e for e in entries if e.key.startswith("ended-")), AT_ONCE)
        await each(read_sent, (e for e in entries if e.key.startswith("sent-")), AT_ONCE)

    async def _read_one(self, name: str, take: Callable[[dict[str, Any]], None]) -> bool:
        try:
            if (document := await self.folder.read(name)) is not None:
                take(document)
        except Denied:
            if not self._may_be_private:
                raise
            self.private_until = max(self.private_until, _date_in(name))
        except (NotAFile, *MALFORMED) as error:
            is_telling = isinstance(error, ValueError)
            self.malformed[name] = str(error) if is_telling else "it is not a record of warnings"
            if not isinstance(error, NotAFile):
                self.malformed_until = max(self.malformed_until, _date_in(name))
        return name not in self.malformed

    def _warnings_in(self, document: dict[str, Any], entry: Entry) -> list[tuple[str, Warned]]:
        is_late = entry.time - parse_time(document["began"]) > SECONDS_TO_RECORD
        if is_late and self._terms.warn_before is not None:
            return []
        # No record can claim to be older than the store says that it is.
        at, rows = max(parse_time(document["delivered"]), entry.time), []
        promised = math.ceil(document.get("trash_seconds", 0))
        for row in document["runs"]:
            until = self._terms.honour(parse_time(row["goes_at"]), promised)
            until = max(until, at + (self._terms.warn_before or 0))
            owner = row["owner"] and sys.intern(row["owner"])
            whose = sys.intern(row.get("for", owner or ""))
            run = float(row["newest"]), row["objects"], owner
            rows.append((sys.intern(row["path"]), Warned(at, until, *run, entry.key, whose)))
        return rows

    def _stand(self, path: str, warned: Warned) -> None:
        """Of two warnings to one owner, or of a run that changed in between, the later stands."""
        found = sorted([*self.standing.get(path, ()), warned], key=lambda w: (w.at, w.record))
        latest = {w.whose: w for w in found if w.is_like(found[-1])}
        self.standing[path] = list(latest.values())
        superseded = {w.record for w in found} - {w.record for w in latest.values()}
        self._ending += [(record, path) for record in sorted(superseded)]

    async def add(self, delivery: Delivery, runs: Sequence[tuple[str, Run, float]]) -> None:
        """Record a delivery: whose warning it was, of which run, and the time that it gave."""
        message, recipient, began, at = delivery
        trash_for = self._terms.trash_for
        last = math.ceil(max(goes_at for *_, goes_at in runs) + trash_for)
        name = f"sent-{message}-{next(self._numbers)}.until-{last}.json"
        rows = [
            {
                "path": run.path,
                "newest": run.newest,
                "objects": run.data_objects,
                "owner": run.owner,
                "goes_at": format_time(goes_at, "microseconds"),
            }
            | ({"for": whose} if whose != (run.owner or "") else {})
            for whose, run, goes_at in runs
        ]
        times = {"began": format_time(began), "delivered": format_time(at, "microseconds")}
        head = {"message": message, "to": recipient, **times, "trash_seconds": trash_for}
        await self.folder.write(name, head | {"runs": rows})
        self.sent[name] = Sent(message, recipient, at)
        for whose, run, until in runs:
            warned = Warned(at, until, run.newest, run.data_objects, run.owner, name, whose)
            self._stand(run.path, warned)

    def times_sent(self, shard: str) -> dict[str, list[float]]:
        """By recipient: when each message of this shard was recorded."""
        times: dict[str, dict[str, float]] = defaultdict(dict)
        for sent in self.sent.values():
            if sent.message.partition("+")[2] == shard:
                times[sent.recipient][sent.message] = sent.written
        return {recipient: list(some.values()) for recipient, some in times.items()}

    def end(self, paths: Iterable[str]) -> None:
        """`save_ends` makes it last."""
        self._ending += [(w.record, path) for path in paths for w in self.standing.pop(path)]

    async def save_ends(self, sweep: str, *, even_if_none: bool = False) -> None:
        """`even_if_none` shows that records can be written."""
        for part in list(in_parts(self._ending, RUNS_IN_RECORD)) or [[]] * even_if_none:
            name = f"ended-{sweep}-{next(self._numbers)}.json"
            await self.folder.write(name, {"ended": part})
            self._ends[name] = {record for record, _ in part}
        self._ending = []

    async def tidy(self, written_before: float, *, purge: bool) -> None:
        """Call after `save_ends`."""
        folder = self.folder
        await folder.make_private([entry.key for entry in self._found])
        needed = {warned.record for some in self.standing.values() for warned in some}
        old = [n for n, s in self.sent.items() if n not in needed and s.written < written_before]
        await folder.remove(old, purge=purge)
        self.sent = {name: self.sent[name] for name in self.sent.keys() - old}
        # Listed afresh, since another sweep may have ended a warning that this one has not read.
        if spent := [n for n, named in self._ends.items() if not named & self.sent.keys()]:
            left = {entry.key for some in await folder.files() for entry in some}
            spent = [name for name in spent if not self._ends[name] & left]
        stale = folder.store.clock.time() - 86400
        litter = [e.key for e in self._found if TEMPORARY in e.key and e.time < stale]
        await folder.remove(spent + litter, purge=purge)
        await folder.copy_to_root(("ended-", "sent-"))


def _date_in(name: str) -> float:
    if found := re.search(r"\.until-([0-9]{1,11})\.json\Z", name):
        return float(found[1])
    return UNKNOWN if name.startswith("sent-") else 0
