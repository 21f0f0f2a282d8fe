"""More schedules for promise 8: people empty runs early, and restore them under other names."""

import pytest

from reaper.audit.log import new_sweep_id, open_audit_log
from reaper.model.names import RESTORING
from reaper.stores.owners import Owners
from reaper.sweep.emptying import empty_trash
from reaper.trash.listing import list_places
from reaper.trash.restore import restore
from tests.safety.simulation.actors import ACT, URL
from tests.safety.simulation.loop import current_process
from tests.safety.simulation.referee import ROOT, is_data
from tests.safety.simulation.trash import ELSEWHERE, TrashSchedule, _config


class ByNameSchedule(TrashSchedule):
    async def emptier(self, run: str) -> None:
        """The user who sweeps."""
        await self._empty(run, _config().roots)

    async def owner(self, run: str) -> None:
        """With no configuration, and no record of their own."""
        await self._empty(run, ())

    async def _empty(self, run: str, roots) -> None:
        self.referee.asked.add((current_process(), run))
        url = URL + ROOT + run
        async with open_audit_log(_config().audit_log, {}, new_sweep_id()) as audit:
            for listed in await list_places({url: url}, roots):
                if listed.is_named:
                    emptied = (await empty_trash(listed, audit)).totals.size("deleted").runs
                    self.bucket.counts["emptied early" + " by its owner" * (not roots)] += emptied

    async def mover(self, run: str) -> None:
        (done,) = await restore([URL + ROOT + run], _config(), to=URL + ROOT + run + ELSEWHERE)
        self.bucket.network.note(current_process(), done.error or "SUCCEEDS")
        if not done.error:
            self.bucket.counts["restored elsewhere"] += 1
            self._moved.add(run)
            self._require_whole(run)

    def _require_whole(self, run: str) -> None:
        is_whole = self.referee.is_whole_at(run, run + ELSEWHERE)
        self.referee.require(is_whole, f"{run} was promised elsewhere, and is not whole there")

    def play(self):
        random, self._moved = self._random, set()
        for _ in range(random.choice((1, 2, 2))):
            work = random.choice((self.emptier, self.owner, self.mover, self.mover))
            act = random.choice((0, 2, 2, 2, 4.2)) + random.choice((0, 6, 30)) * self._pace / ACT
            self._cast(work, random.choice(self._runs), act=act, requests=40, trouble=0.4)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Owners, "is_own", lambda *_: "owner" not in current_process().name)
            return super().play()

    def _judge(self) -> None:
        for run in self._runs:
            keys = [key for key in self.bucket.blobs if key.startswith(ROOT + run + ELSEWHERE)]
            has_data = any(is_data(key) and "/.reaper-restored" not in key for key in keys)
            # A copy that was cut off says so by its pin, and `reaper pin` refuses it.
            if run in self._moved or (has_data and not any(RESTORING in key for key in keys)):
                self._require_whole(run)
        super()._judge()
