"""A run stays while a Slurm job that has not ended has its working directory or output in it."""

import os
import re
import shutil
import time
from collections import defaultdict
from collections.abc import Iterator

from reaper.config.settings import Root
from reaper.errors import Doubt
from reaper.evidence.slurm import SQUEUE, ask, require_full_view
from reaper.evidence.usage import Usage, UsageWitness, note_use
from reaper.evidence.witness import CheckStatus
from reaper.model.runs import Run
from reaper.stores.disk.mounts import RootView, read_mounts
from reaper.util.logs import log
from reaper.util.threads import each_that_answers, in_thread

TIMEOUT_SECONDS = 20.0
RETRY_SECONDS = 600  # so long, a Slurm that did not answer is left alone

# Paths and names can hold newlines, so fields and rows end in control characters.
_FIELDS = "JobArrayID", "JobID", "ArrayJobID", "ArrayTaskID", "UserName", "Name"
_PATHS = "WorkDir", "StdOut", "StdErr"
_FORMAT = "--Format=" + ":0\x1f,".join(_FIELDS + _PATHS) + ":0\x1e"


class SlurmPaths(UsageWitness):
    name = "slurm paths"

    def __init__(self, root: Root) -> None:
        super().__init__(root)
        self._stuck: set[str] = set()
        self._real: dict[str, str] = {}  # the directories of the jobs, with their links resolved
        self._latest: Usage = {}
        self._quiet_until = 0.0

    def concerns(self, run: Run) -> bool:
        return self.root.slurm and self.root.is_on_disk

    async def observe(self) -> Usage:
        """While Slurm does not answer, its last answer stands."""
        if time.monotonic() >= self._quiet_until:
            try:
                queue = await ask(*SQUEUE, _FORMAT, timeout=TIMEOUT_SECONDS)
            except Doubt as doubt:
                log.debug("slurm_paths_unknown", root=self.root.location, cause=str(doubt))
                self._quiet_until = time.monotonic() + RETRY_SECONDS
            else:
                self._latest = await in_thread(self._usage, queue)
        return self._latest

    def _usage(self, queue: str) -> Usage:
        used, known = _directories(queue), self._real
        real = {path: known.get(path) or os.path.normpath(path) for path in used}

        def resolve(path: str) -> None:
            real[path] = os.path.realpath(path)

        each_that_answers(resolve, used.keys() - known.keys(), self._stuck)
        self._real, view = real, RootView(self.top, mounts := read_mounts(), mounts)
        usage: Usage = {}
        for path, use in used.items():
            if inside := view.in_root(real[path]):
                note_use(usage, inside, f'Slurm job {use} in "{inside}"', works_there=True)
        return usage

    async def check(self) -> tuple[CheckStatus, str] | None:
        if not (self.root.slurm and self.root.is_on_disk and shutil.which("squeue")):
            return None
        try:
            await ask(*SQUEUE, _FORMAT, timeout=TIMEOUT_SECONDS)
            await require_full_view()
        except Doubt as doubt:
            return "warning", f"a job may work in a run without keeping it: {doubt}"
        return "ok", "this user sees where every job works and writes"


def _directories(queue: str) -> dict[str, str]:
    """Each directory that a job works or writes in, with the job and what it does there."""
    used: dict[str, str] = {}
    for shown, job, array, task, user, name, work, *outputs in _rows(queue):
        used.setdefault(work, f"{shown} works")
        values = {"j": job, "A": array, "a": task, "u": user, "x": name, "%": "%"}
        for output in set(outputs):
            folder = _filled(os.path.dirname(output), values)
            used.setdefault(os.path.join(work, folder), f"{shown} has its output")
    return {path: use for path, use in used.items() if path.startswith("/")}


def _rows(queue: str) -> Iterator[list[str]]:
    """squeue 22.05 leaves out the last waiting task of an array with a step, such as 0-30:3.

    So each such array is taken to go one step further than it is listed.
    """
    tasks: dict[str, list[int]] = defaultdict(list)  # by job id, which waiting tasks share
    latest: dict[str, list[str]] = {}
    for row in queue.split("\x1e\n"):
        if len(fields := row.split("\x1f")) == len(_FIELDS + _PATHS):
            yield fields
            if fields[3].isdecimal():
                tasks[fields[1]].append(int(fields[3]))
                latest[fields[1]] = fields
    for job, (_, _, array, _, *rest) in latest.items():
        *before, last = sorted(tasks[job])
        if before and (step := last - before[-1]) > 1:
            yield [f"{array}_{last + step}", job, array, str(last + step), *rest]


def _filled(pattern: str, values: dict[str, str]) -> str:
    """A pattern of sbatch, such as `%A_%3a`, with what is known of a job before it starts."""

    def value(match: re.Match[str]) -> str:
        text = values.get(match[2], match[0])
        return text.zfill(min(int(match[1] or 0), 10)) if match[2] in "jAa" else text

    return re.sub(r"%([0-9]{0,9})(.)", value, pattern)
