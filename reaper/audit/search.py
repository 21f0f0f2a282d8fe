"""Searches the audit log, on disk with its rotated files, or on a store."""

import gzip
import json
import math
import os
import re
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from reaper.audit.findings import Findings, Record
from reaper.audit.totals import AuditTotals
from reaper.errors import ReaperError, StoreError
from reaper.stores import open_store
from reaper.stores.entries import Entries
from reaper.util.paths import folders_above
from reaper.util.tasks import each
from reaper.util.units import format_time, parse_time
from reaper.util.urls import canonical, contains, join, scheme_of

MAX_LINE_BYTES = 2**20
MOST_PROBLEMS = 100
MAX_FLUSH_BYTES = 256 * 2**20
CLOCK_SLACK = 3600  # between the sweeper that wrote a record and the store that dated it
_PIECE_BYTES = 256 * 2**10
_TEXTS = ("event", "time", "sweep_id", "root", "path")
_ROTATED = r"[.-]\d[\d_T-]*(?:\.gz)?"


@dataclass(frozen=True)
class Query:
    """Every given key must fit, by any one of its values."""

    since: float = -math.inf
    until: float = math.inf
    url: str | None = None  # of a run, or of anything in it
    runs: Sequence[str] = ()  # globs of a run's URL, path or name, or of a folder above it
    owners: Sequence[str] = ()
    sweep: str = ""  # the start of a sweep id
    outcomes: Sequence[str] = ()
    intents: bool = False  # also those that have an outcome
    last: int = 0  # only so many of the latest; 0 for all
    by: str | None = None  # what to total by

    def concerns(self, record: Record) -> bool:
        """What an intent and its outcome have in common."""
        url, path = join(record["root"], record["path"]), record["path"]
        if not record["sweep_id"].startswith(self.sweep):
            return False
        if self.url is not None and not contains(url, self.url):
            return False
        if self.owners and not _any_fits([str(record.get("owner") or "")], self.owners):
            return False
        if not self.runs:
            return True
        above = [folder[:-1] for name in (url, path) for folder in folders_above(name)[1:]]
        return _any_fits([url, path, path.rpartition("/")[2], *above], self.runs)

    def selects(self, time: float, record: Record) -> bool:
        wanted = not self.outcomes or record.get("outcome") in self.outcomes
        return wanted and self.since <= time <= self.until


def _any_fits(values: Sequence[str], globs: Sequence[str]) -> bool:
    return any(value == glob or fnmatchcase(value, glob) for glob in globs for value in values)


@dataclass
class History:
    records: Findings
    totals: AuditTotals  # of all that fit, and not only of the last
    exists: bool = False
    problems: list[str] = field(default_factory=list)

    def note(self, problem: str) -> None:
        if len(self.problems) < MOST_PROBLEMS:
            self.problems.append(problem)
        else:
            self.problems[MOST_PROBLEMS:] = ["more parts of the log have faults too"]


async def search(location: str, options: Mapping[str, Any], query: Query) -> History:
    """The outcomes that fit, and the intents that have none. Raises ReaperError."""
    try:
        history = History(Findings(query.last), AuditTotals(query.by))
        if scheme_of(location):
            await _search_store(location, options, query, history)
        else:
            _search_disk(location, query, history)
        history.records.finish()
    except sqlite3.Error as error:
        raise ReaperError(
            f"cannot sort the audit records in a temporary file: {error}. "
            "Narrow the search, or set TMPDIR to a directory with room"
        ) from None
    return history


