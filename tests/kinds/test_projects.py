"""Runs are found inside projects, but never one that Git tracks."""

import os
import subprocess
import time

import pytest

from tests.support.programs import require
from tests.support.runs import CUBED, DAY, many_runs, run_files, sweep_site, verdicts

GONE = ("deleted", "expired")


def git(folder, *words):
    settings = "-c", "user.name=test", "-c", "user.email=test@example.org"
    env = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_SYSTEM": os.devnull}
    command = [require("git"), *settings, *map(str, words)]
    subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True)


def project(disk, *init):
    """It tracks a fixture, and ignores its work directory."""
    disk.put_many(run_files("ana/p/tests/fixture") | {"ana/p/tests/é" + "x" * 200: b"x"})
    git(folder := disk.path / "ana/p", "init", *init)
    git(folder, "add", ".")
    git(folder, "commit", "-m", "first")
    disk.put_many(many_runs(["ana/p/work/run", "ana/p/tests/fixture-2"]))
    return folder


@pytest.mark.parametrize(
    ("init", "then"),
    [
        ((), ("status",)),
        (("--object-format=sha256",), ("status",)),
        ((), ("update-index", "--index-version", "4")),
        (("--object-format=sha256",), ("update-index", "--index-version", "4")),
        ((), ("update-index", "--split-index")),
        ((), ("update-index", "--skip-worktree", "tests/fixture/array-001/c/0")),
    ],
)
def test_only_what_git_does_not_track_goes(disk, init, then):
    git(project(disk, *init), *then)
    report = sweep_site(disk, layout="**")
    assert report.ok
    assert verdicts(report) == {"ana/p/work/run": GONE, "ana/p/tests/fixture-2": GONE}
    git(disk.path / "ana/p", "diff", "--exit-code")


@pytest.mark.parametrize("layout", ["auto", "**", "{compute_id}"])
def test_also_where_the_root_lies_in_the_repository(disk, layout):
    url = str(project(disk) / "tests")
    assert verdicts(sweep_site(disk, url=url, layout=layout)) == {"fixture-2": GONE}


def test_a_worktree_has_an_index_of_its_own(disk):
    git(project(disk), "worktree", "add", "../other")
    disk.put_many(run_files("ana/other/work/run"))
    found = verdicts(sweep_site(disk, layout="**"))
    assert [path for path in found if "other" in path] == ["ana/other/work/run"]
    (disk.path / "ana/p").rename(disk.path.parent / "moved")
    assert verdicts(sweep_site(disk, layout="**")) == {
        "ana/other/tests/fixture": ("kept", "unreadable")
    }


def test_on_a_bucket_too(disk, sim):
    project(disk)
    sim.put_many(disk.snapshot(), age=DAY)
    assert set(verdicts(sweep_site(sim, layout="**"))) == {
        "ana/p/work/run",
        "ana/p/tests/fixture-2",
    }


@pytest.mark.parametrize("max_hold", [None, "1s"])
@pytest.mark.parametrize("length", [0, 13, 150])
def test_a_damaged_index_keeps_every_run_of_its_repository(disk, length, max_hold, clock):
    index = project(disk) / ".git/index"
    index.write_bytes(index.read_bytes()[:length])
    clock.advance(DAY)
    report = sweep_site(disk, layout="**", max_hold=max_hold)
    assert set(verdicts(report).values()) == {("kept", "unreadable")}
    assert "what Git tracks" in report.troubles()[0]


def test_git_is_never_run(disk, tmp_path):
    git(project(disk), "config", "core.fsmonitor", f"touch {tmp_path}/ran-{time.time()}")
    assert sweep_site(disk, layout="**").ok and not list(tmp_path.glob("ran-*"))


@pytest.mark.parametrize("site", ["disk", "sim"], indirect=True)
def test_a_snakemake_project_is_searched_and_another_repository_is_not(site):
    kept = {"a/.snakemake/log/1": b"", "b/.hg/store/x": b"", **run_files(f"b/t/{CUBED}", None)}
    site.put_many(kept | run_files(f"a/t/{CUBED}", None))
    assert verdicts(sweep_site(site, layout="**")) == {f"a/t/{CUBED}": GONE}
    assert site.snapshot() == kept
