"""`reaper audit`."""

import asyncio
import csv
import gzip
import io
import json
import time
import tracemalloc
from pathlib import Path

import pytest
from botocore.session import get_session
from botocore.validate import validate_parameters

from reaper import api
from reaper.audit.search import Query, search
from reaper.cli.commands import audit
from reaper.util.units import format_time
from tests.support.runs import DAY, root_table


def line(path, days, event="outcome", **more):
    when = format_time(time.time() - days * DAY)
    record = {"format": 1, "event": event, "time": when, "sweep_id": f"s{days}", "root": "/r"}
    return json.dumps(record | {"path": path, **more}) + "\n"


@pytest.fixture
def log(tmp_path):
    rotated = line("a/1", 30, "intent") + line("a/1", 30, outcome="deleted", owner="ana")
    (tmp_path / "audit.jsonl.2.gz").write_bytes(gzip.compress(rotated.encode()))
    (tmp_path / "audit.jsonl.1").write_text(line("a/2", 5, "intent", owner="ana"))
    (tmp_path / "audit.jsonl").write_text(
        line("a/2", 5, outcome="failed", owner="ana", error="denied")
        + line("=b/1", 3, outcome="would_delete", owner="ben", dry_run=True)
        + line("c/cut", 1, "intent", owner="ben")
    )
    return tmp_path / "audit.jsonl"


@pytest.mark.parametrize(
    ("flags", "paths"),
    [
        ("", ["a/1", "a/2", "=b/1", "c/cut"]),
        ("--since 7d --until 2d", ["a/2", "=b/1"]),
        ("--run a/ --outcome deleted", ["a/1"]),
        ("--run /r/*/1 --owner b*", ["=b/1"]),
        ("--sweep s5 --intents", ["a/2", "a/2"]),
        ("--last 1", ["c/cut"]),
    ],
)
def test_audit_finds_outcomes_and_intents_that_have_none(cli, log, flags, paths):
    result = cli("audit", "--audit-log", log, "--json", *flags.split())
    assert (result.code, [record["path"] for record in result.json["records"]]) == (0, paths)


def test_a_damaged_line_is_reported_and_hides_no_other(cli, log):
    log.write_text('{"format": 1, "ev\n[]\n' + log.read_text())
    result = cli("audit", "--audit-log", log)
    assert (result.code, "skipped line 1 and 1 more" in result.err) == (1, True)
    assert "4 records" in result.out and "denied" in result.out


def test_audit_totals_what_was_freed_by_owner_and_period(cli, tmp_path):
    def went(path, days, outcome, size, **more):
        facts = {"owner": path.partition("/")[0], "objects": 1, "bytes": size, **more}
        return line(path, days, "intent", **facts) + line(path, days, outcome=outcome, **facts)

    (log := tmp_path / "log").write_text(
        went("ana/old", 40, "deleted", 7000)
        + went("ana/1", 9, "trashed", 2000)
        + went("ana/1", 2, "deleted", 2000, reason="emptied")
        + went("ben/1", 2, "deleted", 5000)
        + went("ben/2", 2, "deleted", "many")
        + went("ben/3", 2, "failed", 100)
        + went("cy/1", 1, "would_delete", 100, dry_run=True)
    )

    def audit(*flags):
        return cli("audit", "--audit-log", log, "--since", "30d", *flags)

    assert [row.split() for row in audit("--by", "owner").out.splitlines()[1:3]] == [
        ["ben", "2", "5.0", "kB", "0", "0", "B"],
        ["ana", "1", "2.0", "kB", "1", "2.0", "kB"],
    ]
    assert "Deleted for good 3 runs: 3 objects, 7.0 kB." in audit("--last", "1").out
    found = audit("--by", "day", "--json", "--intents").json
    assert [day["freed"]["bytes"] for day in found["groups"]] == [0, 7000]
    assert found["total"]["trashed"] == {"runs": 1, "objects": 1, "bytes": 2000}
    rows = csv.DictReader(io.StringIO(audit("--by", "owner", "--csv").out))
    assert [(r["owner"], r["bytes_freed"]) for r in rows] == [("ben", "5000"), ("ana", "2000")]
    assert 'Did you mean "owner"' in audit("--by", "onwer").err


def test_the_help_names_every_outcome(cli):
    text = cli("audit", "--help").out
    assert all(outcome in text for outcome in ("would_delete", "trashed", "warned", "restored"))


def test_a_record_is_one_line_at_80_columns(cli, tmp_path):
    facts = {"root": "/lustre/scratch/ocean/tmp", "owner": "alice", "bytes": 10**11}
    path = "alice/regrid-2026/member-07"
    (log := tmp_path / "log").write_text(
        line(path, 2, outcome="would_delete", reason="over_budget", dry_run=True, **facts)
    )
    lines = cli("audit", "--audit-log", log, env={"COLUMNS": "80"}).out.splitlines()
    assert lines[1] == "Sweep s2 of /lustre/scratch/ocean/tmp"
    assert lines[2].split() == [path, "alice", "100.0", "GB", "would_delete", "over_budget"]