class _Reader:
    """Takes one file of the log in pieces, and never holds more than a line's limit of it."""

    def __init__(self, source: str, query: Query, history: History) -> None:
        self._source, self._query, self._history = source, query, history
        self._unfinished = b""
        self._number = self._faults = self._first_fault = 0

    def feed(self, data: bytes) -> None:
        for start in range(0, len(data), _PIECE_BYTES):
            *lines, rest = (self._unfinished + data[start : start + _PIECE_BYTES]).split(b"\n")
            self._unfinished = rest[: MAX_LINE_BYTES + 1]
            for line in lines:
                self._read(line)

    def finish(self) -> None:
        self._read(self._unfinished)
        if self._faults:
            more = f" and {self._faults - 1:,} more" if self._faults > 1 else ""
            self._history.note(
                f"{self._source}: skipped line {self._first_fault:,}{more}, which is no audit "
                f"record of format 1, or is longer than {MAX_LINE_BYTES >> 20} MiB"
            )

    def _read(self, line: bytes) -> None:
        self._number += 1
        try:
            if len(line) > MAX_LINE_BYTES:
                raise ValueError
            if line.strip():
                self._take(json.loads(line), line)
        except (ValueError, RecursionError):
            self._faults += 1
            self._first_fault = self._first_fault or self._number

    def _take(self, record: Any, line: bytes) -> None:
        if not isinstance(record, dict) or record.get("format") != 1:
            raise ValueError
        if not all(isinstance(record.get(key), str) for key in _TEXTS):
            raise ValueError
        query, findings = self._query, self._history.records
        if not query.concerns(record):
            return
        time, is_intent = parse_time(record["time"]), record["event"] == "intent"
        selected = query.selects(time, record)
        if not query.intents and not record.get("dry_run") and record["event"] != "warning":
            findings.pair(time, record, line if selected and is_intent else None)
        if selected and (query.intents or not is_intent):
            findings.add(time, record, line)
            self._history.totals.add(time, record)


def _search_disk(path: str, query: Query, history: History) -> None:
    folder, name = os.path.split(path)
    rotated = []
    with suppress(OSError):  # then opening the log itself says what is wrong
        rotated = [n for n in os.listdir(folder) if re.fullmatch(re.escape(name) + _ROTATED, n)]
    for file in [*(os.path.join(folder, older) for older in sorted(rotated)), path]:
        reader = _Reader(file, query, history)
        try:
            with gzip.open(file) if file.endswith(".gz") else open(file, "rb") as stream:
                while piece := stream.read1(_PIECE_BYTES):
                    reader.feed(piece)
        except FileNotFoundError:
            continue
        except (OSError, EOFError, zlib.error) as error:
            history.note(f"cannot read {file}: {getattr(error, 'strerror', None) or error}")
        reader.finish()
        history.exists = True


class _Flushes:
    """A sink that notes which objects of a log can hold the records that are asked for."""

    def __init__(self, query: Query, history: History) -> None:
        self._history, self._database = history, history.records.database
        self._database.execute("CREATE TABLE flushes (key PRIMARY KEY, size)")
        self._earliest = query.since - CLOCK_SLACK
        # An object's name starts with the time at which its sweep began.
        self._latest = re.sub("[-:]", "", format_time(query.until + 1))

    def add(self, entries: Entries) -> None:
        for key, size, time, _ in entries.rows():
            if entries.kind == "object" and key.endswith(".jsonl") and "/" not in key:
                self._history.exists = True
                if time >= self._earliest and not (key[0].isdigit() and key > self._latest):
                    self._database.execute("REPLACE INTO flushes VALUES (?, ?)", (key, size))

    async def wants(self, folder: str) -> bool:
        return not folder

    def fail(self, prefix: str, problem: str) -> None:
        self._history.exists = True
        self._history.note(problem)

    def batches(self) -> Iterator[list[tuple[str, int]]]:
        rows = self._database.execute("SELECT key, size FROM flushes ORDER BY key")
        while batch := rows.fetchmany(256):
            yield batch


async def _search_store(
    url: str, options: Mapping[str, Any], query: Query, history: History
) -> None:
    async def read(flush: tuple[str, int]) -> None:
        key, size = flush
        source = join(canonical(url), key)
        reader = _Reader(source, query, history)
        try:
            if size > MAX_FLUSH_BYTES:
                raise StoreError("it is too large to be part of an audit log")
            async for piece in store.pieces(key, size):
                reader.feed(piece)
        except StoreError as error:
            history.note(f"cannot read {source}: {error}")
        reader.finish()

    async with open_store(url, options) as store:
        flushes = _Flushes(query, history)
        await store.walk(["" if "/" in query.sweep else query.sweep], flushes)
        history.exists = history.exists or await store.exists()
        for batch in flushes.batches():
            await each(read, (flush for flush in batch if flush[1] <= _PIECE_BYTES), 32)
            await each(read, (flush for flush in batch if flush[1] > _PIECE_BYTES), 1)
