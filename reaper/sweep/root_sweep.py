"""The stages of one open root: scan, delete, warn, publish."""

import itertools
from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from reaper.deleter.context import DeletionContext
from reaper.deleter.copies import remove_stale_copies
from reaper.deleter.rivals import Rivals
from reaper.deleter.waves import open_deleter
from reaper.model.reports import RootReport
from reaper.model.results import RunResult
from reaper.model.runs import Run
from reaper.model.verdicts import Verdict
from reaper.policy.reconfirm import stopped
from reaper.scanner.cache import Cache
from reaper.stores.parts import IsFilesystem
from reaper.sweep.assessment import AT_A_TIME, Assessment, Deliver
from reaper.sweep.dry_run import DryRun
from reaper.sweep.emergency import offer_trash, skipping_trash
from reaper.sweep.hooks import Sweep
from reaper.sweep.notes import STARVED, retention_notes
from reaper.sweep.publishing import publish
from reaper.sweep.results import Results
from reaper.sweep.scope import Mode
from reaper.trash.records import TrashedRun
from reaper.trash.stores import trash_of
from reaper.trash.waves import Due
from reaper.util.pile import Pile
from reaper.util.tasks import in_parts, task_group, to_its_end, until_stopped
from reaper.warnings.stage import WarningStage

Settle = Callable[[], Awaitable[None]] | None  # waits until each run handed on has its result
SAVE_SECONDS = 3  # for what later sweeps must know of one that is cut off


