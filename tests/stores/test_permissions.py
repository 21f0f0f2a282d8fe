"""The files of config/policies/, are enough for real users of MinIO and Ceph."""

import json
import re
import uuid
from pathlib import Path

import boto3
import pytest
from minio import MinioAdmin
from minio.credentials import StaticProvider

import reaper
from reaper import api
from reaper.deleter.wave import Wave
from reaper.errors import Denied
from tests.producer.helpers import announce, states
from tests.support import commands
from tests.support.clusters import Ceph
from tests.support.hermetic import ACCESS_KEY, SECRET_KEY
from tests.support.programs import CHECKOUT
from tests.support.receivers import Webhook
from tests.support.runs import TEMPLATE, root_table, run_files, sweep_site, verdicts
from tests.support.sites import S3Site
from tests.support.trash import BRIEF, data_of, in_trash, set_versioning, sweep_when_due

POLICIES = Path(CHECKOUT, "config", "policies")
AUDIT_LOG = "s3://logs/reaper"
LAPSED = b'{"until": "2020-01-01T00:00:00Z"}'
DELETED = ("deleted", "expired")


@pytest.fixture(params=["minio", "ceph"])
def scratch(request):
    """The root `s3://scratch/tmp`, which the policies name, with the bucket of its audit log."""
    site = request.getfixturevalue(request.param)
    client = site.client
    for bucket in ("scratch", "logs"):
        client.create_bucket(Bucket=bucket)
    yield S3Site(site.server, "scratch")
    for bucket in ("scratch", "logs"):
        found = client.list_object_versions(Bucket=bucket)
        for entry in found.get("Versions", []) + found.get("DeleteMarkers", []):
            client.delete_object(Bucket=bucket, Key=entry["Key"], VersionId=entry["VersionId"])
        client.delete_bucket(Bucket=bucket)


@pytest.fixture
def log_in(scratch, monkeypatch, tmp_path):
    """Makes a user with one of the policies, less some statements, and acts as that user."""
    address = scratch.server.endpoint.removeprefix("http://")
    admin = MinioAdmin(
        endpoint=address, credentials=StaticProvider(ACCESS_KEY, SECRET_KEY), secure=False
    )

    def log_in(role, edit=None):
        user, file = f"user-{uuid.uuid4().hex[:8]}", POLICIES / f"{role}.json"
        if edit:
            (changed := tmp_path / file.name).write_text(edit(file.read_text()))
            file = changed
        if isinstance(scratch.server, Ceph):
            add_ceph_user(scratch.server, user, file.read_text())
        else:
            admin.user_add(user, SECRET_KEY)
            admin.policy_add(user, str(file))
            admin.policy_set(user, user=user)
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", user)
        return user

    return log_in


def add_ceph_user(server, user, policy):
    """As docs/stores.md says, with the user's name, and with no wildcard inside a path."""
    server.add_user(user)
    keys = {"aws_access_key_id": ACCESS_KEY, "aws_secret_access_key": SECRET_KEY}
    iam = boto3.client("iam", endpoint_url=server.endpoint, **keys)
    policy = re.sub(r'tmp/\*[^"]+', "tmp/*", policy.replace("${aws:username}", user))
    iam.put_user_policy(UserName=user, PolicyName="reaper", PolicyDocument=policy)


def without(*names):
    """Takes statements out of a policy."""

    def edit(text):
        policy = json.loads(text)
        policy["Statement"] = [part for part in policy["Statement"] if part["Sid"] not in names]
        return json.dumps(policy)

    return edit


@pytest.fixture
def config(scratch, write_config, tmp_path):
    settings = {"audit_log": AUDIT_LOG, "roots": [root_table(scratch)]}
    return write_config(tmp_path / "reaper.toml", settings)


def test_sweeper_checks_sweeps_and_reads_its_audit_log(scratch, log_in, config, cli):
    pinned = run_files("b/run") | {"b/run/.reaper-keep": b""}
    scratch.put_many(run_files("a/run") | pinned | {"a/.reaper-keep": LAPSED})
    scratch.client.put_object(Bucket="scratch", Key=".reaper-keep", Body=LAPSED)
    scratch.client.create_multipart_upload(Bucket="scratch", Key="tmp/a/run/big")
    log_in("sweeper")

    checked = cli("check", "--config", config)
    assert (checked.code, "AccessDenied" in checked.out) == (0, False), checked.out
    swept = cli("sweep", "--config", config)
    assert (swept.code, "AccessDenied" in swept.out + swept.err) == (0, False), swept.err
    assert scratch.snapshot() == pinned
    uploads = scratch.client.list_multipart_uploads(Bucket="scratch", Prefix="tmp/a/run/big")
    assert "Uploads" not in uploads
    history = cli("audit", "--config", config)
    assert (history.code, "a/run" in history.out) == (0, True), history.err


