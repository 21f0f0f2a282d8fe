"""What a root's owners have been told, as every sweep and every look finds it."""

from collections.abc import Iterator
from functools import partial

from reaper.errors import Denied, Doubt
from reaper.model.names import WARNED
from reaper.model.runs import Run
from reaper.model.verdicts import REFERENCED, Deadline, Terms, Warned
from reaper.stores.base import Store
from reaper.stores.entries import Entry
from reaper.stores.parts import IsFilesystem
from reaper.util.paths import folders_above
from reaper.util.tasks import Once, each
from reaper.util.units import plural
from reaper.util.urls import join
from reaper.warnings.deadlines import deadlines_since, fingerprint
from reaper.warnings.folder import Folder
from reaper.warnings.records import WarningRecords


class KnownWarnings:
    """Only the sweeper's own warning lets a run go. Anyone's can make it wait."""

    def __init__(self, store: Store, terms: Terms, *, looks: bool) -> None:
        self._heeds_others = looks or terms.warn_before is None
        self._folder, self._terms = Folder(store), terms
        self.own = WarningRecords(self._folder, terms)
        self._others = WarningRecords(self._folder, terms)
        self._deadlines: dict[str, Deadline] = {}  # in place of others' records that are private
        self._dates: dict[str, float] = {}  # by folder: the latest that was given for it
        self._dates_inside: dict[str, float] = {}  # and for any run in it
        self._below: dict[str, Once[None]] = {}
        self.is_complete = True
        self.problems: list[str] = []
        self.notes: list[str] = []

    @classmethod
    async def read(cls, store: Store, terms: Terms, *, looks: bool) -> "KnownWarnings":
        """It `looks` if nothing follows from its verdicts."""
        known = cls(store, terms, looks=looks)
        try:
            await known._read()
            await each(known._heed_other_root, store.above(), 8)
        except Doubt as error:
            known.own.standing.clear()
            known.is_complete = False
            known.problems.append(f"cannot tell who has been warned: {error}")
        if looks and terms.warn_before is None:
            known.is_complete, known.problems = True, []
        return known

    async def _read(self) -> None:
        own, foreign = await self._folder.files()
        await self.own.read(own)
        if self._heeds_others:
            await self._read_others(foreign)
        elif foreign:
            self.notes.append(
                f"Ignored {plural(len(foreign), 'file')} of another user in {WARNED}, such as "
                f'"{foreign[0].key}". Only the sweeping user\'s own records count.'
            )
        self.problems += self._malformed()
        # Under `warn_before`, a new warning makes up for one that is lost.
        self.is_complete = not self.problems or self._terms.warn_before is not None
        self._note_dates(self.own)
        self._note_dates(self._others)

    async def heed_roots_below(self, folders: list[str]) -> None:
        """A scan calls it with the folders that hold warnings of their own, as it meets them."""
        store = self._folder.store
        for folder in folders:
            heed = partial(self._heed_other_root, store.inside(folder))
            await self._below.setdefault(folder, Once(heed)).get()

    async def _heed_other_root(self, other: Store) -> None:
        """Its owners' dates hold, although this sweep has a wider or a narrower root."""
        records = WarningRecords(Folder(other), self._terms._replace(warn_before=None))
        try:
            own, foreign = await records.folder.files()
            await records.read(own + foreign if self._heeds_others else own)
        except Doubt as error:
            # On disk, anyone can put a link of this name in /tmp.
            if not (isinstance(error, Denied) or isinstance(other, IsFilesystem)):
                raise
        self._note_dates(records)

    def _note_dates(self, records: WarningRecords) -> None:
        here = self._folder.store.prefix
        for path, some in records.standing.items():
            place = f"{records.folder.store.prefix}{path}/"
            if not (place.startswith(here) or here.startswith(place)):
                continue
            folder = place[len(here) :]
            until = max(self._dates.get(folder, 0), *(warned.until for warned in some))
            self._dates[folder] = until
            for outer in folders_above(folder[:-1]):
                self._dates_inside[outer] = max(until, self._dates_inside.get(outer, 0))

    async def _read_others(self, entries: list[Entry]) -> None:
        try:
            await self._others.read(entries)
        except Denied:
            if not (times := [entry.time for entry in entries if entry.key.startswith("sent-")]):
                return
            if (found := await deadlines_since(self._folder.store, max(times))) is None:
                raise
            self._deadlines = {key: one for key, one in found.items() if one != REFERENCED}

    def _malformed(self) -> Iterator[str]:
        remedy = "Its runs are warned of again. Remove it after this sweep"
        if self._terms.warn_before is None:
            remedy = "No run goes while it may have promised more time. Remove it"
        for name, why in (self.own.malformed | self._others.malformed).items():
            yield f"cannot use {join(self._folder.store.url, WARNED + name)}: {why}. {remedy}"

    def of(self, run: Run) -> Warned | None:
        if warned := self.own.of(run) or self._others.of(run):
            return warned
        if self._deadlines and (deadline := self._deadlines.get(fingerprint(run))):
            until, _ = self._terms.honour(deadline.until, deadline.trash_for)
            return Warned(0, until, run.newest, run.data_objects, run.owner, "", "")
        return None

    def promised(self, run: Run) -> float:
        """Also where a message, under another root or layout, named more or less than the run."""
        if not self._dates:
            return warned.until if (warned := self.of(run)) else 0
        around = (self._dates.get(folder, 0) for folder in folders_above(run.place.folder))
        own = warned.until if self._deadlines and (warned := self.of(run)) else 0
        return max(own, self._dates_inside.get(run.place.folder, 0), *around)
