"""Trashing, restoring and emptying, on every store that has a trash."""

import json
import time

import pytest

from reaper import api
from reaper.layouts.shards import Shard
from reaper.sweep.scope import Scope
from tests.support.runs import DAY, audit_records, root_table, run_files, sweep_site, verdicts
from tests.support.trash import BRIEF, data_of, in_trash, old_versions, sweep_when_due

RUN = "ctx/run"
ODD = {f"{RUN}/a b+c%20&<d>/é": b"odd", f"{RUN}/empty": b""}


def trash_run(site, trash_for="7d", **keys):
    site.put_many(run_files(RUN, owner="ana") | ODD)
    before = data_of(site)
    report = sweep_site(site, trash_for=trash_for, **keys)
    assert (verdicts(report), report.troubles()) == ({RUN: ("trashed", "expired")}, [])
    return before


def restore(site, path=RUN):
    return api.restore(f"{site.url}/{path}")


def test_a_run_comes_back_whole_and_its_age_counts_from_then(trashy, state_home):
    before = trash_run(trashy)
    assert (data_of(trashy), in_trash(trashy)) == ({}, [RUN])
    assert verdicts(sweep_site(trashy, trash_for="7d")) == {}
    started = time.time()
    assert restore(trashy) == (f"{trashy.url}/{RUN}",)
    assert (data_of(trashy), in_trash(trashy)) == (before, [])
    steps = [(r["event"], r.get("outcome")) for r in audit_records(state_home)]
    assert [step[1] for step in steps] == [None, "trashed", None, "restored"]
    report = sweep_site(trashy, "1d", trash_for="7d")
    assert report.results[0].verdict.run.newest >= started - 0.1
    assert not [key for key in trashy.snapshot() if key.startswith(".reaper-")]


def test_a_later_sweep_empties_what_is_due_and_only_then_is_space_freed(trashy):
    trashy.put(f"{RUN}/array-001/c/0", b"an earlier state")
    trash_run(trashy, BRIEF)
    held = old_versions(trashy)
    dry = sweep_when_due(trashy, dry_run=True)
    assert (verdicts(dry), old_versions(trashy)) == ({RUN: ("would_delete", "emptied")}, held)
    report = sweep_when_due(trashy)
    assert (verdicts(report), report.troubles()) == ({RUN: ("deleted", "emptied")}, [])
    assert (report.totals.size("deleted").objects, report.trash.runs) == (7, 0)
    assert (trashy.keys(), old_versions(trashy)) == ([], [])
    with pytest.raises(api.RestoreError, match="emptied"):
        restore(trashy)


def test_a_restored_run_is_not_emptied_and_can_go_and_come_again(trashy):
    before = trash_run(trashy, BRIEF)
    restore(trashy)
    assert restore(trashy)  # as after a restore that was cut off at its very end
    assert verdicts(sweep_when_due(trashy)) == {RUN: ("kept", "not_expired")}
    assert verdicts(sweep_site(trashy, trash_for="7d")) == {RUN: ("trashed", "expired")}
    restore(trashy)
    assert data_of(trashy) == before


def test_a_name_taken_since_is_never_overwritten_nor_emptied(trashy):
    trash_run(trashy, BRIEF)
    trashy.put_many(new := {f"{RUN}/array-001/c/0": b"newer", f"{RUN}/other": b"new"})
    snapshot = trashy.snapshot()
    with pytest.raises(api.RestoreError, match="taken its name"):
        restore(trashy)
    assert trashy.snapshot() == snapshot
    assert sweep_when_due(trashy).totals.size("deleted").runs == 1
    assert trashy.snapshot() == new


def test_of_two_runs_of_one_name_the_later_comes_back(trashy):
    trash_run(trashy)
    trashy.put_many(second := run_files(RUN, chunks=1, owner="ben"))
    sweep_site(trashy, trash_for="7d")
    restore(trashy)
    assert data_of(trashy) == second


@pytest.mark.parametrize(
    ("marker", "reason"), [(".reaper-pause", "paused"), ("ctx/.reaper-keep", "pinned")]
)
def test_a_pause_or_a_pin_above_holds_the_trash(trashy, marker, reason):
    before = trash_run(trashy, BRIEF)
    trashy.put(marker, b"")
    for dry_run in (True, False):
        assert verdicts(sweep_when_due(trashy, dry_run=dry_run)) == {RUN: ("kept", reason)}
    restore(trashy)
    assert data_of(trashy) == before | {marker: b""}


