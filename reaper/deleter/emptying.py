"""A wave that deletes for good some runs of one record of the trash.

Its notice stays `checking`. A restore writes its marker and then looks for notices, so either this
wave sees the marker, or the restore sees the notice and fails. If the wave is cut off, the record
still names the runs, and a later one goes on.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from reaper.deleter.context import DeletionContext
from reaper.deleter.empty_contexts import tidy_up
from reaper.deleter.erase import erase
from reaper.deleter.links import unless_linked_now
from reaper.deleter.old_versions import match_versions
from reaper.deleter.spool import Spool
from reaper.deleter.wave import Wave
from reaper.errors import Denied, StoreError
from reaper.markers.inventory import read_inventory
from reaper.markers.trash import EMPTYING, TrashedRun, encode_record
from reaper.model.names import TRASH
from reaper.model.verdicts import Verdict
from reaper.policy.trash import left_trash, not_yet_due, still_emptied
from reaper.scanner.scan import Scanner
from reaper.stores.entries import Entry
from reaper.stores.parts import CanRename, CanUndelete
from reaper.util.tasks import each

CLOCK_SLACK = 2  # seconds, since a bucket tells its time only to the second


@dataclass
class DueRecord:
    runs: list[TrashedRun]  # those of the record that are still in the trash
    verdicts: list[Verdict]  # on those of them that are to go
    companions: list[str]  # the keys that go when the record does
    grace: float  # for which a run must have lain untouched; 0 under `trash --empty`


async def unless_protected(scanner: Scanner, verdicts: list[Verdict]) -> list[Verdict]:
    """The verdicts on due runs, given what is at the places that they came from."""
    dates = {verdict.run.path: verdict.run.newest for verdict in verdicts}
    # A whole context that is not there would be taken for a user's own directory.
    origins = [replace(verdict.run.place, lacks=()) for verdict in verdicts]
    places = await scanner.rescan(origins, uploads=False, dates=dates)
    now, on_bucket = scanner.store.clock.now(), isinstance(scanner.store, CanUndelete)
    fresh = [
        still_emptied(verdict, place, now, shares_keys=on_bucket)
        for verdict, place in zip(verdicts, places, strict=True)
    ]
    return await unless_linked_now(scanner, fresh)


class Emptying(Wave):
    def __init__(self, shared: DeletionContext, due: DueRecord, name: str) -> None:
        super().__init__(shared, due.verdicts, name)
        self._due, self._runs = due, {run.path: run for run in due.runs}

    async def _five_steps(self, spool: Spool) -> None:
        await self._announce()
        await self._spare_protected()
        if isinstance(self._store, CanRename):
            await self._empty_folders(self._store, spool)
        elif isinstance(self._store, CanUndelete):
            await self._empty_versions(self._store)
        await self._update_record()

    def _pending(self) -> list[TrashedRun]:
        return [self._runs[path] for path in self._ledger.pending]

    async def _spare_protected(self) -> None:
        for fresh in await unless_protected(self._scanner, list(self._ledger.pending.values())):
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

    async def _unless_held(self, run: TrashedRun, markers: Sequence[Entry]) -> Verdict:
        """A pin made by hand just before the rename has come into the trash with its run."""
        verdict = self._ledger.pending[run.path]
        protections = self._scanner.protections()
        inside = replace(verdict.run, newest=run.newest, newest_write=None)
        protections.put_on(inside, await protections.of_markers(markers))
        return still_emptied(verdict, inside, self._store.clock.now(), shares_keys=True)

    async def _empty_folders(self, store: CanRename, spool: Spool) -> None:
        ledger, guard = self._ledger, self._lease.check
        tallies = await self._scanner.count([run.hidden() for run in self._pending()])
        for run in self._pending():
            if doubt := (tally := tallies[run.hidden()]).doubt:
                ledger.fail_untouched(run.path, doubt)
            elif not (fresh := await self._unless_held(run, tally.markers)).deletes:
                ledger.keep(fresh)
            elif (written := tally.newest_data or 0) > run.trashed_at:
                self._spare_if_recent(run, written)
        # From this rename on, no restore can take the run.
        last_names = {run.hidden(): run.hidden(EMPTYING) for run in self._pending()}
        refused = await store.rename(last_names, guard)
        tallies = await self._scanner.count(list(last_names.values()), spool.add)
        for run in self._pending():
            tally = tallies[run.hidden(EMPTYING)]
            if why := tally.doubt or refused.get(run.hidden()):
                ledger.settle(run.path, "failed", why)
            elif not tally.exists:
                ledger.keep(left_trash(ledger.pending[run.path]))
        homes = {run.hidden(EMPTYING): run.hidden(EMPTYING) for run in self._pending()}
        failed = await erase(store, spool, homes, guard, self._shared.advance)
        left = await self._scanner.count(list(homes))
        for run in self._pending():
            why = failed.get(home := run.hidden(EMPTYING)) or left[home].doubt
            why = why or ("some of its files are still there" if left[home].exists else None)
            ledger.settle(run.path, "failed" if why else "deleted", why)
        await tidy_up(self._shared, [r for r in ledger.results if r.outcome == "deleted"], guard)

    async def _empty_versions(self, store: CanUndelete) -> None:
        runs = self._pending()
        inventory = await read_inventory(store, runs) if runs else {}

        async def empty(run: TrashedRun) -> None:
            try:
                await self._discard(store, run, inventory.get(run.path))
            except StoreError as error:
                if isinstance(error, Denied):  # so no delete is still on its way
                    self._ledger.begun.discard(run.path)
                self._ledger.settle(run.path, "failed", str(error))

        await each(empty, runs, 32)

    async def _discard(
        self, store: CanUndelete, run: TrashedRun, objects: list[Entry] | None
    ) -> None:
        versions = await store.versions(run.path + "/")
        own = set(match_versions(objects or (), versions).values())
        if objects is None or any(version.removed is None for version in own):
            return self._ledger.keep(left_trash(self._ledger.pending[run.path]))
        # A run that came back and went again has the same versions, under a later record.
        removed = max((version.removed or 0 for version in own), default=0)
        if removed > run.trashed_at + CLOCK_SLACK and self._spare_if_recent(run, removed):
            return None
        # Such as earlier states of its manifest. Removing a marker would bring them back.
        before = max(run.trashed_at - CLOCK_SLACK, run.newest) if own else 0
        earlier = [
            version
            for version in versions
            if version.removed is not None and version not in own
            if version.entry.time <= before or not version.id
        ]
        self._ledger.begun.add(run.path)
        await store.discard(earlier, self._lease.check)
        await store.discard(list(own), self._lease.check)
        self._shared.advance(len(own))
        return self._ledger.settle(run.path, "deleted")

    async def _leave_notice(self) -> None:
        """It stays as it is. A delete may still be on its way, so no restore may begin."""

    async def _update_record(self) -> None:
        results = self._ledger.results
        done = {r.path for r in results if r.outcome == "deleted" or r.verdict.reason == "gone"}
        if not done:
            return
        key = TRASH + self._due.runs[0].record
        if rest := [run for run in self._due.runs if run.path not in done]:
            return await self._store.write(key, encode_record(rest), self._lease.check)
        await self._store.remove(key)
        await self._store.delete_all(self._due.companions, self._lease.check)  # or a later sweep
