"""Saved plans: the file, and what `apply` does with it."""

import json
import os
import shutil
import tomllib
from pathlib import Path

import pytest

from reaper import api
from reaper.config.settings import Config
from reaper.markers.notice import LAPSE_SECONDS, Notice, NoticeEntry
from reaper.model.reports import Report, RootReport
from reaper.sweep.plans.files import read_plan, write_plan
from reaper.sweep.plans.saved import plan_document
from reaper.util.schema import validate
from tests.support.runs import CUBED, DAY, audit_records, root_table, run_files

SAMPLE = Path(__file__).parents[1] / "samples" / "plan-format-1.toml"


def planned(site, **keys):
    return api.plan(config={"roots": [root_table(site, "7d", **keys)]})


def fates(result):
    return {run.path: (run.outcome, run.reason) for run in result.runs}


def left(site):
    keys = site.keys()
    return sorted({key.partition("/array-")[0] for key in keys if "/array-" in key})


def test_apply_deletes_what_the_reviewed_plan_names_and_no_more(
    disk, put, cli, tmp_path, state_home
):
    for name in ("goes", "struck", "commented", "pinned", "written", "rewritten", "removed"):
        put(disk, f"c/{name}", 9)
    before, file = disk.snapshot(), tmp_path / "plan.toml"
    saved = cli("sweep", disk.url, "--older-than=7d", "--age-from=mtime", "--save-plan", file)
    assert (saved.code, disk.snapshot()) == (0, before)
    assert f"reaper apply {file}" in saved.out

    lines = [line for line in file.read_text().splitlines() if "c/struck" not in line]
    file.write_text("\n".join("#" * ("c/commented" in line) + line for line in lines))
    put(disk, "c/unplanned", 9)
    disk.put("c/pinned/.reaper-keep")
    disk.put("c/written/array-001/c/9", age=10 * DAY)
    put(disk, "c/rewritten", 8)
    shutil.rmtree(disk.path / "c/removed")

    result = cli("apply", file, "--json")
    assert result.code == 0
    assert {run["path"]: (run["outcome"], run["reason"]) for run in result.json["runs"]} == {
        "c/goes": ("deleted", "expired"),
        "c/pinned": ("kept", "pinned"),
        "c/removed": ("kept", "gone"),
        "c/rewritten": ("kept", "changed"),
        "c/written": ("kept", "changed"),
    }
    assert len(left(disk)) == 6
    real = [(r["event"], r["path"]) for r in audit_records(state_home) if not r["dry_run"]]
    assert real == [("intent", "c/goes"), ("outcome", "c/goes")]
    assert "Already gone: 2 runs" in cli("apply", file).out


def test_the_summary_counts_kept_runs_apart_from_those_that_go(disk, put, cli, configure):
    for n in range(20):
        put(disk, f"c/{n}", 9 if n < 14 else 1)
    assert "and 2 more, and 6 kept;" in cli("sweep", "-c", configure(disk), "--dry-run").out


def test_a_plan_applies_on_every_store(site, put, tmp_path):
    put(site, "a/1", 0)
    site.put_many(run_files(CUBED, None))
    config = {"roots": [root_table(site)]}
    api.plan(config=config).save(tmp_path / "plan")
    put(site, "a/2", 0)
    assert len(api.apply(tmp_path / "plan", config=config).deleted) == 2
    assert left(site) == ["a/2"]


@pytest.mark.parametrize("folder", ["c/", ""])
def test_keep_last_is_judged_again(disk, put, folder):
    for days in (8, 9, 10):
        put(disk, f"{folder}r{days}", days)
    plan = planned(disk, rules=[{"keep_last": 1}])
    shutil.rmtree(disk.path / f"{folder}r8")
    assert fates(api.apply(plan)) == {
        f"{folder}r9": ("kept", "keep_last"),
        f"{folder}r10": ("deleted", "expired"),
    }


@pytest.mark.parametrize("path", ["c{}/r", "r{}"])
def test_a_plan_from_a_budget_is_applied_in_shards(disk, put, path):
    for n in range(12):
        put(disk, path.format(n), 2 + n)
    rule = {"older_than": "30d", "evict_after": "1d"} | ({} if "/" in path else {"keep_last": 2})
    plan = planned(disk, rules=[rule], budget={"high": "40 objects", "low": "20 objects"})
    shards = [api.apply(plan, shard=f"{n}/3") for n in range(3)]
    assert all(shard.ok and shard.deleted for shard in shards)
    runs = [run for shard in shards for run in shard.runs]
    assert sorted(run.path for run in runs) == sorted(path.format(n) for n in range(4, 12))
    assert {run.reason for run in runs} == {"over_budget"}
    assert left(disk) == [path.format(n) for n in range(4)]


def test_a_shard_lists_only_the_contexts_that_the_plan_names(sim, put):
    put(sim, "a/old", 9)
    sim.server.fill(runs=[(f"tmp/z{n}/compute-20260101T000000", DAY, 100) for n in range(100)])
    plan = planned(sim)
    sim.server.stats()
    assert len(api.apply(plan).deleted) == 1
    assert sim.server.stats()["keys_listed"] < 100


def test_a_struck_run_gives_its_place_under_the_cap_to_no_other(disk, put):
    for days in (8, 9, 10):
        put(disk, f"c/r{days}", days)
    plan = planned(disk, max_per_sweep={"runs": 2})
    api.apply(plan.without(lambda run: run.path == "c/r10"))
    assert left(disk) == ["c/r10", "c/r8"]


