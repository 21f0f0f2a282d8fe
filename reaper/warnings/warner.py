"""Warns owners once a sweep has seen all their runs, and ends the warnings that are void."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import groupby

from reaper.audit.log import AuditLog
from reaper.config.settings import Root
from reaper.model.results import RunResult, run_record
from reaper.model.verdicts import Verdict
from reaper.policy.waiting import now_warned, still_unwarned, voids
from reaper.stores.base import Store
from reaper.util.pile import Pile
from reaper.util.tasks import in_parts
from reaper.util.units import format_time, plural
from reaper.warnings import messages, pace
from reaper.warnings.delivery import Notifier
from reaper.warnings.digest import Digest
from reaper.warnings.messages import Summary
from reaper.warnings.records import RUNS_IN_RECORD, Delivery, WarningRecords

ROOT = ""  # as a recipient: the URLs without {owner}


class Warner:
    """Each verdict that it is given to `hold` comes back through `keep`, by `close` at the last."""

    def __init__(
        self,
        root: Root,
        store: Store,
        records: WarningRecords,
        notifier: Notifier,
        keep: Callable[[Verdict], None],
        now: float,
    ) -> None:
        self._root, self._store, self._records = root, store, records
        self._notifier, self._keep, self._now = notifier, keep, now
        self._wait = root.warn_before or 0
        self._period = min(pace.DAY, self._wait)
        # The root comes last, since its message tells of the others.
        self._held: Pile[tuple[str, Verdict]] = Pile(lambda x: (not x[0], x[0], x[1].run.path))
        self._summaries: dict[str, Summary] = defaultdict(Summary)
        self._rest: Iterator[tuple[str, Verdict]] | None = None
        self._in_hand: list[Verdict] = []
        self._unseen = set(records.standing)
        self._told: list[str] = []
        self.problems: list[str] = []

    def hold(self, verdict: Verdict) -> None:
        owner = verdict.run.owner or ROOT
        if owner not in self._summaries and not self._notifier.reaches(owner):
            owner = ROOT
        self._held.add((owner, verdict))
        self._summaries[owner].add(verdict.run, verdict.goes_at or 0)

    def see(self, result: RunResult) -> None:
        """Call with each run's result."""
        if not (warned := self._records.standing.get(result.path)):
            return
        run = result.verdict.run
        is_earlier = result.outcome == "deleted" or (run.measured and run.newest < warned.newest)
        if is_earlier and not warned.is_for(run):
            return  # an earlier run of this name: its remains, or in the trash
        self._unseen.discard(result.path)
        if result.outcome in ("deleted", "trashed") or voids(result.verdict, warned):
            self._records.end([result.path])

    def forget_vanished(self, was_listed: Callable[[str], bool]) -> None:
        self._records.end(filter(was_listed, self._unseen))

    def _recipients(self) -> list[str]:
        """A run that is due later is only ever added to a message that must go now."""
        return [r for r, runs in self._summaries.items() if runs.soonest <= self._now + self._wait]

    def rehearse(self) -> list[str]:
        """The notes of a dry run."""
        recipients, notes = self._recipients(), []
        if ROOT in recipients and not self._notifier.has_root_url:
            recipients.remove(ROOT)
            notes.append(f"In a real sweep, {self._nobody_to_tell()}.")
        if recipients:
            notes.append(f"A real sweep would now warn of {self._tally(recipients)}.")
        return notes

    def _tally(self, recipients: list[str]) -> str:
        runs = plural(sum(self._summaries[r].runs for r in recipients), "run")
        return f"{runs}, in {plural(len(recipients), 'message')}"

    def notes(self) -> list[str]:
        return [f"Warned of {self._tally(self._told)}."] if self._told else []

    async def save_ends(self, sweep: str) -> None:
        await self._records.save_ends(sweep)

    async def warn(self, sweep: str, shard: str, audit: AuditLog, digest: Digest) -> None:
        """Raises StoreError or AuditError."""
        if not self._records.is_known or not (recipients := set(self._recipients())):
            return
        # Whoever is told of a run that cannot be recorded is told again by every sweep.
        await self._records.probe(sweep)
        earlier: dict[str, dict[str, float]] = defaultdict(dict)
        for sent in self._records.sent.values():
            if sent.message.partition("+")[2] == shard:
                earlier[sent.recipient][sent.message] = sent.written
        self._rest = iter(self._held)
        for recipient, group in groupby(self._rest, key=self._take_in_hand):
            why, began = None, self._store.clock.time()
            if recipient in recipients:
                why = await self._tell(recipient, list(earlier[recipient].values()), digest)
            delivery = Delivery(f"{sweep}+{shard}", recipient, began, self._store.clock.time())
            for part in in_parts((verdict for _, verdict in group), RUNS_IN_RECORD):
                if recipient in recipients and not why:
                    await self._record(delivery, part, audit)
                else:
                    self._give_back([still_unwarned(v, why) if why else v for v in part])

    def _take_in_hand(self, item: tuple[str, Verdict]) -> str:
        self._in_hand.append(item[1])
        return item[0]

    def _give_back(self, verdicts: list[Verdict]) -> None:
        del self._in_hand[: len(verdicts)]
        for verdict in verdicts:
            self._keep(verdict)

    async def _tell(self, recipient: str, earlier: list[float], digest: Digest) -> str | None:
        """Why no warning was delivered, or None if one was."""
        runs, now = self._summaries[recipient], self._store.clock.time()
        if pace.is_too_often(earlier, now, self._period):
            return "its owner has had several warnings of late, and hears of it in the next"
        runs.not_before(now + self._wait)
        if recipient != ROOT:
            message = messages.warning(self._root, runs, recipient)
            if delivered := await self._notifier.send(message, recipient):
                digest.add("warned", runs)
        elif self._notifier.has_root_url:
            delivered = await digest.send(unowned=runs)
        else:
            self.problems.append(self._nobody_to_tell())
            return "there is nobody to warn"
        self._told += [recipient] * delivered
        return None if delivered else "no warning could be delivered"

    async def _record(self, delivery: Delivery, verdicts: list[Verdict], audit: AuditLog) -> None:
        runs = [(v.run, max(v.goes_at or 0, delivery.ended + self._wait)) for v in verdicts]
        warnings = await self._records.add(delivery, runs)
        self._give_back(verdicts := list(map(now_warned, verdicts, warnings)))
        told = "owner" if delivery.recipient else "root"
        facts = {"outcome": "warned", "error": None, "told": told}
        await audit.write(
            "warning",
            (
                run_record(self._root.location, v) | facts | {"goes_at": format_time(w.until)}
                for v, w in zip(verdicts, warnings, strict=True)
            ),
        )

    async def tidy(self) -> None:
        """A record stays as long as it limits how often its recipient is told."""
        if self._records.is_known:
            before = self._store.clock.time() - self._period
            await self._records.tidy(before, purge=self._root.purge_versions)

    def close(self) -> None:
        self._give_back(list(self._in_hand))
        self._rest = self._rest or iter(self._held)
        for _, verdict in self._rest:
            self._keep(verdict)

    def _nobody_to_tell(self) -> str:
        runs = self._summaries[ROOT]
        some = f'{plural(runs.runs, "run")}, such as "{runs.largest[0].path}"'
        if not self._root.notify:
            return f"nobody can be warned of {some}: a plan holds no notify. Give --config"
        return (
            f"nobody can be warned of {some}: its owner is unknown, or does not fit the place of "
            "{owner} in notify. Add a URL without {owner}, which stands in"
        )
