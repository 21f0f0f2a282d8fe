"""What one sweep of a root remembers for the next. Its loss costs only time."""

import gzip
import hashlib
import io
import json
import sqlite3
import zlib
from contextlib import suppress

from reaper.util.tasks import in_parts

MAX_LINE_BYTES = 2**20
BUFFER_BYTES = 8 * 2**20
ENTRY_BYTES = 300  # about what a key takes in the buffer


class Cache:
    """Bytes by key, in a temporary database that goes to disk once it is large.

    An entry that a whole sweep did not use is forgotten.
    """

    def __init__(self) -> None:
        self.changed = False
        self._database: sqlite3.Connection | None = None
        # The latest entries. They are often read again soon, and cheaper to write together.
        self._buffer: dict[str, bytes] = {}
        self._buffered_bytes = 0

    def _flush(self) -> None:
        entries, self._buffer, self._buffered_bytes = self._buffer, {}, 0
        if entries:
            rows = sorted((_digest(key), value) for key, value in entries.items())
            self._open().executemany("replace into entries values (?, ?, 0, 1)", rows)

    def _execute(self, statement: str, *values: object) -> sqlite3.Cursor:
        return self._open().execute(statement, values)

    def _open(self) -> sqlite3.Connection:
        if self._database is None:
            # A daemon's sweeps follow one another, each in a thread of its own.
            self._database = sqlite3.connect("", check_same_thread=False)
            self._database.execute("pragma journal_mode = off")
            self._database.execute(
                "create table entries (key text primary key, value, loaded, used) without rowid"
            )
        return self._database

    def get(self, key: str) -> tuple[bytes, bool] | None:
        """The value, and whether it came from a file instead of from this process."""
        if key in self._buffer:
            return self._buffer[key], False
        if self._database is None:
            return None
        with suppress(sqlite3.Error):
            query = "select value, loaded, used from entries where key = ?"
            if row := self._execute(query, _digest(key)).fetchone():
                if not row[2]:
                    self._execute("update entries set used = 1 where key = ?", _digest(key))
                return row[0], bool(row[1])
        return None

    def put(self, key: str, value: bytes) -> None:
        self._buffer[key], self.changed = value, True
        self._buffered_bytes += ENTRY_BYTES + len(value)
        if self._buffered_bytes > BUFFER_BYTES:
            with suppress(sqlite3.Error):
                self._flush()

    def forget_unused(self) -> None:
        with suppress(sqlite3.Error):
            self._flush()
            if self._database:
                self.changed |= self._execute("delete from entries where not used").rowcount > 0
                self._execute("update entries set used = 0")

    def __len__(self) -> int:
        with suppress(sqlite3.Error):
            self._flush()
            if self._database:
                return int(self._execute("select count(*) from entries").fetchone()[0])
        return 0

    def dump(self) -> bytes:
        """Gzipped JSON Lines. Raises sqlite3.Error."""
        self._flush()
        with gzip.GzipFile(fileobj=(data := io.BytesIO()), mode="wb", compresslevel=1) as file:
            for rows in in_parts(self._execute("select key, value from entries"), 1000):
                lines = (json.dumps([key, value.decode("latin-1")]) + "\n" for key, value in rows)
                file.write("".join(lines).encode())
        return data.getvalue()

    def load(self, data: bytes) -> None:
        """Take in what `dump` gave. If it is damaged, which gzip's checksum shows, take nothing."""
        try:
            with gzip.open(io.BytesIO(data)) as file:
                while line := file.readline(MAX_LINE_BYTES):
                    key, value = json.loads(line)
                    row = key, value.encode("latin-1")
                    self._execute("replace into entries values (?, ?, 1, 0)", *row)
        except (
            *(OSError, EOFError, zlib.error, sqlite3.Error),
            *(ValueError, TypeError, AttributeError, RecursionError),
        ):
            self._database, self.changed = None, True


def _digest(key: str) -> str:
    return hashlib.blake2s(key.encode(errors="surrogateescape"), digest_size=16).hexdigest()
