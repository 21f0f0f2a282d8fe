"""What real frameworks leave while they run, and after SIGKILL, failure and success."""

import json
import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from reaper.kinds.host import started
from tests.support.hermetic import ACCESS_KEY, SECRET_KEY
from tests.support.programs import require
from tests.support.runs import sweep_site

WORKFLOWS = Path(__file__).with_name("workflows")
# The states of the runs that each leaves after a failure, and after a success.
LEFT = {
    "toil": ({"failed"}, {"succeeded"}),
    "snakemake": (set(), set()),
    "parsl": ({"unknown"}, {"unknown"}),
    "beam": ({"unknown"}, set()),
    "cwltool": ({"failed"}, {"succeeded"}),
    "cromwell": ({"unknown"}, {"unknown"}),
}


def kill_and_wait(pid):
    """A dying process shows no environment any more, but still has its files open."""
    with suppress(OSError):
        os.kill(pid, signal.SIGKILL)
        while started(pid):
            time.sleep(0.01)


class Workflow:
    def __init__(self, kind, project, home, *more):
        self.project, self._home = project, home
        project.mkdir(parents=True)
        step = f"sh {WORKFLOWS}/step.sh {home}"
        self._command = [*map(str, self._words(kind, step)), *more]
        self._env = os.environ | dict.fromkeys(["HOME", "TMPDIR", "XDG_CACHE_HOME"], str(home))
        self._env |= {"TOIL_HISTORY": "False", "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1"}
        self._env["PATH"] += f"{os.pathsep}{Path(self._command[0]).parent}"

    def _words(self, kind, step):
        if kind == "cromwell":
            (inputs := self._home / "inputs.json").write_text(json.dumps({"wf.step": step}))
            options = {"final_workflow_outputs_dir": str(self.project)}
            options["use_relative_output_paths"] = True
            (file := self._home / "options.json").write_text(json.dumps(options))
            program = Path(require("cromwell")).resolve()
            return [program, "run", WORKFLOWS / "step.wdl", "-i", inputs, "-o", file]
        folder = Path(require("cwltool")).resolve().parent  # they share an environment
        if kind == "cwltool":
            flags = "--no-container", "--cachedir", "cache"
            return [folder / kind, *flags, WORKFLOWS / "step.cwl", "--step", step]
        if kind == "snakemake":
            flags = "-c1", "--nolock", "--rerun-incomplete", "--force"
            return [
                folder / kind,
                "-s",
                WORKFLOWS / "Snakefile",
                *flags,
                "--config",
                f"step={step}",
            ]
        return [folder / "python", WORKFLOWS / f"with_{kind}.py", step]

    @contextmanager
    def started(self, switch):
        """At the end of the block, what still runs is killed."""
        (self._home / switch).touch()
        for stale in self._home / "started", self.project / "result.txt":
            stale.unlink(missing_ok=True)
        how = {"cwd": self.project, "env": self._env, "start_new_session": True}
        with subprocess.Popen(self._command, **how) as process:
            try:
                while not (self._home / "started").exists():
                    assert process.poll() is None or (self._home / "started").exists()
                    time.sleep(0.1)
                yield process
            finally:
                while members := self._processes(process.pid):
                    for pid in members:
                        kill_and_wait(pid)
                process.wait()
                (self._home / switch).unlink()

    def _processes(self, session):
        """Each keeps this workflow's session, or else its environment."""
        found, mark = [], f"\0XDG_CACHE_HOME={self._home}\0".encode()
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (environment := (process / "environ").read_bytes()) and (
                    mark in b"\0" + environment or os.getsid(int(process.name)) == session
                ):
                    found.append(int(process.name))
        return found

    def succeeds(self, switch="go"):
        with self.started(switch) as process:
            return process.wait() == 0 and self.result() == "42"

    def result(self):
        return (self.project / "result.txt").read_text().strip()


@pytest.fixture(autouse=True)
def no_lock_is_new(monkeypatch):
    monkeypatch.setattr("reaper.kinds.life.STARTING_SECONDS", 0)


def sweep(site, kind, **keys):
    rules = [{"match": {"kind": kind}, "older_than": "0s"}]
    report = sweep_site(site, layout="**", kinds=kind, rules=rules, **keys)
    assert report.ok, report.troubles()
    return report.results


def states_that_go(site, kind, **keys):
    results = sweep(site, kind, **keys)
    assert [result.verdict for result in results if result.outcome != "deleted"] == []
    return {result.verdict.state for result in results}


@pytest.mark.timeout(1200)
@pytest.mark.parametrize("kind", LEFT)
def test_its_runs_stay_while_it_lives_and_it_works_once_they_have_gone(disk, tmp_path, kind):
    workflow = Workflow(kind, disk.path / "ana/project", tmp_path)
    with workflow.started("wait"):
        reasons = {result.verdict.reason for result in sweep(disk, kind)}
        assert reasons and reasons <= {"alive", "in_use"}
    assert states_that_go(disk, kind)
    assert not workflow.succeeds("fail")
    assert states_that_go(disk, kind) == LEFT[kind][0]
    assert workflow.succeeds()
    assert states_that_go(disk, kind) == LEFT[kind][1]
    assert workflow.result() == "42"


def test_lithops_loses_only_its_jobs(minio, minio_server, tmp_path):
    bucket = minio.url.split("/")[2]
    storage = {"endpoint": minio_server.endpoint, "storage_bucket": bucket}
    storage |= {"access_key_id": ACCESS_KEY, "secret_access_key": SECRET_KEY}
    workflow = Workflow("lithops", tmp_path / "project", tmp_path, json.dumps(storage))
    with workflow.started("wait"):
        pass
    assert not workflow.succeeds("fail")
    assert any(key.startswith("lithops.jobs/tmp/") for key in minio.snapshot_outside())
    assert states_that_go(minio, "lithops", url=f"s3://{bucket}")
    assert {key.partition("/")[0] for key in minio.snapshot_outside()} <= {"lithops.runtimes"}
    assert workflow.succeeds()
