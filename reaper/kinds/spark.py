"""A run of Spark is alive while a process may have made it.

A live Spark holds no lock on its directories, and mostly no file open in them. All that shows on
its host is the Java process, which does not say which directories are its own.
"""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from reaper.kinds.host import process_ids, started
from reaper.model.runs import Run

_THREAD = b"dispatcher-even\n"  # every driver and executor has it. Linux cuts the name short


def life_test() -> Callable[[Run, int], str | None]:
    """A look at this host as it is now. It may block."""
    processes = []
    for pid in process_ids():
        with suppress(OSError):  # it has ended, or is hidden from this user
            if _is_spark(folder := Path("/proc", pid)):
                processes.append(_Process.at(folder))
    return partial(_possible_maker, processes)


class _Process(NamedTuple):
    pid: str
    uid: int
    started: float

    @classmethod
    def at(cls, folder: Path) -> "_Process":
        return cls(folder.name, folder.stat().st_uid, started(folder.name) or math.inf)


def _is_spark(folder: Path) -> bool:
    """By its command line, or by its threads where a program has Spark built in."""
    if (folder / "comm").read_bytes() != b"java\n":
        return False
    if b"org.apache.spark." in (folder / "cmdline").read_bytes():
        return True
    for thread in (folder / "task").iterdir():
        with suppress(OSError):
            if (thread / "comm").read_bytes() == _THREAD:
                return True
    return False


def _possible_maker(processes: list[_Process], run: Run, parent: int) -> str | None:
    """One of the same user, unless it began after anything in the run last changed.

    A job that finds an earlier one's `_temporary` writes into it, and leaves its own times alone.
    """
    status = os.lstat(run.path.rpartition("/")[2], dir_fd=parent)
    for process in processes:
        if process.uid == status.st_uid and process.started <= max(status.st_ctime, run.newest):
            return f"it may belong to Spark's process {process.pid}, of the same user"
    return None