def test_sweeper_records_warnings_and_removes_the_records(scratch, log_in):
    scratch.put_many(run_files("a/run", owner="ana"))
    log_in("sweeper")
    with Webhook() as hook:
        keys = {"warn_before": "0s", "notify": [hook.url]}
        reports = [sweep_site(scratch, **keys) for _ in range(2)]
    assert [report.troubles() for report in reports] == [[], []]
    assert scratch.keys() == [".reaper-warned/digest.json"]


def test_dry_runner_gets_the_verdicts_and_can_delete_nothing(scratch, log_in, config, cli):
    scratch.put_many(run_files("a/run"))
    log_in("dry-runner")

    dry = cli("sweep", "--config", config, "--dry-run", "--json")
    assert (dry.code, "would_delete" in dry.out) == (0, True), dry.err
    checked = cli("check", "--config", config, "--no-probe")
    assert (checked.code, "AccessDenied" in checked.out) == (0, False), checked.out

    assert "AccessDenied" in sweep_site(scratch).troubles()[0]
    assert scratch.snapshot() == run_files("a/run")


def test_uploads_that_cannot_be_listed_are_doubt(scratch, log_in):
    scratch.put_many(run_files("a/run"))
    log_in("sweeper", lambda text: text.replace("s3:ListBucketMultipartUploads", "s3:ListBucket"))
    assert verdicts(sweep_site(scratch)) == {"a/run": ("kept", "unreadable")}


@pytest.mark.parametrize("nested", [False, True])
def test_producer_names_reopens_and_pins_its_runs(scratch, log_in, caplog, nested):
    user = log_in("producer")
    root, context = (f"{scratch.url}/{user}", "ctx") if nested else (scratch.url, user)
    for resumed in (False, True):
        with reaper.track(root, context_id=context, compute_id="run") as run:
            assert run.resumed is resumed
    for target in (run.url, f"{scratch.url}/{user}"):
        reaper.pin(target)
        assert reaper.unpin(target)
    assert (states(scratch), len(scratch.keys()), caplog.text) == (["succeeded"], 1, "")

    announce(scratch, run.url.removeprefix(scratch.url + "/"))
    with pytest.raises(reaper.RunGone, match="a sweep is deleting"):
        reaper.pin(run.url)


def test_pin_of_a_producer_holds_against_a_sweeper(scratch, log_in):
    user = log_in("producer")
    scratch.put_many(run_files(f"{user}/a") | run_files(f"{user}/b") | run_files("ben/a"))
    reaper.pin(f"{scratch.url}/{user}/a")
    with pytest.raises(reaper.ReaperError, match="AccessDenied"):
        reaper.pin(f"{scratch.url}/ben/a")
    log_in("sweeper")
    assert verdicts(sweep_site(scratch, layout=TEMPLATE)) == {
        f"{user}/a": ("kept", "pinned"),
        f"{user}/b": DELETED,
        "ben/a": DELETED,
    }


def test_producer_that_sees_only_the_notices_of_the_root_is_warned(scratch, log_in, caplog):
    user = log_in("producer", lambda text: text.replace('".reaper-deleting/*"', '"unused/*"'))
    with reaper.track(scratch.url, context_id=user, compute_id="run") as run:
        reaper.pin(run.url)
    assert states(scratch) == ["succeeded"]
    assert "may not look into s3://scratch:" in caplog.text


@pytest.mark.parametrize("right", ["ListNotices", "ReadNotices"])
def test_producer_that_is_refused_the_notices_is_told_so_and_leaves_nothing(scratch, log_in, right):
    user = log_in("producer", without(right))
    scratch.put_many(run_files(f"{user}/old"))
    announce(scratch, "ben/run")
    before = scratch.snapshot()
    remedy = "list and read s3://scratch/tmp/.reaper-deleting"

    with pytest.raises(Denied, match=remedy):
        reaper.pin(f"{scratch.url}/{user}/old")
    for name in ("old", "new"):
        tracking = reaper.track(scratch.url, context_id=user, compute_id=name)
        with pytest.raises(Denied, match=remedy), tracking:
            pytest.fail("the block ran")
    assert scratch.snapshot() == before


