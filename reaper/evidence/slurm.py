"""Asks Slurm which jobs have not ended."""

import asyncio
import contextlib
import os
import re
import shutil
from asyncio.subprocess import DEVNULL, PIPE
from dataclasses import dataclass, field, replace

from reaper.errors import Doubt, Flaw
from reaper.evidence.witness import CheckStatus, Witness
from reaper.model.runs import Run
from reaper.util.users import name_of_uid

TIMEOUT_SECONDS = 60.0

# Any other state counts as alive, including those that a later Slurm adds.
_ENDED = frozenset(
    {
        "BOOT_FAIL",
        "CANCELLED",
        "COMPLETED",
        "DEADLINE",
        "FAILED",
        "NODE_FAIL",
        "OUT_OF_MEMORY",
        "PREEMPTED",
        "TIMEOUT",
    }
)
# A job (12), a task of an array (12_3), or a component of a heterogeneous job (12+1).
_JOB_ID = re.compile(r"0*([1-9][0-9]{0,9})(?:([_+])0*([0-9]{1,10}))?")
# Without --states, squeue lists the jobs that have not ended.
SQUEUE = ("squeue", "--noheader", "--all", "--array", "--federation")
# No job name is asked for: it can hold the separator and newlines.
_IDS = "--format=%A|%F|%i|%T"
_ROW = re.compile(r"([0-9]+)\|([0-9]+|N/A)\|([0-9]+(?:[_+][0-9]+)?)\|([^|]+)")
_OPT_OUT = "If no Slurm job writes to this root, set slurm = false on it."


@dataclass
class LiveJobs:
    """The jobs that have not ended, under every id by which each is known."""

    ids: set[str] = field(default_factory=set)
    last_waiting_task: dict[str, int] = field(default_factory=dict)  # by array

    def __contains__(self, job_id: str) -> bool:
        array, _, task = job_id.partition("_")
        # squeue 22.05 leaves out the last waiting task of an array with a step, such as 0-30:3.
        if task and array in self.last_waiting_task and int(task) > self.last_waiting_task[array]:
            return True
        return job_id in self.ids


class Slurm(Witness[LiveJobs]):
    """A run is alive while the job that its manifest or its path names has not ended."""

    name = "slurm"

    def concerns(self, run: Run) -> bool:
        # An id that Slurm could not know is doubt, whether or not Slurm answers.
        return self.root.slurm and bool([canonical_job_id(job) for job in run.job_ids])

    async def observe(self) -> LiveJobs:
        return await live_jobs()

    def testify(self, seen: LiveJobs, run: Run) -> Run:
        jobs = [canonical_job_id(job) for job in run.job_ids]
        if any(job in seen for job in jobs):
            return replace(run, job_alive=True, sign_of_life="its Slurm job has not ended")
        return replace(run, job_alive=bool(run.job_alive))

    async def check(self) -> tuple[CheckStatus, str]:
        # Slurm is asked only about runs that name a job, and only the layout makes that certain.
        needed = "{slurm_job_id}" in self.root.layout
        if not self.root.slurm:
            return "skipped", "slurm = false"
        if not shutil.which("squeue") and not needed:
            return "skipped", "squeue is not on PATH; a run that names a job is kept"
        if problem := await visibility_problem():
            detail = f"runs that name a job would be kept: {problem}"
            return "failed" if needed else "warning", detail
        return "ok", "this user sees every job"


def canonical_job_id(text: str) -> str:
    """Spell a job id as Slurm does. Slurm's silence about anything else would prove nothing."""
    match = _JOB_ID.fullmatch(text.strip())
    if match is None:
        raise Flaw(
            f"{text[:60]!r} is not a Slurm job id such as 12 or 12_3, so Slurm cannot say whether "
            "it has ended. Correct the manifest or the layout, or move the directory."
        )
    return "".join(match.groups(""))


async def live_jobs(timeout: float = TIMEOUT_SECONDS) -> LiveJobs:
    """One query for all jobs. Raises Doubt."""
    if "SLURM_CLUSTERS" in os.environ:
        raise Doubt(
            "SLURM_CLUSTERS is set, and Reaper asks one cluster only. Unset it, and point "
            "SLURM_CONF at the cluster whose jobs write to this root."
        )
    queue = await ask(*SQUEUE, _IDS, "--states=all", timeout=timeout)
    await require_full_view()
    await _require_whole_federation()
    version = re.search(r"([0-9]+)\.[0-9]", await ask("scontrol", "--version"))
    if version is None or int(version[1]) < 22:
        # Up to 21.08, "all" misses a job with certain flags, such as SIGNALING or REQUEUE_HOLD.
        queue += await ask(*SQUEUE, _IDS, timeout=timeout)
    return parse_queue(queue)


