"""The shipped array script, on a real Slurm."""

import sys
from pathlib import Path

import pytest

from tests.support.programs import CHECKOUT
from tests.support.runs import DAY, audit_records, many_runs

PATHS = sorted(f"ctx-{context}/run-{n}" for context in range(12) for n in range(2))


def submit(slurm, array, *arguments):
    settings = f"--export=ALL,REAPER={Path(sys.executable).with_name('reaper')}"
    script = CHECKOUT / "config/slurm/shards.sbatch"
    return slurm.run("sbatch", "--parsable", settings, f"--array={array}", script, *arguments)


@pytest.mark.parametrize(("command", "array"), [("sweep", "0-2"), ("apply", "1-3%2")])
def test_each_run_goes_once(slurm, disk, configure, cli, tmp_path, state_home, command, array):
    disk.put_many(many_runs([*PATHS, "linked/run"]), age=30 * DAY)
    (disk.path / "result").symlink_to("linked/run")
    arguments = ["--config", configure(disk)]
    if command == "apply":
        plan = tmp_path / "a plan"
        assert cli("sweep", *arguments, "--save-plan", plan).code == 0
        arguments.append(plan)
    slurm.wait_for(submit(slurm, array, command, *arguments), "COMPLETED")
    assert sorted(path.name for path in disk.path.iterdir()) == ["linked", "result"]
    deleted = [r for r in audit_records(state_home) if r.get("outcome") == "deleted"]
    assert sorted(record["path"] for record in deleted) == PATHS
    assert len({record["sweep_id"] for record in deleted}) == 3


@pytest.mark.parametrize(
    ("array", "command", "said"), [("0,2", "sweep", "has gaps"), ("0", "du", "give the arguments")]
)
def test_a_wrong_call_deletes_nothing(slurm, disk, configure, array, command, said):
    disk.put_many(files := many_runs(PATHS), age=30 * DAY)
    slurm.wait_for(job := submit(slurm, array, command, "--config", configure(disk)), "FAILED")
    assert said in (slurm.home / f"reaper-{job}_0.log").read_text()
    assert disk.snapshot() == files
