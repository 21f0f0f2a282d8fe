import asyncio
import getpass
import os
import pickle
import shutil
import signal
import socket
import subprocess
from contextlib import suppress

import pytest

import reaper
from reaper.errors import Doubt
from tests.producer.helpers import (
    HEARTBEAT,
    MANIFEST,
    announce,
    background,
    manifests,
    python,
    states,
)
from tests.support.runs import CUBED, DAY, manifest, run_files, sweep_site, verdicts
from tests.support.slurm import wait_until

fast_sites = pytest.mark.parametrize("site", ["disk", "sim"], indirect=True)


def test_run_is_alive_during_the_block_and_can_go_after_it(site, caplog):
    with reaper.track(site.url, storage_options=site.storage_options) as run:
        path = f"{run.context_id}/{run.compute_id}"
        assert run.url == f"{site.url}/{path}"
        site.put(f"{path}/data", "12345")
        assert verdicts(sweep_site(site)) == {path: ("kept", "alive")}
    assert site.keys() == [f"{path}/{MANIFEST}", f"{path}/data"]
    assert states(site) == ["succeeded"]
    usage = pickle.loads(pickle.dumps(run)).usage()
    assert (usage.objects, usage.bytes) == (1, 5)
    assert verdicts(sweep_site(site)) == {path: ("deleted", "expired")}
    assert "reaper:" not in caplog.text


def test_manifest_names_the_producer(disk, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "42")
    with reaper.track(disk.path, labels={"team": "ocean", "try": 2}):
        (written,) = manifests(disk).values()
    assert written.pop("started_at")
    assert written.pop("written_to")["url"].startswith(disk.url + "/")
    assert written == {
        "format": 1,
        "state": "running",
        "heartbeat_seconds": 60,
        "owner": getpass.getuser(),
        "host": socket.gethostname(),
        "pid": os.getpid(),
        "slurm_job_id": "42",
        "labels": {"team": "ocean", "try": "2"},
    }


@pytest.mark.parametrize(
    ("error", "state"),
    [
        (ValueError(), "failed"),
        (KeyboardInterrupt(), "failed"),
        (SystemExit(3), "failed"),
        (SystemExit(0), "succeeded"),
    ],
)
def test_end_of_the_block_is_recorded_and_its_error_passes(disk, error, state):
    with pytest.raises(type(error)), reaper.track(disk.path):
        raise error
    assert states(disk) == [state]


def test_run_whose_directory_was_overwritten_is_still_recognised_and_recorded(disk):
    with reaper.track(disk.path, labels={"team": "ocean"}) as run:
        shutil.rmtree(run.url)  # as Zarr does with mode="w"
        disk.put(f"{run.context_id}/{run.compute_id}/data")
        assert len(sweep_site(disk, dry_run=True).results) == 1
    assert [(m["state"], m["labels"]) for m in manifests(disk).values()] == [
        ("succeeded", {"team": "ocean"})
    ]


def test_heartbeat_goes_on_while_the_event_loop_of_a_notebook_is_blocked(disk):
    async def cell():
        with reaper.track(disk.path, heartbeat_seconds=1) as run:
            os.unlink(beat := f"{run.url}/{HEARTBEAT}")
            wait_until(lambda: os.path.exists(beat), "a heartbeat")

    asyncio.run(cell())
    assert states(disk) == ["succeeded"]


def obstruct(path):
    """Puts a directory in a file's place, so that even root cannot write it."""
    while not os.path.isdir(path):
        os.unlink(path)
        with suppress(FileExistsError):
            os.mkdir(path)


def test_store_that_fails_during_the_block_causes_warnings_only(disk, caplog):
    with reaper.track(disk.path, heartbeat_seconds=1) as run:
        obstruct(beat := f"{run.url}/{HEARTBEAT}")
        wait_until(lambda: "cannot renew the heartbeat" in caplog.text, "a warning")
        os.rmdir(beat)
        wait_until(lambda: os.path.isfile(beat), "the heartbeat to come back")
        obstruct(f"{run.url}/{MANIFEST}")
    assert f"cannot record that {run.url} succeeded" in caplog.text


def test_run_deleted_while_its_process_was_suspended_is_not_called_succeeded(disk):
    script = """if True:
        import sys, reaper
        with reaper.track(sys.argv[1], heartbeat_seconds=1) as run:
            print(flush=True)
            input()
            open(run.url + "/late", "w").close()
    """
    with background("-c", script, disk.url, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: sweep_site(disk) and not disk.keys(), "the run to be deleted")
        process.send_signal(signal.SIGCONT)
        wait_until(lambda: any(disk.path.rglob(HEARTBEAT)), "a heartbeat")
        _, errors = process.communicate("\n")
    assert (process.returncode, states(disk)) == (0, [])
    assert "was deleted while its heartbeat had lapsed" in errors


@fast_sites
def test_forked_child_leaves_the_run_to_its_parent_and_can_track_its_own(site):
    script = """
        import os, sys, warnings, fsspec, reaper
        warnings.filterwarnings("ignore", ".*multi-threaded, use of fork")  # Python 3.12 and later
        with reaper.track(sys.argv[1], context_id="ctx", compute_id="parent") as run:
            if not (child := os.fork()):
                with reaper.track(sys.argv[1], context_id="ctx", compute_id="child"):
                    sys.exit(1)
            os.waitpid(child, 0)
            print(fsspec.open(run.url + "/.reaper-run.json", "r").open().read())
    """
    done = python(script, site.url)
    assert ('"running"' in done.stdout, done.stderr) == (True, "")
    assert states(site) == ["failed", "succeeded"]


