import signal
import time

import pytest

from tests.producer.helpers import announce, background, python, states
from tests.support.runs import sweep_site
from tests.support.slurm import wait_until

SCENARIOS = "tests.producer.cubed_scenarios"
real_sites = pytest.mark.parametrize("site", ["disk", "minio"], indirect=True)


def play(site, local, *scenarios, executor="single-threaded"):
    """Runs scenarios, which make their own assertions. Returns the warnings."""
    code = f"import runpy; runpy.run_module({SCENARIOS!r}, run_name='__main__')"
    return python(code, site.url, executor, local, *scenarios).stderr


def started(site, local, scenario):
    return background("-m", SCENARIOS, site.url, "threads", local, scenario)


def sweep(cli, site):
    done = cli("sweep", site.url, "--older-than", "1s", "--min-age", "0s", "--json")
    assert done.code == 0, done.err
    return [(run["state"], run["outcome"]) for run in done.json["runs"]]


@real_sites
@pytest.mark.parametrize("executor", ["single-threaded", "threads", "processes"])
def test_tracking_changes_no_result(site, executor, tmp_path):
    warnings = play(
        site,
        tmp_path,
        "layout_and_recomputation",
        "outputs_and_rechunk",
        "resume_after_failure",
        "threads_that_share_an_ancestor",
        "xarray_and_copies",
        "nothing_lies_loose_in_the_context",
        executor=executor,
    )
    assert "reaper:" not in warnings
    assert not any(".reaper-keep" in key or "heartbeat" in key for key in site.snapshot())


@real_sites
def test_slow_computation_is_right_although_sweeps_run_beside_it(site, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HEARTBEAT_SECONDS", "60")
    with started(site, tmp_path, "held_up") as process:
        assert process.stdout.readline() == "waiting\n"
        time.sleep(2)  # until everything is older than the sweeps allow
        assert sweep(cli, site) == [("succeeded", "kept"), ("running", "kept")]
        print(file=process.stdin, flush=True)
        while "running" in [state for state, _ in sweep(cli, site)]:
            assert process.poll() is None or process.returncode == 0
        assert process.wait(120) == 0


@real_sites
def test_killed_computation_becomes_abandoned_and_is_deleted(site, cli, tmp_path, monkeypatch):
    def is_free():
        results = sweep_site(site, dry_run=True).results
        return [result.outcome for result in results] == ["would_delete"] * 2

    monkeypatch.setenv("HEARTBEAT_SECONDS", "1")
    with started(site, tmp_path, "held_up") as process:
        assert process.stdout.readline() == "waiting\n"
        process.kill()
    assert states(site) == ["succeeded", "running"]
    wait_until(is_free, "the heartbeat and the pin to lapse")
    assert sweep(cli, site) == [("succeeded", "deleted"), ("abandoned", "deleted")]
    assert [key for key in site.snapshot() if ".reaper-tmp" not in key] == []


def test_process_that_wakes_refuses_to_read_a_run_that_is_being_deleted(disk, tmp_path):
    with started(disk, tmp_path, "suspended") as process:
        path = process.stdout.readline().strip()
        process.send_signal(signal.SIGSTOP)
        wait_until(
            lambda: sweep_site(disk, dry_run=True).results[0].outcome == "would_delete",
            "the pin to lapse",
        )
        announce(disk, path)
        process.send_signal(signal.SIGCONT)
        assert "a sweep is deleting" in process.communicate("\n")[0]


def test_context_with_arrays_from_before_stays_one_pinned_run(disk, tmp_path):
    assert "from before track_cubed()" in play(disk, tmp_path, "tracked_too_late")


def test_computations_in_a_run_or_in_a_store_of_their_own_are_left_alone(disk, tmp_path):
    assert "intermediate_store" in play(disk, tmp_path, "store_of_ones_own", "inside_a_run")
    assert states(disk) == ["succeeded"]


def test_markers_that_cannot_be_written_cause_warnings_only(minio, tmp_path):
    assert "cannot write the manifest" in play(minio, tmp_path, "markers_cannot_be_written")


def test_cubed_that_differs_or_is_missing_gets_a_clear_error():
    script = """
        import sys, cubed.core.ops, cubed.core.plan as plan, reaper
        from unittest.mock import patch

        for change in (
            patch.object(plan, "FinalizedPlan", object),
            patch.object(plan.FinalizedPlan, "execute", lambda self, runtime: None),
            patch.object(plan.LazyZarrArray, "store", None, create=True),
            patch.object(cubed.core.ops, "intermediate_store", lambda spec: "elsewhere"),
            patch.dict(sys.modules, cubed=None),
        ):
            with change:
                try:
                    reaper.track_cubed()
                except reaper.ConfigError as error:
                    print(error)
    """
    errors = python(script).stdout.splitlines()
    assert ["does not fit the internals" in error for error in errors] == [True] * 4 + [False]
    assert all("Install 'cubed>=" in error for error in errors)
