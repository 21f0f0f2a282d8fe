"""The trash on a bucket: the versions that its deletes leave, and a list of which they are."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from reaper.deleter.context import DeletionContext
from reaper.deleter.wave import Wave
from reaper.errors import Doubt, RestoreError
from reaper.model.verdicts import Verdict
from reaper.scanner.recount import count
from reaper.stores.base import Guard, Store
from reaper.stores.parts import CanUndelete, UndeleteTerms
from reaper.trash.base import Trash, refusal
from reaper.trash.records import Record, TrashedRun, read_record
from reaper.trash.restore_steps import is_stamped, restoring_pins
from reaper.trash.versions.from_audit import record_from_audit
from reaper.trash.versions.inventory import Inventory, read_inventory, restored_key
from reaper.trash.versions.restoring import Undelete
from reaper.trash.versions.waves import DeleteCurrent, DiscardVersions
from reaper.trash.waves import Due
from reaper.util.units import format_duration

INVENTORIES = 32  # that are kept for the next restore


class Versions(Trash):
    shares_keys = True
    waves_at_once = 4  # each holds many versions in memory
    store: CanUndelete

    def __init__(self, store: CanUndelete) -> None:
        super().__init__(store)
        self._terms = UndeleteTerms(0)
        self._inventories: dict[str, Inventory] = {}

    async def lack(self, trash_for: float) -> str | None:
        terms = self._terms = await self.store.undelete_terms()
        if not terms.seconds:
            return await super().lack(trash_for)
        if terms.seconds < trash_for:
            period = format_duration(terms.seconds)
            return refusal(f"this store keeps deleted objects for only {period}")
        if self.excludes(""):
            return refusal("the bucket excludes this root from versioning")
        return terms.obstacle and refusal(terms.obstacle)

    def excludes(self, key: str) -> bool:
        return bool((pattern := self._terms.excluded) and pattern.match(self.store.prefix + key))

    async def unversioned(self, folder: str) -> str | None:
        """A key in the folder that a delete would neither take out of listings nor leave readable:
        on SeaweedFS, a folder marker or an object from before versioning."""
        versions = await self.store.versions(folder) if self._terms.needs_version_ids else ()
        return next((version.entry.key for version in versions if version.id == "null"), None)

    def trashing(self, shared: DeletionContext, verdicts: Sequence[Verdict], name: str) -> Wave:
        return DeleteCurrent(self, shared, verdicts, name)

    async def take_back(self, record: str, path: str, guard: Guard) -> bool:
        with suppress(RestoreError, Doubt):
            for run in await read_record(self.store, record):
                if run.path == path:
                    undelete = await self._undelete(run, self.store.inside(run.folder))
                    await replace(undelete, guard=guard).take_back()
                    return True
        return False

    async def present(self, records: list[Record], under: str = "") -> list[Record]:
        restored = {key for record in records for key in record.companions}

        def is_there(run: TrashedRun) -> bool:
            return run.folder.startswith(under) and restored_key(run) not in restored

        return [replace(record, runs=list(filter(is_there, record.runs))) for record in records]

    async def in_place(self, runs: Sequence[TrashedRun]) -> set[TrashedRun]:
        """A sweep may be cut off just after its record, and a restore may not be let note it."""
        tallies = await count(self.store, sorted({run.folder for run in runs}), afresh=False)

        async def is_in_place(run: TrashedRun) -> bool:
            tally = tallies[run.folder]
            never_went = tally.objects == run.objects and abs(tally.newest - run.newest) < 1e-5
            return never_went or (tally.exists and await self.is_back(run))

        return {run for run in runs if await is_in_place(run)}

    async def contains(self, run: TrashedRun, companions: Sequence[str] = ()) -> bool:
        is_restored = restored_key(run) in companions
        return not is_restored or bool(await restoring_pins(self.store.inside(run.folder)))

    @classmethod
    def emptying(cls, due: Due, shared: DeletionContext, name: str) -> Wave:
        return DiscardVersions(shared, due, name)

    async def is_back(self, run: TrashedRun) -> bool:
        return await is_stamped(self.store.inside(run.folder), run)

    async def restore(self, run: TrashedRun, home: Store) -> None:
        await (await self._undelete(run, home)).restore()

    async def _undelete(self, run: TrashedRun, home: Store) -> Undelete:
        kept = self._inventories
        inventory = kept.pop(run.record, None) or await read_inventory(self.store, run.record)
        if inventory is None:
            raise RestoreError("the list of its objects is gone from the trash")
        kept[run.record] = inventory
        if len(kept) > INVENTORIES:
            del kept[next(iter(kept))]
        return Undelete(self.store, run, inventory.objects(run), home)

    async def without_record(
        self, log: str, options: Mapping[str, Any]
    ) -> tuple[Store, TrashedRun]:
        if found := await record_from_audit(self.store, log, options):
            return found
        raise RestoreError(
            f"it is not in the trash, and the audit log {log} has no deletion of it. "
            "Check the URL, or name the sweep's log with --audit-log or --config"
        )
