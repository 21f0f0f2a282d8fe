"""What a root's owners have been told, as every sweep and every look finds it."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from reaper.errors import Denied, Doubt, NotAFolder
from reaper.model.names import WARNED
from reaper.model.runs import Run
from reaper.model.verdicts import REFERENCED, Deadline, Terms, Warned
from reaper.stores.base import Store
from reaper.stores.entries import Entry
from reaper.stores.parts import IsFilesystem
from reaper.util.tasks import Once, each
from reaper.util.units import plural
from reaper.util.urls import join
from reaper.util.users import name_of_uid
from reaper.warnings.dates import Dates
from reaper.warnings.deadlines import fingerprint, read_deadlines
from reaper.warnings.folder import Folder
from reaper.warnings.records import WarningRecords


class KnownWarnings:
    """Only the sweeper's own warning lets a run go. Anyone's can make it wait."""

    def __init__(self, store: Store, terms: Terms, *, looks: bool) -> None:
        self._looks, self._counts_others = looks, looks or terms.warn_before is None
        self._folder, self._terms = Folder(store), terms
        self.own = WarningRecords(self._folder, terms)
        self._others = WarningRecords(self._folder, terms, may_be_private=True)
        self._deadlines: dict[str, Deadline] = {}  # in place of others' records that are private
        self._dates = Dates(store.prefix)
        self._blanket = Dates(store.prefix)  # for all of each root whose records are private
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
        if self._counts_others:
            await self._others.read(foreign)
            if self._others.private_until:
                found = (await read_deadlines(self._folder.store)).items()
                self._deadlines = {key: one for key, one in found if one != REFERENCED}
        elif foreign:
            await self._heed(self._folder, await self._believed(self._folder, foreign))
            self.notes.append(
                f"Found {plural(len(foreign), 'file')} of another user in {WARNED}, such as "
                f'"{foreign[0].key}". Only the sweeping user\'s own let a run go.'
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
        folder = Folder(other)
        with suppress(Denied, NotAFolder):  # anyone can put a link of this name in /tmp
            own, foreign = await folder.files()
            await self._heed(folder, own)
            await self._heed(folder, believed := await self._believed(folder, foreign))
            if not self._looks and any(entry.key.startswith("sent-") for entry in believed):
                where = join(other.url, WARNED)
                self.notes.append(f"The dates of another user's warnings in {where} hold here too.")

    async def _believed(self, folder: Folder, foreign: list[Entry]) -> list[Entry]:
        """Under `max_hold`, a user's record must not keep a run for longer than a pin could."""
        store, believes_all = folder.store, self._counts_others or not self._terms.limits_holds
        if believes_all or not isinstance(store, IsFilesystem):
            return foreign
        return [e for e in foreign if await store.ordinary_owner(WARNED + e.key) is None]

    async def _heed(self, folder: Folder, entries: list[Entry]) -> None:
        """Take only the dates from these records."""
        terms = self._terms._replace(warn_before=None)
        await (records := WarningRecords(folder, terms, may_be_private=True)).read(entries)
        self._note_dates(records)
        if records.malformed_until:  # it may have named any run
            self._dates.note(folder.store.prefix, records.malformed_until)

    def _note_dates(self, records: WarningRecords) -> None:
        root = records.folder.store.prefix
        for path, some in records.standing.items():
            self._dates.note(f"{root}{path}/", max(warned.until for warned in some))
        if records.private_until and not self._looks:
            self._blanket.note(root, records.private_until)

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
            return Warned(0, deadline.until, run.newest, run.data_objects, run.owner, "", "")
        return None

    def promised(self, run: Run) -> float:
        """Also where a message, under another root or layout, named more or less than the run."""
        until = self._dates.latest(run.place.folder)
        if self._deadlines and (warned := self.of(run)):
            until = max(until, warned.until)
        # A private record may name any run. But users may do as they like with their own.
        blanket = self._blanket.latest(run.place.folder)
        return blanket if blanket > until and not self._is_sweepers_alone(run) else until

    def _is_sweepers_alone(self, run: Run) -> bool:
        sweeper = self._folder.store.owners.sweeper
        return sweeper is not None and {run.directory_owner, *run.owners} == {name_of_uid(sweeper)}
