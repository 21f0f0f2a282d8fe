"""The simulation under `**`, with a root far above the runs and out of their owner's sight."""

import pytest

from reaper.deleter.copies import Copies
from reaper.errors import Denied
from reaper.scanner import sorting
from tests.safety import soak
from tests.safety.simulation.bucket import MemoryStore
from tests.safety.simulation.loop import current_process
from tests.safety.simulation.referee import ROOT
from tests.safety.simulation.schedule import Broken, Schedule, play


class OwnPrefixOnly(MemoryStore):
    async def page(self, prefix, *more, **options):
        is_own = (self.prefix + prefix).startswith(ROOT + "ana/")
        if not is_own and "sweeper" not in current_process().name:
            raise Denied("AccessDenied")
        return await super().page(prefix, *more, **options)


class DeepSchedule(Schedule):
    top = "ana/project/"
    states = ("succeeded", "running")

    def __init__(self, seed):
        super().__init__(seed)
        self.actors.layout = "**"
        self.bucket.store = None if self.bucket.like_disk else OwnPrefixOnly

    def _judge(self):
        for key in self.bucket.blobs:
            self.referee.require("/.reaper-deleting/" not in key, f"the notice {key} is left")
        super()._judge()


@pytest.mark.parametrize("most_directories", [0, sorting.MOST_DIRECTORIES])
def test_no_schedule_breaks_a_promise(monkeypatch, most_directories):
    monkeypatch.setattr(sorting, "MOST_DIRECTORIES", most_directories)
    seeds = range(soak.amount(200, 10_000))
    counts = play(seeds, DeepSchedule)
    for what in ("pins granted", "runs deleted", "deletions finished by a later sweep"):
        assert counts[what] >= len(seeds) / 20, counts


async def nothing(*_):
    pass


@pytest.mark.parametrize("safeguard", ["write", "too early removal"])
def test_product_without_lasting_copies_of_its_notices_is_caught(monkeypatch, safeguard):
    if safeguard == "write":
        monkeypatch.setattr(Copies, "write", nothing)
    else:
        keep_only = Copies.keep_only
        monkeypatch.setattr(Copies, "keep_only", lambda self, _, guard: keep_only(self, (), guard))
    with pytest.raises(Broken, match=r"held it|not whole|is new"):
        play(range(10_000), DeepSchedule)
