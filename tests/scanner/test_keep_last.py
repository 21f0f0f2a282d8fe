"""`keep_last` ranks runs by when they were produced, whatever happened to them since."""

import os
import time

import pytest

import reaper
from reaper import api
from tests.support.runs import DAY, TEMPLATE, root_table, run_files, sweep_site, verdicts

LAST_ONE = {"layout": TEMPLATE, "rules": [{"keep_last": 1}]}
LATEST_STAYS = {"c/old": ("deleted", "expired"), "c/latest": ("kept", "keep_last")}


@pytest.fixture
def untracked(disk):
    disk.put_many(run_files("c/old", None), age=9 * DAY)
    disk.put_many(run_files("c/latest", None), age=8 * DAY)
    return disk.path / "c/old"


@pytest.mark.parametrize("change", ["touch", "chmod -R"])
def test_change_to_an_older_run_does_not_cost_the_latest(disk, untracked, change):
    time.sleep(0.02)  # a tick of the filesystem's clock
    if change == "touch":
        os.utime(untracked)
    else:
        for path in untracked, *untracked.rglob("*"):
            path.chmod(0o750)
    assert verdicts(sweep_site(disk, age_from="ctime", **LAST_ONE)) == LATEST_STAYS


def test_restore_of_an_older_run_does_not_cost_the_latest(disk, untracked):
    config = {"roots": [root_table(disk, trash_for="7d", **LAST_ONE)]}
    api.sweep(config=config)
    api.restore(str(untracked), config=config)
    outcomes = {run.path: run.outcome for run in api.sweep(config=config).runs}
    assert outcomes == {"c/old": "trashed", "c/latest": "kept"}


def test_tracked_run_ranks_by_its_manifest_though_every_file_was_touched(disk):
    for name in "old", "latest":
        with reaper.track(disk.path, context_id="c", compute_id=name):
            disk.put(f"c/{name}/data")
    time.sleep(0.02)
    for path in (disk.path / "c/old").iterdir():
        os.utime(path)
    assert verdicts(sweep_site(disk, **LAST_ONE)) == LATEST_STAYS


@pytest.mark.parametrize("stated", ["2126-01-01T00:00:00Z", "yesterday", 7])
def test_manifests_time_that_cannot_be_true_takes_no_place(sim, stated):
    sim.put_many(run_files("c/old", finished_at=stated), age=9 * DAY)
    sim.put_many(run_files("c/latest"), age=8 * DAY)
    assert verdicts(sweep_site(sim, **LAST_ONE)) == LATEST_STAYS


def test_run_that_a_bucket_copied_back_pushes_no_other_out(sim):
    sim.put_many(run_files("c/old", None) | {"c/old/.reaper-restored": b"{}"}, age=DAY)
    sim.put_many(run_files("c/latest", None), age=8 * DAY)
    assert set(verdicts(sweep_site(sim, **LAST_ONE)).values()) == {("kept", "keep_last")}


@pytest.mark.parametrize("name", [".DS_Store", "out/.x.swp", "__pycache__/a.pyc"])
@pytest.mark.parametrize("marker", [{}, {"c/old/.reaper-heartbeat": b""}])
def test_a_file_that_looking_leaves_makes_no_run_the_latest(disk, name, marker):
    disk.put_many({"c/old/x": b"x"} | marker, age=200 * DAY)
    disk.put("c/latest/x", age=90 * DAY)
    disk.put(f"c/old/{name}", age=DAY)
    found = verdicts(sweep_site(disk, layout=TEMPLATE, rules=[{"keep_last": 1}]))
    assert found["c/latest"] == ("kept", "keep_last")
