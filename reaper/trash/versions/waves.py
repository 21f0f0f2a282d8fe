"""A run goes to the trash by plain deletes, and leaves it for good with its old versions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from reaper.deleter.context import DeletionContext
from reaper.deleter.spool import Spool
from reaper.errors import Denied, Doubt, StoreError
from reaper.markers.notice import current_notices
from reaper.model.verdicts import Verdict
from reaper.policy.trash import left_trash, without_trash
from reaper.stores.entries import Entries
from reaper.stores.parts import CanUndelete, Version
from reaper.trash.base import excluded
from reaper.trash.records import TrashedRun
from reaper.trash.versions.histories import AT_A_TIME, History, histories
from reaper.trash.versions.inventory import Inventory, NewInventory, read_inventory
from reaper.trash.waves import Emptying, Trashing
from reaper.util.tasks import each

if TYPE_CHECKING:
    from reaper.trash.versions import Versions

CLOCK_SLACK = 2  # seconds, since a bucket tells its time only to the second


class DeleteCurrent(Trashing):
    def __init__(
        self, trash: "Versions", shared: DeletionContext, verdicts: Sequence[Verdict], name: str
    ) -> None:
        super().__init__(shared, verdicts, name)
        self._trash, self._inventory = trash, NewInventory()
        self._excluded: dict[str, str] = {}  # a key of each folder

    async def _announce(self) -> None:
        await super()._announce()
        await self._leave_remains()
        # Versioning may have been changed since the scan.
        if lack := await self._trash.lack(self._shared.root.trash_for or 0):
            raise StoreError(lack)

    async def _leave_remains(self) -> None:
        """What another deletion has left of a run must not get a record, as if it were all."""
        others = await current_notices(self._store, but_of=self._shared.audit.sweep_id)
        begun = {run.path for n in others if n.state == "deleting" for run in n.runs}
        self._give_way(begun & self._ledger.pending.keys())

    def _collect(self, spool: Spool, folder: str, entries: Entries) -> None:
        super()._collect(spool, folder, entries)
        if entries.kind == "object":
            self._inventory.add(folder, entries)
            if key := next(filter(self._trash.excludes, entries.keys), None):
                self._excluded[folder] = key

    async def _delete(self, spool: Spool, folders: dict[str, str]) -> None:
        unversioned = await each(self._trash.unversioned, folders, 32)
        for folder, key in zip(list(folders), unversioned, strict=True):
            if key := self._excluded.get(folder, key):
                self._ledger.keep(without_trash(self._ledger.pending[folders.pop(folder)]))
                self._shared.problems.append(excluded(key))
        if folders:
            await self._inventory.write(self._store, self._rows(), self._lease.check)
            await super()._delete(spool, folders)


class DiscardVersions(Emptying):
    shares_keys = True
    _store: CanUndelete

    async def _announce(self) -> None:
        try:
            await super()._announce()
        except Denied as error:
            raise StoreError(f"{error}. On a bucket, only who may sweep can empty a run") from None

    async def _empty(self) -> None:
        if not (runs := self._pending()):
            return
        inventory = await read_inventory(self._store, self._due.record.name)

        async def empty(run: TrashedRun) -> None:
            try:
                await self._discard(run, inventory)
            except Doubt as error:
                if isinstance(error, Denied):  # so no delete is still on its way
                    self._ledger.begun.discard(run.path)
                self._ledger.settle(run.path, "failed", str(error))

        largest = max(1, *(run.files for run in runs))
        await each(empty, runs, min(32, AT_A_TIME // largest + 1))

    async def _discard(self, run: TrashedRun, inventory: Inventory | None) -> None:
        store, ledger = self._store, self._ledger
        if inventory is None:
            return ledger.keep(left_trash(ledger.pending[run.path]))
        objects, versions = inventory.objects(run), await store.versions(run.folder)
        count, removed = 0, 0.0
        async for some in histories(objects, versions):
            for history in some:
                if (own := history.own()) and own.removed is not None:
                    count, removed = count + 1, max(removed, own.removed)
                elif own and not history.is_folder:
                    return ledger.keep(left_trash(ledger.pending[run.path]))
        # A run that came back and went again has the same versions, under a later record.
        if removed > run.trashed_at + CLOCK_SLACK and self._spare_if_recent(run, removed):
            return None
        before = max(run.trashed_at - CLOCK_SLACK, run.newest) if count else 0
        ledger.begun.add(run.path)
        if count < len(versions):
            async for some in histories(objects, versions):
                earlier = [version for history in some for version in _earlier(history, before)]
                await store.discard(earlier, self._lease.check)
        async for some in histories(objects, versions):
            old = [v for v in map(History.own, some) if v and v.removed is not None]
            await store.discard(old, self._lease.check)
            self._shared.advance(len(old))
        return ledger.settle(run.path, "deleted")


def _earlier(history: History, before: float) -> list[Version]:
    """Such as earlier states of a manifest. Removing a marker would bring them back."""
    own = history.own()
    old = (v for v in history.versions if v.removed is not None and v is not own)
    return [version for version in old if version.entry.time <= before or not version.id]
