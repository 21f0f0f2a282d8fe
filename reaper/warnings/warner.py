"""Warns owners once a sweep has seen all their runs."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import groupby

from reaper.audit.log import AuditLog
from reaper.config.settings import Root
from reaper.model.results import run_record
from reaper.model.verdicts import Verdict
from reaper.policy.waiting import now_warned, reason_to_go, still_unwarned
from reaper.util.pile import Pile
from reaper.util.tasks import in_parts
from reaper.util.units import format_time, plural
from reaper.warnings import pace
from reaper.warnings.delivery import Failure, Fault
from reaper.warnings.messages import DueRuns
from reaper.warnings.notifier import ADMINISTRATOR, Notifier
from reaper.warnings.outbox import Outbox
from reaper.warnings.records import RUNS_IN_RECORD, Delivery, WarningRecords
from reaper.warnings.summary import Summary

Owed = tuple[str, Verdict]  # an owner, and a run of which they have had no warning


class Warner:
    """`add` each run that needs a warning, `warn`, and take them back from `verdicts`."""

    def __init__(
        self, root: Root, records: WarningRecords, notifier: Notifier, outbox: Outbox, now: float
    ) -> None:
        self._root, self._records, self._notifier, self._outbox = root, records, notifier, outbox
        self._clock, self._now, self._wait = records.folder.store.clock, now, root.warn_before or 0
        self._verdicts: Pile[Verdict] = Pile(lambda verdict: verdict.run.path)
        self._runs: dict[str, Summary] = defaultdict(Summary)  # by owner; "" if that is unknown
        self._unreachable: dict[str, str] = {}  # why, by owner. The administrator stands in
        self._why_not: dict[str, str] = {}  # by owner: why they are still not warned
        self._told: set[str] = set()  # paths
        self._messages = 0
        self.problems: list[str] = []

    def add(self, verdict: Verdict) -> None:
        self._verdicts.add(verdict)
        self._notifier.owners(verdict.run)
        for name in self._records.unwarned(verdict.run):
            if name not in self._runs and not (name and self._notifier.reaches(name)):
                self._unreachable[name] = "no URL in notify fits this name"
            self._add_to(self._runs[name], verdict)

    def _add_to(self, runs: Summary, verdict: Verdict) -> None:
        is_evicted = reason_to_go(verdict, self._root, self._now) == "over_budget"
        lifetime = None if is_evicted or not verdict.rule else verdict.rule.lifetime
        runs.add(verdict.run, verdict.goes_at or 0, lifetime)

    def _is_due(self, runs: Summary) -> bool:
        """A run that is due later is only ever added to a message that must go now."""
        return runs.soonest <= self._now + self._wait

    def _owners_to_warn(self) -> list[str]:
        due = (name for name, runs in self._runs.items() if self._is_due(runs))
        return [name for name in due if name not in self._unreachable]

    def _runs_of(self, names: Collection[str]) -> Summary:
        """A run that several of them share counts once."""
        runs = Summary()
        for _, owed in groupby(self._owed_to(names), key=lambda one: one[1].run.path):
            self._add_to(runs, next(owed)[1])
        return runs

    @property
    def has_work(self) -> bool:
        return any(map(self._is_due, self._runs.values()))

    def rehearse(self) -> Iterator[str]:
        """The notes of a dry run."""
        names = self._owners_to_warn()
        messages = len(names)
        if self._is_due(rest := self._runs_of(self._unreachable)):
            if self._notifier.has_administrator:
                names, messages = [*names, *self._unreachable], messages + 1
            else:
                yield f"In a real sweep, {self._nobody_to_tell(rest)}."
        if messages:
            yield f"A real sweep would now warn of {_tally(self._runs_of(names).runs, messages)}."

    def notes(self) -> list[str]:
        return [f"Warned of {_tally(len(self._told), self._messages)}."] if self._messages else []

    async def warn(self, message_id: str, audit: AuditLog) -> None:
        """Raises StoreError or AuditError."""
        turns = {name: n for n, name in enumerate(self._outbox.in_order(self._owners_to_warn()))}
        owed: Pile[Owed] = Pile(lambda one: (turns[one[0]], one[1].run.path))
        for one in self._owed_to(turns):
            owed.add(one)
        for name, theirs in groupby(owed, key=lambda one: one[0]):
            if delivery := await self._send(name, DueRuns(self._runs[name]), message_id):
                await self._record(delivery, theirs, audit)
        if not self._is_due(runs := self._runs_of(self._unreachable)):
            return
        if not self._notifier.has_administrator:
            self.problems.append(self._nobody_to_tell(runs))
            self._why_not[ADMINISTRATOR] = "there is nobody to warn"
        elif delivery := await self._send(
            ADMINISTRATOR, DueRuns(runs, self._unreachable), message_id
        ):
            await self._record(delivery, self._owed_to(self._unreachable), audit)

    def _owed_to(self, names: Collection[str]) -> Iterator[Owed]:
        wanted = set(names)
        for verdict in self._verdicts if wanted else ():
            yield from ((n, verdict) for n in self._records.unwarned(verdict.run) if n in wanted)

    async def _send(self, name: str, due: DueRuns, message_id: str) -> Delivery | None:
        if self._outbox.has_had_enough(name, pace.period(self._wait)):
            self._why_not[name] = "its owner has had several messages of late, and is warned later"
            return None
        began = self._clock.time()
        due = due._replace(runs=due.runs.not_before(began + self._wait))
        if failure := await self._outbox.send(name, due):
            self._why_not[name] = "no warning could be delivered"
            if name and failure.fault >= Fault.NOT_FOUND:
                self._not_found(name, failure)
            return None
        self._messages += 1
        return Delivery(message_id, name, began, self._clock.time())

    def _not_found(self, name: str, failure: Failure) -> None:
        leaves_at = self._outbox.leaves_at(name) or 0
        if failure.fault is Fault.GONE or leaves_at <= self._clock.time():
            self._unreachable[name] = failure.cause
        else:
            self.problems.append(
                f"cannot warn {name}: {failure.cause}. If that lasts until "
                f"{format_time(leaves_at)}, a URL without {{owner}} stands in"
            )

    async def _record(self, delivery: Delivery, owed: Iterable[Owed], audit: AuditLog) -> None:
        facts = {"outcome": "warned", "error": None}
        facts["told"] = "owner" if delivery.recipient else "root"
        for part in in_parts(owed, RUNS_IN_RECORD):
            rows = [(name, v, max(v.goes_at or 0, delivery.ended + self._wait)) for name, v in part]
            await self._records.add(delivery, [(name, v.run, until) for name, v, until in rows])
            for _, verdict, until in rows:
                if delivery.recipient and verdict.run.path not in self._told:
                    self._outbox.note_warned(verdict.run, until)
                self._told.add(verdict.run.path)
            records = (
                run_record(self._root.location, now_warned(verdict, until))
                | facts
                | {"for": name or None, "goes_at": format_time(until)}
                for name, verdict, until in rows
            )
            await audit.write("warning", records)

    def verdicts(self) -> Iterator[Verdict]:
        """On each run that was added, as it now stands."""
        for verdict in self._verdicts:
            if warned := self._records.of(verdict.run):
                yield now_warned(verdict, warned.until)
                continue
            name = self._records.unwarned(verdict.run)[0]
            why = self._why_not.get(ADMINISTRATOR if name in self._unreachable else name)
            yield still_unwarned(verdict, why) if why else verdict

    def _nobody_to_tell(self, runs: Summary) -> str:
        line = runs.largest[0]
        some = f'{plural(runs.runs, "run")}, such as "{line.path}"'
        if not self._root.notify:
            return f"nobody can be warned of {some}: a plan holds no notify. Give --config"
        name = line.owner if line.owner in self._unreachable else min(self._unreachable)
        why = f'its owner is "{name}", and {self._unreachable[name]}' if name else "it has no owner"
        return (
            f"nobody can be warned of {some}: {why}. Add a URL without {{owner}}, which stands in"
        )


def _tally(runs: int, messages: int) -> str:
    return f"{plural(runs, 'run')}, in {plural(messages, 'message')}"
