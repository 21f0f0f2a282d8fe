"""The least S3 permissions of docs/stores.md are enough, on MinIO."""

import json

import boto3

from tests.support.runs import run_files, sweep_site, verdicts

LIST = ["s3:ListBucket", "s3:ListBucketMultipartUploads"]


def allowed(minio, grants):
    """Storage options whose credentials may do only this, by key pattern; "" is the bucket."""
    statements = [
        {"Effect": "Allow", "Action": actions, "Resource": f"arn:aws:s3:::{minio.bucket}{keys}"}
        for keys, actions in grants.items()
    ]
    keys = boto3.client("sts", endpoint_url=minio.server.endpoint).assume_role(
        RoleArn="arn:aws:iam::000000000000:role/reaper",
        RoleSessionName="test",
        Policy=json.dumps({"Version": "2012-10-17", "Statement": statements}),
    )["Credentials"]
    return minio.storage_options | {
        "key": keys["AccessKeyId"],
        "secret": keys["SecretAccessKey"],
        "token": keys["SessionToken"],
    }


def test_read_rights_give_a_dry_run_and_write_rights_a_sweep(minio):
    minio.put_many(run_files("a/run"))
    minio.client.create_multipart_upload(Bucket=minio.bucket, Key="tmp/a/run/big")
    read = {"": LIST, "/tmp/*.reaper-*": ["s3:GetObject"]}
    write = {
        "/tmp/*": ["s3:DeleteObject", "s3:AbortMultipartUpload"],
        "/tmp/.reaper-deleting/*": ["s3:PutObject"],
    }

    dry = sweep_site(minio, storage_options=allowed(minio, read), dry_run=True)
    assert (dry.ok, verdicts(dry)) == (True, {"a/run": ("would_delete", "expired")})

    refused = sweep_site(minio, storage_options=allowed(minio, read))
    assert "AccessDenied" in refused.troubles()[0]
    assert minio.snapshot() == run_files("a/run")

    assert sweep_site(minio, storage_options=allowed(minio, read | write)).ok
    assert minio.keys() == []


def test_uploads_that_cannot_be_listed_are_doubt(minio):
    minio.put_many(run_files("a/run"))
    options = allowed(minio, {"": LIST[:1], "/*": ["s3:*Object"]})
    assert verdicts(sweep_site(minio, storage_options=options)) == {"a/run": ("kept", "unreadable")}
