"""What only a bucket's trash meets: earlier deletes, lifecycle rules, and the audit log."""

import time

import pytest

import reaper
from reaper import api
from reaper.errors import StoreError
from reaper.stores.gcs.store import GCSStore
from reaper.stores.s3.store import S3Store
from tests.support.interruptions import cut_off, sweep_later
from tests.support.runs import DAY, run_files, sweep_site, verdicts
from tests.support.trash import (
    BRIEF,
    data_of,
    in_trash,
    old_versions,
    set_versioning,
    sweep_when_due,
)
from tests.trash.test_trash import RUN, restore, trash_run

CHUNK = f"{RUN}/array-001/c/1"


def lose_version(minio):
    """As a lifecycle rule would."""
    (row,) = minio.client.list_object_versions(Bucket=minio.bucket, Prefix=f"tmp/{CHUNK}")[
        "Versions"
    ]
    minio.client.delete_object(Bucket=minio.bucket, Key=row["Key"], VersionId=row["VersionId"])


@pytest.mark.parametrize("keys", [{"trash_for": "7d"}, {}], ids=["trash", "audit log"])
def test_what_its_owner_deleted_or_replaced_earlier_stays_so(bucket, keys):
    bucket.put_many({f"{RUN}/array-001/c/9": b"chunk", CHUNK: b"early"})
    bucket.put_many(files := run_files(RUN))
    bucket.remove(f"{RUN}/array-001/c/9")
    assert sweep_site(bucket, **keys).ok
    assert data_of(bucket) == {}
    restore(bucket)
    assert (data_of(bucket), in_trash(bucket)) == (files, [])


@pytest.mark.parametrize("keys", [{"trash_for": "7d"}, {}], ids=["trash", "audit log"])
def test_a_run_that_has_lost_a_version_is_left_as_it_is(minio, keys):
    set_versioning(minio)
    minio.put(CHUNK, b"early")
    minio.remove(CHUNK)
    lose_version(minio)
    minio.put_many(run_files(RUN))
    sweep_site(minio, **keys)
    lose_version(minio)
    snapshot = minio.snapshot()
    with pytest.raises(api.RestoreError, match="lifecycle rule"):
        restore(minio)
    assert minio.snapshot() == snapshot


def test_a_restore_that_is_cut_off_is_kept_and_goes_on(bucket, monkeypatch):
    before = trash_run(bucket, BRIEF)
    kind = S3Store if bucket.url.startswith("s3") else GCSStore
    revive = kind.revive

    async def fail_midway(store, versions, guard):
        await revive(store, versions[:2], guard)
        raise StoreError("the network is down")

    with monkeypatch.context() as patch:
        patch.setattr(kind, "revive", fail_midway)
        with pytest.raises(api.RestoreError, match="restore it again"):
            restore(bucket)
    report = sweep_when_due(bucket, "0s", layout="{context_id}/{compute_id}")
    assert {(r.outcome, r.verdict.reason) for r in report.results} == {("kept", "pinned")}
    with pytest.raises(reaper.RunGone, match="partly back"):
        reaper.pin(f"{bucket.url}/{RUN}", name="ana")
    restore(bucket)
    assert data_of(bucket).keys() - before.keys() == {f"{RUN}/.reaper-keep.ana"}
    assert before.items() <= data_of(bucket).items()


def test_a_later_run_that_was_deleted_is_not_brought_back_in_its_place(minio):
    set_versioning(minio)
    before = trash_run(minio)
    minio.put(CHUNK, b"later")
    minio.remove(CHUNK)
    restore(minio)
    assert data_of(minio) == before


def test_versions_are_listed_and_restored_past_a_page(minio):
    set_versioning(minio)
    minio.put_many(files := run_files(RUN, chunks=520))
    sweep_site(minio, trash_for="7d")
    restore(minio)
    assert set(minio.keys()) >= files.keys()


