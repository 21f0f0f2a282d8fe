"""A wave that puts its runs in the trash. Their record is written before any of them goes."""

from collections.abc import Sequence
from dataclasses import replace

from reaper.deleter.context import DeletionContext
from reaper.deleter.spool import Spool
from reaper.deleter.wave import Wave
from reaper.errors import StoreError
from reaper.markers.inventory import MAX_INVENTORY_BYTES, Inventory
from reaper.markers.notice import current_notices
from reaper.markers.trash import TrashedRun, encode_record, inventory_key
from reaper.model.names import TRASH
from reaper.model.verdicts import Verdict
from reaper.stores.base import Guard, Store
from reaper.stores.entries import Entries
from reaper.stores.parts import CanRename, CanUndelete
from reaper.util.units import format_duration


async def lack_of_trash(store: Store, trash_for: float) -> str | None:
    """Why the store could not give a run back for that long. Raises StoreError."""
    if isinstance(store, CanRename):
        return None
    lasts = (await store.undelete_terms()).seconds if isinstance(store, CanUndelete) else 0
    if lasts >= trash_for:
        return None
    keeps = f"deleted objects for only {format_duration(lasts)}" if lasts else "no deleted objects"
    return (
        f"trash_for is set, but this store keeps {keeps}, so no run is deleted. Use an S3 or GCS "
        "bucket with versioning turned on, or remove trash_for and set warn_before instead"
    )


async def write_record(
    store: Store, runs: list[TrashedRun], inventory: Inventory, guard: Guard
) -> None:
    if not isinstance(store, CanRename):
        if len(objects := inventory.encode()) > MAX_INVENTORY_BYTES:
            raise StoreError("it has too many objects for the trash. Delete it by hand")
        await store.write(inventory_key(runs[0].record), objects, guard)
    await store.write(TRASH + runs[0].record, encode_record(runs), guard)


class Trashing(Wave):
    def __init__(self, shared: DeletionContext, verdicts: Sequence[Verdict], name: str) -> None:
        super().__init__(shared, verdicts, name)
        self._notice = replace(self._notice, trash=True)
        self._inventory = Inventory(only_counts=isinstance(self._store, CanRename))

    async def _five_steps(self, spool: Spool) -> None:
        await self._announce()
        await self._leave_remains()
        folders = await self._check_again(spool)
        if not self._ledger.pending:
            return
        runs = await self._write_record()
        if isinstance(self._store, CanRename):
            await self._rename(self._store, runs)
        else:
            await self._commit()
            await self._verify(await self._erase(spool, folders))

    async def _leave_remains(self) -> None:
        """What another deletion has left of a run must not get a record, as if it were all."""
        if not isinstance(self._store, CanRename):
            others = await current_notices(self._store, but_of=self._shared.audit.sweep_id)
            begun = {run.path for n in others if n.state == "deleting" for run in n.runs}
            self._give_way(begun & self._ledger.pending.keys())

    def _collect(self, spool: Spool, folder: str, entries: Entries) -> None:
        spool.add(folder, entries)
        self._inventory.add(folder, entries)

    async def _write_record(self) -> list[TrashedRun]:
        store, name, trash_for = self._store, self._notice.name, self._shared.root.trash_for or 0
        if lack := await lack_of_trash(store, trash_for):  # versioning may have been turned off
            raise StoreError(lack)
        if self._lease.is_unseen:
            raise StoreError(
                "the root has no room for a record of the trash. Free some with "
                "`reaper trash --empty`, or sweep once without trash_for"
            )
        now = store.clock.time()
        runs = [
            TrashedRun(
                name,
                verdict.run.path,
                verdict.run.place.context,
                verdict.run.newest,
                self._inventory.files[verdict.run.place.folder],
                verdict.run.objects,
                verdict.run.bytes,
                verdict.run.space,
                verdict.run.owner and verdict.run.owner[:256],
                verdict.state,
                trashed_at=now,
                until=now + trash_for,
                directories=verdict.run.directories,
            )
            for verdict in self._ledger.pending.values()
        ]
        await write_record(store, runs, self._inventory, self._lease.check)
        return runs

    async def _rename(self, store: CanRename, runs: list[TrashedRun]) -> None:
        """A rename leaves nothing to finish, so the notice needs no second state."""
        self._ledger.begin()
        homes = {run.path + "/": run.hidden() for run in runs}
        refused = await store.rename(homes, self._lease.check)
        # A rename that is sent twice, as NFS may do, can fail although the first took effect.
        tallies = await self._scanner.count([homes[folder] for folder in refused])
        for folder, home in homes.items():
            if folder not in refused or tallies[home].exists:
                self._ledger.settle(folder[:-1], "trashed")
            else:
                self._ledger.fail_untouched(folder[:-1], refused[folder])

    async def _leave_notice(self) -> None:
        """On disk it stays as it is, since a rename may still be on its way."""
        if not isinstance(self._store, CanRename):
            await super()._leave_notice()
