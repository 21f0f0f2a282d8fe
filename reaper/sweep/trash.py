"""A root's trash by itself: what `reaper trash` lists, and empties when asked."""

import asyncio
from dataclasses import dataclass
from typing import Any

from reaper.audit.log import AuditLog
from reaper.config.settings import Root
from reaper.deleter.context import DeletionContext
from reaper.deleter.recovery import LapsedNotices
from reaper.deleter.restoring import is_back
from reaper.deleter.rivals import Rivals
from reaper.deleter.waves import open_deleter
from reaper.errors import ReaperError, StoreError
from reaper.markers.trash import TrashedRun
from reaper.model.reports import RootReport
from reaper.model.results import RunResult
from reaper.policy.trash import due_time
from reaper.scanner.scan import Scanner
from reaper.stores.parts import CanRename
from reaper.sweep.opening import RootCache, open_scanner
from reaper.sweep.scope import Scope
from reaper.trash.contents import Trash, read_trash
from reaper.util.units import format_time
from reaper.util.urls import join, scheme_of


@dataclass
class Contents:
    root: Root
    trash: Trash

    def runs(self) -> list[TrashedRun]:
        return sorted(self.trash.runs(), key=lambda run: (run.path, run.trashed_at))

    def until(self, run: TrashedRun) -> float | None:
        return due_time(run.trashed_at, run.until, self.root.trash_for)

    def record(self, run: TrashedRun) -> dict[str, Any]:
        root, until = self.root.location, self.until(run)
        where = {"root": root, **run.describe(), "url": join(root, run.path)}
        return where | {"until": until and format_time(until)}


async def list_trash(root: Root, sweep_id: str | None = None) -> Contents:
    """It only reads, unless it is given the id of a sweep that is to empty the trash."""
    try:
        async with open_scanner(root, RootCache(root), Scope()) as scanner:
            if not scheme_of(root.url) and not await scanner.store.exists():
                raise StoreError("the directory does not exist. Check the path")
            trash = await read_trash(scanner.store, sweep_id=sweep_id)
            await drop_those_in_place(scanner, trash)
    except ReaperError as error:
        trash = Trash(problems=[str(error)])
    return Contents(root, trash)


async def drop_those_in_place(scanner: Scanner, trash: Trash) -> None:
    """A sweep may be cut off just after its record, and a restore may not be allowed to note it."""
    if isinstance(scanner.store, CanRename):
        return
    tallies = await scanner.count(sorted({run.path + "/" for run in trash.runs()}), uploads=False)

    async def is_in_place(run: TrashedRun) -> bool:
        tally = tallies[run.path + "/"]
        never_went = tally.objects == run.objects and abs(tally.newest - run.newest) < 1e-5
        return never_went or (tally.exists and await is_back(scanner.store, run))

    for record in trash.records:
        record.runs = [run for run in record.runs if not await is_in_place(run)]


async def empty_trash(contents: Contents, audit: AuditLog) -> RootReport:
    """Delete for good what was listed, due or not. A pin or a pause still holds."""
    root, trash, results = contents.root, contents.trash, list[RunResult]()
    report = RootReport(root.location, results=results, problems=list(trash.problems))
    if stuck := sum(len(r.runs) for r in trash.records if r not in trash.settled):
        report.problems.append(
            f"{stuck:,} of its runs stay: another user's sweep put them there, or one is still at "
            "work on them. Empty the trash as the user who sweeps"
        )

    def record(result: RunResult) -> None:
        report.totals.add(result)
        results.append(result)

    try:
        async with open_scanner(root, RootCache(root), Scope()) as scanner:
            report.now = scanner.store.clock.now()
            rivals = Rivals(scanner.store, audit.sweep_id, None)
            shared = DeletionContext(
                root, scanner, audit, lambda objects: None, record, report.problems, rivals
            )
            async with open_deleter(shared, LapsedNotices(), asyncio.Event()) as deleter:
                await deleter.empty(trash.due(root, None), trash.litter())
    except ReaperError as error:
        report.problems.append(str(error))
    results.sort(key=lambda result: result.path)
    return report
