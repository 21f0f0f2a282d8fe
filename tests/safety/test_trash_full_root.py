"""The simulation of the trash on a root that has no room for a notice or a record."""

import json

import pytest

from reaper.deleter import fallback_notices
from reaper.errors import NoRoom
from reaper.stores import spare as aside
from reaper.trash import renames
from reaper.trash.renames import waves as renaming
from tests.safety import soak
from tests.safety.simulation.actors import ACT
from tests.safety.simulation.bucket import RenamingStore
from tests.safety.simulation.loop import current_process
from tests.safety.simulation.referee import AUDIT, NOTICES, ROOT
from tests.safety.simulation.schedule import Broken, play
from tests.safety.simulation.trash import RECORDS, TrashReferee, TrashSchedule

SPARE = "spare/"


class FullRootReferee(TrashReferee):
    """No pin sees the notice, so a pinned run may be hidden. It loses nothing, and a sweep that
    comes to its end gives it its name back."""

    def hold(self, process, run, until=float("inf")):
        self._holds[run][process] = until

    def _hidden(self, process, run):
        self.require(run in self._recorded, f"{run} went before the trash had a record of it")

    def moved(self, process, folder, to):
        if ".reaper-" in to:
            super().moved(process, folder, to)

    def written(self, process, key, data):
        super().written(process, key.replace(SPARE, ROOT), data)
        for record in map(json.loads, data.splitlines()) if key.startswith(AUDIT) else ():
            run = record["path"]
            if record.get("outcome") == "trashed" and not self.is_whole(run):
                pinners = [holder for holder in self._holds[run] if "pinner" in holder.name]
                self.require(not pinners, f"{run} was left in the trash while someone held it")


class FullRootSchedule(TrashSchedule):
    on_disk = 1
    referee_class = FullRootReferee

    def play(self):
        self.bucket.full_until = self.bucket.clock + self._random.choice((0.5, 3, 100)) * ACT
        for run in self._runs:
            act = self._random.uniform(0, 20) * self._pace / ACT
            self._cast(self.pinner, run, act=act, requests=24, trouble=0)
        return super().play()


@pytest.fixture(autouse=True)
def full_root(monkeypatch):
    write = RenamingStore._write

    async def refuse(store, key, data):
        is_full = store.memory.clock < store.memory.full_until
        if is_full and (store.prefix + key).startswith((NOTICES, RECORDS)):
            raise NoRoom("No space left on device")
        await write(store, key, data)

    def spare(store):
        return store.above()[-1].inside(SPARE)

    def spares(store):
        """An owner cannot read the sweeper's."""
        return (
            [spare(store)] if "sweeper" in current_process().name and store.prefix == ROOT else []
        )

    monkeypatch.setattr(RenamingStore, "_write", refuse)
    for module in (aside, fallback_notices, renames):
        monkeypatch.setattr(module, "spare_stores", spares)
    monkeypatch.setattr(aside, "new_spare_store", spare)


def test_no_schedule_on_a_full_root_breaks_the_promise():
    seeds = range(soak.amount(100, 2000))
    counts = play(seeds, FullRootSchedule)
    for what in ("trashed expired", "deleted emptied", "restores granted"):
        assert counts[what] > len(seeds) / 20, counts


def test_product_without_the_look_after_hiding_is_caught(monkeypatch):
    async def no_look(*arguments):
        return None

    monkeypatch.setattr(renaming, "check_hidden", no_look)
    with pytest.raises(Broken, match="held it"):
        play(range(300), FullRootSchedule)
