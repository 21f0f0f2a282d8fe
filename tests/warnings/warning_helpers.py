"""What the tests of warnings share."""

import json
import os
import subprocess

import pytest

from reaper.util.units import format_time, parse_time
from tests.support.receivers import Mailbox, Webhook
from tests.support.runs import DAY, manifest, sweep_site

WARNED = ".reaper-warned/"
WAITS, UNWARNED, GOES = ("kept", "warned"), ("kept", "unwarned"), ("deleted", "expired")
YOUNG = ("kept", "not_expired")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can mount, or give files away")


@pytest.fixture
def mail():
    with Mailbox() as mailbox:
        yield mailbox


@pytest.fixture
def hook():
    with Webhook() as webhook:
        yield webhook


@pytest.fixture
def small_disk(disk):
    """A filesystem of 1 MiB and 100 inodes."""
    mount = ["mount", "-t", "tmpfs", "-o", "size=1m,nr_inodes=100", "tmpfs", disk.url]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("no tmpfs can be mounted here")
    yield disk
    subprocess.run(["umount", disk.url], check=True)


def fill_small_disk(disk):
    """To 94%, with runs r1 to r10 of ana that are so many days and a half old."""
    for days in range(1, 11):
        files = {f"r{days}/data": b"x" * 92 * 1024}
        files[f"r{days}/.reaper-run.json"] = manifest(owner="ana")
        disk.put_many(files, age=(days + 0.5) * DAY)


def sweep(site, *receivers, **keys):
    """Runs expire after a week, and their owners have three days."""
    urls = [getattr(receiver, "url", receiver) for receiver in receivers]
    return sweep_site(site, "7d", **{"warn_before": "3d", "notify": urls} | keys)


def records(site, kind=""):
    return [key for key in site.keys() if WARNED + kind in key]  # noqa: SIM118


def let_pass(site, days, *, store_agrees=True):
    """Make every warning so much older."""

    def earlier(text):
        return format_time(parse_time(text) - days * DAY, "microseconds")

    for key in records(site, "sent-"):
        record = json.loads(site.get(key))
        record["delivered"] = earlier(record["delivered"])
        for run in record["runs"]:
            run["goes_at"] = earlier(run["goes_at"])
        site.put(key, json.dumps(record), age=days * DAY * store_agrees)