def test_a_longer_trash_for_holds_at_once_and_a_shorter_one_does_not(disk, clock):
    trash_run(disk, BRIEF)
    clock.advance(1)
    assert verdicts(sweep_site(disk, trash_for="7d")) == {}
    restore(disk)
    sweep_site(disk, trash_for="7d")
    assert (verdicts(sweep_when_due(disk)), in_trash(disk)) == ({}, [RUN])


def test_what_was_never_in_the_trash_gets_a_clear_error(trashy):
    trash_run(trashy)
    trashy.put_many(run_files("ctx/live"))
    snapshot = trashy.snapshot()
    for path, why in [
        ("ctx/typo", "not in the trash"),
        ("ctx/live", "there now"),
        ("ctx", ": run"),
    ]:
        with pytest.raises(api.RestoreError, match=why):
            restore(trashy, path)
    assert trashy.snapshot() == snapshot


@pytest.mark.parametrize(
    "spoil",
    [
        lambda record: b"{",
        lambda record: record.replace(b'"format": 1', b'"format": 2'),
        lambda record: record.replace(b'"ctx/run"', b'"../outside"'),
        lambda record: record.replace(b'"files": 7', b'"files": "7"'),
        lambda record: record.replace(b'"until"', b'"Until"'),
    ],
)
def test_an_unreadable_record_empties_nothing_and_is_named(disk, spoil):
    trash_run(disk, BRIEF)
    (key,) = [key for key in disk.snapshot() if key.startswith(".reaper-trash/")]
    disk.put(key, spoil(disk.get(key)))
    snapshot = disk.snapshot()
    assert key in sweep_when_due(disk).troubles()[0]
    with pytest.raises(api.RestoreError, match=key):
        restore(disk)
    assert disk.snapshot() == snapshot


def test_a_forged_record_reaches_no_live_run(trashy):
    trash_run(trashy, BRIEF)
    trashy.put_many(live := run_files("ctx/live"))
    key = next(key for key in trashy.snapshot() if key.startswith(".reaper-trash/"))
    forged = json.loads(trashy.get(key))
    forged["runs"][0]["path"] = "ctx/live"
    trashy.put(".reaper-trash/forged", json.dumps(forged))
    sweep_when_due(trashy)
    assert trashy.snapshot() == live


@pytest.mark.parametrize("site", ["minio", "fakegcs", "azure"], indirect=True)
def test_a_store_without_a_trash_keeps_its_runs(site):
    site.put_many(files := run_files(RUN))
    for dry_run in (True, False):
        report = sweep_site(site, trash_for="7d", dry_run=dry_run)
        assert verdicts(report) == {RUN: ("kept", "no_trash")}
        assert "versioning" in report.problems[0]
        assert "warn_before" in report.problems[0]
    assert site.snapshot() == files


def test_shards_trash_and_empty_each_run_once(disk, clock):
    paths = [f"c{n}/run" for n in range(8)]
    for path in paths:
        disk.put_many(run_files(path))
    for outcome in ("trashed", "deleted"):
        clock.advance(1)
        shards = [sweep_site(disk, trash_for=BRIEF, scope=Scope(Shard(n, 3))) for n in range(3)]
        done = sorted((r.path, r.outcome) for report in shards for r in report.results)
        assert done == [(path, outcome) for path in paths]
    assert list(disk.path.iterdir()) == []


def test_a_plan_trashes_and_never_empties(disk, tmp_path, clock):
    trash_run(disk, BRIEF)
    disk.put_many(run_files("ctx/second"))
    clock.advance(1)
    api.plan(config={"roots": [root_table(disk, trash_for=BRIEF)]}).save(tmp_path / "plan.toml")
    result = api.apply(tmp_path / "plan.toml")
    assert [(run.path, run.outcome) for run in result.runs] == [("ctx/second", "trashed")]
    assert in_trash(disk) == [RUN, "ctx/second"]


def test_a_forecast_shows_what_will_be_emptied_by_then(disk):
    trash_run(disk)
    for days, expected in [(6, {}), (8, {RUN: ("would_delete", "emptied")})]:
        scope = Scope(as_of=time.time() + days * DAY)
        assert verdicts(sweep_site(disk, trash_for="7d", scope=scope)) == expected
