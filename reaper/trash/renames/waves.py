"""A run goes to the trash by one rename, and leaves it for good by another."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from reaper.deleter.context import DeletionContext
from reaper.deleter.empty_contexts import tidy_up
from reaper.deleter.erase import erase, find_obstacles
from reaper.deleter.hiding import check_hidden, hide, put_back
from reaper.deleter.ledger import Ledger
from reaper.deleter.links import unless_linked_now
from reaper.deleter.spool import Spool
from reaper.model.names import EMPTYING
from reaper.model.runs import Place
from reaper.model.verdicts import Verdict
from reaper.policy.trash import emptied, left_trash, still_emptied, unless_rewritten, unless_used
from reaper.scanner.recount import count
from reaper.stores.base import Guard, Store
from reaper.stores.entries import Entry
from reaper.stores.parts import CanRename
from reaper.stores.spare import write_or_put_aside
from reaper.trash.records import Record, TrashedRun
from reaper.trash.renames.names import hidden, with_new_id
from reaper.trash.renames.privacy import write_record
from reaper.trash.renames.restoring import who_can
from reaper.trash.waves import Emptying, Trashing, unless_protected


class RenameAway(Trashing):
    async def _delete(self, spool: Spool, folders: dict[str, str]) -> None:
        """A rename leaves nothing to finish, so the notice needs no second state."""
        ledger, guard = self._ledger, self._lease.check
        files = {path for path, verdict in ledger.pending.items() if verdict.run.place.is_file}
        runs = [with_new_id(run, is_file=run.path in files) for run in self._rows()]
        await write_or_put_aside(self._store, partial(self._write_record, runs))
        ledger.begin()
        homes = await hide(self._scanner, {run.key: hidden(run) for run in runs}, ledger, guard)
        stays = bool(self._shared.root.trash_for)
        if self._lease.is_unseen or not stays:
            inside = {folder: home for folder, home in homes.items() if folder not in files}
            await check_hidden(self._shared, self._notice, inside, ledger, guard)
            await self._check_files({path: homes[path] for path in files & homes.keys()})
        if not stays:
            await destroy(self._shared, [run for run in runs if run.key in homes], ledger, guard)
        for path in list(ledger.pending):
            ledger.settle(path, "trashed")

    async def _write_record(self, runs: list[TrashedRun], home: Store) -> None:
        if home is self._store:
            await write_record(home, runs, self._lease.check)
        else:  # no other user looks there, so it needs no public copy
            await Record(self._notice.name, runs, spare=home).write(self._store, self._lease.check)

    async def _check_files(self, homes: dict[str, str]) -> None:
        """As `check_hidden` does for folders. A file's pin lies beside the name that it had."""
        ledger, verdicts = self._ledger, [self._ledger.pending[path] for path in sorted(homes)]
        tallies = await count(self._store, list(homes.values()))
        for fresh in await unless_protected(self._scanner, verdicts, shares_keys=False):
            tally = tallies[home := homes[fresh.run.path]]
            fresh = (
                unless_rewritten(fresh, tally.bytes, tally.newest_data) if tally.exists else fresh
            )
            if not fresh.deletes:
                await put_back(self._scanner, home, fresh, ledger, self._lease.check)

    async def _leave_notice(self) -> None:
        """It stays as it is, since a rename may still be on its way."""


class EmptyFolders(Emptying):
    shares_keys = False

    async def _announce(self) -> None:
        """An owner may not write among the notices. Of two renames only one succeeds anyway."""
        if self._due.record.is_own:
            await super()._announce()

    async def _empty(self) -> None:
        await self._look_inside()
        await self._spare_used()
        await destroy(self._shared, self._pending(), self._ledger, self._lease.check)

    async def _tidy(self) -> None:
        gone = [result for result in self._ledger.results if result.outcome == "deleted"]
        await tidy_up(self._shared, gone, self._lease.check)

    async def _spare_used(self) -> None:
        """Someone may work in a run, or link to it, under its hidden name."""
        runs = self._pending()
        places = [Place(hidden(run).removesuffix("/"), is_file=run.is_file) for run in runs]
        seen = await self._scanner.testimony(
            [r.as_run(p) for r, p in zip(runs, places, strict=True)]
        )
        linked = await unless_linked_now(self._scanner, list(map(emptied, seen)))
        for run, verdict in zip(runs, linked, strict=True):
            if not (fresh := unless_used(self._ledger.pending[run.path], verdict.run)).deletes:
                self._ledger.keep(fresh)

    async def _look_inside(self) -> None:
        """Drop the runs that could go only in part, or that something in them keeps."""
        ledger, folders = self._ledger, [hidden(run) for run in self._pending()]
        with Spool() as spool:
            tallies = await count(self._store, folders, spool.add)
            obstacles = await find_obstacles(self._store, spool, set(folders))
        for run in self._pending():
            tally = tallies[hidden(run)]
            if why := tally.doubt or obstacles.get(hidden(run)):
                ledger.fail_untouched(run.path, why)
            elif not (fresh := await self._unless_pinned(run, tally.markers)).deletes:
                ledger.keep(fresh)
            elif (written := tally.newest_data or 0) > run.trashed_at:
                self._spare_if_recent(run, written)

    async def _unless_pinned(self, run: TrashedRun, markers: Sequence[Entry]) -> Verdict:
        """A pin made by hand just before the rename has come into the trash with its run."""
        verdict = self._ledger.pending[run.path]
        protections = self._scanner.protections()
        inside = replace(verdict.run, newest=run.newest, newest_write=None)
        protections.put_on(inside, await protections.of_markers(markers))
        return still_emptied(verdict, inside, self._store.clock.now(), shares_keys=True)


async def destroy(
    shared: DeletionContext, runs: list[TrashedRun], ledger: Ledger, guard: Guard
) -> None:
    """Delete for good those of these runs that are pending, and settle each."""
    store = shared.scanner.store
    assert isinstance(store, CanRename)
    last = {run: hidden(run, EMPTYING) for run in runs if run.path in ledger.pending}
    # From this rename on, no restore can take the run.
    refused = await store.rename({hidden(run): home for run, home in last.items()}, guard)
    with Spool() as spool:
        tallies = await count(store, list(last.values()), spool.add)
        for run, home in last.items():
            # A restore that lost the race may have made the old name anew, for its marker. What
            # was renamed earlier goes now, which frees the name for the next sweep.
            why = None if tallies[home].exists else refused.get(hidden(run))
            if why := tallies[home].doubt or (why and why + who_can(store.inside(run.parent))):
                ledger.settle(run.path, "failed", why)
            elif not tallies[home].exists:
                ledger.keep(left_trash(ledger.pending[run.path]))
        last = {run: home for run, home in last.items() if run.path in ledger.pending}
        failed = await erase(store, spool, {h: h for h in last.values()}, guard, shared.advance)
    left = await count(store, list(last.values()))
    for run, home in last.items():
        why = failed.get(home) or left[home].doubt or refused.get(hidden(run))
        why = why or ("some of its files are still there" if left[home].exists else None)
        ledger.settle(run.path, "failed" if why else "deleted", why)
