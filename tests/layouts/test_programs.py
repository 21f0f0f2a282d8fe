"""The kinds `dask` and `spark`, on the real programs."""

import fcntl
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import pytest

from tests.support.programs import require
from tests.support.runs import DAY, run_files, sweep_site, verdicts

GONE, ALIVE = ("deleted", "expired"), ("kept", "alive")
UUID = "0b0e1c52-58b2-4e5b-9d0a-6f1f4c7f0a11"

DASK = """
import asyncio, pathlib, sys
import dask
from distributed import Client, Scheduler, Worker

async def main(folder, ready):
    dask.config.set({"temporary-directory": folder})
    quiet = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    async with Scheduler(port=0, **quiet) as scheduler:
        async with Worker(scheduler.address, nthreads=1, memory_limit="1GB", **quiet) as worker:
            async with Client(scheduler.address, asynchronous=True) as client:
                held = await client.scatter(b"x" * 100_000)
                worker.data.evict()
                pathlib.Path(ready).touch()
                await asyncio.sleep(300)

asyncio.run(main(*sys.argv[1:]))
"""

SPARK = """
import pathlib, sys, time
from pyspark.sql import SparkSession

folder, ready = sys.argv[1:]
spark = SparkSession.builder.master("local[1]").config(map={
    "spark.ui.enabled": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.local.dir": folder + "/local",
}).getOrCreate()
spark.range(10).repartition(2).write.csv(folder + "/out/table")

def stall(number):
    if number == 9:
        pathlib.Path(ready).touch()
        time.sleep(300)
    return (number,)

rows = spark.sparkContext.parallelize(range(10), 2).map(stall)
spark.createDataFrame(rows, "id long").write.mode("append").csv(folder + "/out/table")
"""