def test_versioning_that_is_suspended_after_the_scan_stops_the_deletion(minio):
    set_versioning(minio)
    minio.put_many(files := run_files(RUN))
    report = sweep_site(minio, trash_for="7d", meanwhile=lambda: set_versioning(minio, "Suspended"))
    assert (verdicts(report), minio.snapshot()) == ({RUN: ("failed", "expired")}, files)


def test_soft_delete_must_last_as_long(fakegcs):
    fakegcs.server.set(soft_delete_seconds=7 * DAY)
    fakegcs.put_many(run_files(RUN))
    assert "for only 7d" in sweep_site(fakegcs, trash_for="8d").problems[0]


def test_the_advice_on_versions_says_what_purging_costs(minio):
    set_versioning(minio)
    minio.put_many(run_files(RUN))
    (note,) = sweep_site(minio).notes
    assert "trash_for" in note
    assert "ends all recovery" in note
    assert old_versions(minio)


@pytest.mark.parametrize(("days", "warns"), [(3, True), (30, False)])
def test_check_warns_of_a_rule_that_takes_old_versions(minio, cli, configure, days, warns):
    set_versioning(minio)
    rule = {"ID": "old", "Status": "Enabled", "Filter": {"Prefix": "tmp/"}}
    rule["NoncurrentVersionExpiration"] = {"NoncurrentDays": days}
    minio.client.put_bucket_lifecycle_configuration(
        Bucket=minio.bucket, LifecycleConfiguration={"Rules": [rule]}
    )
    out = cli("check", "-c", configure(minio, trash_for="7d", allow_empty=True)).out
    assert ('rule "old" deletes old versions after 3 days' in out) == warns
    assert "purge_versions" not in out


def test_check_warns_of_such_a_rule_on_gcs(fakegcs, cli, configure):
    rule = {"action": {"type": "Delete"}, "condition": {"daysSinceNoncurrentTime": 2}}
    fakegcs.server.set(versioning=True, lifecycle=[rule])
    out = cli("check", "-c", configure(fakegcs, trash_for="7d", allow_empty=True)).out
    assert "deletes old versions after 2 days" in out


def test_an_earlier_record_does_not_empty_a_run_that_went_again(minio):
    """A restore by a user who may not write among the records leaves the first one in force."""
    set_versioning(minio)
    before = trash_run(minio, "8s")
    due = time.time() + 8
    restore(minio)
    minio.remove(next(key for key in minio.snapshot() if ".restored-" in key))
    time.sleep(max(0, due - 2 - time.time()))
    sweep_site(minio, trash_for="7d")
    time.sleep(2)
    assert ("kept", "not_expired") in verdicts(sweep_when_due(minio)).values()
    restore(minio)
    assert data_of(minio) == before


def test_what_a_cut_off_sweep_left_is_not_taken_for_the_whole_run(bucket):
    bucket.put_many(files := run_files(RUN))
    cut_off(bucket, trash_for="7d")
    assert verdicts(sweep_site(bucket, trash_for="7d")) == {RUN: ("kept", "changed")}
    with pytest.raises(api.RestoreError, match="a sweep is at work"):
        restore(bucket)
    assert verdicts(sweep_later(bucket, trash_for="7d")) == {RUN: ("trashed", "unfinished")}
    restore(bucket)
    assert data_of(bucket) == files


def test_no_restore_begins_while_a_delete_of_versions_may_be_on_its_way(minio, monkeypatch):
    async def time_out(store, versions, guard):
        raise StoreError("the store does not answer")

    set_versioning(minio)
    before = trash_run(minio, BRIEF)
    with monkeypatch.context() as patch:
        patch.setattr(S3Store, "discard", time_out)
        assert verdicts(sweep_when_due(minio)) == {RUN: ("failed", "emptied")}
    with pytest.raises(api.RestoreError, match="a sweep is at work"):
        restore(minio)
    sweep_later(minio, trash_for="7d")
    restore(minio)
    assert data_of(minio) == before
