"""Runs the recipes as the docs print them, with a root of the test's own."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.producer.helpers import manifests, python, states
from tests.support.programs import CHECKOUT
from tests.support.runs import run_files, sweep_site, verdicts
from tests.support.slurm import wait_until

# SoS listens on the address of the default route, and on loopback only if it finds none.
NO_ROUTE = """
import socket
class Socket(socket.socket):
    def connect(self, address):
        if self.type == socket.SOCK_DGRAM:
            raise OSError("no route")
        super().connect(address)
socket.socket = Socket
"""


@pytest.fixture(autouse=True)
def reaper_on_path(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


def recipe(page, heading, site):
    text = (CHECKOUT / "docs" / page).read_text().partition(f"# {heading}\n")[2]
    block = re.search(r"```\w+\n(.*?)```", text, re.DOTALL)[1]
    return re.sub(r"(s3:/)?/scratch/tmp", site.url, block)


def test_track_recipe(disk):
    printed = python(recipe("producers.md", "Track a block of Python", disk)).stdout
    assert printed == "Usage(objects=1, bytes=6)\n"


def test_run_and_pin_recipes(disk):
    disk.put_many(run_files("ctx/run-1"))
    for heading in ("Track a command", "Pins"):
        subprocess.run(["sh", "-ec", recipe("producers.md", heading, disk)], check=True)
    assert list(verdicts(sweep_site(disk)).values()) == [("kept", "pinned"), ("deleted", "expired")]


def test_cubed_recipe(minio):
    printed = python(recipe("producers.md", "Cubed", minio)).stdout
    (path,) = manifests(minio)
    assert printed.startswith(f"5050 {minio.url}/{path} Usage(objects=")
    assert verdicts(sweep_site(minio)) == {path: ("deleted", "expired")}


def test_sos_recipe(disk, tmp_path):
    (tmp_path / "sort.sos").write_text(recipe("producers.md", "In a SoS task", disk))
    (tmp_path / "sitecustomize.py").write_text(NO_ROUTE)
    done = subprocess.run(
        ["sos", "run", "sort.sos", "-q", "localhost"],
        env=os.environ | {"HOME": str(tmp_path), "PYTHONPATH": str(tmp_path)},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "sorted.txt").read_text().startswith("1000\n999\n")
    assert [(m["state"], m["labels"]) for m in manifests(disk).values()] == [
        ("succeeded", {"step": "sort"})
    ]


def test_slurm_recipe_keeps_its_run_through_a_requeue(disk, slurm, tmp_path):
    (tmp_path / "job.sh").write_text(recipe("producers.md", "In a Slurm job", disk))
    (tmp_path / "simulate.sh").write_text(
        '#!/bin/sh\ncd "$REAPER_RUN_DIR"; test -e checkpoint && exit; touch checkpoint; sleep 600\n'
    )
    (tmp_path / "simulate.sh").chmod(0o755)
    job = slurm.run("sbatch", "--parsable", f"--chdir={tmp_path}", tmp_path / "job.sh")
    path = f"job-{job}/main"
    wait_until((disk.path / path / "checkpoint").exists, "the job to start")
    assert manifests(disk)[path]["slurm_job_id"] == job

    slurm.run("scontrol", "requeuehold", job)
    slurm.wait_for(job, "PENDING")
    assert verdicts(sweep_site(disk)) == {path: ("kept", "alive")}

    time.sleep(2)  # a node refuses a job that returns within the second in which it was stopped
    slurm.run("scontrol", "release", job)
    slurm.run("scontrol", "update", f"JobId={job}", "StartTime=now")
    slurm.wait_for(job, "COMPLETED")
    assert states(disk) == ["succeeded"]
    assert verdicts(sweep_site(disk)) == {path: ("deleted", "expired")}
