"""`count_reads`, on a filesystem that records every read."""

import json
import os
import time
import tomllib

import pytest

from tests.support.mounts import tmpfs
from tests.support.programs import CHECKOUT
from tests.support.receivers import Webhook
from tests.support.runs import DAY, sweep_site, verdicts

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can mount")
CHUNK = "array-001/c/0"


@pytest.fixture
def site(tmp_path):
    with tmpfs(tmp_path, "strictatime") as site:
        yield site


def reasons(site, **keys):
    report = sweep_site(site, "7d", **{"count_reads": True, "dry_run": True, **keys})
    return {path: reason for path, (_, reason) in verdicts(report).items()}


def test_a_read_counts_only_if_asked_for(site, put, cli):
    put(site, "c/read", 9)
    put(site, "c/idle", 9)
    (site.path / "c/read" / CHUNK).read_bytes()
    assert reasons(site) == {"c/read": "not_expired", "c/idle": "expired"}
    assert reasons(site, count_reads=False)["c/read"] == "expired"
    flags = "--older-than", "7d", "--age-from", "mtime", "--count-reads"
    assert "ctime" not in cli("sweep", site.url, *flags).out
    assert {key[:6] for key in site.snapshot()} == {"c/read"}


def test_no_read_of_what_reaper_reads_counts(site, put, cli, configure):
    put(site, "c/r", 9)
    refs = json.dumps(
        {"version": 1, "refs": {".zgroup": "{}", "a/0": ["/elsewhere/x", 0, 1]}}
    ).encode()
    lapsed = json.dumps({"format": 1, "until": "2001-01-01T00:00:00Z"}).encode()
    own = {"c/r/sets/deep/a.json": refs, "c/r/.reaper-keep": lapsed, "c/r/Reaper-Keep.txt": lapsed}
    site.put_many(own, age=9 * DAY)
    (link := site.path / "c/r/link").symlink_to(CHUNK)
    os.utime(link, (time.time() - 9 * DAY,) * 2, follow_symlinks=False)
    keys = {"count_reads": True, "references": [f"{site.path}/*/r/**/a*.json"]}
    config = configure(site, **keys)
    for command in (["du"], ["check"], ["explain", site.path / "c/r"], ["sweep", "-n"]):
        assert cli(*command, "-c", config).code == 0
    for key in (*own, "c/r/.reaper-run.json"):  # as by a user who cannot hide the read
        (site.path / key).read_bytes()
    link.resolve()
    [result] = sweep_site(site, dry_run=True, **keys).results
    assert result.verdict.run.newest < time.time() - 8 * DAY


def test_a_read_after_the_scan_saves_the_run(site, put):
    put(site, "c/r", 9)
    read = (site.path / "c/r" / CHUNK).read_bytes
    assert reasons(site, dry_run=False, meanwhile=read) == {"c/r": "changed"}
    assert len(site.keys()) == 5


def test_a_read_voids_a_warning(site, put):
    put(site, "c/r", 9)
    with Webhook() as hook:
        keys = {"warn_before": "1h", "notify": [hook.url], "rules": [{"older_than": "0s"}]}
        assert reasons(site, dry_run=False, **keys) == {"c/r": "warned"}
        assert reasons(site, **keys) == {"c/r": "warned"}
        (site.path / "c/r" / CHUNK).read_bytes()
        assert reasons(site, **keys) == {"c/r": "unwarned"}


def test_an_access_time_in_the_future_keeps_nothing(site, put):
    put(site, "c/r", 9)
    os.utime(site.path / "c/r" / CHUNK, (time.time() + 9000 * DAY, time.time() - 9 * DAY))
    assert reasons(site) == {"c/r": "expired"}


def test_reading_an_old_run_does_not_push_out_the_latest(site, put):
    put(site, "c/old", 20)
    put(site, "c/latest", 9)
    (site.path / "c/old" / CHUNK).read_bytes()
    rules = [{"older_than": "7d", "keep_last": 1}]
    assert reasons(site, rules=rules) == {"c/old": "not_expired", "c/latest": "keep_last"}


@pytest.mark.parametrize(
    ("option", "age", "status", "words"),
    [
        ("noatime", "7d", "failed", "no read keeps a run"),
        ("relatime", "7d", "ok", "up to a day behind"),
        ("relatime", "12h", "warning", "a rule of 12h can miss reads"),
        ("strictatime", "12h", "ok", "every read"),
    ],
)
def test_check_says_which_reads_the_mount_records(
    tmp_path, cli, configure, option, age, status, words
):
    with tmpfs(tmp_path, option) as site:
        out = cli("check", "-c", configure(site, count_reads=True, rules=[{"older_than": age}])).out
    [line] = [line for line in out.splitlines() if words in line]
    assert status in line.split()


def test_site_policy_keeps_an_environment_and_a_dataset_that_are_only_read(site, clock):
    in_use = ["ana/env/bin/python", "ana/era5/2020.nc"]
    unread = ["ana/env/conda-meta/history", "ana/env/lib/old.so", "ana/era5/1990.nc", "ana/job/out"]
    site.put_many(dict.fromkeys(in_use + unread, b"x"))
    clock.advance(40 * DAY)
    for key in in_use:
        os.utime(site.path / key, (time.time() - DAY, (site.path / key).stat().st_mtime))
    (sample,) = tomllib.loads((CHECKOUT / "config/scratch.toml").read_text())["roots"]
    at_once = {
        k: v for k, v in sample.items() if k not in ("url", "warn_before", "notify", "budget")
    }
    report = sweep_site(site, **at_once, age_from="ctime", storage_options={})
    assert [path for path, (outcome, _) in verdicts(report).items() if outcome != "kept"] == [
        "ana/job"
    ]
