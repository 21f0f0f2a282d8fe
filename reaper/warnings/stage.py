"""What one root's sweep does for `warn_before` and `notify`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from reaper.audit.log import AuditLog
from reaper.config.settings import Root
from reaper.errors import NoRoom, ReaperError
from reaper.markers.published import NameTaken
from reaper.model.reports import RootReport
from reaper.model.results import RunResult
from reaper.model.verdicts import REFERENCED, Deadline, Verdict
from reaper.policy.waiting import deadline_of, needs_warning, voids
from reaper.warnings import pace
from reaper.warnings.deadlines import fingerprint, write_deadlines
from reaper.warnings.known import KnownWarnings
from reaper.warnings.notifier import Notifier
from reaper.warnings.outbox import Outbox
from reaper.warnings.warner import Warner


class WarningStage:
    """During the scan, `takes` and `see`. After a real sweep, `warn` and `tell`. Last, `close`."""

    def __init__(
        self,
        root: Root,
        known: KnownWarnings,
        audit: AuditLog,
        shard: str,
        report: RootReport,
        keep: Callable[[Verdict], None],
    ) -> None:
        """`keep` gets back each verdict that the stage `takes`."""
        self._root, self._known, self._records = root, known, known.own
        self._audit, self._shard, self._report, self._keep = audit, shard, report, keep
        self._store = known.own.folder.store
        self._notifier = Notifier(root.notify)
        self._outbox = Outbox(root, known.own.folder, self._notifier, shard)
        self._warner = Warner(root, known.own, self._notifier, self._outbox, report.now)
        self._unseen = set(known.own.standing)
        self._deadlines: dict[str, Deadline] = {}
        self._saw_every_run = self._has_given_back = False

    def takes(self, verdict: Verdict) -> bool:
        """Whether the verdict must wait until the run's owners have been warned."""
        if is_taken := needs_warning(verdict):
            self._warner.add(verdict)
            self._unseen.discard(verdict.run.path)
        return is_taken

    def see(self, result: RunResult) -> None:
        """Call with each run's result."""
        if self._root.notify:
            self._outbox.see(result, in_emergency=self._audit.is_emergency)
        if result.verdict.reason == "referenced" and self._root.publishes:
            self._deadlines[fingerprint(result.verdict.run)] = REFERENCED
        if not (standing := self._records.standing.get(result.path)):
            return
        verdict, run, warned = result.verdict, result.verdict.run, standing[0]
        is_earlier = result.outcome == "deleted" or (run.measured and run.newest < warned.newest)
        if is_earlier and not warned.is_for(run):
            return  # an earlier run of this name: its remains, or in the trash
        self._unseen.discard(run.path)
        # Without `warn_before`, no new warning would take the place of one that ends early.
        may_end = self._root.warn_before is not None or self._is_over(run.path)
        if result.outcome in ("deleted", "trashed") or (may_end and voids(verdict, warned)):
            self._records.end([run.path])
        elif deadline := deadline_of(verdict, self._records.of(run)):
            self._deadlines[fingerprint(run)] = deadline

    def _is_over(self, path: str, grace: float = 0) -> bool:
        return all(one.until + grace <= self._report.now for one in self._records.standing[path])

    def rehearse(self) -> None:
        self._report.notes += self._warner.rehearse()
        self._give_back()

    async def save(self) -> None:
        """In place of `warn` and `tell`, when the sweep is cut off."""
        with self._trying("cannot record warnings"):
            await self._records.save_ends(self._audit.sweep_id)
        if self._root.notify:
            with self._trying("cannot keep the news for notify"):
                await self._outbox.load({})
                await self._outbox.save()

    async def warn(self, was_listed: Callable[[str], bool] | None) -> None:
        """`was_listed` says which paths are the sweep's, if it saw all of its runs."""
        records, sweep = self._records, self._audit.sweep_id
        if was_listed:
            self._saw_every_run = True
            # Until its date, the warning still stands for a new run around the old one.
            # That date counts on this sweep's trash, which will not get a run that it cannot see.
            grace = self._root.trash_for or 0
            records.end([p for p in self._unseen if was_listed(p) and self._is_over(p, grace)])
        with self._trying("cannot record warnings"):
            # Whoever is told of a run that cannot be recorded is told again by every sweep.
            may_warn = self._known.is_complete and self._warner.has_work
            await records.save_ends(sweep, even_if_none=may_warn)
            if may_warn:
                await self._outbox.load(records.times_sent(self._shard))
                await self._warner.warn(f"{sweep}+{self._shard}", self._audit)
                await records.save_ends(sweep)
            if self._known.is_complete:
                # A record stays as long as it limits how often its recipient is told.
                before = self._store.clock.time() - pace.period(self._root.warn_before)
                await records.tidy(before, purge=self._root.purge_versions)
        self._report.notes += self._warner.notes()
        self._give_back()

    async def tell(self) -> None:
        """Send the news, and show the dates of warnings to those who may not read the records."""
        if self._root.notify:
            with self._trying("cannot keep the news for notify"):
                await self._outbox.load(self._records.times_sent(self._shard))
                if self._saw_every_run:
                    self._outbox.forget_absent()
                self._outbox.note_pressure(self._report.pressure)
                await self._outbox.send_news()
        root, records = self._root, self._records
        is_wanted = bool(records.sent or self._deadlines) and (root.publishes or root.is_on_disk)
        if self._known.is_complete and (is_wanted or records.were_found or root.publishes):
            with self._trying("cannot publish the dates of warnings"):
                try:
                    deadlines, are_all = self._deadlines if is_wanted else None, self._saw_every_run
                    await write_deadlines(self._store, self._shard, deadlines, are_all=are_all)
                except (NoRoom, NameTaken) as error:
                    self._report.notes.append(f"`reaper status` may miss warnings: {error}.")

    def _give_back(self) -> None:
        if not self._has_given_back:
            self._has_given_back = True
            for verdict in self._warner.verdicts():
                self._keep(verdict)

    def close(self) -> None:
        """However far the sweep came."""
        self._give_back()
        self._report.problems += self._warner.problems + self._notifier.problems()
        self._report.notes += self._known.notes + self._notifier.notes()

    @contextmanager
    def _trying(self, failure: str) -> Iterator[None]:
        try:
            yield
        except ReaperError as error:
            self._report.problems.append(f"{failure}: {error}")
