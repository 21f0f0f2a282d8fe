"""Makes the objects of one run current again, under its own name or another."""

import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from reaper.errors import Doubt, RestoreError, StoreError
from reaper.kinds.wholes import METADATA_FILES
from reaper.markers.pin import write_pin
from reaper.model.names import MANIFEST, PIN, RESTORED, RESTORING
from reaper.model.runs import Pin
from reaper.stores.base import Guard, Store
from reaper.stores.entries import Entries, Entry
from reaper.stores.objects import walk_objects
from reaper.stores.parts import CanUndelete, Version
from reaper.trash.records import AT_ONCE, TrashedRun, digest
from reaper.trash.restore_steps import (
    TAKEN,
    TO_TAKEN,
    is_content,
    require_all,
    require_no_notice,
    restoring_pins,
    stamp,
)
from reaper.trash.versions.histories import History, histories, is_same
from reaper.trash.versions.inventory import restored_key
from reaper.util.pile import Pile
from reaper.util.tasks import each

COPY_SECONDS = 24 * 3600  # for which a restore to another place keeps the original in the trash
_LAST = tuple("/" + name for name in (*METADATA_FILES, MANIFEST))


@dataclass
class Undelete:
    root: CanUndelete
    run: TrashedRun
    objects: Iterable[Entry]
    home: Store
    guard: Guard = lambda: None

    @property
    def _is_elsewhere(self) -> bool:
        return self.home.prefix != self.root.prefix + self.run.folder

    async def restore(self) -> None:
        root, run, home = self.root, self.run, self.home
        pins, start = await restoring_pins(home), RESTORING
        if self._is_elsewhere:  # where sizes alone could not tell its copies from another run's
            start += f"to-{digest(f'{run.newest} {run.bytes}', root.prefix + run.path)}-"
        if any(key[: key.rfind("-") + 1] != start for key in pins):
            raise RestoreError(
                f"another run is partly restored at {home.url}. Finish that, or remove it with its "
                f"pin {pins[0]}, or give another name with --to"
            )
        if not pins and (current := await self._current()):  # before anything is written
            await self._survey((), current, resumed=False)
        # A pin, so that no sweep takes a run that is half back, however long it stays so.
        pin = Pin(start + (id := uuid.uuid4().hex[:12]), None, "run `reaper restore` to finish")
        await write_pin(home, pin)
        spent, loan = [pin.key], f"{run.folder}{PIN}.reaper-copy-{id}"
        try:
            try:
                if self._is_elsewhere:
                    until = root.clock.time() + COPY_SECONDS
                    await write_pin(root, Pin(loan, until, "`reaper restore` is copying it"))
                await require_no_notice(root, run, home)
                versions, current = await root.versions(run.folder), await self._current()
                back, left = await self._survey(versions, current, resumed=bool(pins))
                # If it is past saving and none of it is back, no earlier restore needs its pin.
                spent += [] if back else pins
                require_all(run, left, "A lifecycle rule, a sweep or a person removed old versions")
            except (RestoreError, Doubt):
                await home.delete_all(spent, self.guard)
                raise
            await self._finish(versions, current, [*pins, pin.key])
        finally:
            await root.delete_all([loan] * self._is_elsewhere, self.guard)

    async def _finish(
        self, versions: Iterable[Version], current: Iterable[Entry], pins: list[str]
    ) -> None:
        try:
            await self.home.write(RESTORED, stamp(self.run))
            await self._revive(versions, current)
            for key in pins:
                await self.home.remove(key)
        except Doubt as error:
            raise RestoreError(f"{error}. It is partly back; restore it again to finish") from None
        if not self._is_elsewhere:
            with suppress(StoreError):  # a sweep also finds out by itself
                await self.root.write(restored_key(self.run), stamp(self.run))

    async def take_back(self) -> None:
        """By the sweep whose notice names the run, so that it needs no pin, and no new date."""
        versions, current = await self.root.versions(self.run.folder), await self._current()
        require_all(self.run, (await self._survey(versions, current, resumed=False))[1], "")
        await self._revive(versions, current)
        await self.root.write(restored_key(self.run), stamp(self.run), self.guard)

    async def _current(self) -> Pile[Entry]:
        """What is in its home now, under the keys that the run had."""
        found = Pile[Entry](lambda entry: entry.key)

        def take(entries: Entries) -> None:
            for key, *rest in entries.rows():
                if is_content(key):
                    found.add(Entry._make((self.run.folder + key, *rest)))

        await walk_objects(self.home, take)
        return found

    async def _survey(
        self, versions: Iterable[Version], current: Iterable[Entry], *, resumed: bool
    ) -> tuple[int, int]:
        """How many objects are back, and how many are or can be. Raises RestoreError if anything
        else is in its home."""
        back = left = 0
        async for some in histories(self.objects, versions, current):
            for one in some:
                if one.is_folder:
                    left += bool(one.listed)
                elif not one.current:
                    left += bool(own := one.own())
                    if own and own.is_soft and self._is_elsewhere:
                        raise RestoreError("soft delete gives an object back only under its name")
                elif self._is_own(one, resumed=resumed):
                    back, left = back + 1, left + 1
                else:
                    raise RestoreError(TO_TAKEN if self._is_elsewhere else TAKEN)
        return back, left

    def _is_own(self, one: History, *, resumed: bool) -> bool:
        listed, current = one.listed, one.current
        if not (listed and current and listed.size == current.size):
            return False
        if is_same(listed, current) and not self._is_elsewhere:
            return True
        # A copy has a new time, and may have a new tag.
        was_buried = any(v.removed and v.entry.time > listed.time + 1 for v in one.versions)
        is_copied = self._is_elsewhere or self.root.revives_by_copy or was_buried
        return resumed and (is_copied or listed.tag == current.tag)

    async def _revive(self, versions: Iterable[Version], current: Iterable[Entry]) -> None:
        root, folder, home = self.root, self.run.folder, self.home
        revive = partial(root.revive, guard=self.guard)
        if self._is_elsewhere:
            revive = partial(root.copy_versions, folder=folder, to=home, guard=self.guard)
        last: list[Version] = []
        async for some in histories(self.objects, versions, current):
            absent = [one for one in some if one.listed and not one.current]
            markers = [one.key.removeprefix(folder) for one in absent if one.is_folder]
            await each(lambda key: home.write(key, b"", self.guard), markers, AT_ONCE)
            old = [own for one in absent if not one.is_folder and (own := one.own())]
            # Data first, so that no reader opens an array and finds fill values.
            last += (version for version in old if version.entry.key.endswith(_LAST))
            await revive([version for version in old if not version.entry.key.endswith(_LAST)])
        await revive(last)
        found = 0
        async for some in histories(self.objects, (), await self._current()):
            if any(one.current and not one.listed and not one.is_folder for one in some):
                raise RestoreError(TO_TAKEN if self._is_elsewhere else TAKEN)
            found += sum(map(_is_there, some))
        require_all(self.run, found, "Some were removed during the restore")


def _is_there(one: History) -> bool:
    is_whole = one.listed and one.current and one.listed.size == one.current.size
    return bool(is_whole or (one.listed and one.is_folder))
