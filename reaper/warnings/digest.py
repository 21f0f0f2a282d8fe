"""Tells the URLs without `{owner}` what sweeps have done, about once a day.

What is not yet told waits in the root, so that no sweep needs a memory of its own.
"""

import json
from collections import defaultdict
from contextlib import suppress
from typing import Any

from reaper.config.settings import Root
from reaper.markers.documents import parse_object
from reaper.model.names import WARNED
from reaper.model.results import RunResult
from reaper.stores.base import Store
from reaper.warnings import messages, pace
from reaper.warnings.delivery import Notifier
from reaper.warnings.messages import Line, Summary
from reaper.warnings.records import MALFORMED, own_files

MAX_STATE_BYTES = 2**20


async def read_state(store: Store, key: str) -> dict[str, Any]:
    """Empty unless this user wrote it and it is sound. Its loss costs one more message."""
    if any(entry.key == key for entry in (await own_files(store, key))[0]):
        with suppress(ValueError):
            return parse_object(await store.read(key, MAX_STATE_BYTES) or b"")
    return {}


class Digest:
    def __init__(self, root: Root, store: Store, notifier: Notifier, shard: str) -> None:
        self._root, self._store, self._notifier = root, store, notifier
        self._key = f"{WARNED}digest{shard and '-' + shard}.json"
        self._news: dict[str, Summary] = defaultdict(Summary)  # by the keys of messages.NEWS
        self._told: dict[str, float] = {}  # when each kind of news was last told
        self._saved: bytes | None = None
        self._has_tried = False

    def see(self, result: RunResult) -> None:
        if result.outcome in messages.NEWS:
            self._news[result.outcome].add(result.verdict.run)

    def add(self, kind: str, runs: Summary) -> None:
        self._news[kind].absorb(runs)

    async def send(self, unowned: Summary | None = None) -> bool:
        """All the news, with a warning of `unowned`. Raises StoreError."""
        await self._load()
        self._has_tried = True
        if delivered := await self._notifier.send(messages.digest(self._root, unowned, self._news)):
            self._told |= dict.fromkeys(self._news, self._store.clock.time())
            self._news.clear()
        return delivered

    async def finish(self, *, may_send: bool) -> None:
        """Send the news unless its like was sent today, and save the rest. Raises StoreError."""
        if not self._notifier.has_root_url:
            return
        await self._load()
        now = self._store.clock.time()
        is_due = any(now - self._told.get(kind, 0) >= pace.DAY for kind in self._news)
        await self._save()  # first, since what cannot be saved would be sent by every sweep
        if may_send and is_due and not self._has_tried:
            await self.send()
            await self._save()

    async def _load(self) -> None:
        if self._saved is not None:
            return
        state, waiting = await read_state(self._store, self._key), {}
        with suppress(*MALFORMED):
            self._told = {kind: float(time) for kind, time in state["told"].items()}
            waiting = {k: _summary(*state["news"][k]) for k in messages.NEWS if k in state["news"]}
        self._saved = _encode(self._told, waiting)
        for kind, runs in waiting.items():
            self.add(kind, runs)

    async def _save(self) -> None:
        if (data := _encode(self._told, self._news)) != self._saved:
            await self._store.write(self._key, data)
            self._saved = data


def _encode(told: dict[str, float], news: dict[str, Summary]) -> bytes:
    rows = {kind: (runs.runs, runs.bytes, runs.largest) for kind, runs in news.items()}
    return json.dumps({"format": 1, "told": told, "news": rows}, sort_keys=True).encode()


def _summary(runs: Any, size: Any, largest: Any) -> Summary:
    lines = [Line(int(b), str(path), str(owner), float(at)) for b, path, owner, at in largest]
    if not lines:
        raise ValueError("it names no run")
    return Summary(int(runs), int(size), lines)
