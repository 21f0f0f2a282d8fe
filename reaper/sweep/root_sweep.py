"""One root's way through a sweep. Whatever goes wrong ends up in its report."""

import itertools
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import AsyncExitStack, contextmanager
from dataclasses import replace
from operator import attrgetter

from reaper.audit.log import AuditLog
from reaper.config.settings import Config, Root
from reaper.deleter.context import DeletionContext
from reaper.deleter.copies import remove_stale_copies
from reaper.deleter.rivals import Rivals
from reaper.deleter.waves import open_deleter
from reaper.errors import ReaperError
from reaper.model.reports import RootReport
from reaper.model.results import RunResult
from reaper.model.runs import Run
from reaper.model.totals import OwnerTotals
from reaper.model.verdicts import Verdict
from reaper.policy.reconfirm import stopped
from reaper.sweep.assessment import AT_A_TIME, Assessment, Deliver
from reaper.sweep.cache_file import CacheFile
from reaper.sweep.dry_run import DryRun
from reaper.sweep.hooks import Hooks
from reaper.sweep.notes import closing_notes, retention_notes, taken_note, trash_notes
from reaper.sweep.opening import RootCache, open_scanner, require_root
from reaper.sweep.publishing import Publisher
from reaper.sweep.scope import Scope
from reaper.sweep.warning_stage import WarningStage
from reaper.util.logs import log
from reaper.util.pile import Pile
from reaper.util.tasks import in_parts, task_group, to_its_end, until_stopped
from reaper.util.text import redact
from reaper.warnings.delivery import Notifier
from reaper.warnings.health import tell_health

Settle = Callable[[], Awaitable[None]] | None  # waits until each run handed on has its result
SAVE_SECONDS = 3  # for what later sweeps must know of one that is cut off