def cut_off(sim, put, *paths):
    """Runs that a sweep began to delete long ago."""
    for path in paths:
        put(sim, path, 9)
        sim.remove(f"{path}/array-001/zarr.json")
    named = [NoticeEntry(r.path, r.path[0], r.newest.timestamp() + 1, 5) for r in planned(sim).runs]
    notice = Notice("old", "deleting", tuple(n for n in named if n.path in paths))
    sim.put(notice.key, notice.encode(), age=2 * LAPSE_SECONDS)


def test_a_cut_off_deletion_is_finished_only_if_the_plan_names_all_its_runs(sim, put):
    put(sim, "z/whole", 9)
    earlier = planned(sim)
    cut_off(sim, put, "a/1", "b/2")
    assert fates(api.apply(earlier)) == {"z/whole": ("deleted", "expired")}
    before, plan = sim.snapshot(), planned(sim)
    struck = api.apply(plan.without(lambda run: run.path == "b/2"))
    assert (fates(struck), sim.snapshot()) == ({"a/1": ("kept", "deferred")}, before)
    runs = [run for n in range(4) for run in api.apply(plan, shard=f"{n}/4").deleted]
    assert [(run.path, run.reason) for run in runs] == [
        ("a/1", "unfinished"),
        ("b/2", "unfinished"),
    ]
    assert sim.keys() == []


def test_a_run_that_cannot_be_listed_is_not_called_gone(sim, put):
    put(sim, "c/r", 9)
    plan = planned(sim)
    sim.server.set(deny_list="^tmp/c/")
    result = api.apply(plan)
    assert (result.ok, fates(result)) == (False, {"c/r": ("kept", "unreadable")})


def test_apply_obeys_a_pause_and_the_dry_run_of_a_configuration(disk, put, configure):
    put(disk, "c/r", 9)
    plan = planned(disk)
    dry = api.apply(plan, config=configure(disk, {"dry_run": True}))
    assert fates(dry) == {"c/r": ("would_delete", "expired")}
    assert "dry_run = true" in dry.notes[0]
    disk.put(".reaper-pause")
    assert fates(api.apply(plan)) == {"c/r": ("kept", "paused")}


@pytest.mark.parametrize("name", ["plan.toml", "plan.json"])
def test_odd_names_survive_the_file(disk, put, tmp_path, name):
    names = ['q"\\ # },', "line\nbreak\x1b[2J\x7f", "\u202egnp.\U0001f600", "%FF", "caf\udce9"]
    for odd in names:
        put(disk, f"c/{odd}", 9, owner=odd)
    planned(disk, rules=[{"older_than": "90.5m", "match": {"owner": "*"}}]).save(tmp_path / name)
    text = (tmp_path / name).read_text()
    assert all(line.isprintable() for line in text.split("\n"))
    document = (json.loads if name.endswith("json") else tomllib.loads)(text)
    assert document["roots"][0]["rules"][0]["older_than"] == "5430s"
    assert len(api.apply(tmp_path / name).deleted) == len(names)


def test_a_plan_holds_no_credentials(tmp_path):
    roots = [
        {"url": "ftp://me:hunter2-a@127.0.0.1/tmp?token=hunter2-b"},
        {"url": "s3://b/tmp", "storage_options": {"secret": "hunter2-c"}},
        {"url": "/tmp/x", "references": ["ftp://me:hunter2-d@127.0.0.1/r.json?sig=hunter2-e"]},
    ]
    config = validate(Config, {"roots": roots, "audit_log": "ftp://me:hunter2-f@127.0.0.1/log"})
    report = Report("id", [RootReport(root.location) for root in config.roots])
    write_plan(str(tmp_path / "plan"), plan_document(config, report))
    assert "hunter2" not in (tmp_path / "plan").read_text()
    assert [root.needs_config for root in read_plan(str(tmp_path / "plan")).roots] == [True] * 3


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\r\n"), ("utf-8-sig", "\r")])
def test_the_sample_of_format_1_still_applies(disk, tmp_path, encoding, newline):
    text = SAMPLE.read_text().replace("/scratch/tmp", disk.url)
    (tmp_path / "plan").write_text(text, encoding=encoding, newline=newline)
    runs = read_plan(str(SAMPLE)).roots[0].runs
    for run in runs:
        files = run_files(run.run_path, run.state, owner=run.owner)
        disk.put_many(files)
        for key in files:
            os.utime(disk.path / key, (run.newest, run.newest))
    for folder in disk.path.rglob("*/"):
        os.utime(folder, (0, 0))
    result = api.apply(tmp_path / "plan", audit_log=tmp_path / "log")
    assert (len(runs), len(result.deleted), disk.keys()) == (3, 3, [])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 1", "format = 2", "reads only format 1"),
        ("runs = [", "walks = [", "is not a plan"),
        ('"ana/run-1"', '"../run-1"', "is not a path below the root"),
        ('"/scratch/tmp"', '"scratch"', "a URL or an absolute path"),
        ('"over_budget"', '"pinned"', "roots[0].runs[1].reason"),
        ("},\n]\n", "", "cannot read the plan"),
    ],
)
def test_a_faulty_plan_is_refused(tmp_path, old, new, message):
    (tmp_path / "plan").write_text(SAMPLE.read_text().replace(old, new))
    with pytest.raises(api.ConfigError) as error:
        api.apply(tmp_path / "plan")
    assert message in str(error.value)


def test_a_configuration_of_other_roots_is_refused(disk, configure):
    with pytest.raises(api.ConfigError, match="is not in the configuration"):
        api.apply(SAMPLE, config=configure(disk))
