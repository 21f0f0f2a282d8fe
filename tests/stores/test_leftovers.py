"""A deleted run leaves nothing billed behind."""

import time

import pytest

from reaper.sweep.scope import Scope
from tests.support.proxy import Proxy, Refusal
from tests.support.runs import DAY, TEMPLATE, run_files, sweep_site, verdicts
from tests.support.sites import S3Site

on_s3 = pytest.mark.parametrize("site", ["moto", "minio"], indirect=True)
PINNED = run_files("b/kept") | {"b/kept/.reaper-keep": b""}


def uploads(site, keys):
    ask = site.client.list_multipart_uploads
    return [key for key in keys if ask(Bucket=site.bucket, Prefix=key).get("Uploads")]


def versions(site):
    if not hasattr(site, "client"):
        return {key for key, _ in site.server.versions()}
    listed = site.client.list_object_versions(Bucket=site.bucket)
    return {row["Key"] for row in listed.get("Versions", []) + listed.get("DeleteMarkers", [])}


def enable_versions(site):
    if hasattr(site, "client"):
        enabled = {"Status": "Enabled"}
        site.client.put_bucket_versioning(Bucket=site.bucket, VersioningConfiguration=enabled)
    else:
        site.server.set(versioning=True)


@pytest.mark.parametrize("site", ["moto", "minio", "fakegcs", "sim"], indirect=True)
def test_folder_markers_go_too(site):
    markers = dict.fromkeys(["a/", "a/run/", "a/run/empty/", "b/", "b/gone/"], b"")
    site.put_many(run_files("a/run") | markers | PINNED)
    assert sweep_site(site, layout=TEMPLATE).ok
    assert site.snapshot() == PINNED | {"b/": b""}


def test_directories_go_too(disk):
    disk.put_many(run_files("a/run") | run_files("b/run") | PINNED | {"a/run/x/empty/": b""})
    assert sweep_site(disk).ok
    assert sorted(str(p.relative_to(disk.path)) for p in disk.path.glob("*/*")) == ["b/kept"]
    assert [path.name for path in disk.path.iterdir()] == ["b"]


def test_folders_of_a_hierarchical_bucket_go_too(fakegcs):
    fakegcs.server.set(hierarchical=True)
    fakegcs.put_many(run_files("a/run") | PINNED)
    assert sweep_site(fakegcs).ok
    assert [f for f in fakegcs.server.folders() if not f.startswith("tmp/b/")] == ["tmp/"]


@on_s3
def test_unfinished_uploads_go_with_their_run_only(site):
    site.put_many(run_files("a/run") | PINNED)
    keys = ("tmp/a/run/big one", "tmp/a/only-upload/big", "tmp/b/kept/big", "tmp-2/a/run/big")
    for key in keys:
        site.client.create_multipart_upload(Bucket=site.bucket, Key=key)
    assert sweep_site(site, layout=TEMPLATE).ok
    assert uploads(site, keys) == ["tmp/b/kept/big", "tmp-2/a/run/big"]


def test_upload_in_another_bucket_is_not_this_runs(minio):
    other = S3Site(minio.server)
    other.client.create_multipart_upload(Bucket=other.bucket, Key="tmp/a/elsewhere/big")
    minio.put_many(run_files("a/run"))
    assert verdicts(sweep_site(minio, layout=TEMPLATE)) == {"a/run": ("deleted", "expired")}


def test_unfinished_upload_counts_as_a_write(minio):
    minio.put_many(run_files("a/run"))
    time.sleep(4.1)
    minio.client.create_multipart_upload(Bucket=minio.bucket, Key="tmp/a/run/big")
    assert verdicts(sweep_site(minio, older_than="4s")) == {"a/run": ("kept", "not_expired")}


