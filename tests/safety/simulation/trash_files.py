"""The schedules for promise 8, with runs that are one file."""

from contextlib import suppress

import pytest

from reaper.errors import ReaperError
from reaper.producer import pins
from reaper.stores import open_store
from tests.safety.simulation import trash
from tests.safety.simulation.actors import URL
from tests.safety.simulation.loop import current_process
from tests.safety.simulation.referee import ROOT


class FileReferee(trash.TrashReferee):
    def _data(self, run):
        return {key: blob for key, blob in self._bucket.blobs.items() if key == ROOT + run}

    def is_whole(self, run):
        return ROOT + run in self._bucket.blobs

    def is_gone(self, run):
        return not self.is_whole(run)

    def moved(self, process, name, to):
        super().moved(process, name, to)
        if ".reaper-" not in to:  # a real disk dates a file that gets its name back
            blobs = self._bucket.blobs
            blobs[name] = blobs[name]._replace(time=int(self._bucket.clock))


class FileSchedule(trash.TrashSchedule):
    on_disk = 1
    referee_class = FileReferee
    names = ("a/r.tar", "a/s.tar")

    def _files_of(self, run: str) -> dict[str, bytes]:
        return {ROOT + run: b"data"}

    async def pinner(self, run: str) -> None:
        self.referee.claimed.add(run)
        async with open_store(URL + ROOT + "a") as store:
            with suppress(ReaperError):
                await pins.pin(store, name="ana", file=run.removeprefix("a/"))
                self.referee.hold(current_process(), run)

    def play(self):
        config = trash._config()
        # Past the check that the root is on disk, since this bucket plays one.
        roots = tuple(r.model_copy(update={"kinds": ("tracked", "loose")}) for r in config.roots)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(trash, "_config", lambda: config.model_copy(update={"roots": roots}))
            return super().play()
