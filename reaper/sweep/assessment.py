"""Scans one root, and gives out its verdicts as each becomes final. It only reads."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from reaper.config.settings import Root
from reaper.deleter.emptying import DueRecord
from reaper.deleter.recovery import LapsedNotices, find_lapsed, find_stranded
from reaper.deleter.trashing import lack_of_trash
from reaper.errors import NoRoom
from reaper.model.names import OWN_FOLDERS
from reaper.model.runs import Run
from reaper.model.space import Disk, Outside
from reaper.model.verdicts import Verdict
from reaper.policy.judge import may_stop_listing
from reaper.policy.limits import Limits
from reaper.policy.ranking import Ranking, may_be_outranked, rank
from reaper.policy.trash import without_trash
from reaper.policy.unmatched import UnmatchedRules
from reaper.scanner.scan import Scanner, ScanSummary
from reaper.scanner.unclaimed import Unclaimed
from reaper.stores.parts import IsFilesystem
from reaper.sweep.reserved_names import find_squatters
from reaper.sweep.scope import Scope
from reaper.trash.contents import Trash, read_trash
from reaper.util.tasks import in_parts
from reaper.warnings.records import WarningRecords

Deliver = Callable[[list[Verdict]], Awaitable[None]]
AT_A_TIME = 1000  # verdicts that waited for the end of the scan


class Assessment:
    """Call `begin`, `scan` and `finish` in turn."""

    def __init__(self, root: Root, scanner: Scanner, scope: Scope) -> None:
        self.root, self.summary, self.lapsed = root, ScanSummary(), LapsedNotices()
        # Fixed before the listing, so that a heartbeat is not stale only because the scan was long.
        self.now = scanner.store.clock.now()
        self.unmatched = UnmatchedRules(root)
        wait = root.warn_before
        self.warnings = None if wait is None else WarningRecords(scanner.store, wait)
        self.saw_every_run = False  # of its shard
        self.trash: Trash | None = None  # None if it is not looked into
        self.taken_folders: list[str] = []  # Reaper's own, which a user made first
        self._lacks_trash = False
        self._scanner, self._scope = scanner, scope
        self._filter = scope.filters.get(root.location)
        self._unfinished: set[str] = set()
        self._outside = Outside()
        self._hidden: list[Run] = []  # on disk: in the trash, or partly deleted
        # Runs without a context are ranked against all the others, so the newest wait for the end.
        # So do those of a context that comes in several batches.
        self._ranks = any(rule.keep_last for rule in root.rules)
        self._contenders: dict[str, list[Run]] = {}  # by group

    async def begin(self, sweep_id: str | None = None) -> list[Verdict]:
        """Find the deletions that were cut off. Returns the verdicts on those that must wait.

        Given a `sweep_id`, it may write a probe among the notices.
        """
        store = self._scanner.store
        if sweep_id and self.root.max_hold is not None and isinstance(store, IsFilesystem):
            with suppress(NoRoom):
                self.taken_folders = await store.reserve(OWN_FOLDERS)
        lapsed = await find_lapsed(self._scanner, self._is_mine, sweep_id)
        await self._look_into_trash(sweep_id)
        self.summary.problems += lapsed.problems
        remains = {v.run.path: v for old in lapsed.unfinished for v in old.verdicts}
        self._unfinished = set(remains)
        disk = self._measure_disk([v.run for v in remains.values() if v.deletes])
        if self.warnings:
            await self.warnings.read(any_author=self._scope.only_looks)
        warnings = self.warnings.standing if self.warnings else None
        self.limits = Limits(self.root, self.now, self._scope.as_of, disk, warnings)
        waiting: list[Verdict] = []
        if self._filter:
            lapsed.unfinished, waiting = self._filter.deletions(lapsed.unfinished)
            lapsed.litter = []
        for old in lapsed.unfinished:
            if any(verdict.deletes for verdict in old.verdicts):
                self.lapsed.unfinished.append(old)
            else:
                waiting += old.verdicts
        self.lapsed = replace(lapsed, unfinished=self.lapsed.unfinished)
        return waiting

    def _measure_disk(self, remains: list[Run]) -> Disk | None:
        """The filesystem, less what is already on its way out."""
        store, budgets = self._scanner.store, self.root.budgets
        if self._scope.outside or any(budget.is_of_filesystem for budget in budgets):
            self.summary.unclaimed = Unclaimed()
        if not (isinstance(store, IsFilesystem) and (budgets or self._scope.outside)):
            return None
        trashed = [run.as_run() for run in self.trash.runs()] if self.trash else []
        self._outside.disk, self._hidden = store.disk_usage(), remains + trashed
        self._outside.elsewhere = self._outside.disk.less(self._hidden)
        return self._outside.elsewhere

    async def measure_outside(self) -> Outside | None:
        """After `finish`: what is in no run, if that was asked for or fills the filesystem."""
        unclaimed, scanner = self.summary.unclaimed, self._scanner
        if not unclaimed or not (self._scope.outside or self.limits.blames_outside()):
            return None
        count = partial(scanner.count, uploads=False)
        await unclaimed.measure(scanner.store, count, self._hidden, self._outside)
        return self._outside

    def _is_mine(self, path: str) -> bool:
        return not self._scope.shard or self._scope.shard.owns(self._scanner.layout, path)

    async def _look_into_trash(self, sweep_id: str | None) -> None:
        store, trash_for = self._scanner.store, self.root.trash_for
        if trash_for and (lack := await lack_of_trash(store, trash_for)):
            self.summary.problems.append(lack)
            self._lacks_trash = True
        if trash_for or (self._scope.only_looks and not self._scope.under):
            self.trash = await read_trash(store, self._is_mine, sweep_id)
            self.summary.problems += self.trash.problems if trash_for else []

    def due_in_trash(self) -> list[DueRecord]:
        """A plan names none of the trash, and a survey is about the runs in place."""
        if not self.trash or self._filter or self._scope.only_looks:
            return []
        return self.trash.due(self.root, self._scope.as_of or self.now)

    def if_it_can_go(self, verdict: Verdict) -> Verdict:
        return without_trash(verdict) if self._lacks_trash else verdict

    async def scan(self, deliver: Deliver) -> None:
        """Deliver each verdict, but those for which `max_per_sweep` has no room."""
        scope = self._scope

        def is_kept(run: Run) -> bool:
            return may_stop_listing(run, self.root, self.now, scope.as_of)

        async def take(runs: list[Run]) -> None:
            await deliver(await self._judge([r for r in runs if r.path not in self._unfinished]))

        under = self._filter.folders() if self._filter else (scope.under,)
        if under:
            await self._scanner.scan(
                take,
                self.summary,
                None if scope.measure else is_kept,
                shard=scope.shard,
                under=under,
            )
        if self.summary.reserved:
            await take(
                await find_squatters(
                    self._scanner,
                    self.summary,
                    lambda folder: folder.startswith(under) and self._is_mine(folder[:-1]),
                )
            )
        contenders = [run for group in self._contenders.values() for run in group]
        await deliver(self._admit(await self._rank(contenders)))
        if self._filter:
            self.summary.passed_over = 0
            await deliver(self._filter.missing(listed_whole=not self.summary.problems))
        else:
            await deliver(await find_stranded(self._scanner, self.summary.hidden))
        await self.release(deliver)

    async def release(self, deliver: Deliver) -> None:
        """Deliver the verdicts that waited for the limits, as far as there is room."""
        for verdicts in in_parts(self.limits.release(), AT_A_TIME):
            await deliver(verdicts)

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
            return self._admit(await self._rank(runs))

        def comes_whole(run: Run) -> bool:
            return bool(run.place.group) and run.place.group not in self.summary.divided

        whole, apart = list(filter(comes_whole, runs)), [r for r in runs if not comes_whole(r)]
        final = self._admit(await self._rank(whole))
        for group in {run.place.group for run in apart}:
            apart += self._contenders.pop(group, ())
        ranking = rank(apart, self.root, self.now, self._scope.as_of)
        for run in (v.run for v in ranking.verdicts if may_be_outranked(v, ranking)):
            self._contenders.setdefault(run.place.group, []).append(run)
        outranked = [v for v in ranking.verdicts if not may_be_outranked(v, ranking)]
        return final + self._admit(Ranking(outranked, set(), []))

    async def _rank(self, runs: list[Run]) -> Ranking:
        while (ranking := rank(runs, self.root, self.now, self._scope.as_of)).unsure:
            runs = await self._scanner.measure(runs, ranking.unsure)
        return ranking

    def _admit(self, ranking: Ranking) -> list[Verdict]:
        verdicts = ranking.verdicts
        if self._filter:
            verdicts = self._filter.verdicts(verdicts, self.now)
        return self.limits.admit(verdicts, ranking.latest)
