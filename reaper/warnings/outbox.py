"""What each recipient is yet to hear, and how the last messages to them fared.

It is kept in the root, so that no sweep needs a memory of its own.
"""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from reaper.config.settings import Root
from reaper.model.pressure import Pressure
from reaper.model.results import RunResult
from reaper.model.runs import Run
from reaper.warnings import messages, pace
from reaper.warnings.delivery import Failure, Fault
from reaper.warnings.folder import MALFORMED, Folder
from reaper.warnings.messages import DueRuns
from reaper.warnings.notifier import ADMINISTRATOR, Notifier
from reaper.warnings.summary import Summary

LONGEST_OUTAGE = 3 * pace.DAY  # an owner who is not found for longer has left


@dataclass
class Recipient:
    news: dict[str, Summary] = field(default_factory=lambda: defaultdict(Summary))  # by kind
    told: dict[str, float] = field(default_factory=dict)  # when each kind of news was last told
    sent: list[float] = field(default_factory=list)  # when, of the messages that no record shows
    silent_at: float = 0  # when the last message got no answer
    missing_since: float | None = None
    pressure: list[Pressure] = field(default_factory=list)  # each sweep measures it afresh

    def topics(self) -> list[str]:
        return [*self.news, *["pressure"] * bool(self.pressure)]

    def as_stored(self) -> dict[str, Any]:
        news = {kind: runs.as_stored() for kind, runs in self.news.items()}
        stored = vars(self) | {"news": news, "pressure": None}
        return {key: value for key, value in stored.items() if value}

    def resume(self, stored: dict[str, Any]) -> None:
        self.told = {kind: float(time) for kind, time in stored.get("told", {}).items()}
        self.sent = list(map(float, stored.get("sent", ())))
        self.silent_at = float(stored.get("silent_at", 0))
        self.missing_since = float(stored.get("missing_since", 0)) or None
        for kind in messages.NEWS.keys() & stored.get("news", {}).keys():
            self.news[kind].absorb(Summary.from_stored(*stored["news"][kind]))


class Outbox:
    """Call `load` before anything is sent. Its methods raise StoreError."""

    def __init__(self, root: Root, folder: Folder, notifier: Notifier, shard: str) -> None:
        self._root, self._folder, self._notifier = root, folder, notifier
        self._name, self._clock = f"digest{shard and '-' + shard}.json", folder.store.clock
        self._recipients: dict[str, Recipient] = defaultdict(Recipient)
        self._warned_at: dict[str, list[float]] = {}
        self._owners: set[str] = set()  # of the runs that this sweep saw
        self._failed: set[str] = set()
        self._saved: dict[str, Any] | None = None

    def see(self, result: RunResult, *, in_emergency: bool) -> None:
        """Call with each run's result."""
        run, kind = result.verdict.run, str(result.outcome)
        if in_emergency and kind == "deleted" and result.verdict.reason != "unfinished":
            kind = "emptied" if result.verdict.reason == "emptied" else "evicted"
        self._owners.update(owners := self._notifier.owners(run))
        if kind not in messages.NEWS:
            return
        until = self._clock.time() + (self._root.trash_for or 0) if kind == "trashed" else 0
        for name in {ADMINISTRATOR, *(owners if kind in messages.OWNERS_NEWS else ())}:
            if self._notifier.reaches(name):
                self._recipients[name].news[kind].add(run, until)

    def note_warned(self, run: Run, until: float) -> None:
        if self._notifier.has_administrator:
            self._recipients[ADMINISTRATOR].news["warned"].add(run, until)

    def note_pressure(self, pressure: Iterable[Pressure]) -> None:
        if self._notifier.has_administrator:
            self._recipients[ADMINISTRATOR].pressure = [one for one in pressure if one.excess]

    async def load(self, warned_at: dict[str, list[float]]) -> None:
        """`warned_at` has the times of each recipient's recorded warnings."""
        self._warned_at = warned_at
        if self._saved is not None:
            return
        state = await self._folder.read_state(self._name)
        self._saved = {key: value for key, value in state.items() if value and key != "format"}
        with suppress(*MALFORMED):
            for name, stored in {ADMINISTRATOR: state, **state.get("owners", {})}.items():
                if self._notifier.reaches(name):
                    self._recipients[name].resume(stored)

    def in_order(self, names: Iterable[str]) -> list[str]:
        """A message that gets no answer ends a URL's turn, so those who had one come last."""
        return sorted(names, key=lambda name: (self._recipients[name].silent_at, name))

    def has_had_enough(self, name: str, period: float = pace.DAY) -> bool:
        sent = [*self._warned_at.get(name, ()), *self._recipients[name].sent]
        return pace.is_too_often(sent, self._clock.time(), period)

    def leaves_at(self, name: str) -> float | None:
        """From when an owner who is not found is taken to have left."""
        since = self._recipients[name].missing_since
        return since and since + LONGEST_OUTAGE

    async def send(self, name: str, warning: DueRuns | None = None) -> Failure | None:
        """All their news goes with it."""
        to = self._recipients[name]
        message = messages.to(name, self._root, warning, to.news, to.pressure)
        failure = await self._notifier.send(message, name)
        fault, now = failure and failure.fault, self._clock.time()
        if fault is Fault.SILENT or (name and not (failure or warning)):
            to.sent.append(now)
        if fault is not Fault.DOWN:
            to.silent_at = now if fault is Fault.SILENT else 0
        if fault is Fault.NOT_FOUND or not fault:
            to.missing_since = (to.missing_since or now) if fault else None
        if fault:
            self._failed.add(name)
        if not fault or (name and fault >= Fault.NOT_FOUND):
            to.told |= dict.fromkeys(to.topics(), now)
            to.news.clear()
        return failure

    async def send_news(self) -> None:
        """To each who has not heard its like today, or has lost runs in an emergency."""
        now = self._clock.time()
        await self.save()  # first, since what cannot be saved would be sent by every sweep
        for name in self.in_order(self._recipients.keys() - self._failed):
            to = self._recipients[name]
            is_due = any(now - to.told.get(kind, 0) >= pace.DAY for kind in to.topics())
            is_urgent = not to.silent_at and to.news.keys() & messages.URGENT_NEWS
            if is_urgent or (is_due and not self.has_had_enough(name)):
                await self.send(name)
                await self.save()

    def forget_absent(self) -> None:
        """After a sweep that saw every run. A uid that has got its name back is no owner now."""
        for name in self._recipients.keys() - self._owners:
            self._recipients[name].missing_since, self._recipients[name].silent_at = None, 0

    async def save(self) -> None:
        stale = self._clock.time() - pace.DAY
        for to in self._recipients.values():
            to.told = {kind: time for kind, time in to.told.items() if time > stale}
            to.sent = [time for time in to.sent if time > stale]
        owners = {name: found for name, to in self._recipients.items() if (found := to.as_stored())}
        state = owners.pop(ADMINISTRATOR, {}) | ({"owners": owners} if owners else {})
        if state == self._saved:
            return
        if state:
            await self._folder.write(self._name, state)
        else:
            await self._folder.remove([self._name], purge=self._root.purge_versions)
        self._saved = state
