"""`reaper check`, against servers that really refuse, version and expire."""

import json
import os
import subprocess
from datetime import datetime

import pytest

from tests.support.daemons import DeadMount, tuned
from tests.support.runs import root_table, run_files


@pytest.fixture
def check(cli, write_config, tmp_path):
    """Gives the exit status, and each check's status and detail for the first root."""

    def run(root, *flags, part=None, **settings):
        config = write_config(tmp_path / "r.toml", {"roots": [root], **settings})
        result = cli("check", "--config", config, "--json", *flags)
        assert result.json["ok"] == (result.code == 0)
        return result.code, findings(result.json[part] if part else result.json["roots"][0])

    return run


def findings(subject):
    found = {}
    for finding in subject["findings"]:
        found.setdefault(finding["check"], []).append("{status}: {detail}".format_map(finding))
    return {check: "\n".join(lines) for check, lines in found.items()}


def table(site, **keys):
    site.put_many(run_files("ctx/old"))
    return root_table(site, **{"slurm": False} | keys)


@pytest.mark.parametrize("site", ["disk", "minio", "fakegcs", "azure"], indirect=True)
def test_sound_root_passes_and_is_left_as_it_was(site, check, state_home):
    root = table(site)
    before = site.snapshot()
    code, found = check(root)
    assert code == 0
    assert all(found[name].startswith("ok") for name in ("list", "write", "delete", "clock"))
    assert "warning" not in str(found)
    assert site.snapshot() == before
    assert not any(state_home.iterdir())


def test_text_gives_the_next_sweeps_in_the_configured_zone(disk, cli, write_config, tmp_path):
    disk.put(".reaper-pause")
    settings = {"timezone": "Asia/Tokyo", "roots": [table(disk, schedule="30 2 * * 7")]}
    result = cli("check", "--config", write_config(tmp_path / "r.toml", settings))
    times = result.out.partition("30 2 * * 7: ")[2].splitlines()[0].split(", ")
    assert [f"{datetime.fromisoformat(t):%a %H:%M %z}" for t in times] == ["Sun 02:30 +0900"] * 3
    assert "nothing is deleted until .reaper-pause is removed" in result.out
    assert (result.code, result.out.splitlines()[-1]) == (0, "0 failed, 1 warning.")


def test_a_pause_above_the_root_is_named(disk, cli, write_config, tmp_path):
    (disk.path.parent / ".reaper-pause").touch()
    result = cli("check", "--config", write_config(tmp_path / "r.toml", {"roots": [table(disk)]}))
    assert "nothing is deleted until .reaper-pause is removed" in result.out


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's files")
@pytest.mark.parametrize(
    ("uid", "keys", "pauses"),
    [(54321, {"max_hold": "90d"}, False), (0, {"max_hold": "90d"}, True), (54321, {}, True)],
    ids=["a user's under max_hold", "root's under max_hold", "a user's without max_hold"],
)
def test_a_pause_is_named_only_if_it_stops_all_deletion(disk, check, uid, keys, pauses):
    disk.put(".reaper-pause")
    os.chown(disk.path / ".reaper-pause", uid, uid)
    code, found = check(table(disk, **keys))
    assert (code, "pause" in found) == (0, pauses)


def test_wrong_call_or_configuration_is_status_2(disk, cli, write_config, tmp_path):
    for root, flags, said in [
        ({"url": disk.url}, [], "there is no rule"),
        (root_table(disk), ["--timeout", "5"], "has no unit"),
    ]:
        result = cli("check", "-c", write_config(tmp_path / "r.toml", {"roots": [root]}), *flags)
        assert (result.code, result.out) == (2, "")
        assert said in result.err


def test_missing_directory_fails_and_is_not_made(disk, check):
    disk.path.rmdir()
    code, found = check(root_table(disk, slurm=False))
    assert code == 1
    assert found["list"].startswith("failed: the directory does not exist")
    assert not disk.path.exists()


def test_empty_prefix_fails_as_a_sweep_would_and_is_still_probed(sim, check):
    code, found = check(root_table(sim, slurm=False))
    assert (code, found["delete"]) == (1, "ok: deleted it")
    assert "allow_empty" in found["list"]


def test_denied_listing_fails(sim, check):
    sim.server.set(deny_list=".")
    code, found = check(table(sim))
    assert code == 1
    assert found["list"].startswith("failed: AccessDenied")


def test_denied_delete_fails_and_names_the_probe(sim, check):
    sim.server.set(deny_delete=".")
    code, found = check(table(sim))
    (probe,) = (key for key in sim.snapshot() if key.startswith(".reaper-check."))
    assert code == 1
    assert found["delete"].startswith("failed: AccessDenied")
    assert probe in found["delete"]


def test_no_probe_writes_nothing(sim, check):
    code, found = check(table(sim), "--no-probe", audit_log="s3://scratch/audit")
    assert (code, found["write"][:7], found["clock"][:2]) == (0, "skipped", "ok")
    assert not sim.server.stats().keys() & {"put", "delete", "delete_batch"}


def test_audit_log_that_cannot_be_written_fails(sim, check, tmp_path):
    for audit_log, said in [
        (tmp_path / "r.toml/log", "not a directory"),
        ("s3://none/a", "NoSuch"),
    ]:
        code, found = check(table(sim), part="audit_log", audit_log=str(audit_log))
        assert code == 1
        assert said in found["write"]


