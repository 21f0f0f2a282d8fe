"""A tracked run that lies elsewhere than where it was written is somebody's result."""

import os
import shutil
import subprocess

import pytest

import reaper
from tests.support.runs import DAY, TEMPLATE, run_files, sweep_site, verdicts

GONE, MOVED = ("deleted", "expired"), ("kept", "moved")
recognising = pytest.mark.parametrize("layout", ["auto", "**"])


def produce(root, context="ctx"):
    with reaper.track(root, context_id=context, compute_id="run") as run:
        (root / context / "run" / "result").write_text("42")
    return run.url


@recognising
def test_copy_stays_and_the_original_goes(disk, layout):
    shutil.copytree(url := produce(disk.path), disk.path / "results" / "run")
    report = sweep_site(disk, layout=layout)
    assert verdicts(report) == {"ctx/run": GONE, "results/run": MOVED} and report.ok
    assert url in next(r.verdict.detail for r in report.results if r.path == "results/run")


@recognising
@pytest.mark.parametrize(
    ("old", "new", "run"),
    [("ctx/run", "ctx/final", "ctx/final"), ("ctx/run", "run", "run"), ("ctx", "out", "out/run")],
)
def test_run_that_was_renamed_stays(disk, layout, old, new, run):
    produce(disk.path)
    (disk.path / old).rename(disk.path / new)
    assert verdicts(sweep_site(disk, layout=layout)) == {run: MOVED}


def test_run_stays_when_a_directory_far_above_it_was_renamed(disk):
    (root := disk.path / "ana/tmp/a/b").mkdir(parents=True)
    produce(root)
    (disk.path / "ana/tmp").rename(disk.path / "ana/results")
    assert verdicts(sweep_site(disk, layout="**")) == {"ana/results/a/b/ctx/run": MOVED}


@pytest.mark.parametrize("how", ["template", "reopened", "max_hold"])
def test_what_lets_a_moved_run_go(sim, how):
    sim.put_many(run_files("c/run", written_to={"url": sim.url + "/c/first"}), age=9 * DAY)
    assert verdicts(sweep_site(sim)) == {"c/run": MOVED}
    if how == "reopened":
        with reaper.track(sim.url, resume="c/run", storage_options=sim.storage_options):
            pass
    elif how == "max_hold":
        assert verdicts(sweep_site(sim, max_hold="10d")) == {"c/run": ("kept", "held")}
    keys = {"template": {"layout": TEMPLATE}, "reopened": {}, "max_hold": {"max_hold": "8d"}}[how]
    assert verdicts(sweep_site(sim, **keys)) == {"c/run": GONE}


def test_another_spelling_of_a_bucket_is_not_elsewhere_but_another_bucket_is(sim):
    bucket = sim.url.split("/")[2]
    starts = {
        "scheme": f"s3a://{bucket}",
        "point": "s3://arn:aws:s3:us-east-1:123456789012:accesspoint/hub",
        "bucket": "s3://another",
        "disk": "",
    }
    for name, start in starts.items():
        sim.put_many(run_files(name, written_to={"url": f"{start}/tmp/{name}/"}), age=DAY)
    expected = {"scheme": GONE, "point": GONE, "bucket": MOVED, "disk": MOVED}
    assert verdicts(sweep_site(sim)) == expected


def test_run_written_through_a_link_is_not_elsewhere(disk, tmp_path):
    (tmp_path / "link").symlink_to(disk.path)
    produce(tmp_path / "link")
    assert verdicts(sweep_site(disk)) == {"ctx/run": GONE}


@pytest.mark.parametrize("mounted", ["", "ctx"])
def test_run_written_under_another_mount_is_not_elsewhere(disk, tmp_path, mounted):
    (disk.path / "ctx").mkdir()
    (point := tmp_path / "container" / ("work" if mounted else "")).mkdir(parents=True)
    if os.geteuid() or subprocess.call(["mount", "--bind", disk.path / mounted, point]):
        pytest.skip("it may not mount here")
    try:
        produce(tmp_path / "container", "work" if mounted else "ctx")
    finally:
        subprocess.check_call(["umount", point])
    shutil.copytree(disk.path / "ctx", disk.path / "copy")
    assert verdicts(sweep_site(disk)) == {"ctx/run": GONE, "copy/run": MOVED}


@pytest.mark.parametrize("place", ["/x", {}, {"url": 1}, {"url": "/x", "inodes": ["1"]}])
def test_place_that_is_unclear_keeps_the_run(disk, place):
    disk.put_many(run_files("run", written_to=place))
    report = sweep_site(disk)
    assert verdicts(report) == {"run": ("kept", "unreadable")}
    assert "written_to" in report.troubles()[0]
