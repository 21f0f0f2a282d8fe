"""A Nextflow task is alive while a session that uses its work directory runs.

A session that resumes may yet need any old task. It locks a file in its launch directory, which
may be far from the work directory.
"""

import os
import re
from contextlib import suppress
from functools import cache
from glob import iglob

from reaper.kinds.host import Host, has_record_lock, read_start
from reaper.model.runs import Run
from reaper.util.paths import folders_above

_LOCK = re.compile(r"(.*)/cache/[0-9a-f-]{36}/db/LOCK", re.DOTALL)
_WORK = re.compile(rb"nextflow\.Session - Work-dir: (.+) \[")
LOG_BYTES = 2**18  # the log names the work directory when the session starts


class Sessions:
    def __init__(self, host: Host, top: str) -> None:
        self._top, self._launched_above = top.rstrip("/"), cache(_launched_above)
        self._here: list[tuple[str, int, str | None]] = []  # process, uid and work directory
        for pid, path in host.files_named("LOCK"):
            if found := _LOCK.fullmatch(path):
                with suppress(OSError):
                    launch = os.path.dirname(found[1])
                    self._here.append((pid, os.stat(f"/proc/{pid}").st_uid, _work_of(launch)))

    def sign_of_life(self, run: Run, parent: int) -> str | None:
        work = f"{self._top}/{run.path}".rsplit("/", 2)[0]
        for pid, uid, its_work in self._here:
            if its_work == work or (its_work is None and uid == os.fstat(parent).st_uid):
                return f"Nextflow's process {pid} may need it"
        return self._launched_above(work)


def _work_of(launch: str) -> str | None:
    """None if nothing says, so that it may be any of its user's."""
    with suppress(OSError):
        if found := _WORK.search(read_start(f"{launch}/.nextflow.log", LOG_BYTES)):
            return os.path.realpath(os.fsdecode(found[1]))
    usual = os.path.realpath(f"{launch}/work")
    return usual if os.path.isdir(usual) else None


def _launched_above(work: str) -> str | None:
    """A lock also shows a session on another host, where the filesystem shares locks."""
    for launch in folders_above(work + "/")[1:]:
        for lock in iglob(".nextflow/cache/*/db/LOCK", root_dir=launch):
            if has_record_lock(launch + lock) and _work_of(launch) in (work, None):
                return f'a session of Nextflow has locked "{launch}{lock}"'
    return None