def test_versioning_warns_unless_purged_and_the_probe_leaves_no_version(minio, check):
    on = {"Status": "Enabled"}
    minio.client.put_bucket_versioning(Bucket=minio.bucket, VersioningConfiguration=on)
    assert check(table(minio))[1]["retention"].startswith("warning: the bucket is versioned")
    assert check(table(minio, purge_versions=True))[1]["retention"].startswith("ok")
    left = minio.client.list_object_versions(Bucket=minio.bucket, Prefix="tmp/.reaper-")
    assert not left.keys() & {"Versions", "DeleteMarkers"}


def test_s3_lifecycle_rules_that_reach_the_root_are_named(minio, check):
    def rule(name, days, status="Enabled", **terms):
        return {"ID": name, "Status": status, "Filter": terms, "Expiration": {"Days": days}}

    old_versions = {"NoncurrentVersionExpiration": {"NoncurrentDays": 1}}
    rules = [
        rule("early", 3, Prefix="tm"),
        rule("backstop", 90, Prefix="tmp/ctx/"),
        rule("tagged", 1, And={"Prefix": "tmp/", "Tags": [{"Key": "junk", "Value": "yes"}]}),
        rule("sibling", 1, Prefix="tmp2/"),
        rule("off", 1, "Disabled", Prefix=""),
        {"ID": "versions", "Status": "Enabled", "Filter": {"Prefix": ""}, **old_versions},
    ]
    minio.client.put_bucket_lifecycle_configuration(
        Bucket=minio.bucket, LifecycleConfiguration={"Rules": rules}
    )
    code, found = check(table(minio, older_than="7d"))
    assert code == 1
    assert [line.split(",")[0] for line in found["lifecycle"].splitlines()] == [
        'failed: rule "early" deletes objects after 3 days',
        'warning: rule "backstop" deletes objects after 90 days',
        'warning: rule "tagged" deletes marked objects after 1 day',
    ]


def test_gcs_soft_delete_and_lifecycle_rules_are_named(fakegcs, check):
    conditions = [
        {"age": 1, "isLive": False},
        {"age": 1, "matchesPrefix": ["logs/"]},
        {"age": 2, "matchesPrefix": ["logs/", "tmp/"]},
    ]
    rules = [{"action": {"type": "Delete"}, "condition": each} for each in conditions]
    rules.append({"action": {"type": "SetStorageClass"}, "condition": {"age": 1}})
    fakegcs.server.set(soft_delete_seconds=604800, lifecycle=rules)
    code, found = check(table(fakegcs, older_than="7d"))
    assert code == 1
    assert found["retention"].startswith("warning: soft delete bills deleted objects for 7d")
    assert found["lifecycle"].startswith("failed: rule 3 deletes objects after 2 days")
    assert "\n" not in found["lifecycle"]


def run_with(launcher, config, *flags):
    command = [*launcher, "check", "--json", "--config", config, *flags]
    done = subprocess.run(command, capture_output=True, timeout=240, check=False)
    return done.returncode, [findings(root) for root in json.loads(done.stdout)["roots"]]


def test_clock_skew_is_reported(disk, sim, write_config, tmp_path):
    fast = tuned(first="import time; real = time.time; time.time = lambda: real() + 7200")
    config = write_config(tmp_path / "r.toml", {"roots": [table(disk), table(sim)]})
    _, roots = run_with(fast, config)
    assert ["is 2h behind this host's" in found["clock"] for found in roots] == [True, True]


def test_dead_mount_fails_and_the_command_ends(disk, write_config, tmp_path):
    config = write_config(tmp_path / "r.toml", {"roots": [table(disk)]})
    code, (found,) = run_with(DeadMount(disk).launcher, config, "--timeout", "1s")
    assert code == 1
    assert found["answer"].startswith("failed: no answer within 1s")


def test_unreadable_reference_set_fails(disk, check, tmp_path):
    (tmp_path / "refs.json").write_text("{")
    code, found = check(table(disk, references=[str(tmp_path / "refs.json")]))
    assert (code, found["references"][:6]) == (1, "failed")


def test_slurm_passes_only_while_it_shows_all_jobs(disk, check, slurm, monkeypatch):
    assert check(table(disk, slurm=True))[1]["slurm"] == "ok: this user sees every job"
    monkeypatch.setenv("SLURM_CLUSTERS", "another")
    code, found = check(table(disk, slurm=True))
    assert (code, found["slurm"][:7]) == (0, "warning")
    assert "SLURM_CLUSTERS" in found["slurm"]


def test_missing_squeue_fails_only_a_layout_that_names_jobs(disk, check, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert check(table(disk, slurm=True))[0] == 0
    assert check(table(disk, slurm=True, layout="{slurm_job_id}"))[0] == 1


@pytest.mark.parametrize("site", ["seaweed", "minio", "fakegcs"], indirect=True)
def test_listings_are_tried(site, check):
    assert check(table(site))[1]["paging"].startswith("ok: listings are complete at once, in order")


def test_store_that_skips_keys_fails_and_keeps_no_probe(fakegcs, check):
    root = table(fakegcs)
    before = fakegcs.keys()
    fakegcs.server.set(skips=True)
    code, found = check(root)
    assert (code, fakegcs.keys()) == (1, before)
    assert found["paging"].startswith("failed: a listing skips keys")


def test_gcs_retention_policy_fails_before_a_probe_is_written(fakegcs, check):
    root = table(fakegcs)
    fakegcs.server.set(retained=True)
    code, found = check(root)
    assert (code, fakegcs.server.stats()["put"]) == (1, 0)
    assert found["write"].startswith("failed: the bucket has a retention policy")


def test_uploads_are_not_listed_if_the_root_opts_out(sim, check):
    others = []
    for wanted in (True, False):
        assert check(table(sim, list_uploads=wanted))[0] == 0
        others.append(sim.server.stats()["other"])
    assert others[1] < others[0]
