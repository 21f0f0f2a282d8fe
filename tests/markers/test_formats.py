"""What a release stored still opens. The samples never change; a new format gets new ones."""

import asyncio
import gzip
import hashlib
import json
from pathlib import Path

from reaper.config.published import parse_policy
from reaper.markers.manifest import parse_manifest
from reaper.markers.notice import Notice, NoticeEntry
from reaper.markers.pin import parse_pin
from reaper.model.runs import Manifest, Pin, Place, Run
from reaper.stores import open_store
from reaper.trash.records import read_record
from reaper.trash.renames.names import hidden
from reaper.trash.versions.inventory import read_inventory, restored_key
from reaper.util.units import parse_time
from reaper.warnings.deadlines import fingerprint, parse_deadlines
from tests.support.runs import DAY, audit_records, run_files, sweep_site

FORMAT_1 = Path(__file__).parents[1] / "samples" / "format-1"


def test_manifest():
    assert parse_manifest((FORMAT_1 / "manifest.json").read_bytes()) == Manifest(
        "failed", 60, "alice", "node-7", "81", {"team": "geo"}, parse_time("2026-12-01T09:30:00Z")
    )


def test_manifest_that_says_where_it_was_written():
    manifest = parse_manifest((FORMAT_1 / "manifest-with-place.json").read_bytes())
    assert manifest.origin == ("/scratch/ctx/run-1", (5012, 4870, 2))


def test_pin():
    assert parse_pin("p", (FORMAT_1 / "pin.json").read_bytes()) == Pin(
        "p", parse_time("2026-12-02T00:00:00Z"), "figures for the paper"
    )


def test_notice():
    notice = Notice.parse("n", (FORMAT_1 / "notice.json").read_bytes())
    newest = parse_time("2026-12-01T09:30:00Z")
    assert (notice.state, notice.runs) == (
        "deleting",
        (NoticeEntry("ctx/run-1", "ctx", newest, 2000),),
    )


def test_published_rules():
    root = parse_policy((FORMAT_1 / "policy.toml").read_bytes(), "/scratch")
    times = root.rules[0].older_than, root.warn_before, root.trash_for, root.max_hold
    assert times == (30 * DAY, 7 * DAY, 7 * DAY, 90 * DAY)
    assert (root.layout, root.budgets[0].title) == ("{user}/{compute_id}", "1.0 TB per owner")
    assert (root.owner_from, root.unknown_keys) == ("filesystem", ())


def test_published_warnings():
    run = Run(Place("ana/run-1"), 1797786191.0, data_objects=2000)
    assert parse_deadlines((FORMAT_1 / "policy-warned.json").read_bytes()) == {
        fingerprint(run): (parse_time("2027-01-07T09:00:02Z"), True)
    }


def test_audit_log_is_read_whole_and_still_written_with_its_keys(disk, cli, state_home):
    sample = FORMAT_1 / "audit.jsonl"
    old = [json.loads(line) for line in sample.read_text().splitlines()]
    shown = cli("audit", "--audit-log", sample, "--intents", "--json")
    assert shown.json["records"] == old

    disk.put_many(run_files("a/run"))
    sweep_site(disk)
    for then, now in zip(old, audit_records(state_home), strict=True):
        assert then.keys() <= now.keys()


def test_record_of_the_trash_and_its_list_of_objects(disk):
    disk.put(".reaper-trash/n", (FORMAT_1 / "trash.json").read_bytes())
    disk.put(".reaper-trash/n.objects.gz", gzip.compress((FORMAT_1 / "trash.jsonl").read_bytes()))

    async def read():
        async with open_store(disk.url) as store:
            return await read_record(store, "n"), await read_inventory(store, "n")

    (run,), inventory = asyncio.run(read())
    assert (run.owner, run.until) == ("alice", parse_time("2027-01-11T09:00:00Z"))
    assert list(inventory.objects(run)) == [("ctx/run-1/c/0", 5, 1797786191.0, "9e107d9d")]
    # Its names in the store come from the record, so they may never change.
    digest = hashlib.sha256(b"n/ctx/run-1").hexdigest()[:24]
    assert hidden(run) == f"ctx/.reaper-trash.{digest}/"
    assert restored_key(run) == f".reaper-trash/n.restored-{digest}"
