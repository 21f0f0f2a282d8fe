"""The trash's part in a sweep. It heeds the trash that it finds, with or without `trash_for`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from reaper.config.settings import Root
from reaper.deleter.waves import Deleter
from reaper.errors import Doubt
from reaper.model.names import TRASH
from reaper.model.totals import Totals, Volume
from reaper.model.verdicts import Verdict
from reaper.policy.trash import over_trash, without_trash
from reaper.scanner.scan import Scanner
from reaper.trash.base import excluded
from reaper.trash.contents import Contents, read_contents
from reaper.trash.records import Record
from reaper.trash.renames.links import with_trashed_links
from reaper.trash.stores import trash_of
from reaper.trash.waves import Due, unless_protected
from reaper.util.paths import folders_above
from reaper.util.shell import quoted
from reaper.util.units import format_duration, plural
from reaper.util.urls import join


class TrashStage(Contents):
    """Call `read` before the scan, and `look_for_strays` after it."""

    def __init__(self, root: Root, scanner: Scanner) -> None:
        super().__init__(root)
        self.trash, self._scanner = trash_of(scanner.store), scanner
        self.strays: list[str] = []  # notes
        self.stored: list[Record] = []  # as they were before the scan
        self._lack: str | None = None
        self._excluded: str | None = None  # the first run that the bucket keeps no versions of
        # Under `purge_versions`: the folders of the runs in the trash, and with all above them.
        self._folders, self._around = set[str](), set[str]()

    async def read(self, is_mine: Callable[[str], bool]) -> list[str]:
        """Returns the problems. Raises StoreError."""
        root = self.root
        self._lack = await self.trash.lack(root.trash_for) if root.trash_for else None
        self.stored = await read_contents(self, self.trash, is_mine)
        if root.purge_versions and self.kind.shares_keys:
            records = await self.trash.present(self.stored)
            self._folders = {run.folder for record in records for run in record.runs if run.until}
            self._around = {outer for folder in self._folders for outer in folders_above(folder)}
        if root.trash_for or root.purge_versions:
            return [self._lack, *self.problems] if self._lack else self.problems
        self.strays += (f"{problem[0].upper()}{problem[1:]}." for problem in self.problems)
        return []

    def admit(self, verdict: Verdict, problems: list[str]) -> Verdict:
        """Nothing goes that could not come back, or that would take a run in the trash along."""
        folder = verdict.run.place.folder
        if not verdict.deletes:
            return verdict
        if self._lack:
            return without_trash(verdict)
        if self.trash.excludes(folder):
            problems += [] if self._excluded else [excluded(folder)]
            self._excluded = folder
            return without_trash(verdict)
        if folder in self._around or not self._folders.isdisjoint(folders_above(folder)):
            return over_trash(verdict)
        return verdict

    async def protected(self, due: Sequence[Due]) -> list[Verdict]:
        """The verdicts that emptying would come to, as far as a look from outside shows."""
        shares_keys = self.kind.shares_keys
        return [
            verdict
            for one in await with_trashed_links(self._scanner, due)
            for verdict in await unless_protected(
                self._scanner, one.verdicts, shares_keys=shares_keys
            )
        ]

    async def empty(self, deleter: Deleter, due: list[Due]) -> None:
        await super().empty(deleter, await with_trashed_links(self._scanner, due))

    async def look_for_strays(self, folders: Sequence[str], *, mend: bool) -> None:
        """`folders` are those of any trash that the scan has met."""
        store = self.trash.store
        roots = [join(store.url, f[: -len(TRASH) - 1]) for f in folders if f.endswith("/" + TRASH)]
        if self.root.trash_for and self.kind.shares_keys:  # where no scan can meet a trashed run
            for view in store.above():
                with suppress(Doubt):
                    above, under = trash_of(view), store.prefix.removeprefix(view.prefix)
                    records = await above.present((await above.records())[0], under)
                    roots += [view.url] if any(record.runs for record in records) else []
        self.strays += (
            f"{url} has a trash of its own, which sweeps of this root never empty. "
            f"See `reaper trash {quoted(url)}`."
            for url in sorted(roots)[:3]
        )
        runs = [folder for folder in folders if not folder.endswith("/" + TRASH)]
        there, own = set(self.runs()), {record.name for record in self.settled}
        left = [r for one in self.stored if one.name in own for r in one.runs if r not in there]
        self.strays += await self.trash.strays(runs, self.stored, left, mend=mend)

    def volume_after(self, totals: Totals) -> Volume:
        """What it holds once a sweep with these totals has added to it and emptied it."""
        had = Volume.of(run.as_run() for run in self.runs()) + totals.size("trashed")
        return had - totals.sizes.get(("deleted", "emptied"), Volume())

    def notes(self, totals: Totals) -> Iterator[str]:
        going = totals.reasons("would_delete")
        if self.root.trash_for and (count := going.total() - going["emptied"]):
            period = format_duration(self.root.trash_for)
            yield f"{plural(count, 'run')} would go to the trash first, for {period}."
        if (volume := self.volume_after(totals)).runs:
            yield f"The trash holds {volume}. `reaper trash` lists them."
        if count := sum(len(record.runs) for record in self.records if not record.is_own):
            some = plural(count, "run")
            yield f"Another user's sweep trashed {some}, and only theirs empties them."