async def _require_whole_federation() -> None:
    """squeue leaves out a cluster that does not answer, and still reports success."""
    federation = await ask("scontrol", "show", "federation")
    for name, state in re.findall(r"^Sibling:\s*([^:\s]*)(.*)$", federation, re.MULTILINE):
        if "PersistConnSend/Recv:Yes/Yes" not in state:
            raise Doubt(
                f"the cluster {name} of this Slurm federation is not connected, so its jobs may be "
                "missing. Check it with 'scontrol show federation'."
            )


async def visibility_problem() -> str | None:
    """Why this user cannot see every job, or None if they can."""
    try:
        await live_jobs()
    except Doubt as doubt:
        return str(doubt)
    return None


def parse_queue(text: str) -> LiveJobs:
    """The live jobs in squeue's output."""
    live = LiveJobs()
    for line in filter(None, map(str.strip, text.splitlines())):
        row = _ROW.fullmatch(line)
        if row is None:
            raise Doubt(
                f"squeue printed {line[:80]!r}, which is not the format that was asked for. "
                "Put Slurm's own squeue ahead of any wrapper on PATH."
            )
        job, array, shown, state = row.groups()
        if state in _ENDED:
            continue
        # One task can carry the array's id and be complete while the others run, and the same
        # holds for the first component of a heterogeneous job.
        live.ids.update((job, array, shown, shown.partition("+")[0]))
        task = shown.partition("_")[2]
        if job == array and task.isdecimal() and state == "PENDING":
            live.last_waiting_task[array] = max(int(task), live.last_waiting_task.get(array, 0))
    return live


async def require_full_view() -> None:
    """With PrivateData=jobs, squeue leaves out other users' jobs and still reports success."""
    config = await ask("scontrol", "show", "config")
    private = re.search(r"^PrivateData\s*=(.*)$", config, re.MULTILINE)
    if private is None:
        raise Doubt(
            "'scontrol show config' gives no PrivateData setting, so jobs may be hidden. "
            "Put Slurm's own scontrol ahead of any wrapper on PATH."
        )
    uid = os.geteuid()
    if "jobs" not in private[1].lower() or uid == 0:
        return
    if re.search(rf"^SlurmUser\s*=.*\({uid}\)\s*$", config, re.MULTILINE):
        return
    if not await _is_operator(uid):
        raise Doubt(
            f"Slurm hides other users' jobs from uid {uid} (PrivateData=jobs). "
            f"Run Reaper as root, as the SlurmUser or as a Slurm operator. {_OPT_OUT}"
        )


async def _is_operator(uid: int) -> bool:
    name = name_of_uid(uid)
    try:
        level = await ask("sacctmgr", "-nP", "show", "user", f"name={name}", "format=AdminLevel")
    except Doubt:
        return False
    return level.strip() in ("Operator", "Administrator")


async def ask(program: str, *arguments: str, timeout: float = TIMEOUT_SECONDS) -> str:
    # These variables filter the output, or change its form, without a word.
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("SQUEUE_", "SCONTROL_"))
    }
    try:
        process = await asyncio.create_subprocess_exec(
            program, *arguments, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, env=environment, cwd="/"
        )
    except OSError as error:
        raise Doubt(
            f"cannot run {program}: {error.strerror}. Put Slurm's commands on PATH. {_OPT_OUT}"
        ) from error
    try:
        output, complaint = await asyncio.wait_for(process.communicate(), timeout)
    except TimeoutError:
        raise Doubt(
            f"{program} gave no answer in {timeout:g} s. Check the controller with 'scontrol ping'."
        ) from None
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            # Its children may hold the pipes open, so the wait is bounded too.
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), 1)
    if process.returncode != 0:
        said = " ".join(complaint.decode(errors="replace").split())[-300:]
        raise Doubt(
            f"{program} failed with status {process.returncode}: {said!r}. "
            f"Check the controller with 'scontrol ping'. {_OPT_OUT}"
        )
    return os.fsdecode(output)
