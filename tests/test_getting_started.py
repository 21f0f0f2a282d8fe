"""The commands of docs/bucket.md and the example of docs/python.md, as written."""

import re
import shlex
import signal
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import pytest
import xarray as xr

import reaper
from reaper import api
from tests.support.slurm import wait_until
from tests.support.virtual import VALUES, VirtualRepository, hdf5_file

DOCS = Path(__file__).parents[1] / "docs"
WORK_DIRS = ("ana", "ben/tmp", "ana/proj/ocean/tmp")
RESULTS = ("ana/mean.zarr", "ben/tmp/keep.zarr", "ana/proj/ocean/sst.zarr")
HEARTBEAT = 1
# MinIO cannot back-date an object.
NO_WAIT = ["--older-than", "0s", "--min-age", "0s"]
COMPUTATION = f"""
import os, sys
import cubed, cubed.array_api as xp, reaper

if sys.argv[1] == "tracked":
    reaper.track_cubed(heartbeat_seconds={HEARTBEAT})
for work_dir in sys.argv[2:]:
    os.environ["REAPER_OWNER"] = work_dir.split("/")[3]
    spec = cubed.Spec(work_dir=work_dir, allowed_mem="100MB", executor_name="single-threaded")
    xp.sum(xp.arange(40, chunks=10, spec=spec) + 1).compute(optimize_graph=False)
os._exit(0)  # as a job that is killed does, it leaves its directories behind
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.S | re.M)


def runs_in(site):
    keys = site.keys()
    return {key.partition("/array-")[0] for key in keys if "/array-" in key}


def fill_shared_bucket(site, monkeypatch):
    """Gives the Icechunk repository, once no dead process looks alive any more."""
    bucket = f"s3://{site.bucket}"
    for how in ("tracked", "stock"):
        work_dirs = [f"{bucket}/{path}" for path in WORK_DIRS]
        subprocess.run([sys.executable, "-c", COMPUTATION, how, *work_dirs], check=True)
        if how == "tracked":
            lapse = time.time() + 5 * HEARTBEAT + 1
    for path in ("ana/tmp/regrid", "ana/tmp/trial", "ben/tmp/figures"):
        owner, context, name = path.split("/")
        monkeypatch.setenv("REAPER_OWNER", owner)
        ids = {"context_id": context, "compute_id": name}
        with reaper.track(f"{bucket}/{owner}", **ids, heartbeat_seconds=HEARTBEAT):
            site.put_outside(f"{path}/sst.h5", hdf5_file())
    for path in RESULTS:
        xr.Dataset({"sst": ("x", VALUES)}).to_zarr(f"{bucket}/{path}")
    virtual = VirtualRepository(site, "catalog/ocean")
    virtual.point_at("ana/tmp/regrid/sst.h5")
    time.sleep(max(lapse - time.time(), 0))
    return virtual


@pytest.mark.filterwarnings("ignore")
def test_one_init_and_one_sweep_clear_a_shared_bucket(minio, cli, tmp_path, monkeypatch):
    virtual, bucket = fill_shared_bucket(minio, monkeypatch), f"s3://{minio.bucket}"
    before = minio.snapshot_outside()  # which is all of it, since nothing lies in the usual root
    contexts = {match[0] for key in before if (match := re.match(r".*/cubed-[^/]*/", key))}
    assert sorted(path.count("/") for path in contexts) == [2, 2, 3, 3, 5, 5]
    assert sum(key.endswith(".reaper-run.json") and "/cubed-" in key for key in before) == 3

    def on_page(language):
        return "".join(blocks("bucket.md", language)).replace("s3://scratch", bucket)

    *lines, last = on_page("sh").splitlines()
    said = ""
    for line in lines:
        if line.startswith("reaper "):
            words = shlex.split(line)[1:]
            result = cli(*words, *(NO_WAIT if words[0] == "init" else ()), cwd=tmp_path)
            assert result.code == 0, (line, result.out, result.err)
            said += result.out
        else:
            assert before.items() <= minio.snapshot_outside().items()
            subprocess.run(line, shell=True, check=True, cwd=tmp_path)
    for expected in ("Found 9 runs", "Would delete 8", "keep (referenced)", "Deleted 7"):
        assert expected in said
    shown = tomllib.loads(on_page("toml"))["roots"][0] | {"rules": [{"older_than": "0s"}]}
    assert (
        shown.items() <= tomllib.loads((tmp_path / "reaper.toml").read_text())["roots"][0].items()
    )

    leftovers = (*contexts, "ana/tmp/trial/")
    pin = "ben/tmp/figures/.reaper-keep"
    after = {key: data for key, data in minio.snapshot_outside().items() if not key.startswith(pin)}
    assert after == {key: data for key, data in before.items() if not key.startswith(leftovers)}
    assert (virtual.read() == VALUES).all()
    for path in RESULTS:
        assert (xr.open_zarr(f"{bucket}/{path}", chunks=None).sst.values == VALUES).all()

    log = tmp_path / "daemon.log"
    with log.open("w") as stream:
        command = [sys.executable, "-m", *shlex.split(last)]
        daemon = subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.DEVNULL, stderr=stream)
    try:
        wait_until(lambda: '"swept"' in log.read_text(), "the daemon's first sweep", 200)
        daemon.send_signal(signal.SIGINT)
        assert daemon.wait(60) == 0
    finally:
        daemon.kill()
        daemon.wait()
    assert after.items() <= minio.snapshot_outside().items()


def test_the_python_example_runs(sim, put, capsys):
    put(sim, "c/1", 9, owner="ana")
    put(sim, "c/2", 9, owner="ben")
    exec(*blocks("python.md", "python"), {})
    assert capsys.readouterr().out.endswith("1 deleted\n")
    assert runs_in(sim) == {"c/1"}


def test_the_python_page_names_the_whole_public_surface():
    table = (DOCS / "python.md").read_text().partition("\n## ")[0]
    assert {*reaper.__all__, *api.__all__} <= set(re.findall(r"(\w+)`", table))
