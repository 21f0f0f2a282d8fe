"""Every request passes here: concurrency that adapts, a rate limit, timeouts and retries."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from contextvars import ContextVar
from itertools import pairwise, starmap
from typing import Literal, NamedTuple, TypeVar, get_args

from reaper.errors import Denied, StoreError
from reaper.util.paths import common_start
from reaper.util.text import redact

T = TypeVar("T")
Kind = Literal["read", "write", "delete"]

ATTEMPTS = 6
TIMEOUT = 60.0  # for one attempt; far below a lease, so that no delete outlives its notice
PATIENCE = 120.0  # how long a store may fail every request before it counts as down
MOST_LANES = 16
_NO_WAIT = nullcontext()
# A retry takes a new connection, since after a gateway's fail-over every idle one is dead too.
IS_RETRY = ContextVar("is_retry", default=False)


class Transient(StoreError):
    """A failure that may pass."""


class Throttled(Transient):
    """The store asks for fewer requests."""


def http_error(status: int, message: str) -> StoreError:
    message = redact(message)
    if status in (429, 503):
        return Throttled(message)
    if status in (408, 499) or (status >= 500 and status != 501):
        return Transient(message)
    return Denied(message) if status in (401, 403) else StoreError(message)


class Window:
    """A limit on requests in flight that halves under throttling and creeps back."""

    def __init__(self, most: int, limit: int | None = None) -> None:
        self.most = most
        self._permits = min(most, limit or most)
        self.limit = float(self._permits)
        self.generation = 0
        self.wanted = 0
        self.strain = 0  # grows while even one request at a time is too many
        self._free = asyncio.Semaphore(self._permits)

    async def __aenter__(self) -> None:
        self.wanted += 1
        try:
            await self._free.acquire()
            while self._permits > self.most:  # one that was free when the window was resized
                self._permits -= 1
                await self._free.acquire()
        except BaseException:
            self.wanted -= 1
            raise

    async def __aexit__(self, *_: object) -> None:
        self.wanted -= 1
        self._permits -= 1
        self._admit()

    @property
    def in_flight(self) -> int:
        return min(self.wanted, self._permits)

    def resize(self, most: int) -> None:
        self.most = self.limit = most
        self._admit()

    def _admit(self) -> None:
        while self._permits < int(self.limit):
            self._permits += 1
            self._free.release()

    def widen(self) -> None:
        self.strain = max(0, self.strain - 2)
        self.limit = min(self.most, self.limit + 1 / self.limit)

    def narrow(self, generation: int) -> None:
        # Requests that were sent together are refused together, and count once.
        if generation == self.generation:
            self.generation += 1
            self.strain = min(self.strain + (self.limit == 1), 8)
            self.limit = max(1.0, min(self.limit, self.wanted) / 2)


class Lanes:
    """A window for each prefix that was throttled, so that the others keep their speed.

    A store does not say which prefix it throttles. A lane starts as narrow as the refused batch,
    and when there are too many, the two nearest become one for the prefix that they share.
    """

    def __init__(self, most: int) -> None:
        self._most = most
        self._windows: dict[str, Window] = {}  # no prefix starts with another

    def of(self, keys: Sequence[str]) -> Window | None:
        for prefix, window in self._windows.items():
            if keys and keys[0].startswith(prefix):
                return window
        return None

    def open(self, keys: Sequence[str]) -> None:
        if self.of(keys):
            return
        if len(self._windows) >= MOST_LANES:
            self._windows = {prefix: w for prefix, w in self._windows.items() if w.wanted}
        self._cover(common_start(keys[0], keys[-1]))
        if len(self._windows) > MOST_LANES:
            self._cover(max(starmap(common_start, pairwise(sorted(self._windows))), key=len))

    def _cover(self, prefix: str) -> None:
        inner = [self._windows.pop(p) for p in list(self._windows) if p.startswith(prefix)]
        self._windows[prefix] = Window(self._most, int(max((w.limit for w in inner), default=2)))


class _Outage(NamedTuple):
    """Failures with no success in between."""

    first: float
    last: float
    cause: str

    @property
    def is_on(self) -> bool:
        """Whether to fail at once, instead of letting thousands of requests time out in turn."""
        return self.last - self.first > PATIENCE and time.monotonic() - self.last < TIMEOUT


class RequestLimiter:
    def __init__(
        self, at_once: int, per_second: float | None = None, *, shares_connections: bool = False
    ) -> None:
        # A window each, so that the renewal of a notice never queues behind deletes.
        self.windows = {kind: Window(at_once) for kind in get_args(Kind)}
        self._reads = self.windows["read"]
        # Between reads and deletes, since each connection costs a TLS handshake and its buffers.
        self._connections = asyncio.Semaphore(at_once) if shares_connections else _NO_WAIT
        self._lanes = Lanes(at_once)
        self.at_once = at_once
        self._per_second = per_second
        self._next_slot = 0.0
        self.unanswered_deletes = 0  # attempts that may yet take effect
        self._outage: _Outage | None = None

    @property
    def has_room(self) -> bool:
        """Whether more listings side by side would be faster."""
        return self._per_second is None and self._reads.wanted < self._reads.limit / 2

    def charge(self, requests: int) -> None:
        """Count further requests against the rate limit."""
        if self._per_second:
            self._next_slot = max(self._next_slot, time.monotonic()) + requests / self._per_second

    async def call(
        self, attempt: Callable[[], Awaitable[T]], kind: Kind = "read", keys: Sequence[str] = ()
    ) -> T:
        """Run `attempt` until it succeeds or fails for good. Throttling is no failure.

        A delete names its `keys`. Each then counts against the rate limit, and throttling slows
        only the deletes near them.
        """
        shared = self.windows[kind]
        failures = refusals = 0
        first_refused = 0.0
        while True:
            lane = self._lanes.of(keys)
            window = lane or shared
            async with window:
                generation = window.generation
                try:
                    async with shared if lane else _NO_WAIT:
                        if self._lanes.of(keys) is not lane:  # it changed during the wait
                            refusals = 0
                            continue
                        if self._per_second:
                            await self._pace(len(keys) or 1, wait=kind != "write")
                        IS_RETRY.set(failures > 0)
                        async with _NO_WAIT if kind == "write" else self._connections:
                            result = await self._once(attempt)
                except Throttled:
                    refusals += 1
                    first_refused = time.monotonic() if refusals == 1 else first_refused
                    if refusals > 10 * ATTEMPTS and time.monotonic() - first_refused > PATIENCE:
                        raise
                    if keys and not lane:
                        self._lanes.open(keys)
                    else:
                        window.narrow(generation)
                        count = max(refusals, window.strain)
                        await asyncio.sleep(_pause(count, first=0.02, longest=1.0))
                    continue
                except Transient:
                    failures += 1
                    self.unanswered_deletes += kind == "delete"
                    if failures == ATTEMPTS:
                        raise
                except StoreError as error:  # only a refusal shows that it took no effect
                    self.unanswered_deletes += kind == "delete" and not isinstance(error, Denied)
                    raise
                else:
                    window.widen()
                    return result
            await asyncio.sleep(_pause(failures, first=0.2, longest=5.0))

    async def _once(self, attempt: Callable[[], Awaitable[T]]) -> T:
        if self._outage and self._outage.is_on:
            raise StoreError(f"the store fails every request: {self._outage.cause}")
        try:
            try:
                async with asyncio.timeout(TIMEOUT):
                    result = await attempt()
            except TimeoutError:
                raise Transient(f"no answer within {TIMEOUT:.0f} s") from None
        except Transient as error:
            now = time.monotonic()
            self._outage = _Outage(self._outage.first if self._outage else now, now, str(error))
            raise
        self._outage = None
        return result

    async def _pace(self, requests: int, *, wait: bool) -> None:
        delay = self._next_slot - time.monotonic()
        self.charge(requests)
        await asyncio.sleep(delay if wait else 0)


def _pause(count: int, first: float, longest: float) -> float:
    return min(longest, first * 2.0 ** min(count - 1, 20)) * random.uniform(0.5, 1)