def test_the_trash_needs_only_its_own_policies_besides(scratch, log_in, monkeypatch):
    def log_in_with_trash(role):
        more = json.loads((POLICIES / f"trash-{role}.json").read_text())["Statement"]

        def edit(text):
            policy = json.loads(text)
            return json.dumps(policy | {"Statement": policy["Statement"] + more})

        return log_in(role, edit)

    set_versioning(scratch)
    user, sweeper = log_in_with_trash("producer"), log_in_with_trash("sweeper")
    scratch.put_many((wanted := run_files(f"{user}/run")) | run_files("other/run"))
    assert sweep_site(scratch, trash_for=BRIEF).troubles() == []
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", user)
    api.restore(f"{scratch.url}/{user}/run")
    with pytest.raises(api.RestoreError, match="AccessDenied"):
        api.restore(f"{scratch.url}/other/run")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", sweeper)
    assert in_trash(scratch) == ["other/run"]
    report = sweep_when_due(scratch)
    assert (verdicts(report)["other/run"], report.troubles()) == (("deleted", "emptied"), [])
    assert (data_of(scratch), in_trash(scratch)) == (wanted, [])


def test_pin_far_below_a_root_whose_notices_are_closed_holds_or_fails(scratch, log_in, monkeypatch):
    user, sweeper = log_in("producer", without("ListNotices", "ReadNotices")), log_in("sweeper")
    early, late = (f"{user}/proj/tmp/ctx/{name}" for name in ("early", "late"))
    scratch.put_many(run_files(early) | run_files(late))
    commit = Wave._commit

    def pin(path):
        with monkeypatch.context() as patch:
            patch.setenv("AWS_ACCESS_KEY_ID", user)
            return commands.cli("pin", f"{scratch.url}/{path}")

    async def pin_just_before(wave):
        assert "a sweep is about to delete" in pin(late).err
        await commit(wave)

    assert pin(early).code == 0
    monkeypatch.setattr(Wave, "_commit", pin_just_before)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", sweeper)
    report = sweep_site(scratch, layout="**")
    assert report.troubles() == []
    assert verdicts(report) == {early: ("kept", "pinned"), late: DELETED}
    assert not [key for key in scratch.snapshot() if ".reaper-deleting" in key]


def test_producer_sees_its_status_and_no_name_of_anothers(scratch, log_in, cli, monkeypatch):
    user, _ = log_in("producer"), log_in("sweeper")
    scratch.put_many(run_files(f"{user}/run", owner=user) | run_files("ben/secret", owner="ben"))
    with Webhook() as hook:
        report = sweep_site(scratch, max_hold="90d", warn_before="7d", notify=[hook.url])
    assert report.troubles() == []
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", user)
    found = cli("status", scratch.url, "--owner", user, "--json")
    assert (found.code, found.json["notes"], "secret" in found.out) == (0, [], False)
    assert [(run["path"], run["reason"]) for run in found.json["runs"]] == [
        (f"{user}/run", "warned")
    ]
    assert "(warned)" in cli("explain", f"{scratch.url}/{user}/run").out
    with pytest.raises(reaper.ConfigError, match="at the latest"):
        reaper.pin(f"{scratch.url}/{user}/run", duration="91d")


def test_sweeper_that_may_not_copy_its_notice_leaves_deep_runs_untouched(scratch, log_in):
    scratch.put_many(run_files("ana/tmp/ctx/run"))
    log_in("sweeper", lambda text: text.replace("tmp/*/.reaper-deleting", "unused"))
    (trouble,) = sweep_site(scratch, layout="**").troubles()
    assert "right to write s3://scratch/tmp/*/.reaper-deleting/" in trouble
    assert scratch.snapshot() == run_files("ana/tmp/ctx/run")


@pytest.mark.parametrize(("allowed", "code"), [("tmp/*/.reaper-deleting", 0), ("unused", 1)])
def test_check_tries_the_right_to_copy_a_notice(
    scratch, log_in, write_config, tmp_path, cli, allowed, code
):
    scratch.put_many(run := run_files("ana/tmp/ctx/run"))
    log_in("sweeper", lambda text: text.replace("tmp/*/.reaper-deleting", allowed))
    config = write_config(tmp_path / "reaper.toml", {"roots": [root_table(scratch, layout="**")]})
    checked = cli("check", "--config", config)
    assert (checked.code, scratch.snapshot()) == (code, run)
    assert ("s3://scratch/tmp/*/.reaper-deleting/" in checked.out) == bool(code)
