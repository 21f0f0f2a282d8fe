"""The signs of life that a kind can name in `alive`."""

import fcntl
import os
import stat
import time
from collections.abc import Callable
from functools import partial

from reaper.kinds import spark
from reaper.kinds.kind import Kind
from reaper.model.runs import Run

# Given a run on disk and a descriptor of the directory around it, says what shows that it lives.
LifeTest = Callable[[Run, int], str | None]
STARTING_SECONDS = 5  # a worker makes its lock file, and locks it at once


def life_test(kind: Kind) -> LifeTest | None:
    """A look at this host as it is now. It may block."""
    if "program" in kind.alive:
        return spark.life_test()
    return partial(_held_lock, kind.alive["held"]) if kind.alive else None


def _held_lock(file: str, run: Run, parent: int) -> str | None:
    """Trying the lock also shows a holder in another container, which /proc/locks leaves out.

    Only its own worker ever waits for it, and only just after making it. So a new one is not tried.
    """
    name = file.removeprefix("../").format(name=run.path.rpartition("/")[2])
    try:
        status = os.lstat(name, dir_fd=parent)
        # Looked at before it is opened, since opening a device can have effects.
        if not stat.S_ISREG(status.st_mode):
            return None
        if abs(time.time() - status.st_mtime) < STARTING_SECONDS:
            return f'its lock "{name}" is new'
        lock = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
    except FileNotFoundError:
        return None
    try:
        fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)  # shared, so that no sweep fools another
    except BlockingIOError:
        return f'its lock "{name}" is held'
    finally:
        os.close(lock)
    return None
