"""Scans one root, and gives out its verdicts as each becomes final. It only reads."""

from collections.abc import Awaitable, Callable
from functools import partial

from reaper.config.settings import Root
from reaper.deleter.recovery import find_stranded
from reaper.model.pressure import PressureGauge
from reaper.model.runs import Run
from reaper.model.space import Disk, OutsideRuns
from reaper.model.verdicts import Verdict
from reaper.policy.emergency import Emergency
from reaper.policy.judge import may_stop_listing
from reaper.policy.limits import Limits
from reaper.policy.ranking import Ranking, may_be_outranked, rank
from reaper.policy.unmatched import UnmatchedRules
from reaper.scanner.scan import Scanner
from reaper.scanner.summary import ScanSummary
from reaper.scanner.unclaimed import Unclaimed
from reaper.stores.parts import IsFilesystem
from reaper.sweep.emergency import skipping_trash
from reaper.sweep.linked_runs import LinkedRuns
from reaper.sweep.records import Records
from reaper.sweep.reserved_names import runs_with_reserved_names
from reaper.sweep.scope import Scope
from reaper.util.tasks import in_parts

Deliver = Callable[[list[Verdict]], Awaitable[None]]
AT_A_TIME = 1000  # verdicts that waited for the end of the scan


class Assessment:
    """Call `scan` and then `finish`, or `judge_all`."""

    def __init__(self, root: Root, scanner: Scanner, scope: Scope, records: Records) -> None:
        self.root, self.scanner, self.records = root, scanner, records
        self.warnings = records.warnings
        self.summary = ScanSummary(problems=list(records.problems))
        # Fixed before the listing, so that a heartbeat is not stale only because the scan was long.
        self.now = scanner.store.clock.now()
        self.unmatched = UnmatchedRules(root)
        self.saw_every_run = False  # of its shard
        self._scope, self._filter = scope, scope.filters.get(root.location)
        self._outside, self.loose = OutsideRuns(), OutsideRuns()
        self._charges_loose = root.is_on_disk and any(b.per == "owner" for b in root.budgets)
        self.linked = LinkedRuns(
            skipping_trash(root) if scope.emergency else root, scanner.links, self.now, scope.as_of
        )
        # Runs without a context are ranked against all the others, so the newest wait for the end.
        # So do those of a context that comes in several batches.
        self._ranks = any(rule.keep_last for rule in root.rules)
        self._contenders: dict[str, list[Run]] = {}  # by group
        disk, self.emergency = self._measure_disk(), None
        if scope.emergency and records.trash:
            trashed = [run.as_run() for run in records.trash.runs()]
            self.emergency = Emergency(root.budgets, disk, trashed)
        self.limits = Limits(root, self.now, scope.as_of, disk, self.warnings, self.emergency)

    def _measure_disk(self) -> Disk | None:
        """The filesystem, less what is already on its way out."""
        store, budgets = self.scanner.store, self.root.budgets
        if self._scope.outside or self._charges_loose or any(b.is_of_filesystem for b in budgets):
            self.summary.unclaimed = Unclaimed()
        if not (isinstance(store, IsFilesystem) and (budgets or self._scope.outside)):
            return None
        self._outside.disk = store.disk_usage()
        self._outside.elsewhere = self._outside.disk.less(self.records.hidden_runs())
        return self._outside.elsewhere

    def gauge(self) -> PressureGauge:
        root, trash = self.root, self.records.trash
        dated = ((run.as_run(), trash.until(run)) for run in trash.runs()) if trash else ()
        return PressureGauge(root.budgets, dated, root.trash_for, self.now, self._scope.emergency)

    async def measure_outside(self) -> OutsideRuns | None:
        """After `finish`: what is in no run, if that was asked for or fills the filesystem."""
        unclaimed, scanner = self.summary.unclaimed, self.scanner
        if not unclaimed or not (self._scope.outside or self.limits.blames_outside()):
            return None
        count = partial(scanner.count, uploads=False)
        await unclaimed.measure(scanner.store, count, self.records.hidden_runs(), self._outside)
        return self._outside

    def if_it_can_go(self, verdict: Verdict) -> Verdict:
        trash = self.records.trash
        return trash.admit(verdict, self.summary.problems) if trash else verdict

    async def judge_all(self, is_wanted: Callable[[Run], bool]) -> list[Verdict]:
        """The verdicts on the wanted runs, for a caller that acts on none."""
        found: list[Verdict] = []

        async def take(verdicts: list[Verdict]) -> None:
            found.extend(self.if_it_can_go(v) for v in verdicts if is_wanted(v.run))

        await take(self.records.waiting + self.records.unfinished())
        await self.scan(take)
        await self.finish(take)
        return found

    async def scan(self, deliver: Deliver) -> None:
        """Deliver each verdict, but those for which `max_per_sweep` has no room."""
        scope = self._scope

        def is_kept(run: Run) -> bool:
            return may_stop_listing(run, self.root, self.now, scope.as_of)

        async def take(runs: list[Run]) -> None:
            if self.warnings:
                await self.warnings.heed_roots_below(self.summary.with_warnings)
            whole = [run for run in runs if run.path not in self.records.remains]
            await deliver(await self._judge(whole))

        def is_mine(folder: str) -> bool:
            return folder.startswith(under) and scope.includes(self.scanner.layout, folder[:-1])

        under = self._filter.folders() if self._filter else (scope.under,)
        if under:
            await self.scanner.scan(
                take,
                self.summary,
                None if scope.measure else is_kept,
                shard=scope.shard,
                under=under,
                as_of=scope.as_of,
            )
        if self.summary.reserved:
            known = self.records.trash.stored if self.records.trash else []
            await take(await runs_with_reserved_names(self.scanner, self.summary, is_mine, known))
        contenders = [run for group in self._contenders.values() for run in group]
        await deliver(await self._admit(await self._rank(contenders)))
        await deliver(self._limit(self.linked.settle(), set()))
        if self._filter:
            self.summary.passed_over = 0
            await deliver(self._filter.missing(listed_whole=not self.summary.problems))
        else:
            await deliver(await find_stranded(self.scanner, self.summary.hidden))
        if self._charges_loose and self.summary.unclaimed:
            await self.summary.unclaimed.measure_files(self.scanner.store, self.loose)
            self.limits.weigh_loose(self.loose.loose_by_owner)
        await self.release(deliver)

    async def release(self, deliver: Deliver) -> None:
        """Deliver the verdicts that waited for the limits, as far as there is room."""
        while True:
            for verdicts in in_parts(self.limits.release(), AT_A_TIME):
                await deliver(self.linked.pass_on(verdicts))
            await deliver(last := self.linked.release())
            if not (waiting := [verdict.run for verdict in last if not verdict.deletes]):
                return
            self.limits.refund(waiting)  # or they could crowd out the runs that they wait for

    async def finish(self, deliver: Deliver) -> None:
        for verdicts in in_parts(self.limits.defer_rest(), AT_A_TIME):
            await deliver(verdicts)
        self.saw_every_run = not (self.summary.problems or self._filter or self._scope.under)
        self.summary.problems += self.limits.problems()
        self.summary.problems += self.warnings.problems if self.warnings else []

    async def _judge(self, runs: list[Run]) -> list[Verdict]:
        self.unmatched.see(runs, self.now)
        self._outside.elsewhere = self._outside.elsewhere and self._outside.elsewhere.less(runs)
        if not self._ranks:
            return await self._admit(await self._rank(runs))

        def comes_whole(run: Run) -> bool:
            return bool(run.place.group) and run.place.group not in self.summary.divided

        whole, apart = list(filter(comes_whole, runs)), [r for r in runs if not comes_whole(r)]
        final = await self._admit(await self._rank(whole))
        for group in {run.place.group for run in apart}:
            apart += self._contenders.pop(group, ())
        ranking = rank(apart, self.root, self.now, self._scope.as_of)
        for run in (v.run for v in ranking.verdicts if may_be_outranked(v, ranking)):
            self._contenders.setdefault(run.place.group, []).append(run)
        outranked = [v for v in ranking.verdicts if not may_be_outranked(v, ranking)]
        return final + await self._admit(Ranking(outranked, set(), []))

    async def _rank(self, runs: list[Run]) -> Ranking:
        while (ranking := rank(runs, self.root, self.now, self._scope.as_of)).unsure:
            runs = await self.scanner.measure(runs, ranking.unsure)
        return ranking

    async def _admit(self, ranking: Ranking) -> list[Verdict]:
        verdicts = ranking.verdicts
        if self._filter:
            verdicts = self._filter.verdicts(verdicts, self.now)
        return self._limit(await self.linked.set_aside(verdicts, ranking.latest), ranking.latest)

    def _limit(self, verdicts: list[Verdict], spared: set[str]) -> list[Verdict]:
        return self.linked.pass_on(self.limits.admit(verdicts, spared))
