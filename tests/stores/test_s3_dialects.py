"""Stores that speak S3 a little differently, and what their refusals say."""

import base64
import hashlib

import pytest

from tests.support.proxy import Proxy, Refusal
from tests.support.runs import DAY, TEMPLATE, run_files, sweep_site, verdicts

DELETED = ("deleted", "expired")


@pytest.mark.parametrize("stated", [True, False])
@pytest.mark.parametrize("spelling", ["quote", "quote_plus", "escape"])
def test_upload_keeps_its_run_however_its_key_is_spelled(sim, spelling, stated):
    busy, idle = ["a/my run", "b/x+y", "c/50%25", "d/é"], ["a/my%20run", "b/x y", "c/50%"]
    for run in busy + idle:
        sim.put_many(run_files(run), age=9 * DAY)
    sim.server.set(
        uploads=[f"tmp/{run}/big" for run in busy],
        upload_spelling=spelling,
        upload_encoding_stated=stated,
    )
    assert verdicts(sweep_site(sim, "7d", layout=TEMPLATE)) == {
        **dict.fromkeys(busy, ("kept", "not_expired")),
        **dict.fromkeys(idle, DELETED),
    }


def test_next_page_of_uploads_skips_none_when_encoding_is_not_stated(sim):
    busy = ["a/1", "a/my 1", "a/my 2", "a/my 3"]
    for run in busy:
        sim.put_many(run_files(run), age=9 * DAY)
    uploads = [f"tmp/{run}/big" for run in busy]
    sim.server.set(uploads=uploads, upload_encoding_stated=False, page_size=2)
    report = sweep_site(sim, "7d", layout=TEMPLATE)
    assert verdicts(report) == dict.fromkeys(busy, ("kept", "not_expired"))


@pytest.fixture
def versioned(minio):
    enabled = {"Status": "Enabled"}
    minio.client.put_bucket_versioning(Bucket=minio.bucket, VersioningConfiguration=enabled)
    minio.put_many(run_files("a/run") | {"a/run/x&y <z>": b""})
    with Proxy(minio) as proxy:
        yield proxy


def assert_purged(minio, report):
    assert (verdicts(report), report.troubles()) == ({"a/run": DELETED}, [])
    left = minio.client.list_object_versions(Bucket=minio.bucket)
    assert not left.keys() & {"Versions", "DeleteMarkers"}


@pytest.mark.parametrize("refusal", [(501, "NotImplemented"), (403, "AccessDenied")])
def test_store_without_batches_gets_single_deletes(minio, versioned, refusal):
    versioned.fault = lambda r: Refusal(*refusal) if r.method == "POST" else None
    assert_purged(minio, sweep_site(versioned.site, purge_versions=True))
    assert versioned.spoiled == 1


def test_every_batch_and_write_has_a_checksum(minio, versioned):
    def demand_md5(request):
        digest = base64.b64encode(hashlib.md5(request.body).digest()).decode()
        if request.method in ("POST", "PUT") and request.headers.get("content-md5") != digest:
            return Refusal(400, "InvalidRequest")

    versioned.fault = demand_md5
    assert_purged(minio, sweep_site(versioned.site, purge_versions=True))


def test_every_request_names_the_expected_owner_and_the_payer(minio, versioned):
    minio.client.create_multipart_upload(Bucket=minio.bucket, Key="tmp/a/run/big")
    options = versioned.site.storage_options | {
        "requester_pays": True,
        "s3_additional_kwargs": {"ExpectedBucketOwner": "123456789012", "ACL": "private"},
    }
    assert_purged(minio, sweep_site(minio, storage_options=options, purge_versions=True))
    for request in versioned.requests:
        assert request.headers["x-amz-expected-bucket-owner"] == "123456789012"
        assert ("x-amz-request-payer" in request.headers) != request.target.endswith("?versioning")
        assert ("x-amz-acl" in request.headers) == (request.method == "PUT")


@pytest.fixture
def proxy(sim):
    sim.put_many(run_files("a/run"), age=DAY)
    with Proxy(sim) as proxy:
        yield proxy


def test_upload_keeps_its_run_when_the_store_cannot_be_asked_about_one_key(sim, proxy):
    sim.put_many(run_files("a/my run"), age=DAY)
    sim.server.set(uploads=["tmp/a/my run/big"], upload_encoding_stated=False)
    proxy.fault = lambda r: Refusal(501, "NotImplemented") if "/big" in r.target else None
    assert verdicts(sweep_site(proxy.site, "1h"))["a/my run"] == ("kept", "too_young")


def test_throttling_with_status_400_is_waited_out(sim, proxy):
    throttled = Refusal(400, "ThrottlingException")
    proxy.fault = lambda request: throttled if len(proxy.requests) % 3 == 1 else None
    assert verdicts(sweep_site(proxy.site)) == {"a/run": DELETED}
    assert sim.keys() == []


@pytest.mark.parametrize(
    ("part", "said"),
    [
        (
            "GET /scratch/tmp/a/run/.r",
            "s3:GetObject on s3://scratch/tmp/a/run/.reaper-run.json was",
        ),
        ("prefix=tmp/", "s3:ListBucket on s3://scratch/tmp/"),
        ("PUT", "s3:PutObject on s3://scratch/tmp/.reaper-deleting/"),
        ("POST|DELETE", "s3:DeleteObject on s3://scratch/tmp/a/run/array-001/"),
        ("?uploads", "s3:ListBucketMultipartUploads on s3://scratch/tmp/ was denied"),
        ("?uploads", "set list_uploads = false"),
    ],
)
def test_refusal_says_which_action_on_which_key(proxy, part, said):
    denied, parts = Refusal(403, "AccessDenied"), part.split("|")
    proxy.fault = lambda r: denied if any(p in f"{r.method} {r.target}" for p in parts) else None
    assert said in " ".join(sweep_site(proxy.site).troubles())


def test_refusal_inside_a_batch_names_its_own_key(sim, proxy):
    sim.server.set(deny_delete="c/1")
    (trouble,) = sweep_site(sim).troubles()
    assert "s3:DeleteObject on s3://scratch/tmp/a/run/array-001/c/1 was denied" in trouble