class RootSweep:
    """Call `run`; or `scan_ahead` first, to see the verdicts before anything is done."""

    def __init__(
        self, sweep: Sweep, assessment: Assessment, results: Results, cache: Cache
    ) -> None:
        self._sweep, self._assessment, self._results = sweep, assessment, results
        self._cache = cache
        self.scanner, self._root, self._report = assessment.scanner, results.root, results.report
        self._scope, self._hooks, self._records = sweep.scope, sweep.hooks, assessment.records
        self._deleting_root = skipping_trash(self._root) if self._scope.emergency else self._root
        self._report.now = assessment.now
        self._doomed: Pile[Verdict] | None = None  # after `scan_ahead`
        self._refundable: list[Run] = []
        self._may_empty: list[TrashedRun] = []  # in an emergency
        self._scanned = False
        for verdict in self._records.waiting:
            results.keep(verdict)
        assert assessment.warnings
        shard = self._scope.shard_name
        self._warnings = WarningStage(
            self._root, assessment.warnings, sweep.audit, shard, self._report, results.keep
        )
        self._gauge = assessment.gauge()
        results.followers += [self._warnings.see, self._gauge.see, self._note_refund]

    async def scan_ahead(self) -> RootReport:
        """Scan all of the root, and delete nothing yet. Returns what would go, in totals."""
        self.scanner.looks_into_runs = True
        doomed = self._doomed = Pile(lambda verdict: verdict.run.place.folder)

        async def add(verdicts: list[Verdict]) -> None:
            doomed.extend(verdicts)

        if (emergency := self._assessment.emergency) and self._records.trash:
            with self._results.catching():
                self._may_empty = await offer_trash(emergency, self._records.trash)
        await self._scan(add, None)
        if emergency and not emergency.is_needed:
            self._report.notes.append("The root is not above its budget, so this is no emergency.")
        report = RootReport(self._root.location, now=self._report.now)
        in_trash = (record.verdicts for record in self._due_in_trash())
        for verdict in itertools.chain(doomed, self._records.unfinished(), *in_trash):
            if verdict.deletes:
                report.totals.add(RunResult(verdict, "would_delete"))
        return report

    async def run(self, mode: Mode) -> None:
        stop, deletes = self._hooks.stop, mode is Mode.DELETE
        try:
            with self._results.catching():
                await (self._delete() if deletes else self._rehearse())
                self._results.is_complete = self._scanned
                if self._records.trash and not (self._scope.filters or stop.is_set()):
                    folders = self._assessment.summary.trash
                    await self._records.trash.look_for_strays(folders, mend=deletes)
                store, totals = self.scanner.store, self._report.totals
                self._report.notes += await retention_notes(store, self._deleting_root, totals)
        finally:
            if deletes and stop.is_set():
                await to_its_end(self._warnings.save(), SAVE_SECONDS)
        if deletes and not stop.is_set():
            with self._results.catching():
                is_ours = partial(self._scope.includes, self.scanner.layout)
                await self._warnings.warn(is_ours if self._assessment.saw_every_run else None)
            with self._results.catching():
                self._measure_pressure()
                await publish(self._assessment, self._scope, self._report)
                await self._warnings.tell()
        elif not deletes and self._scope.as_of is None:
            self._warnings.rehearse()
            with self._results.catching():
                self._measure_pressure()

    def _measure_pressure(self) -> None:
        if self._results.is_complete and self._root.budgets:
            store = self.scanner.store
            disk = store.disk_usage() if isinstance(store, IsFilesystem) else None
            self._report.pressure = self._gauge.read(disk)

    async def _delete(self) -> None:
        audit, trash = self._sweep.audit, self._records.trash
        shared = DeletionContext(
            self._deleting_root,
            self.scanner,
            audit,
            self._hooks.advance,
            self._results.add,
            self._report.problems,
            Rivals(self.scanner.store, audit.sweep_id, self._scope.shard_name),
            trash_of(self.scanner.store),
        )
        async with (
            open_deleter(shared, self._records.lapsed, self._hooks.stop) as deleter,
            task_group() as tasks,
        ):
            if trash and not self._scope.filters:
                emptying = tasks.create_task(trash.empty(deleter, self._due_in_trash()))
                if self._scope.emergency:
                    await emptying
            await self._feed(deleter.submit, deleter.drain)
        if not self._hooks.stop.is_set():
            await remove_stale_copies(shared, self._assessment.summary.with_notices)

    async def _rehearse(self) -> None:
        self.scanner.looks_into_runs = True
        recorded = self._cache if self._sweep.config.audit_repeats is False else None
        dry_run = DryRun(self._assessment, self._sweep.audit, self._results.add, recorded)
        await dry_run.take(self._going(await dry_run.leftovers(self._due_in_trash())))
        await self._feed(dry_run.take, None)

    def _due_in_trash(self) -> list[Due]:
        """A plan names none of the trash, and a look is about the runs in place."""
        if not self._records.trash or self._scope.filters or self._sweep.mode is Mode.LOOK:
            return []
        if emergency := self._assessment.emergency:
            return self._records.trash.select(self._may_empty[: emergency.emptied])
        return self._records.trash.due(self._scope.as_of or self._assessment.now)

    async def _feed(self, act: Deliver, settle: Settle) -> None:
        """Give `act` the runs that are to go."""
        if self._doomed is None:
            await until_stopped(self._scan(act, settle), self._hooks.stop, grace=0)
            return
        rest = iter(self._doomed)
        try:
            for verdicts in in_parts(rest, AT_A_TIME):
                await act(verdicts)
        finally:
            self._going(map(stopped, rest))

    async def _scan(self, act: Deliver, settle: Settle) -> None:
        assessment = self._assessment

        async def deliver(verdicts: list[Verdict]) -> None:
            self._hooks.scanned(len(verdicts))
            await act(self._going(map(assessment.if_it_can_go, verdicts)))

        with self._results.catching():
            await assessment.scan(deliver)
            while settle and self._root.max_per_sweep:
                await settle()
                if not (runs := self._refundable):
                    break
                self._refundable = []
                assessment.limits.refund(runs)
                await assessment.release(deliver)
            await assessment.finish(deliver)
            self._report.outside = await assessment.measure_outside()
            self._report.notes += assessment.limits.notes(self._report.outside)
            if not (self._scope.shard or self._scope.filters):
                self._report.notes += assessment.unmatched.notes()
        self._scanned = True

    def _going(self, verdicts: Iterable[Verdict]) -> list[Verdict]:
        """Record the runs that stay, and return the verdicts on the others."""
        going = []
        for verdict in verdicts:
            if verdict.deletes:
                going.append(verdict)
            elif not self._warnings.takes(verdict):
                self._results.keep(verdict)
        return going

    def _note_refund(self, result: RunResult) -> None:
        """A run that could not be touched gives its share of `max_per_sweep` back."""
        if result.untouched and self._root.max_per_sweep and result.verdict.reason != "unfinished":
            self._refundable.append(result.verdict.run)

    def close(self) -> None:
        """Add what the scan learnt to the report, however far the sweep came."""
        self._warnings.close()
        report, summary, records = self._report, self._assessment.summary, self._records
        if self._scanned and not report.problems and not self._scope.filters:
            self._cache.forget_unused()
        report.problems[:0] = summary.problems
        report.left_out = list(summary.notes())
        report.passed_over, report.paused = summary.passed_over, summary.paused
        report.passed_over_names = summary.passed_over_names
        report.notes += report.left_out
        if records.trash:
            report.trash = records.trash.volume_after(report.totals)
            report.notes += [*records.trash.notes(report.totals), *records.trash.strays]
            report.left_out += records.trash.strays
        if self._refundable and "deferred" in report.totals.reasons():
            report.notes.append(STARVED)