def test_part_that_arrives_after_the_scan_saves_its_run_and_upload(minio):
    minio.put_many(files := run_files("a/run"))
    upload = {"Bucket": minio.bucket, "Key": "tmp/a/run/big"}
    upload["UploadId"] = minio.client.create_multipart_upload(**upload)["UploadId"]
    report = sweep_site(
        minio, meanwhile=lambda: minio.client.upload_part(**upload, PartNumber=1, Body=b"part")
    )
    assert (verdicts(report), minio.snapshot()) == ({"a/run": ("kept", "changed")}, files)
    assert uploads(minio, ["tmp/a/run/big"])


@pytest.fixture
def old_upload(sim):
    sim.put_many(run_files("a/run"), age=30 * DAY)
    sim.server.set(uploads=["tmp/a/run/big"], upload_age=30 * DAY)
    return sim


@pytest.mark.parametrize(
    ("days", "verdict", "aborts"),
    [
        ([], ("deleted", "expired"), 1),
        ([29, 9, 20], ("deleted", "expired"), 1),
        ([29, 28, 27, 1, 26], ("kept", "not_expired"), 0),
    ],
)
def test_upload_is_as_old_as_its_latest_part(old_upload, days, verdict, aborts):
    old_upload.server.set(part_ages=[age * DAY for age in days], page_size=2)
    assert verdicts(sweep_site(old_upload, "7d")) == {"a/run": verdict}
    assert old_upload.server.stats()["delete_upload"] == aborts


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (Refusal(404, "NoSuchUpload"), "too_young"),
        (Refusal(501, "NotImplemented"), "too_young"),
        (Refusal(403, "AccessDenied"), "unreadable"),
    ],
)
def test_upload_whose_parts_are_not_told_keeps_its_run(old_upload, answer, reason):
    with Proxy(old_upload) as proxy:
        proxy.fault = lambda request: answer if "uploadId" in request.target else None
        report = sweep_site(proxy.site, "7d")
    assert verdicts(report) == {"a/run": ("kept", reason)}
    assert ("s3:ListMultipartUploadParts" in str(report.troubles())) == (answer.status == 403)


@pytest.mark.parametrize("site", ["moto", "minio", "fakegcs"], indirect=True)
@pytest.mark.parametrize("purge", [False, True])
def test_versions_go_only_when_asked(site, purge):
    enable_versions(site)
    for _ in range(2):
        site.put_many(run_files("a/run") | PINNED | {"a/run/x y+z": b"1"})
    site.remove("a/run/array-001/c/0")

    report = sweep_site(site, purge_versions=purge)

    assert report.ok, (report.troubles(), site.keys())
    assert site.snapshot() == PINNED
    assert any("no space was freed" in note for note in report.notes) != purge
    assert (versions(site) == {"tmp/" + key for key in PINNED}) == purge


def test_soft_delete_is_mentioned(fakegcs):
    fakegcs.server.set(soft_delete_seconds=7 * 86400)
    fakegcs.put_many(run_files("a/run"))
    assert sweep_site(fakegcs).notes == ["Soft delete bills deleted objects for another 7d."]


def test_soft_delete_that_is_the_trash_is_not_mentioned(fakegcs):
    fakegcs.server.set(soft_delete_seconds=7 * DAY)
    fakegcs.put_many(run_files("a/run"))
    notes = sweep_site(fakegcs, trash_for="7d", dry_run=True).notes
    assert notes == ["1 run would go to the trash first, for 7d."]


def test_soft_delete_is_mentioned_when_an_emergency_skips_the_trash(fakegcs):
    fakegcs.server.set(soft_delete_seconds=7 * DAY)
    fakegcs.put_many(run_files("a/run"))
    keys = {"trash_for": "7d", "budget": {"high": "1 objects"}}
    report = sweep_site(fakegcs, scope=Scope(emergency=True), **keys)
    assert verdicts(report) == {"a/run": ("deleted", "expired")}
    assert "Soft delete bills deleted objects for another 7d." in report.notes


def test_gcs_retries_only_the_busy_items_of_a_batch(fakegcs):
    fakegcs.put_many(run_files("a/run", chunks=250))
    fakegcs.server.set(busy_delete_every=7)
    assert sweep_site(fakegcs).ok
    assert fakegcs.keys() == []
