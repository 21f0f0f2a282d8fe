"""Which changes on disk make a run young. No ctime can be back-dated, so tests compare moments."""

import os
import subprocess
import time

import pytest

import reaper
from reaper.deleter import waves
from reaper.stores.disk import store as local
from tests.support.runs import DAY, run_files, sweep_site, verdicts

FILE = "array-001/c/0"
YEAR_2099 = 4_070_908_800


def moment():
    """A time after every change so far and before the next, by the kernel's coarse clock."""
    time.sleep(0.02)
    now = time.time()
    time.sleep(0.02)
    return now


def newest(disk, age_from="ctime", layout="{compute_id}"):
    report = sweep_site(disk, dry_run=True, age_from=age_from, layout=layout)
    return {result.verdict.run.path: result.verdict.run.newest for result in report.results}


def shell(disk, script):
    subprocess.run(script, shell=True, cwd=disk.path, check=True, stdout=subprocess.DEVNULL)


@pytest.mark.parametrize("age_from", ["ctime", "mtime"])
@pytest.mark.parametrize(
    "script",
    [
        "touch run",
        "touch -m run",
        "touch run; ls -R",
        "touch run/array-001",
        "touch run; sleep 0.02; touch run/.notes.swp; rm run/.notes.swp",
        "touch run; sleep 0.02; touch run/.reaper-keep; rm run/.reaper-keep",
        f"rm run/{FILE}",
    ],
)
def test_change_to_a_directory_makes_a_run_young(disk, age_from, script):
    disk.put_many(run_files("run"), age=DAY)
    before = moment()
    shell(disk, script)
    assert newest(disk, age_from)["run"] > before


@pytest.mark.parametrize("age_from", ["ctime", "mtime"])
def test_unpinned_run_has_its_whole_time_again(disk, age_from):
    disk.put_many(run_files("run"), age=DAY)
    reaper.pin(disk.path / "run")
    before = moment()
    reaper.unpin(disk.path / "run")
    assert newest(disk, age_from)["run"] > before


@pytest.mark.parametrize("layout", ["{context_id}/{compute_id}", "{user}/{project}/{compute_id}"])
@pytest.mark.parametrize(
    "script", ["mv ../new .", "mv ../new old; mv old new", "mv ../new .; ls -R"]
)
def test_run_that_came_with_a_directory_above_it_is_new(disk, layout, script):
    path = "new/" + "project/" * (layout.count("/") - 1) + "run"
    disk.put_outside(f"{path}/chunk", age=DAY)
    before = moment()
    shell(disk, script)
    assert newest(disk, layout=layout)[path] > before


def test_work_beside_a_run_leaves_its_age(disk):
    disk.put_many(run_files("context/run") | run_files("context/other"), age=DAY)
    before = moment()
    shell(disk, "mkdir context/next; mv context/other context/renamed; chmod 755 .")
    assert newest(disk, layout="{context_id}/{compute_id}")["context/run"] < before


def test_wide_directory_of_back_dated_files_is_old_by_mtime(disk, monkeypatch):
    monkeypatch.setattr(local, "ENTRIES_PER_CALL", 1)
    disk.put_many(run_files("run", chunks=30), age=DAY)
    moment()
    disk.put("run/array-001/c/last", age=DAY)
    shell(disk, "ls -R")
    assert newest(disk, "mtime")["run"] < time.time() - DAY


@pytest.mark.parametrize("age_from", ["ctime", "mtime"])
def test_file_dated_2099_counts_from_its_ctime(disk, age_from):
    disk.put_many(run_files("run"), age=DAY)
    os.utime(disk.path / "run" / FILE, (YEAR_2099, YEAR_2099))
    assert newest(disk, age_from)["run"] == (disk.path / "run" / FILE).stat().st_ctime
    assert verdicts(sweep_site(disk, age_from=age_from)) == {"run": ("deleted", "expired")}


def test_file_from_a_clock_that_is_hours_ahead_stays_young(disk):
    disk.put_many(run_files("run"), age=-7200)
    assert verdicts(sweep_site(disk, age_from="ctime")) == {"run": ("kept", "too_young")}


def sweep_all_but(disk, *runs):
    rules = [{"match": {"compute_id": run}, "keep": True} for run in runs] + [{"older_than": "0s"}]
    report = sweep_site(disk, rules=rules, age_from="ctime")
    assert {path for path, (outcome, _) in verdicts(report).items() if outcome == "kept"} == {*runs}


def test_deleting_a_run_leaves_the_age_of_those_that_share_its_files(disk):
    disk.put_many(run_files("a"), age=DAY)
    shell(disk, "cp -al a b; cp -al a c")
    before = moment()
    for staying in ("a", "b"), ("a",):
        sweep_all_but(disk, *staying)
        assert max(newest(disk).values()) < before
    disk.put_outside("replacement", b"other", age=2 * DAY)
    shell(disk, f"cp -p ../replacement a/{FILE}")
    assert newest(disk)["a"] > before


def test_runs_that_share_files_go_in_one_sweep(disk, monkeypatch):
    monkeypatch.setattr(waves, "WAVE_RUNS", 1)
    monkeypatch.setattr(waves, "WAVES_AT_ONCE", 1)
    disk.put_many(run_files("a"), age=DAY)
    shell(disk, "cp -al a b; cp -al a c")
    moment()
    report = sweep_site(disk, age_from="ctime")
    assert verdicts(report) == dict.fromkeys("abc", ("deleted", "expired"))


@pytest.mark.parametrize(
    "script",
    [
        "cp -pr ../old new",
        "tar -C ../old -c . | { mkdir new; tar -C new -x; }",
        "mv ../old new",
        "mv ../old new; sleep 0.02; touch new/x; rm new/x",
        f"mv ../old new; sleep 0.02; rm new/{FILE}",
        "cp -al ../old new",
        f"ln ../old/{FILE} run/linked",
        f"ln ../old/{FILE} run/linked; touch run/.reaper-keep",
        f"mv ../old/{FILE} run/moved",
        f"cp -p ../old/{FILE} run/{FILE}",
    ],
)
def test_old_data_that_has_just_arrived_is_new(disk, script):
    disk.put_many(run_files("run"), age=DAY)
    shell(disk, "cp -pr run ../old")
    before = moment()
    shell(disk, script)
    assert newest(disk)["new" if "new" in script else "run"] > before
