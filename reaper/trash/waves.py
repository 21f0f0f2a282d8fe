"""The deleter's waves that fill and empty a trash, as far as they are alike on every store."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from reaper.deleter.context import DeletionContext
from reaper.deleter.links import unless_linked_now
from reaper.deleter.siblings import remove_siblings
from reaper.deleter.spool import Spool
from reaper.deleter.wave import Wave
from reaper.model.runs import Place
from reaper.model.verdicts import Verdict
from reaper.policy.trash import not_yet_due, still_emptied
from reaper.scanner.scan import Scanner
from reaper.stores.entries import Entries
from reaper.trash.records import Record, TrashedRun, digest
from reaper.trash.restore_steps import is_content


class Trashing(Wave):
    """The record of its runs is written before any of them goes."""

    def __init__(self, shared: DeletionContext, verdicts: Sequence[Verdict], name: str) -> None:
        super().__init__(shared, verdicts, name)
        self._notice = replace(self._notice, trash=True)
        self._files: Counter[str] = Counter()  # by folder

    def _collect(self, spool: Spool, folder: str, entries: Entries) -> None:
        super()._collect(spool, folder, entries)
        if entries.kind == "object":
            self._files[folder] += sum(map(is_content, entries.keys))

    def _rows(self) -> list[TrashedRun]:
        name, now = self._notice.name, self._store.clock.time()
        return [
            TrashedRun(
                name,
                digest(name, path),
                path,
                self._files[path + "/"],
                trashed_at=now,
                until=now + (self._shared.root.trash_for or 0),
                context=verdict.run.place.context,
                newest=verdict.run.newest,
                objects=verdict.run.objects,
                bytes=verdict.run.bytes,
                space=verdict.run.space,
                owner=verdict.run.owner and verdict.run.owner[:256],
                state=verdict.state,
                directories=verdict.run.directories,
                kind=verdict.run.kind,
            )
            for path, verdict in self._ledger.pending.items()
        ]


@dataclass
class Due:
    record: Record
    verdicts: list[Verdict]  # on those of its runs that are to go
    grace: float  # for which a run must have lain untouched; 0 if it is emptied early


async def unless_protected(
    scanner: Scanner, verdicts: list[Verdict], *, shares_keys: bool
) -> list[Verdict]:
    """The verdicts on due runs, given what is at the places that they came from."""
    dates = {verdict.run.path: verdict.run.newest for verdict in verdicts}
    # A whole context that is not there would be taken for a user's own directory.
    origins = [replace(verdict.run.place, lacks=()) for verdict in verdicts]
    places = await scanner.rescan(origins, uploads=False, dates=dates)
    fresh = [
        still_emptied(verdict, place, scanner.store.clock.now(), shares_keys=shares_keys)
        for verdict, place in zip(verdicts, places, strict=True)
    ]
    return await unless_linked_now(scanner, fresh)


class Emptying(Wave, ABC):
    """Deletes for good some runs of one record.

    Its notice stays `checking`. A restore writes its marker and then looks for notices, so either
    this wave sees the marker, or the restore sees the notice and fails. If the wave is cut off, the
    record still names the runs, and a later one goes on.
    """

    shares_keys: bool

    def __init__(self, shared: DeletionContext, due: Due, name: str) -> None:
        super().__init__(shared, due.verdicts, name)
        self._due, self._runs = due, {run.path: run for run in due.record.runs}

    async def _five_steps(self, spool: Spool) -> None:
        await self._announce()
        await self._spare_protected()
        await self._empty()
        if self._due.record.is_own:
            await self._update_record()
        rows = (self._runs[r.path] for r in self._ledger.results if r.outcome == "deleted")
        gone = [run.as_run(Place(run.path, kind=run.kind)) for run in rows]
        await remove_siblings(self._shared, gone, self._lease.check)
        await self._tidy()

    async def _tidy(self) -> None:
        """Remove what else the emptied runs leave around them."""

    @abstractmethod
    async def _empty(self) -> None:
        """Settle each pending run."""

    def _pending(self) -> list[TrashedRun]:
        return [self._runs[path] for path in self._ledger.pending]

    async def _spare_protected(self) -> None:
        verdicts = list(self._ledger.pending.values())
        for fresh in await unless_protected(self._scanner, verdicts, shares_keys=self.shares_keys):
            if not fresh.deletes:
                self._ledger.keep(fresh)
        # Only the notice shows the clock of a network filesystem, which may be behind.
        for run in self._pending():
            self._spare_if_recent(run, run.trashed_at)

    def _spare_if_recent(self, run: TrashedRun, when: float) -> bool:
        """Whatever happened to a run in the trash starts its time there again."""
        until = when + self._due.grace
        if spared := bool(self._due.grace) and self._store.clock.time() < until:
            self._ledger.keep(not_yet_due(self._ledger.pending[run.path], until))
        return spared

    async def _leave_notice(self) -> None:
        """It stays as it is. A delete may still be on its way, so no restore may begin."""

    async def _update_record(self) -> None:
        results, record = self._ledger.results, self._due.record
        if done := {
            r.path for r in results if r.outcome == "deleted" or r.verdict.reason == "gone"
        }:
            rest = replace(record, runs=[run for run in record.runs if run.path not in done])
            await (rest.write if rest.runs else rest.remove)(self._store, self._lease.check)
