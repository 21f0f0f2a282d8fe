"""A notice as its owner holds it: renewed in the background, and worthless once it is old."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Self

from reaper.errors import StoreError
from reaper.markers.notice import LEASE_SECONDS, Notice
from reaper.stores.base import Store
from reaper.stores.spare import remove_from_both, write_or_put_aside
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
        if self._spare:  # it never moves back, so the copy aside is always the newer one
            await self._write_to(notice, self._spare)
        else:
            await write_or_put_aside(self._store, partial(self._write_to, notice))
        self.check()
        self._since_write = since_start

    async def _write_to(self, notice: Notice, home: Store) -> None:
        if home is not self._store:  # noted first, since a write that fails may have taken effect
            self._spare, notice = home, replace(notice, unseen=True)
        await home.write(notice.key, notice.encode(), self.check)

    async def withdraw(self) -> None:
        async with self._lock:
            if notice := self._notice:
                self._notice = None
                await remove_from_both(self._store, [notice.key])

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(RENEW_SECONDS)
            async with self._lock:
                if self._notice:
                    with suppress(StoreError):  # `check` stops the deletion if this goes on
                        await self._write(self._notice)
