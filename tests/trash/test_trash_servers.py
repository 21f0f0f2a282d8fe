"""Buckets that say they keep versions, and then keep only some, or give none back."""

import re

import pytest

from reaper import api
from reaper.stores.s3.documents import parse_listing
from reaper.stores.s3.store import S3Store
from reaper.stores.s3.versions import parse_page
from tests.support.interruptions import cut_off, noticed, sweep_later
from tests.support.proxy import Answer, Proxy, Refusal
from tests.support.runs import run_files, sweep_site, verdicts
from tests.support.trash import (
    BRIEF,
    data_of,
    in_trash,
    old_versions,
    set_versioning,
    sweep_when_due,
)
from tests.trash.test_trash import RUN, restore, trash_run

NO_TRASH = {RUN: ("kept", "no_trash")}
CHUNK = f"{RUN}/array-001/c/1"


def exclude(minio, prefix):
    """boto3 knows nothing of MinIO's additions."""

    def add(params, **_):
        more = f"<ExcludedPrefixes><Prefix>{prefix}</Prefix></ExcludedPrefixes>"
        params["body"] = params["body"].replace(b"</Status>", f"</Status>{more}".encode())

    minio.client.meta.events.register_first("before-call.s3.PutBucketVersioning", add)
    set_versioning(minio)


@pytest.mark.parametrize("prefix", ["tmp/", "tmp/ctx/", "*/run/", "*/array-001/c/"])
def test_a_run_stays_if_any_of_it_is_excluded_from_versioning(minio, prefix):
    exclude(minio, prefix)
    minio.put_many(files := run_files(RUN))
    report = sweep_site(minio, trash_for="7d")
    assert (verdicts(report), minio.snapshot()) == (NO_TRASH, files)
    assert "from versioning" in report.problems[0]


def test_an_excluded_prefix_keeps_no_other_run(minio):
    exclude(minio, "tmp/other/")
    before = trash_run(minio)
    restore(minio)
    assert data_of(minio) == before


def test_nothing_goes_under_mfa_delete(minio):
    set_versioning(minio)
    minio.put_many(files := run_files(RUN))
    terms = b"<Status>Enabled</Status><MfaDelete>Enabled</MfaDelete>"
    reply = Answer(200, b"<VersioningConfiguration>%s</VersioningConfiguration>" % terms)
    with Proxy(minio) as proxy:
        proxy.fault = lambda request: reply if "?versioning" in request.target else None
        report = sweep_site(proxy.site, trash_for="7d")
    assert (verdicts(report), minio.snapshot()) == (NO_TRASH, files)
    assert "MFA Delete lets no restore" in report.problems[0]


def test_nothing_goes_under_sse_c(minio):
    set_versioning(minio)
    minio.put_many(files := run_files(RUN))
    secret = {"SSECustomerAlgorithm": "AES256", "SSECustomerKey": "k" * 32}
    options = minio.storage_options | {"s3_additional_kwargs": secret}
    report = sweep_site(minio, trash_for="7d", storage_options=options)
    assert (verdicts(report), minio.snapshot()) == (NO_TRASH, files)
    assert "SSE-C" in report.problems[0]


def test_nothing_goes_if_its_record_cannot_be_read_back(minio):
    set_versioning(minio)
    minio.put_many(files := run_files(RUN))
    with Proxy(minio) as proxy:
        proxy.fault = lambda request: (
            Refusal(403, "AccessDenied")
            if request.kind == "read" and "/.reaper-trash/" in request.target
            else None
        )
        report = sweep_site(proxy.site, trash_for="7d")
    assert (verdicts(report), minio.snapshot()) == ({RUN: ("failed", "expired")}, files)


def put_odd_run(site, case):
    markers = {f"{RUN}/{name}": b"" for name in ("", "array-001/", "nothing/")}
    files = run_files(RUN) | (markers if case in ("folder markers", "both") else {})
    if case in ("folder markers", "plain"):
        set_versioning(site)
    site.put_many(files)
    set_versioning(site)
    return data_of(site)


@pytest.mark.parametrize("case", ["folder markers", "from before versioning"])
def test_a_run_stays_whole_that_seaweedfs_could_not_give_back(seaweed, case):
    before = put_odd_run(seaweed, case)
    report = sweep_site(seaweed, trash_for="7d")
    assert (verdicts(report), seaweed.snapshot()) == (NO_TRASH, before)
    assert "keeps no versions of" in report.problems[0]


