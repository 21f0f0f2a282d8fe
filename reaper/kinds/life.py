"""The signs of life that a kind can name in `alive`."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from reaper.kinds import nextflow, spark
from reaper.kinds.host import Host, has_flock, has_record_lock, read_start, started
from reaper.kinds.kind import Kind
from reaper.model.runs import Run

# Given a run on disk and a descriptor of the directory around it, says what shows that it lives.
LifeTest = Callable[[Run, int], str | None]
STARTING_SECONDS = 5  # a program makes its lock file, and locks it at once


def life_test(kind: Kind, host: Host, top: str) -> LifeTest | None:
    """For the runs of the root `top`. It looks at the host, which may block."""
    match kind.alive:
        case {"program": "spark"}:
            return spark.life_test()
        case {"program": "nextflow"}:
            return nextflow.Sessions(host, top).sign_of_life
        case {"held": file}:
            host.descriptors  # noqa: B018
            return partial(_on_file, partial(_locked_or_open, host), kind, file, top)
        case {"pid": file}:
            return partial(_on_file, _names_a_process, kind, file, top)
    return None


def _on_file(
    test: Callable[[str, int], str | None], kind: Kind, file: str, top: str, run: Run, parent: int
) -> str | None:
    path = f"{top}/{run.path}"
    file = os.path.normpath(f"{os.path.basename(path)}/{kind.fill(file, path.split('/'))}")
    with suppress(FileNotFoundError, NotADirectoryError):
        return test(file, parent)
    return None


def _locked_or_open(host: Host, file: str, parent: int) -> str | None:
    status = os.lstat(file, dir_fd=parent)
    if pid := host.opener(os.path.basename(file), status):
        return f'process {pid} has "{file}" open'
    # Trying a lock that its program is about to take could make that fail.
    if abs(time.time() - status.st_mtime) < STARTING_SECONDS:
        return f'its lock "{file}" is new'
    if has_record_lock(file, parent) or has_flock(file, parent):
        return f'its lock "{file}" is taken'
    return None


def _names_a_process(file: str, parent: int) -> str | None:
    """One that began after the file was written has only been given the same number."""
    words = read_start(file, 64, parent).split()
    if not (words and words[0].isdigit() and 0 < (pid := int(words[0])) < 2**31):
        return None
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return None
    except PermissionError:
        pass
    with suppress(OSError):  # /proc may hide it
        began = started(pid)
        if began is None or began > os.lstat(file, dir_fd=parent).st_ctime + 1:
            return None
    return f'"{file}" names process {pid}'
