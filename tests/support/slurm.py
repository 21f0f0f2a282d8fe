"""A real one-node Slurm cluster on loopback, which shares nothing with any other."""

import contextlib
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from tests.support.programs import LOOPBACK, Process, free_port, require

CONFIGURATION = """\
ClusterName=reaper
SlurmctldHost={host}({address})
SlurmctldPort={controller_port}
SlurmdPort={node_port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=1
MessageTimeout=5
PrivateData={private_data}
NodeName=node NodeHostname={host} NodeAddr={address} CPUs=16
PartitionName=main Nodes=node Default=YES
PartitionName=hidden Nodes=node Hidden=YES
"""


def wait_until(condition: Callable[[], object], what: str, timeout: float = 90) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(0.1)


class Munge(Process):
    def __init__(self, home: Path) -> None:
        key = home / "munge.key"
        key.write_bytes(os.urandom(128))
        key.chmod(0o600)
        self._socket = home / "munge.socket"
        files = [f"--{kind}-file={home}/munge.{kind}" for kind in ("key", "pid", "seed")]
        super().__init__([require("munged"), "-F", f"--socket={self._socket}", *files], port=0)

    def ready(self) -> bool:
        return self._socket.exists()


class Cluster:
    """`env` makes Slurm's commands, and so Reaper, talk to this cluster."""

    def __init__(self, home: Path, private_data: str) -> None:
        self.home = home
        self.env = {"SLURM_CONF": str(home / "slurm.conf")}
        self.controller = Process([require("slurmctld"), "-D"], free_port(), self.env)
        self.node = Process([require("slurmd"), "-D", "-N", "node"], free_port(), self.env)
        (home / "state").mkdir()
        (home / "spool").mkdir()
        (home / "slurm.conf").write_text(
            CONFIGURATION.format(
                host=socket.gethostname().partition(".")[0],
                address=LOOPBACK,
                controller_port=self.controller.port,
                node_port=self.node.port,
                user=pwd.getpwuid(os.geteuid()).pw_name,
                home=home,
                private_data=private_data,
            )
        )

    def run(self, program: str, *arguments: object) -> str:
        result = subprocess.run(
            [require(program), *map(str, arguments)],
            env={**without_slurm_variables(), **self.env},
            cwd=self.home,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert result.returncode == 0, f"{program}: {result.stderr}"
        return result.stdout.strip()

    def submit(self, *options: object, script: str = "sleep 600") -> str:
        """Run sbatch and return the job id. Output goes to `home/slurm-<id>.out`."""
        return self.run("sbatch", "--parsable", *options, "--wrap", script)

    def states(self, job: str | None = None) -> set[str]:
        """The states of a job, of one task such as 12_3, of all an array's tasks, or of all."""
        chosen = [f"--jobs={job}"] if job else []
        return set(self.run("squeue", "-h", "--all", "-r", "-t", "all", "-o%T", *chosen).split())

    def wait_for(self, job: str, state: str) -> None:
        wait_until(lambda: self.states(job) == {state}, f"job {job} to be {state}")

    def cancel(self, job: str) -> None:
        self.run("scancel", job)
        self.wait_for(job, "CANCELLED")

    def cancel_all(self) -> None:
        self.run("scancel", f"--user={os.geteuid()}")
        wait_until(lambda: not self.states() & {"RUNNING", "COMPLETING"}, "all jobs to end")


def without_slurm_variables() -> dict[str, str]:
    """The tests may themselves run in a job of a real cluster, which they must never reach."""
    prefixes = ("SLURM_", "SBATCH_", "SQUEUE_", "SCANCEL_", "SCONTROL_")
    return {name: value for name, value in os.environ.items() if not name.startswith(prefixes)}


@contextlib.contextmanager
def start_cluster(private_data: str = "none") -> Iterator[Cluster]:
    # Not tmp_path: a socket's path must be short, and munged wants every user to reach it.
    home = Path(tempfile.mkdtemp(prefix="reaper-slurm-", dir="/tmp"))
    try:
        home.chmod(0o755)
        cluster = Cluster(home, private_data)
        with Munge(home), cluster.controller, cluster.node:
            wait_until(lambda: cluster.run("sinfo", "-h", "-o%T") == "idle", "the node")
            try:
                yield cluster
            finally:
                cluster.controller.start()
                cluster.cancel_all()
    finally:
        shutil.rmtree(home, ignore_errors=True)


def use_cluster(cluster: Cluster, monkeypatch: pytest.MonkeyPatch) -> None:
    for name in os.environ.keys() - without_slurm_variables().keys():
        monkeypatch.delenv(name)
    monkeypatch.setenv("SLURM_CONF", cluster.env["SLURM_CONF"])


@pytest.fixture(scope="session")
def slurm_cluster() -> Iterator[Cluster]:
    with start_cluster() as cluster:
        yield cluster


@pytest.fixture
def slurm(slurm_cluster: Cluster, monkeypatch: pytest.MonkeyPatch) -> Iterator[Cluster]:
    """The session's cluster, named in this test's environment. Its jobs end with the test."""
    use_cluster(slurm_cluster, monkeypatch)
    yield slurm_cluster
    slurm_cluster.controller.start()
    slurm_cluster.cancel_all()
