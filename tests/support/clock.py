"""A clock that a test can put forward, for itself and for the commands that it starts.

Files keep the times that the kernel or the server gives them, so all of them become older by as
much, also those that are written afterwards. S3 refuses a clock that is 15 minutes ahead.
"""

import os
import time
from pathlib import Path

from reaper.stores.clock import Clock

AHEAD = "REAPER_TEST_SECONDS_AHEAD"
_time, _saw = time.time, Clock.saw


def _ahead():
    return float(os.environ.get(AHEAD, 0))


def install(set_attribute=setattr):
    set_attribute(time, "time", lambda: _time() + _ahead())
    set_attribute(Clock, "saw", lambda clock, stamp: _saw(clock, stamp + _ahead()))


class SettableClock:
    def __init__(self, monkeypatch):
        self._monkeypatch = monkeypatch
        install(monkeypatch.setattr)
        hook = Path(__file__).with_name("clock_hook")
        monkeypatch.setenv("PYTHONPATH", str(hook), prepend=os.pathsep)

    def advance(self, seconds):
        self._monkeypatch.setenv(AHEAD, str(_ahead() + seconds))
