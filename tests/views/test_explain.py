"""`reaper explain`."""

import asyncio
import json
import time

import pytest

from reaper import api
from reaper.config.settings import Root
from reaper.policy.forecast import forecast
from reaper.util.schema import validate
from reaper.util.units import format_time, parse_time
from reaper.views.explain import explain
from reaper.views.words import when_it_goes
from tests.support.runs import CUBED, DAY, TEMPLATE, root_table, run_files


def explained(site, path, **keys):
    return asyncio.run(explain(validate(Root, root_table(site, "7d", **keys)), path))


def test_explain_gives_the_evidence_the_rule_and_the_time(disk, put, cli, configure, tmp_path):
    put(disk, "c/r", 3, "failed", owner="ana", slurm_job_id="77")
    disk.put("c/r/array-001/c/1", age=2 * DAY)
    disk.put("c/.reaper-keep.old", '{"until": "2020-01-01T00:00:00Z", "reason": "demo"}')
    rules = [{"match": {"owner": "ben"}, "keep": True}, {"name": "a week", "older_than": "7d"}]
    config = configure(disk, rules=rules, slurm=False)
    text = " ".join(cli("explain", "c/r", "-c", config).out.split())
    for expected in (
        "Verdict keep (not_expired)",
        "Rule a week (older_than 7d), number 2 of 2",
        "in 5d",
        "2d ago: array-001/c/1",
        "Slurm job 77 is not looked up",
        "c/.reaper-keep.old until 2020-01-01T00:00:00Z (lapsed): demo",
    ):
        assert expected in text
    [run] = cli("explain", disk.path / "c/r/array-001", "-c", config, "--json").json["runs"]
    assert (run["path"], run["rule"]) == ("c/r", "a week")
    assert parse_time(run["goes_at"]) - parse_time(run["newest"]) == 7 * DAY


@pytest.mark.parametrize("layout", ["auto", TEMPLATE])
@pytest.mark.parametrize(
    "limits",
    [{}, {"budget": {"high": "45 objects"}}, {"max_per_sweep": {"runs": 1}}],
    ids=["plain", "budget", "cap"],
)
def test_explain_agrees_with_the_sweep(disk, put, layout, limits):
    for path, days in {
        "a/1": 9,
        "a/2": 8,
        "a/3": 10,
        "b/1": 4,
        "b/2": 3,
        "b/3": 2,
        "p/1": 9,
    }.items():
        put(disk, path, days)
    put(disk, CUBED, 30, None)
    put(disk, "flat", 20)
    put(disk, "b/broken", 9, "odd")
    put(disk, "b/live", 9, "running")
    disk.put_many({"p/.reaper-keep": b"", "b/live/.reaper-heartbeat": b""})
    rules = [{"older_than": "7d", "evict_after": "1d", "keep_last": 1}]
    keys = {"layout": layout, "rules": rules, **limits}
    swept = api.plan(config={"roots": [root_table(disk, **keys)]}).runs
    assert len(swept) == 11
    for run in swept:
        verdict = explained(disk, f"{run.path}/array-001", **keys).verdict
        assert (verdict.run.path, verdict.reason) == (run.path, run.reason)


def test_explain_reads_only_what_the_verdict_needs(sim, put):
    name = "compute-20260101T000000"
    sim.server.fill(runs=[(f"tmp/c/{name}.{n}", 9 * DAY, 20) for n in range(10)])
    sim.server.fill(runs=[(f"tmp/d{n}/{name}", 9 * DAY, 100) for n in range(200)])
    sim.server.fill(runs=[("tmp/e/live", 9 * DAY, 20_000)])
    put(sim, "e/live", 0, "running")
    sim.put("e/live/.reaper-heartbeat", b"")
    put(sim, "c/old", 30)

    def cost(path, reason, **keys):
        sim.server.stats()
        assert explained(sim, path, **keys).verdict.reason == reason
        counts = sim.server.stats()
        assert counts["put"] + counts["delete"] + counts["delete_batch"] == 0
        return counts["requests"], counts["keys_listed"]

    requests, keys = cost("c/old", "expired")
    assert requests <= 12 and keys <= 205  # one page takes in the context's pins and the run
    requests, keys = cost("e/live", "alive")
    assert requests <= 12 and keys <= 1000
    requests, keys = cost("c/old", "expired", rules=[{"keep_last": 1}])
    assert requests <= 22 and keys <= 2 * 205


def test_a_large_run_is_dated_by_its_newest_object(sim):
    sim.server.fill(runs=[(f"tmp/{CUBED}", 3 * DAY, 3000)])
    sim.put(f"{CUBED}/array-009/c/0", age=DAY)
    about = explained(sim, CUBED)
    assert (about.newest_key, about.verdict.run.objects) == (f"{CUBED}/array-009/c/0", 3001)


def test_the_forecast_waits_for_pins_and_rules(disk, put):
    def goes(**keys):
        about = explained(disk, "c/r", **keys)
        when = forecast(about.verdict, about.root, about.now)
        return when.time, when_it_goes(when, about.now)

    put(disk, "c/r", 9)
    assert goes()[1] == "at the next sweep"
    assert goes(rules=[{"keep": True}]) == (None, "never, under these rules")
    assert "if the root is over" in goes(rules=[{"evict_after": "1d"}], budget={"high": "1TB"})[1]
    until = format_time(time.time() + 3 * DAY)
    disk.put("c/r/.reaper-keep.a", json.dumps({"until": until}))
    assert goes()[0] == parse_time(until)
    disk.put("c/.reaper-keep")
    assert goes() == (None, "not until it is unpinned")


def test_a_run_that_stays_for_lack_of_a_trash_has_no_date(sim, put, cli):
    put(sim, "c/r", 9)
    result = cli("explain", f"{sim.url}/c/r", "--older-than", "7d", "--trash-for", "3d")
    text = " ".join(result.out.split())
    assert "keep (no_trash)" in text and "Goes not while this store has no trash" in text
    assert "can be restored" not in text


@pytest.mark.parametrize("site", ["disk", "sim"], indirect=True)
def test_a_run_that_is_gone_is_explained_from_the_audit_log(site, put, cli):
    put(site, "c/r", 9, owner="ana")
    sweep_id = api.sweep(site.url, older_than="7d", age_from="mtime").sweep_id
    result = cli("explain", f"{site.url}/c/r/")
    assert result.code == 0
    assert all(word in result.out for word in ("is gone", "deleted", "older_than 7d", sweep_id))


def test_what_is_no_run_or_cannot_be_read_is_not_called_gone(sim, put, cli):
    sim.put("notes/old/file")
    put(sim, "c/r", 9)
    for path, message in {"notes/old": "is not a run", "c/typo": "records no deletion"}.items():
        result = cli("explain", f"{sim.url}/{path}")
        assert (result.code, message in result.err) == (2, True)
    sim.server.set(deny_list="^tmp/c/")
    result = cli("explain", f"{sim.url}/c/r")
    assert (result.code, result.out, "AccessDenied" in result.err) == (1, "", True)


def test_deleted_run_is_explained_on_a_versioned_bucket_and_by_a_file_in_it(minio, cli):
    minio.client.put_bucket_versioning(
        Bucket=minio.bucket, VersioningConfiguration={"Status": "Enabled"}
    )
    minio.put_many(run_files("c/r"))
    assert api.sweep(minio.url, older_than="0s", min_age="0s").deleted
    for path in ("c/r", "c/r/array-001/c/0"):
        result = cli("explain", f"{minio.url}/{path}", "--root", minio.url)
        assert (result.code, "deleted" in result.out) == (0, True), result.err
