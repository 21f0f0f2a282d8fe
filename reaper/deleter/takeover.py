"""A wave that finishes the deletion which another sweep began."""

from dataclasses import replace

from reaper.deleter.context import DeletionContext
from reaper.deleter.fallback_notices import read_own_notice
from reaper.deleter.hiding import give_back, put_back
from reaper.deleter.recovery import UnfinishedDeletion
from reaper.deleter.remains import find_remains
from reaper.deleter.spool import Spool
from reaper.deleter.wave import Wave
from reaper.policy.reconfirm import never_begun, still_unfinished
from reaper.stores.spare import remove_from_both


class Takeover(Wave):
    def __init__(self, shared: DeletionContext, old: UnfinishedDeletion, name: str) -> None:
        super().__init__(shared, old.verdicts, old.notice.successor(name))
        self._notice = replace(old.notice, name=self._notice.name, state="checking", ended=False)
        self._old_key = old.notice.key
        self._took_over = False

    def _give_way(self, paths: set[str]) -> None:
        """A notice is taken over whole or not at all."""
        if paths == self._ledger.pending.keys():
            super()._give_way(paths)

    async def _check_again(self, spool: Spool) -> dict[str, str]:
        """Step 2, in which no pin saves a run that has lost something."""
        ledger = self._ledger
        if not ledger.pending:
            return {}
        if await read_own_notice(self._store, self._old_key) is None:
            super()._give_way(set(ledger.pending))
            return {}
        self._took_over = True
        ledger.begin()
        places = [verdict.run.place for verdict in ledger.pending.values()]
        runs = await self._scanner.rescan(places, uploads=False)
        remains = await find_remains(self._scanner, self._notice, spool.add)
        for left, run in zip(remains, runs, strict=True):
            verdict = ledger.pending[left.path] = still_unfinished(ledger.pending[left.path], run)
            if not verdict.deletes:
                ledger.keep(verdict)
                ledger.begun.add(left.path)  # so the new notice goes on naming it
            elif left.doubt:
                ledger.settle(left.path, "failed", left.doubt)
            elif left.is_untouched:
                ledger.keep(never_begun(verdict))
            elif self._notice.unseen and left.is_hidden_whole:
                kept = never_begun(verdict)
                await put_back(self._scanner, left.folder, kept, ledger, self._lease.check)
            elif left.is_damaged:
                await give_back(self._store, left, ledger, self._lease.check)
        return {left.folder: left.path for left in remains if left.path in ledger.pending}

    async def _hide(self, folders: dict[str, str]) -> dict[str, str]:
        """Only what the first sweep hid may go."""
        return {folder: folder for folder in folders}

    async def _withdraw(self) -> None:
        if self._took_over:
            await remove_from_both(self._store, [self._old_key])
        await super()._withdraw()