class RootSweep:
    """Call `open`, then `run`; or `open`, `hold` and `run`, to see the verdicts in between."""

    def __init__(
        self, config: Config, root: Root, scope: Scope, audit: AuditLog, cache: RootCache | None
    ) -> None:
        self.root, self._config, self._scope, self._audit = root, config, scope, audit
        self.held: Pile[Verdict] | None = None  # after `hold`: the runs that are to go
        self._cache = cache or RootCache(root)
        self._cache_file = CacheFile(config, root, scope.shard)
        self._assessment: Assessment | None = None
        self._warning_stage: WarningStage | None = None
        self._publisher: Publisher | None = None
        self._results: Pile[RunResult] = Pile(attrgetter("path"))
        self._report = RootReport(root.location, results=self._results, notes=root.warnings())
        if config.metrics_owners:
            self._report.totals.owners = OwnerTotals(config.metrics_owners)
        self._refundable: list[Run] = []
        self._scanned = self._ended = False
        self._started = time.monotonic()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except ReaperError as error:
            self._report.problems.append(str(error))
        except Exception as error:  # a fault of Reaper's own must not stop the other roots either
            log.debug("unexpected_error", root=self.root.location, exc_info=True)
            self._report.problems.append(redact(f"unexpected {error!r}. --verbose shows where"))

    async def open(self, stack: AsyncExitStack) -> None:
        """The store stays open as long as `stack`."""
        root, cache = self.root, self._cache
        with self._reporting():
            self._scanner = await stack.enter_async_context(open_scanner(root, cache, self._scope))
            async with task_group() as tasks:
                if not cache.is_loaded:
                    tasks.create_task(self._cache_file.load(cache.entries))
                await require_root(root, self._scanner, cache, self._audit.mentions)
            cache.is_loaded = True
            only_reads = self._config.dry_run or self._scope.as_of or self._scope.measure
            measure = self._scope.measure or bool(self._config.metrics_owners)
            assessment = Assessment(root, self._scanner, replace(self._scope, measure=measure))
            self._keep(await assessment.begin(None if only_reads else self._audit.sweep_id))
            self._assessment, self._report.now = assessment, assessment.now
            if not only_reads:
                self._publisher = Publisher(assessment, self._scanner.store, self._scope)
            if root.notify or assessment.warnings:
                self._warning_stage = WarningStage(
                    assessment, self._scanner, self._scope, self._audit, self._record_kept
                )

    async def hold(self, hooks: Hooks) -> None:
        """Scan all of the root, and delete nothing yet."""
        if self._assessment:
            self._scanner.looks_into_runs = True
        held = self.held = Pile(lambda verdict: verdict.run.place.folder)

        async def add(verdicts: list[Verdict]) -> None:
            for verdict in verdicts:
                held.add(verdict)

        await self._scan(add, hooks, None)

    def doomed(self) -> RootReport:
        """After `hold`: what a deletion would now do, in totals."""
        report = RootReport(self.root.location, now=self._report.now)
        olds = self._assessment.lapsed.unfinished if self._assessment else []
        due = self._assessment.due_in_trash() if self._assessment else []
        others = [*(old.verdicts for old in olds), *(record.verdicts for record in due)]
        for verdict in itertools.chain(self.held or (), *others):
            if verdict.deletes:
                report.totals.add(RunResult(verdict, "would_delete"))
        return report

    async def run(self, hooks: Hooks, *, dry_run: bool) -> None:
        try:
            await self._act(hooks, dry_run=dry_run)
        finally:
            if self._warning_stage and not dry_run and hooks.stop.is_set():
                await to_its_end(self._warning_stage.finish(may_send=False), SAVE_SECONDS)
        if self.root.notify or self._warning_stage:
            with self._reporting():
                await self._tell(hooks, dry_run=dry_run)
        if self._publisher and not dry_run and not hooks.stop.is_set():
            with self._reporting():
                await self._publisher.finish(self._report)

    async def _tell(self, hooks: Hooks, *, dry_run: bool) -> None:
        may_send = not dry_run and not hooks.stop.is_set()
        if self._warning_stage:
            if may_send:
                await self._warning_stage.finish(may_send=True)
            self._report.notes += self._warning_stage.notes(dry_run=dry_run)
        self._end_warning_stage()
        # A plan covers too little of a root to say whether its sweeps work.
        notifier, found = Notifier(self.root.notify), self._assessment
        if may_send and notifier.has_root_url and not self._scope.filters:
            self._cache.health = await tell_health(
                self._config,
                self.root,
                self._scanner.store if found else None,
                self._scope.shard_name,
                notifier,
                (found.summary.problems if found else []) + self._report.troubles(),
                self._cache.health,
            )
            self._report.problems += notifier.problems()

    def _end_warning_stage(self) -> None:
        telling, self._warning_stage = self._warning_stage, None
        self._report.problems += telling.close() if telling else []

    async def _act(self, hooks: Hooks, *, dry_run: bool) -> None:
        if not (assessment := self._assessment):
            return
        with self._reporting():
            if dry_run:
                await self._rehearse(assessment, hooks)
            else:
                await self._delete(assessment, hooks)
            self._ended = True
            self._report.notes += await retention_notes(
                self._scanner.store, self.root, self._report.totals
            )

    async def _delete(self, assessment: Assessment, hooks: Hooks) -> None:
        rivals = Rivals(self._scanner.store, self._audit.sweep_id, self._scope.shard)
        shared = DeletionContext(
            self.root,
            self._scanner,
            self._audit,
            hooks.advance,
            self._record,
            self._report.problems,
            rivals,
        )
        async with (
            open_deleter(shared, assessment.lapsed, hooks.stop) as deleter,
            task_group() as tasks,
        ):
            if assessment.trash and not self._scope.filters:
                tasks.create_task(
                    deleter.empty(assessment.due_in_trash(), assessment.trash.litter())
                )
            await self._feed(deleter.submit, hooks, deleter.drain)
        if not hooks.stop.is_set():
            await remove_stale_copies(shared, assessment.summary.with_notices)

    async def _rehearse(self, assessment: Assessment, hooks: Hooks) -> None:
        self._scanner.looks_into_runs = True
        recorded = self._cache.entries if self._config.audit_repeats is False else None
        dry_run = DryRun(assessment, self._audit, self._record, recorded)
        await dry_run.take(self._keep(await dry_run.leftovers(self._scanner)))
        await self._feed(dry_run.take, hooks, None)

    async def _feed(self, act: Deliver, hooks: Hooks, settle: Settle) -> None:
        """Give `act` the runs that are to go."""
        if self.held is None:
            await until_stopped(self._scan(act, hooks, settle), hooks.stop, grace=0)
            return
        rest = iter(self.held)
        try:
            for verdicts in in_parts(rest, AT_A_TIME):
                await act(verdicts)
        finally:
            self._keep(map(stopped, rest))

    async def _scan(self, act: Deliver, hooks: Hooks, settle: Settle) -> None:
        if not (assessment := self._assessment):
            return

        async def deliver(verdicts: list[Verdict]) -> None:
            hooks.scanned(len(verdicts))
            await act(self._keep(map(assessment.if_it_can_go, verdicts)))

        with self._reporting():
            await assessment.scan(deliver)
            while settle and self.root.max_per_sweep:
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

    def _keep(self, verdicts: Iterable[Verdict]) -> list[Verdict]:
        """Record the runs that stay, and return the verdicts on the others."""
        going = []
        for verdict in verdicts:
            if verdict.deletes:
                going.append(verdict)
            elif not (self._warning_stage and self._warning_stage.holds(verdict)):
                self._record_kept(verdict)
        return going

    def _record_kept(self, verdict: Verdict) -> None:
        self._record(RunResult(verdict, "kept"))

    def _record(self, result: RunResult) -> None:
        self._report.totals.add(result)
        if self._warning_stage:
            self._warning_stage.see(result)
        if self._publisher:
            self._publisher.see(result)
        if not self._scope.totals_only:
            self._results.add(result)
        if result.untouched and self.root.max_per_sweep and result.verdict.reason != "unfinished":
            self._refundable.append(result.verdict.run)

    async def save_cache(self) -> None:
        if self._scanned and not self._report.problems and not self._scope.filters:
            self._cache.entries.forget_unused()
        if self._assessment:
            notes_repeats = self._config.dry_run and self._config.audit_repeats is False
            await self._cache_file.save(self._cache.entries, however_small=notes_repeats)

    def report(self, *, dry_run: bool, told_to_stop: bool) -> RootReport:
        self._end_warning_stage()
        report = self._report
        report.dry_run, report.seconds = dry_run, time.monotonic() - self._started
        reasons = report.totals.reasons()
        if self._assessment:
            summary = self._assessment.summary
            report.problems = summary.problems + report.problems
            report.notes += self._assessment.warnings.notes if self._assessment.warnings else []
            report.left_out = list(summary.notes())
            report.notes += report.left_out
            report.notes += map(taken_note, self._assessment.taken_folders)
            report.passed_over = summary.passed_over
            if trash := self._assessment.trash:
                report.trash = trash.volume_after(report.totals)
                report.notes += trash_notes(self.root, trash, report)
            report.paused = summary.paused or "paused" in reasons
        cut_off = not self._scanned or "stopped" in reasons or not self._ended
        report.stopped = told_to_stop and cut_off
        report.notes += closing_notes(
            report, starved=bool(self._refundable) and "deferred" in reasons
        )
        outcomes = {outcome: report.totals.size(outcome).runs for outcome, _ in report.totals.sizes}
        (log.info if report.ok and not report.stopped else log.warning)(
            "swept",
            root=report.url,
            sweep_id=self._audit.sweep_id,
            dry_run=dry_run,
            stopped=report.stopped,
            seconds=round(report.seconds, 2),
            errors=report.errors,
            **{str(outcome): runs for outcome, runs in outcomes.items()},
        )
        return report
