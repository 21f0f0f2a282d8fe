"""A notice as its owner holds it: renewed in the background, and worthless once it is old."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Self

from reaper.deleter.fallback_notices import remove_notices
from reaper.errors import NoRoom, StoreError
from reaper.markers.notice import LEASE_SECONDS, Notice
from reaper.stores.base import Store
from reaper.stores.spare import new_spare_store
from reaper.util.stopwatch import Stopwatch

RENEW_SECONDS = 60


class Lease:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._spare: Store | None = None  # where the notice is, once the root had no room for it
        self._notice: Notice | None = None
        self._since_write: Stopwatch | None = None
        self._lock = asyncio.Lock()

    async def __aenter__(self) -> Self:
        self._renewer = asyncio.create_task(self._renew())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._renewer.cancel()

    @property
    def is_unseen(self) -> bool:
        """Whether a pin could succeed in spite of the notice."""
        return self._spare is not None

    def check(self) -> None:
        """Raise if another sweep may be about to take over. A lease never comes back."""
        if self._since_write and self._since_write.elapsed() >= LEASE_SECONDS:
            raise StoreError("the sweep stalled and its notice lapsed; a later one takes over")

    async def write(self, notice: Notice) -> None:
        async with self._lock:
            await self._write(notice)

    async def _write(self, notice: Notice) -> None:
        self.check()
        since_start = Stopwatch()
        self._notice = notice
        if not self._spare:
            try:
                await self._store.write(notice.key, notice.encode(), self.check)
            except NoRoom as error:
                try:
                    self._spare = new_spare_store(self._store)
                except OSError as cause:
                    raise StoreError(f"{error}: {cause.strerror}. Free a little by hand") from None
        if self._spare:
            await self._spare.write(notice.key, replace(notice, unseen=True).encode(), self.check)
        self.check()
        self._since_write = since_start

    async def withdraw(self) -> None:
        async with self._lock:
            if notice := self._notice:
                self._notice = None
                await remove_notices(self._store, [notice.key])

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(RENEW_SECONDS)
            async with self._lock:
                if self._notice:
                    with suppress(StoreError):  # `check` stops the deletion if this goes on
                        await self._write(self._notice)
