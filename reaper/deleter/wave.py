"""Deletes one wave of runs under one notice, in the five steps of docs/architecture.md."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from reaper.deleter.context import DeletionContext
from reaper.deleter.copies import Copies
from reaper.deleter.erase import erase, find_obstacles
from reaper.deleter.hiding import check_hidden, hide
from reaper.deleter.lease import Lease
from reaper.deleter.ledger import Ledger
from reaper.deleter.links import unless_linked_now
from reaper.deleter.spool import Spool
from reaper.deleter.verify import verify
from reaper.errors import ReaperError, StoreError
from reaper.markers.notice import Notice, NoticeEntry
from reaper.model.results import run_record
from reaper.model.verdicts import Verdict
from reaper.policy.reconfirm import reconfirm, taken_over
from reaper.stores.entries import Entries
from reaper.util.tasks import to_its_end

WIND_UP_SECONDS = 3  # for the last writes of a wave that is told to stop


class Wave:
    def __init__(self, shared: DeletionContext, verdicts: Sequence[Verdict], name: str) -> None:
        self._shared, self._scanner, self._store = shared, shared.scanner, shared.scanner.store
        self._ledger = Ledger(verdicts)
        self._lease = Lease(self._store)
        entries = (NoticeEntry(v.run.path, v.run.place.context) for v in verdicts)
        self._notice = Notice(name, "checking", tuple(entries))
        self._copies = Copies(shared, self._notice)

    async def run(self) -> None:
        """Leaves a result for every run. Raises AuditError."""
        url, verdicts = self._shared.root.location, self._ledger.pending.values()
        try:
            await self._shared.audit.write("intent", (run_record(url, v) for v in verdicts))
        except BaseException:
            self._report()
            raise
        async with self._lease:
            try:
                with Spool() as spool:
                    await self._five_steps(spool)
            except (ReaperError, OSError) as error:
                self._ledger.fail_all(str(error))
            finally:
                self._report()
                await to_its_end(self._wind_up(), WIND_UP_SECONDS)

    async def _five_steps(self, spool: Spool) -> None:
        await self._announce()
        folders = await self._check_again(spool)
        if self._ledger.pending:
            await self._delete(spool, folders)

    async def _delete(self, spool: Spool, folders: dict[str, str]) -> None:
        await self._commit()
        unanswered = self._store.limiter.unanswered_deletes
        failures = await self._erase(spool, folders)
        # Half a run could be neither used nor restored. But no delete may still be on its way.
        if self._notice.trash and unanswered == self._store.limiter.unanswered_deletes:
            for path, why in failures.items():
                if await self._shared.trash.take_back(self._notice.stem, path, self._lease.check):
                    self._ledger.fail_untouched(path, why)
        await self._verify(failures)

    async def _announce(self) -> None:
        """Step 1: from here on, a new pin on one of the runs fails."""
        await self._lease.write(self._notice)
        self._give_way(await self._shared.rivals.claimed(self._notice))

    def _give_way(self, paths: set[str]) -> None:
        for path in sorted(paths):
            self._ledger.keep(taken_over(self._ledger.pending[path]))

    async def _check_again(self, spool: Spool) -> dict[str, str]:
        """Step 2: list the runs whole, spool their keys, and drop any that must stay.

        Returns the path of the run that each spooled folder belongs to.
        """
        await self._copies.write(self._ledger.pending, self._lease.check)
        verdicts = list(self._ledger.pending.values())
        runs = await self._scanner.rescan(
            [v.run.place for v in verdicts], partial(self._collect, spool)
        )
        now = self._store.clock.now()
        for verdict, run in zip(verdicts, runs, strict=True):
            if not (fresh := reconfirm(verdict, run, self._shared.root, now)).deletes:
                self._ledger.keep(fresh)
        entries = (NoticeEntry(r.path, r.place.context, r.newest, r.data_objects) for r in runs)
        self._notice = replace(self._notice, runs=tuple(entries))
        folders = {path + "/": path for path in self._ledger.pending}
        for folder, why in (await find_obstacles(self._store, spool, folders)).items():
            self._ledger.fail_untouched(folders.pop(folder), why)
        # Last, since the links in each run that has dropped out now count.
        for fresh in await unless_linked_now(self._scanner, list(self._ledger.pending.values())):
            if not fresh.deletes:
                self._ledger.keep(fresh)
                del folders[fresh.run.path + "/"]
        return folders

    def _collect(self, spool: Spool, folder: str, entries: Entries) -> None:
        spool.add(folder, entries)

    async def _commit(self) -> None:
        """Step 3: from here on, no pin saves the runs."""
        named = self._ledger.pending.keys() | self._ledger.begun
        await self._lease.write(self._notice.deleting(named))
        self._ledger.begin()

    async def _erase(self, spool: Spool, folders: dict[str, str]) -> dict[str, str]:
        """Step 4: hide the runs, and delete the spooled keys. Says why for each run that failed."""
        homes = await self._hide(folders)
        failed = await erase(self._store, spool, homes, self._lease.check, self._shared.advance)
        return {folders[folder]: why for folder, why in failed.items()}

    async def _hide(self, folders: dict[str, str]) -> dict[str, str]:
        """Returns where each folder is now, less those that could not be hidden."""
        homes = {folder: self._notice.hidden(path) for folder, path in folders.items()}
        unanswered = self._store.limiter.unanswered_deletes
        hidden = await hide(self._scanner, homes, self._ledger, self._lease.check)
        if not self._lease.is_unseen:
            return hidden
        going = await check_hidden(
            self._shared, self._notice, hidden, self._ledger, self._lease.check
        )
        if unanswered != self._store.limiter.unanswered_deletes:
            # A rename may yet hide a run that was given back, so the notice must go on naming it.
            self._ledger.begun.update(folders[folder] for folder in hidden.keys() - going)
        return going

    async def _verify(self, failures: dict[str, str]) -> None:
        """Step 5: list once more, and settle each run by what is left of it."""
        notice = self._notice.deleting(self._ledger.pending)
        await verify(self._shared, notice, failures, self._ledger, self._lease.check)

    def _report(self) -> None:
        self._ledger.close()
        for result in self._ledger.results:
            self._shared.record(result)

    async def _wind_up(self) -> None:
        """Record the outcomes, then leave a notice only for the runs that are not finished."""
        shared, results = self._shared, self._ledger.results
        await shared.audit.write("outcome", (r.record(shared.root.location) for r in results))
        try:
            if self._ledger.begun:
                await self._leave_notice()
            await self._withdraw()
            await self._copies.keep_only(self._ledger.begun, self._lease.check)
        except StoreError as error:
            shared.problems.append(f"cannot update the notice {self._notice.key}: {error}")

    async def _leave_notice(self) -> None:
        await self._lease.write(replace(self._notice.deleting(self._ledger.begun), ended=True))

    async def _withdraw(self) -> None:
        if not self._ledger.begun:
            await self._lease.withdraw()