@pytest.fixture(autouse=True)
def one_at_a_time(tmp_path_factory):
    """Any Spark of this user keeps what is written after its start, also in another test."""
    with open(tmp_path_factory.getbasetemp().parent / "programs.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextmanager
def running(script, folder, home):
    """Until the block ends, when it and its children are killed without a chance to tidy up."""
    ready = home / "ready"
    options = f"-Djava.io.tmpdir={home} -XX:-UsePerfData -XX:TieredStopAtLevel=1"
    env = {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    env = {**os.environ, **env, "JAVA_TOOL_OPTIONS": options}
    command = [sys.executable, "-c", script, folder, ready]
    with subprocess.Popen(command, cwd=home, env=env, start_new_session=True) as process:
        try:
            while not ready.exists():
                assert process.poll() is None
                time.sleep(0.1)
            yield
        finally:
            while members := session_of(process.pid):
                for pid in members:
                    with suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
                process.poll()


def session_of(leader):
    """Spark's Python workers have a process group of their own."""
    members = []
    for name in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{name}/stat") as file:
            fields = file.read().rpartition(")")[2].split()
            if int(fields[3]) == leader and (fields[0] != "Z" or int(fields[17]) > 1):
                members.append(int(name))
    return members


def backdate(disk):
    for path in disk.path.rglob("*"):
        os.utime(path, (time.time() - 30 * DAY,) * 2)


def outside(snapshot, paths):
    folders = tuple(path + "/" for path in paths)
    return {key: data for key, data in snapshot.items() if not key.startswith(folders)}


def test_dask_keeps_its_spill_while_it_lives_and_loses_it_once_killed(disk, tmp_path):
    disk.put("ana/tmp/result.nc")
    with running(DASK, disk.path / "ana/tmp", tmp_path):
        backdate(disk)
        before = disk.snapshot()
        assert any("/storage/" in key for key in before)
        found = verdicts(sweep_site(disk, "7d", layout="**", kinds=["dask"]))
        assert sorted(path.split("/")[3][:-9] for path in found) == ["scheduler", "worker"]
        assert set(found.values()) == {ALIVE}
        assert disk.snapshot() == before
    assert not sweep_site(disk, "7d", layout="**").results
    assert verdicts(sweep_site(disk, "7d", layout="**", kinds=["dask"])) == dict.fromkeys(
        found, GONE
    )
    assert disk.snapshot() == outside(before, found)


def test_spark_keeps_its_files_while_it_lives_and_loses_them_once_killed(disk, tmp_path):
    require("java")
    disk.put(f"ana/local/blockmgr-{UUID}/0c/shuffle_0_0_0.data", age=30 * DAY)
    time.sleep(0.1)  # a process's start is known to a hundredth of a second
    with running(SPARK, disk.path / "ana", tmp_path):
        found = verdicts(sweep_site(disk, layout="**", kinds=["spark"]))
        assert found.pop(f"ana/local/blockmgr-{UUID}") == GONE
        names = sorted(path.rpartition("/")[2].partition("-")[0] for path in found)
        assert names == ["_temporary", "blockmgr", "spark"]
        backdate(disk)
        before = disk.snapshot()
        swept = sweep_site(disk, "7d", layout="**", kinds=["spark"])
        assert verdicts(swept) == dict.fromkeys(found, ALIVE)
        assert disk.snapshot() == before
    assert not sweep_site(disk, "7d", layout="**").results
    swept = sweep_site(disk, "7d", layout="**", kinds=["spark"])
    assert verdicts(swept) == dict.fromkeys(found, GONE)
    assert disk.snapshot() == outside(before, found)
    assert "ana/out/table/_SUCCESS" in disk.snapshot()


def test_a_lock_that_a_worker_may_be_about_to_take_is_not_tried(disk, monkeypatch):
    disk.put("dask-scratch-space/worker-abcd1234/storage/x", age=30 * DAY)
    disk.put("dask-scratch-space/worker-abcd1234.dirlock", b"")
    monkeypatch.setattr("reaper.kinds.life.STARTING_SECONDS", 600)
    monkeypatch.delattr("reaper.kinds.life.has_flock")
    assert set(verdicts(sweep_site(disk, kinds="dask", dry_run=True)).values()) == {ALIVE}


@pytest.mark.parametrize("layout", ["auto", "**", "{context_id}/{compute_id}"])
def test_an_output_directory_stays_and_staged_output_is_no_leftover(disk, layout):
    disk.put_many({"out/_temporary/0/task_1/part-0": b"", "old/_temporary/0/part-0": b""})
    kept = {"old/_SUCCESS": b"", "old/part-0": b"", f".spark-staging-{UUID}/_temporary/0/p": b""}
    disk.put_many(kept)
    sweep_site(disk, layout=layout, kinds=["spark"])
    assert disk.snapshot() == kept
    assert (disk.path / "out").is_dir()


def test_on_a_bucket_age_alone_decides(sim):
    leftovers = ["a/big/_temporary", "a/b/_temporary", "a/dask-scratch-space-7/worker-abcd1234"]
    kept = {f"a/big/{start}-{n}": b"" for start in ("A", "part") for n in range(1500)}
    kept |= {"a/big/_SUCCESS": b"", "a/big/.git": b"", "mine/_temporary/notes.txt": b""}
    kept |= {"a/worker-abcd1234/storage/x": b"", "a/spark-notes/x": b""}
    kept |= run_files(f"a/b/.spark-staging-{UUID}/day=1/_temporary/0")
    sim.put_many(kept | {f"{path}/0/x": b"" for path in leftovers}, age=9 * DAY)
    sim.put("a/new/_temporary/0/x", age=DAY)
    found = verdicts(sweep_site(sim, "7d", layout="**", kinds="dask, spark"))
    assert found == dict.fromkeys(leftovers, GONE) | {"a/new/_temporary": ("kept", "not_expired")}
    assert set(sim.keys()) == {*kept, "a/new/_temporary/0/x"}


def test_a_program_with_spark_built_in_shows_by_its_threads(disk, tmp_path):
    """The names are those of a real driver's threads."""
    named = """
import pathlib, sys, threading, time
def work():
    pathlib.Path("/proc/thread-self/comm").write_text("dispatcher-event-loop-0")
    pathlib.Path(sys.argv[2]).touch()
    time.sleep(300)
pathlib.Path("/proc/self/comm").write_text("java")
threading.Thread(target=work).start()
"""
    with running(named, disk.path, tmp_path):
        disk.put(f"spark-{UUID}/file")
        assert verdicts(sweep_site(disk, kinds="spark")) == {f"spark-{UUID}": ALIVE}


def test_a_job_that_writes_into_an_earlier_jobs_temporary_keeps_it(disk, tmp_path):
    java = """
import pathlib, sys, time  # org.apache.spark.deploy.SparkSubmit
pathlib.Path("/proc/self/comm").write_text("java")
pathlib.Path(sys.argv[2]).touch()
time.sleep(300)
"""
    disk.put("out/_temporary/0/task_1/part-0")
    time.sleep(0.1)
    with running(java, disk.path, tmp_path):
        (disk.path / "out/_temporary/0/task_1/part-1").write_text("of the live job")
        assert verdicts(sweep_site(disk, layout="**", kinds="spark")) == {"out/_temporary": ALIVE}


@pytest.mark.parametrize("site", ["disk", "sim"], indirect=True)
@pytest.mark.parametrize("layout", ["auto", "**"])
def test_results_with_the_names_of_leftovers_stay(site, layout):
    results = [
        "worker-profiles/storage/people.db",
        "dask-scratch-space-notes/worker-findings/storage/a.txt",
        *(f"image.zarr/{key}" for key in (".zgroup", "_temporary/0/0", "_temporary/zarr.json")),
        *(f"out/spark-{UUID}/{key}" for key in ("_SUCCESS", "part-0")),
    ]
    site.put_many(dict.fromkeys(results, b"precious"))
    assert not sweep_site(site, layout=layout, kinds="dask, spark").results


@pytest.mark.parametrize("layout", ["auto", "**"])
def test_the_root_may_be_dasks_scratch_space(disk, layout):
    disk.put("dask-scratch-space/worker-abcd1234/storage/x")
    swept = sweep_site(disk, url=f"{disk.url}/dask-scratch-space/", layout=layout, kinds="dask")
    assert verdicts(swept) == {"worker-abcd1234": GONE}


def test_an_output_directory_stays_when_the_trash_is_emptied(disk, clock):
    disk.put("out/_temporary/0/part-0")
    keys = {"kinds": "spark", "trash_for": "1s"}
    assert verdicts(sweep_site(disk, **keys)) == {"out/_temporary": ("trashed", "expired")}
    clock.advance(2.1)
    assert verdicts(sweep_site(disk, **keys)) == {"out/_temporary": ("deleted", "emptied")}
    assert (disk.path / "out").is_dir()