def test_run_in_a_thread_that_outlives_the_main_one_is_recorded(disk):
    script = """
        import sys, threading, reaper
        entered = threading.Event()
        def work():
            with reaper.track(sys.argv[1]):
                entered.set()
                threading.main_thread().join()
        threading.Thread(target=work).start()
        entered.wait()
    """
    assert (python(script, disk.url).stderr, states(disk)) == ("", ["succeeded"])


def test_producer_loads_no_cloud_library_and_nothing_of_a_sweep(disk):
    script = """
        import sys, reaper
        assert "asyncio" not in sys.modules
        from reaper import track_cubed
        with reaper.track(sys.argv[1]) as run:
            reaper.pin(run.url)
        print(*sys.modules)
    """
    unwanted = {"s3fs", "gcsfs", "botocore", "fsspec", "cubed", "pydantic"}
    unwanted |= {"reaper.scanner", "reaper.policy", "reaper.deleter"}
    assert not unwanted & set(python(script, disk.url).stdout.split())


@fast_sites
def test_run_reopened_between_scan_and_deletion_is_kept(site):
    old = {"labels": {"team": "ocean"}, "started_at": "2020-01-01T00:00:00Z", "mine": 1}
    site.put_many(run_files("ctx/a", "failed", **old), age=DAY)
    reopening = reaper.track(site.url, resume=f"{site.url}/ctx/a", labels={"try": "2"})
    assert verdicts(sweep_site(site, meanwhile=reopening.__enter__)) == {"ctx/a": ("kept", "alive")}
    reopening.__exit__(None, None, None)
    now = old | {"state": "succeeded", "labels": {"team": "ocean", "try": "2"}}
    assert now.items() <= manifests(site)["ctx/a"].items()


def test_named_run_is_started_once_and_then_reopened_without_its_old_job(disk, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "42")
    with reaper.track(disk.path, context_id="ctx", compute_id="a") as first:
        monkeypatch.delenv("SLURM_JOB_ID")
    with reaper.track(disk.path, context_id="ctx", compute_id="a") as second:
        assert not {"slurm_job_id", "finished_at"} & manifests(disk)["ctx/a"].keys()
    assert (first.resumed, second.resumed, first.url) == (False, True, second.url)


@fast_sites
@pytest.mark.parametrize("how", [{"resume": "ctx/a"}, {"context_id": "ctx", "compute_id": "a"}])
def test_run_that_a_notice_names_is_not_reopened_and_keeps_its_manifest(site, how):
    site.put_many(run_files("ctx/a", "failed"))
    announce(site, "ctx/a")
    with pytest.raises(reaper.RunGone), reaper.track(site.url, **how):
        pytest.fail("the block ran")
    assert site.get(f"ctx/a/{MANIFEST}") == manifest("failed")


def test_name_of_a_run_that_is_being_deleted_is_not_used_again(disk):
    announce(disk, "ctx/a")
    with pytest.raises(reaper.RunGone), reaper.track(disk.path, context_id="ctx", compute_id="a"):
        pytest.fail("the block ran")
    assert states(disk) == []
    assert not (disk.path / "ctx").exists()


def test_manifest_of_a_later_format_is_not_overwritten(disk):
    disk.put_many(files := run_files("ctx/a", format=2))
    with pytest.raises(Doubt, match=r"format.*Upgrade"), reaper.track(disk.path, resume="ctx/a"):
        pytest.fail("the block ran")
    assert disk.snapshot() == files


def test_missing_root_is_created_with_a_warning(disk, caplog):
    with reaper.track(disk.path / "new"):
        assert f"creating the root {disk.url}/new" in caplog.text


@pytest.mark.parametrize(
    ("root", "options", "message"),
    [
        ("typo/tmp", {}, "does not exist"),
        ("ctx/a", {}, "cannot nest"),
        ("", {"context_id": CUBED}, "cannot nest"),
        ("", {"resume": "ctx/typo"}, "there is no run"),
        ("", {"resume": "ctx"}, "is not a run"),
        ("", {"resume": "ctx/a/array-001"}, "cannot nest"),
        ("", {"resume": "../other"}, "cannot be a run"),
        ("", {"resume": "/elsewhere/ctx/a"}, "not below the root"),
        ("", {"resume": "ctx/a", "compute_id": "a"}, "already has its ids"),
        ("", {"compute_id": "a/b"}, "cannot be a context id"),
        ("", {"compute_id": ".reaper-keep"}, "cannot be a context id"),
        ("", {"context_id": ""}, "cannot be a context id"),
        ("", {"heartbeat_seconds": 0}, "no heartbeat interval"),
        ("", {"labels": ["a"]}, "not a mapping"),
        ("", {"labels": {"a": "x" * 70_000}}, "do not fit"),
    ],
)
def test_wrong_call_is_refused_and_writes_nothing(disk, root, options, message):
    disk.put_many(files := run_files("ctx/a") | run_files(CUBED, state=None))
    with (
        pytest.raises(reaper.ConfigError, match=message),
        reaper.track(disk.path / root, **options),
    ):
        pytest.fail("the block ran")
    assert disk.snapshot() == files