@pytest.mark.parametrize(
    ("site", "case"),
    [("seaweed", "plain"), ("minio", "folder markers"), ("minio", "both")],
    indirect=["site"],
)
def test_a_run_goes_comes_back_and_is_emptied(site, case):
    before = put_odd_run(site, case)
    assert verdicts(sweep_site(site, trash_for="7d")) == {RUN: ("trashed", "expired")}
    restore(site)
    assert (data_of(site), in_trash(site)) == (before, [])
    assert verdicts(sweep_site(site, trash_for=BRIEF)) == {RUN: ("trashed", "expired")}
    report = sweep_when_due(site)
    assert (verdicts(report), report.troubles()) == ({RUN: ("deleted", "emptied")}, [])
    assert (old_versions(site), site.keys()) == ([], [])


@pytest.mark.parametrize("is_cut_off", [False, True])
def test_a_run_comes_back_once_its_namesake_is_moved_away(bucket, is_cut_off, monkeypatch):
    before = trash_run(bucket)
    bucket.put_many(later := {CHUNK: b"later", f"{RUN}/more": b"new"})
    with pytest.raises(api.RestoreError, match="Move that away"):
        restore(bucket)
    for key in later:
        bucket.remove(key)
    if is_cut_off:
        with monkeypatch.context() as patch:
            patch.setattr("reaper.trash.versions.restoring._is_there", lambda one: False)
            with pytest.raises(api.RestoreError):
                restore(bucket)
    restore(bucket)
    assert (data_of(bucket), in_trash(bucket)) == (before, [])


@pytest.mark.parametrize("is_taken_over", [False, True])
def test_a_run_with_a_key_that_cannot_be_deleted_is_made_whole_again(
    minio, is_taken_over, monkeypatch
):
    set_versioning(minio)
    minio.put_many(files := run_files(RUN))
    if is_taken_over:
        cut_off(minio, trash_for="7d")
    delete = S3Store.delete

    async def spare_one(store, keys, guard=lambda: None):
        """As a bucket's policy would, in its answer to a batch."""
        rest = [key for key in keys if key != CHUNK]
        return await delete(store, rest, guard) | dict.fromkeys({CHUNK} & {*keys}, "AccessDenied")

    monkeypatch.setattr(S3Store, "delete", spare_one)
    report = (sweep_later if is_taken_over else sweep_site)(minio, "0s", trash_for="7d")
    assert re.search("AccessDenied, so it is untouched", report.troubles()[0])
    assert (data_of(minio), noticed(minio), in_trash(minio)) == (files, [], [])


def test_a_listing_of_versions_that_echoes_a_control_character_is_read():
    """As Ceph's does, although that is no XML."""
    body = b"""<ListVersionsResult><Name>b</Name><Prefix>tmp/a&#x01;b/</Prefix>
        <KeyMarker>tmp/a&#x01;b/0</KeyMarker><IsTruncated>false</IsTruncated>
        <EncodingType>url</EncodingType><Version><Key>tmp/a%01b/c</Key><VersionId>v</VersionId>
        <IsLatest>true</IsLatest><LastModified>2027-01-01T00:00:00Z</LastModified></Version>
        </ListVersionsResult>"""
    assert [row.entry.key for row in parse_page(body, "tmp/")[0]] == ["a\x01b/c"]
    body = b"""<ListBucketResult><Prefix>tmp/a&#x01;b/</Prefix><IsTruncated>true</IsTruncated>
        <NextContinuationToken>tmp/a&#x01;b/c</NextContinuationToken></ListBucketResult>"""
    assert parse_listing(body, "tmp/").token == "tmp/a\x01b/c"


def test_purge_versions_does_no_harm_on_a_store_without_versions(minio):
    """Garage answers so."""
    minio.put_many(run_files(RUN))
    with Proxy(minio) as proxy:
        proxy.fault = lambda request: (
            Refusal(501, "NotImplemented") if re.search(r"[?&]versions\b", request.target) else None
        )
        report = sweep_site(proxy.site, purge_versions=True)
    assert proxy.spoiled
    assert (verdicts(report), report.ok, minio.keys()) == ({RUN: ("deleted", "expired")}, True, [])
