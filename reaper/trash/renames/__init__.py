"""The trash on disk: a hidden name beside the run, with the same rights as before."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from reaper.deleter.context import DeletionContext
from reaper.deleter.wave import Wave
from reaper.errors import Denied, Doubt, NoRoom, RestoreError
from reaper.model.names import EMPTYING, TRASHED
from reaper.model.verdicts import Verdict
from reaper.stores.base import Store
from reaper.stores.parts import CanRename
from reaper.stores.spare import spare_stores
from reaper.trash.base import Trash
from reaper.trash.records import AT_ONCE, Record, TrashedRun, read_records
from reaper.trash.renames.names import hidden, read_name, shortened
from reaper.trash.renames.privacy import possible_parents, write_record
from reaper.trash.renames.restoring import rename_back
from reaper.trash.renames.strays import follow, unrecorded
from reaper.trash.renames.waves import EmptyFolders, RenameAway
from reaper.trash.restore_steps import is_stamped
from reaper.trash.waves import Due
from reaper.util.tasks import each


class Renames(Trash):
    store: CanRename
    _lying: dict[str, list[TrashedRun]] | None = None  # by name

    async def lack(self, trash_for: float) -> str | None:
        return None

    def trashing(self, shared: DeletionContext, verdicts: Sequence[Verdict], name: str) -> Wave:
        return RenameAway(shared, verdicts, name)

    async def records(self) -> tuple[list[Record], list[str]]:
        records, problems = await super().records()
        for spare in spare_stores(self.store):
            aside, more = await read_records(spare)
            arrived = {record.name for record in records if record.runs}
            for record in aside:
                records = [r for r in records if r.name != record.name or r.runs]
                runs = [] if record.name in arrived else record.runs
                records.append(replace(record, runs=runs, spare=spare))
            problems += more
        return records, problems

    async def _bring_home(self, record: Record) -> None:
        with suppress(NoRoom):
            await write_record(self.store, record.runs, lambda: None)
            await record.remove(self.store, lambda: None)

    async def present(self, records: list[Record], under: str = "") -> list[Record]:
        runs = [run for record in records for run in record.runs]
        named = [run for run in runs if run.name and run.folder.startswith(under)]
        parents = {run.parent for run in named}
        for parent in {run.parent for run in runs if not run.name and _may_lie(run, under)}:
            parents.update(await possible_parents(self.store, parent, under))
        seen, closed = set[str](), set[str]()

        async def look(parent: str) -> None:
            try:
                files, folders = await self.store.inside(parent).level(TRASHED)
                seen.update(parent + key for key in (*files.keys, *folders))
            except Doubt as error:
                closed.update([parent] if isinstance(error, Denied) else [])

        async def look_again(run: TrashedRun) -> None:
            with suppress(Doubt):
                if not await self.contains(run):
                    return
            seen.add(hidden(run))

        await each(look, parents, AT_ONCE)
        await each(look_again, [run for run in named if hidden(run) not in seen], AT_ONCE)
        paths = {run.id: run.path for run in map(read_name, seen) if run}

        def shown(record: Record) -> Iterator[TrashedRun]:
            for run in record.runs:
                run = run if run.name else replace(run, path=paths.get(run.id, ""))
                is_there = run.name and run.folder.startswith(under) and hidden(run) in seen
                if is_there and (record.is_own or run.parent not in closed):
                    yield run

        return [replace(record, runs=list(shown(record))) for record in records]

    async def contains(self, run: TrashedRun, companions: Sequence[str] = ()) -> bool:
        for start in (TRASHED, EMPTYING):  # in the order in which a run takes these names
            if await self._exists(hidden(run, start)):
                return True
        return False

    async def _exists(self, key: str) -> bool:
        folder, slash, name = key.rpartition("/")
        view = self.store.inside(folder + slash)
        return await view.exists() and (not name or bool((await view.files([name])).keys))

    async def lying_at(self, name: str) -> list[TrashedRun]:
        if self._lying is None:
            folders, self._lying = list[str](), defaultdict(list)
            with suppress(Denied):
                for start in (TRASHED, EMPTYING):
                    listing = await self.store.level(start)
                    folders += (*listing.files.keys, *listing.folders)
            for run in filter(None, map(read_name, folders)):
                self._lying[run.name].append(run)
        return [replace(run, path=name) for run in self._lying.get(shortened(name), ())]

    async def strays(
        self, folders: Sequence[str], stored: list[Record], left: list[TrashedRun], *, mend: bool
    ) -> list[str]:
        for record in stored if mend else ():
            if record.spare and record.runs:
                await self._bring_home(record)
        if folders := unrecorded(folders, stored):
            # Any wave since has written its record before its renames.
            records, problems = await self.records()
            if (folders := unrecorded(folders, records)) and not problems:
                return await follow(self.store, folders, left, mend=mend)
        return []

    @classmethod
    def emptying(cls, due: Due, shared: DeletionContext, name: str) -> Wave:
        return EmptyFolders(shared, due, name)

    async def is_back(self, run: TrashedRun) -> bool:
        if run.is_file or await self._exists(hidden(run)):
            return False
        return await is_stamped(self.store.inside(run.folder), run)

    async def restore(self, run: TrashedRun, home: Store) -> None:
        if await self._exists(hidden(run, EMPTYING)):
            raise RestoreError("it is being emptied from the trash, and is no longer whole")
        await rename_back(self.store, run, home)


def _may_lie(private: TrashedRun, under: str) -> bool:
    public = private.path.rstrip("/")
    return f"{public}/".startswith(under) or under.startswith(public and public + "/")