def test_csv_holds_no_formula(cli, log):
    rows = csv.DictReader(io.StringIO(cli("audit", "--audit-log", log, "--csv").out))
    assert [row["path"] for row in rows] == ["a/1", "a/2", "'=b/1", "c/cut"]


def test_a_log_on_a_store_is_read_only_as_far_as_needed(sim, put, cli, configure):
    top = {"audit_log": f"s3://{sim.bucket}/audit"}
    sim.put_outside("audit/20200101T000000Z-a-000000.jsonl", line("x/1", 900), age=900 * DAY)
    put(sim, "c/r", 9)
    api.sweep(config={**top, "roots": [root_table(sim)]})
    config = configure(sim, top)
    for flags, path, reads in (("--since=1d", "c/r", 2), ("--until=1d", "x/1", 1)):
        sim.server.stats()
        records = cli("audit", "-c", config, "--json", flags).json["records"]
        assert ([r["path"] for r in records], sim.server.stats()["get"]) == ([path], reads)
    gone = cli("explain", "c/r", "-c", config, "--json").json
    assert (gone["exists"], gone["runs"][0]["outcome"]) == (False, "deleted")


def found(location, options=None, **query):
    return asyncio.run(search(str(location), options or {}, Query(**query)))


@pytest.mark.parametrize(
    ("url", "paths"), [("/r/a/1", ["a/1"]), ("/r/a/1/x/0", ["a/1"]), ("/r/a/10", []), ("/r/a", [])]
)
def test_a_url_finds_the_run_that_it_lies_in(log, url, paths):
    assert [record["path"] for record in found(log, url=url).records] == paths


def test_the_last_records_are_the_latest_in_any_order_of_lines(tmp_path):
    days = [n * 7 % 5000 for n in range(5000)]
    lines = (line(f"\udcff/{n}", n, "intent" if n % 3 == 1 else "outcome") for n in days)
    (tmp_path / "log").write_text("".join(lines))
    records = found(tmp_path / "log", last=3).records
    assert [record["path"] for record in records] == ["\udcff/2", "\udcff/1", "\udcff/0"]
    assert (len(records), records.found) == (3, 5000)


def test_neither_a_long_line_nor_many_records_are_held(tmp_path):
    with gzip.open(tmp_path / "log.1.gz", "wt", compresslevel=1) as file:
        file.write("x" * 20_000_000 + "\n")
        file.writelines(line(f"c/{n}", 1, "intent", error="e" * 10_000) for n in range(2000))
    tracemalloc.start()
    try:
        history = found(tmp_path / "log")
        count, peak = sum(1 for _ in history.records), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (count, peak < 8_000_000) == (2000, True)
    assert "skipped line 1," in history.problems[0] and "longer than 1 MiB" in history.problems[0]


def test_a_large_object_of_a_log_is_read_whole(sim):
    lines = (line(f"c/{n}", 1, error="e" * 10_000) for n in range(500))
    sim.put_outside("audit/20200101T000000Z-a-000000.jsonl", "".join(lines))
    history = found(f"s3://{sim.bucket}/audit", sim.storage_options)
    assert (len(history.records), history.problems) == (500, [])


def test_the_log_of_the_systemd_service_is_found(log, tmp_path, monkeypatch, capsys):
    config, own = tmp_path / "reaper.toml", tmp_path / "home/.local/state/reaper/audit.jsonl"
    config.write_text('[[roots]]\nurl = "scratch"')
    monkeypatch.setattr(audit, "SERVICE_LOG", str(log))
    monkeypatch.setattr(audit, "SERVICE_CONFIG", str(config))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_STATE_HOME")
    assert len(audit.search_log(None, None, Query())[1].records) == 4
    own.parent.mkdir(parents=True)
    own.write_text(line("mine/1", 1))
    assert len(audit.search_log(str(config), None, Query())[1].records) == 4
    assert len(audit.search_log(None, None, Query())[1].records) == 1
    assert f"--audit-log {log}" in capsys.readouterr().err


def test_the_sample_lifecycle_rule_is_valid_and_spares_the_rest_of_a_bucket():
    sample = json.loads((Path(__file__).parents[2] / "config/audit-lifecycle.json").read_text())
    shape = get_session().get_service_model("s3").shape_for("BucketLifecycleConfiguration")
    validate_parameters(sample, shape)
    assert [rule["Filter"] for rule in sample["Rules"]] == [{"Prefix": "reaper-audit/"}]
