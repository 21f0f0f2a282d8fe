"""The schedules of the trash, in which about half of the sweeps are emergencies."""

import json
from functools import cache

from reaper.config.settings import Config
from reaper.sweep.hooks import Hooks
from reaper.sweep.pipeline import sweep
from reaper.sweep.scope import Scope
from reaper.util.schema import validate
from tests.safety.simulation.actors import URL
from tests.safety.simulation.loop import Process, current_process
from tests.safety.simulation.referee import AUDIT, ROOT
from tests.safety.simulation.trash import TRASH_FOR, TrashReferee, TrashSchedule
from tests.support.runs import TEMPLATE


@cache
def _config() -> Config:
    """The pinned neighbour alone is above the budget, so an emergency takes all that it may."""
    root = {"url": URL + ROOT, "layout": TEMPLATE, "rules": [{"older_than": "7d"}]}
    root |= {"trash_for": f"{TRASH_FOR}s", "budget": {"high": "1 objects"}}
    return validate(Config, {"audit_log": URL + AUDIT, "roots": [root]})


class EmergencyReferee(TrashReferee):
    """An emergency needs no trash and no time. All else that is asked of a sweep still holds."""

    def __init__(self, bucket, runs, lasting):
        super().__init__(bucket, runs, lasting)
        self.emergencies: set[Process] = set()
        self._chosen: set[str] = set()  # by an emergency, whose work any sweep may finish

    def written(self, process, key, data):
        super().written(process, key, data)
        for record in map(json.loads, data.splitlines()) if key.startswith(AUDIT) else ():
            is_marked = record.get("emergency", False)
            self.require(is_marked == (process in self.emergencies), f"{key} is wrongly marked")
            if is_marked and record["event"] == "intent":
                self._chosen.add(record["path"])
            elif is_marked:
                self._bucket.counts[f"emergency {record['outcome']} {record['reason']}"] += 1

    def _in_emergency(self, process, run, *reasons):
        self._require_intent(process, run, "expired", "unfinished", *reasons)
        self.require(not self._holds[run], f"{run} went while someone held it")

    def _hidden(self, process, run):
        (self._in_emergency if run in self._chosen else super()._hidden)(process, run)

    def _destroyed(self, process, run):
        if run in self._chosen:
            return self._in_emergency(process, run, "emptied")
        return super()._destroyed(process, run)

    def check_end(self):
        """An ordinary sweep that finishes an emergency's work leaves a bucket's old versions."""
        self.claimed |= self._chosen
        super().check_end()


class EmergencySchedule(TrashSchedule):
    referee_class = EmergencyReferee

    async def sweeper(self) -> None:
        process = current_process()
        if self._random.random() < 0.5:
            return await super().sweeper()
        self.referee.emergencies.add(process)
        report = await sweep(_config(), Scope(emergency=True), Hooks(stop=process.stop))
        for problem in report.roots[0].problems:
            self.referee.require(process.dead or "unexpected" not in problem, problem)
        return None
