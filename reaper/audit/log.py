"""The audit log: JSON Lines in a file, or in one object for each flush under a URL prefix."""

import asyncio
import glob
import itertools
import json
import os
import socket
import time
import uuid
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any, Literal

from reaper.audit.file import append
from reaper.errors import AuditError, StoreError
from reaper.stores import open_store
from reaper.stores.base import Store
from reaper.util.units import format_time
from reaper.util.urls import scheme_of
from reaper.util.users import user_name


def new_sweep_id() -> str:
    """Unique, and sorted by time."""
    return time.strftime("%Y%m%dT%H%M%SZ-", time.gmtime(time.time())) + uuid.uuid4().hex[:10]


class AuditLog:
    def __init__(
        self, location: str, store: Store | None, sweep_id: str, roots: Sequence[str] = ()
    ) -> None:
        self.location, self.sweep_id = location, sweep_id
        self.is_emergency = False  # each record then says so
        self._roots = roots
        self._store = store
        self._flushes = itertools.count()
        self._author = {"sweep_id": sweep_id, "host": socket.gethostname(), "user": user_name()}

    async def write(
        self,
        event: Literal["intent", "outcome", "warning"],
        records: Iterable[Mapping[str, Any]],
        *,
        dry_run: bool = False,
    ) -> None:
        """Returns once the records are durable. Raises AuditError."""
        now = format_time(time.time(), "milliseconds")
        head = {"format": 1, "event": event, "time": now, **self._author, "dry_run": dry_run}
        head |= {"emergency": True} if self.is_emergency else {}
        start = json.dumps(head)[:-1] + ", "
        if not (data := "".join(f"{start}{json.dumps(r)[1:]}\n" for r in records).encode()):
            return
        try:
            if self._store:
                await self._store.write(f"{self.sweep_id}-{next(self._flushes):06}.jsonl", data)
            else:
                await asyncio.to_thread(append, self.location, data, self._roots)
        except (OSError, StoreError) as error:
            raise _cannot_write(self.location, error) from None

    async def mentions(self, root: str) -> bool:
        """Whether the log, or the latest part of one on a store, has a run of this root."""
        wanted = f'"root": {json.dumps(root)},'.encode()

        def search() -> bool:
            rotated = sorted(glob.glob(glob.escape(self.location) + "[-.]*[0-9]"))[-1:]
            for path in filter(os.path.isfile, [self.location, *rotated]):
                with open(path, "rb") as lines:
                    if any(wanted in line for line in lines):
                        return True
            return False

        with suppress(OSError, StoreError):
            if not self._store:
                return await asyncio.to_thread(search)
            for key in (await self._store.level("")).files.keys[:-201:-1]:
                if wanted in (await self._store.read(key, 8192) or b""):
                    return True
        return False


class ReadOnlyLog(AuditLog):
    """For a command that only looks: it drops every record, and makes no file."""

    def __init__(self, location: str, options: Mapping[str, Any]) -> None:
        super().__init__(location, None, new_sweep_id())
        self._options = options

    async def write(
        self, event: str, records: Iterable[Mapping[str, Any]], *, dry_run: bool = False
    ) -> None:
        pass

    async def mentions(self, root: str) -> bool:
        if not scheme_of(self.location):
            return await super().mentions(root)
        with suppress(AuditError):
            async with open_audit_log(self.location, self._options, self.sweep_id) as log:
                return await log.mentions(root)
        return False


@asynccontextmanager
async def open_audit_log(
    location: str, options: Mapping[str, Any], sweep_id: str, roots: Sequence[str] = ()
) -> AsyncIterator[AuditLog]:
    """Raises AuditError, before anything is scanned, where it is plain that writes will fail."""
    async with AsyncExitStack() as stack:
        store = None
        try:
            if scheme_of(location):
                store = await stack.enter_async_context(open_store(location, options))
            else:
                await asyncio.to_thread(append, location, b"", roots)
        except (OSError, StoreError) as error:
            raise _cannot_write(location, error) from None
        yield AuditLog(location, store, sweep_id, roots)


def _cannot_write(location: str, error: Exception) -> AuditError:
    cause = getattr(error, "strerror", None) or error
    return AuditError(
        f"cannot write the audit log {location}: {cause}. Nothing is deleted without a record: "
        "mend it, or name another with --audit-log or audit_log"
    )
