"""Empties runs from the trash when a person asks, due or not. A pin or a pause still counts."""

import asyncio
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import replace

from reaper.audit.log import AuditLog
from reaper.deleter.context import DeletionContext
from reaper.deleter.recovery import LapsedNotices
from reaper.deleter.rivals import Rivals
from reaper.deleter.waves import Deleter, open_deleter
from reaper.errors import ReaperError
from reaper.model.reports import RootReport
from reaper.model.results import RunResult
from reaper.sweep.opening import RootCache, open_scanner
from reaper.sweep.scope import Scope
from reaper.trash.contents import read_contents
from reaper.trash.listing import Listed
from reaper.trash.records import Record, TrashedRun
from reaper.trash.restore_steps import require_no_notice
from reaper.trash.stage import TrashStage
from reaper.trash.stores import trash_of


async def empty_trash(listed: Listed, audit: AuditLog) -> RootReport:
    """Delete for good what was listed, and nothing that has come since."""
    results: list[RunResult] = []
    report = RootReport(listed.root.location, results=results, problems=list(listed.problems))
    try:
        if listed.runs() or not (listed.problems or listed.is_named):
            await _Emptier(listed, audit, report, results).run()
    except ReaperError as error:
        report.problems.append(str(error))
    results.sort(key=lambda result: result.path)
    return report


class _Emptier:
    def __init__(
        self, listed: Listed, audit: AuditLog, report: RootReport, results: list[RunResult]
    ) -> None:
        self._listed, self._audit, self._report, self._results = listed, audit, report, results

    async def run(self) -> None:
        listed, rest = self._listed, set(self._listed.runs())
        if any(record.is_own for record in listed.records) or not listed.is_named:
            rest -= await self._as_sweeper(rest)
        if listed.is_named and not listed.kind.shares_keys:
            for run in sorted(rest, key=lambda run: run.path):
                await self._as_owner(run)
        elif rest:
            self._report.problems.append(
                f"{len(rest):,} of its runs stay: another user's sweep put them there, one is "
                "still at work on them, or an earlier run in the trash lies in the same place. "
                "Empty the trash as the user who sweeps. On disk, an owner can name their runs"
            )

    async def _as_sweeper(self, runs: Collection[TrashedRun]) -> set[TrashedRun]:
        """Returns those that this user's own records let it deal with."""
        async with self._open() as (contents, deleter):
            await contents.trash.store.identify(may_write=True)
            await read_contents(contents, contents.trash)
            self._report.problems += (
                p for p in contents.problems if p not in self._listed.problems
            )
            await contents.empty(deleter, due := contents.select(runs))
        paths = {(one.record.name, verdict.run.path) for one in due for verdict in one.verdicts}
        return {run for run in runs if (run.record, run.path) in paths}

    async def _as_owner(self, run: TrashedRun) -> None:
        """The user named it, so it needs no record: the filesystem says whether they may."""
        records = [Record("", [run := replace(run, record="")], is_own=False)]
        async with self._open() as (contents, deleter):
            contents.kind, contents.records, contents.settled = self._listed.kind, records, records
            await require_no_notice(contents.trash.store, run)
            await contents.empty(deleter, contents.select([run]))

    @asynccontextmanager
    async def _open(self) -> AsyncIterator[tuple[TrashStage, Deleter]]:
        root, report = self._listed.root, self._report

        def record(result: RunResult) -> None:
            report.totals.add(result)
            self._results.append(result)

        async with open_scanner(root, RootCache(root), Scope()) as scanner:
            report.now = (store := scanner.store).clock.now()
            rivals = Rivals(store, self._audit.sweep_id, "")
            shared = DeletionContext(
                root,
                scanner,
                self._audit,
                lambda objects: None,
                record,
                report.problems,
                rivals,
                trash_of(store),
            )
            async with open_deleter(shared, LapsedNotices(), asyncio.Event()) as deleter:
                yield TrashStage(root, scanner), deleter
