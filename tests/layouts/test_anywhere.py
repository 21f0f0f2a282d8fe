"""The layout `**`: recognised runs at any depth, and nothing else."""

import asyncio
import os
import tempfile
import time
from pathlib import Path

import pytest

from reaper import api
from reaper.config.settings import Root
from reaper.errors import ConfigError
from reaper.layouts.shards import Shard
from reaper.layouts.template import MAX_DEPTH
from reaper.scanner import sorting
from reaper.scanner.describe import Describer
from reaper.sweep.scope import Scope
from reaper.util.schema import validate
from reaper.util.users import name_of_uid
from reaper.views.explain import explain
from tests.producer.helpers import python
from tests.support.receivers import Webhook
from tests.support.runs import (
    CUBED,
    DAY,
    many_runs,
    root_table,
    run_files,
    sweep_site,
    verdicts,
)
from tests.support.trash import BRIEF, data_of, in_trash, set_versioning, sweep_when_due

COMPUTE = "compute-20260101T000000"
GONE = ("deleted", "expired")
KINDS = {
    "top": "tracked",
    f"ana/{CUBED}": "cubed",
    f"ana/tmp/{CUBED}/{COMPUTE}": "cubed",
    f"ana/tmp/own/{COMPUTE}": "cubed",
    "ben/proj/x/tmp/ctx/run": "tracked",
}
RUNS = {
    key: data
    for path, kind in KINDS.items()
    for key, data in run_files(path, "failed" if kind == "tracked" else None).items()
}
OTHERS = {
    "notes.txt": b"mine",
    "ana/tmp/result.nc": b"precious",
    "ben/proj/x/out/array-001/c/0": b"precious",
    f"ben/proj/history/{COMPUTE}/plan.csv": b"diagnostics",
    f"ben/proj/history-old/{COMPUTE}/plan.csv": b"diagnostics",
    f"results/{COMPUTE}/mean.zarr/zarr.json": b"{}",
    "ben/data.zarr/zarr.json": b"{}",
    **run_files("ben/data.zarr/fixtures/run"),
    "ben/code/.hg/requires": b"store",
    **run_files(f"ben/code/tests/{CUBED}", None),
}


@pytest.fixture(params=[False, True], ids=["whole", "divided"])
def divided(request, monkeypatch):
    """Makes each listing postpone all that it can."""
    if request.param:
        monkeypatch.setattr(sorting, "MOST_DIRECTORIES", 0)
        monkeypatch.setattr("reaper.stores.disk.store.ENTRIES_PER_CALL", 1)


def test_runs_go_from_any_depth_and_nothing_else_does(site):
    site.put_many(RUNS | OTHERS)
    report = sweep_site(site, layout="**")
    assert report.ok
    assert {r.path: r.verdict.run.kind for r in report.results} == KINDS
    assert site.snapshot() == OTHERS


@pytest.mark.parametrize("site", ["disk", "sim"], indirect=True)
def test_markers_hold_at_every_level_above_a_run(site, divided):
    if site.url.startswith("s3"):
        site.server.set(page_size=2)
    paths = [f"{top}/b/c/d/run" for top in ("free", "high", "low", "paused", "inner")]
    markers = ["high/.reaper-keep", "low/b/c/d/.reaper-keep/why", "paused/b/.reaper-pause"]
    site.put_many(many_runs(paths) | dict.fromkeys(markers, b""))
    site.put("inner/b/c/d/run/array-001/c/.reaper-keep", b"")
    found = verdicts(sweep_site(site, layout="**"))
    reasons = [found[path][1] for path in paths]
    assert reasons == ["expired", "pinned", "pinned", "paused", "pinned"]


@pytest.mark.parametrize("site", ["disk", "sim"], indirect=True)
def test_keep_last_ranks_the_runs_of_each_directory(site, divided, put):
    if site.url.startswith("s3"):
        site.server.set(page_size=2)
    for folder in ("", "ana/", "ana/deep/er/", "ben/x/"):
        for days in range(10, 16):
            put(site, f"{folder}run-{days}", days)
    report = sweep_site(site, layout="**", rules=[{"keep_last": 2}])
    kept = [path for path, verdict in verdicts(report).items() if verdict != GONE]
    assert len(report.results) == 24
    assert sorted(path[-2:] for path in kept) == ["10"] * 4 + ["11"] * 4


def test_a_run_is_judged_whole_when_its_manifest_is_listed_late(sim, divided):
    sim.server.set(page_size=2)
    sim.put_many(run_files("a/run") | run_files("a/run/-early/run", None), age=9 * DAY)
    sim.put("a/run/-early/z/new", age=DAY)
    assert verdicts(sweep_site(sim, "7d", layout="**")) == {"a/run": ("kept", "not_expired")}


@pytest.mark.parametrize("site", ["disk", "sim"], indirect=True)
def test_a_run_copied_into_its_owners_directory_does_not_make_that_a_run(site):
    site.put_many(run_files("home/ana", owner="ana") | {"home/ana/thesis/1.tex": b"precious"})
    assert verdicts(sweep_site(site, layout="**")) == {"home/ana": ("kept", "unreadable")}


def test_under_auto_only_the_directorys_owner_shows_that_it_is_theirs(disk):
    me = name_of_uid(os.geteuid())
    disk.put_many(run_files(me) | run_files("c/not-a-user", owner="not-a-user"))
    assert verdicts(sweep_site(disk)) == {
        me: ("kept", "unreadable"),
        "c/not-a-user": ("deleted", "expired"),
    }


def test_the_fields_before_it_are_labels(disk):
    disk.put_many(many_runs(["home/ana/x/run", "home/ben/run", "home/run", "other/ana/run"]))
    rules = [{"match": {"labels": {"user": "ben"}}, "keep": True}, {"older_than": "0s"}]
    assert verdicts(sweep_site(disk, layout="home/{user}/**", rules=rules)) == {
        "home/ana/x/run": GONE,
        "home/ben/run": ("kept", "kept_by_rule"),
    }


def test_only_a_context_that_a_program_made_goes_with_its_last_run(disk):
    own = "reaper-20260101T000000-0123456789ab"
    disk.put_many(many_runs(["a/tmp/run", f"b/tmp/{CUBED}/{COMPUTE}", f"c/{own}/run"]))
    sweep_site(disk, layout="**")
    left = sorted(str(path.relative_to(disk.path)) for path in disk.path.glob("[abc]/**/*"))
    assert left == ["a/tmp", "b/tmp"]


CHUNKS = {
    "Zarr 2": (lambda n: f"t/{n // 200}.{n % 200}", [".zgroup", "t/.zarray"]),
    "Zarr 3": (lambda n: f"t/c/{n // 200}/{n % 200}", ["zarr.json", "t/zarr.json"]),
    "flat Zarr 3": (lambda n: f"c.{n}", ["zarr.json"]),
    "narrow Zarr 3": (lambda n: f"c/{n}/0", ["zarr.json"]),
    "Icechunk": (lambda n: f"chunks/{n}", ["snapshots/1", "repo"]),
}


@pytest.mark.parametrize(
    ("site", "above"),
    [("sim", ""), ("sim", "ana/proj/out/"), ("fakegcs", "ana/")],
    indirect=["site"],
)
@pytest.mark.parametrize("form", CHUNKS)
def test_passing_a_store_of_40000_chunks_takes_few_requests(site, form, above):
    def requests():
        site.server.stats()
        report = sweep_site(site, layout="**", dry_run=True)
        assert list(verdicts(report)) == ["ana/proj/tmp/run"]
        return site.server.stats()["requests"]

    site.put_many(run_files("ana/proj/tmp/run"))
    alone = requests()
    chunk, metadata = CHUNKS[form]
    site.put_many({f"{above}data/{key}": b"" for key in [*map(chunk, range(40_000)), *metadata]})
    assert requests() - alone < 25


def test_runs_under_one_directory_come_in_batches(sim, monkeypatch):
    sizes, describe_all = [], Describer.describe_all

    def count(describer, found, tallies):
        sizes.append(len(found))
        return describe_all(describer, found, tallies)

    monkeypatch.setattr(Describer, "describe_all", count)
    sim.put_many({f"ana/x/{n // 50}/{COMPUTE}-{n}/array-001/c": b"" for n in range(12_000)})
    assert len(sweep_site(sim, layout="**", dry_run=True).results) == sum(sizes) == 12_000
    assert max(sizes) <= 3000


@pytest.mark.parametrize("site", ["disk", "sim"], indirect=True)
def test_the_search_ends_at_its_limit_and_says_so(site):
    deepest = "d/" * (MAX_DEPTH - 1) + "run"
    site.put_many(many_runs([deepest, "e/" + deepest, "f/" * 400 + "run"]))
    report = sweep_site(site, layout="**", dry_run=True)
    assert list(verdicts(report)) == [deepest]
    assert "ends 64 levels below the root, and left out 2 folders" in " ".join(report.notes)


def test_shards_share_the_runs(sim):
    paths = [f"{user}/{tail}" for user in "abcdefgh" for tail in ("run", "x/y/run")]
    sim.put_many(many_runs(paths))
    for layout in ("**", "{user}/**"):
        scopes = (Scope(shard=Shard(n, 3)) for n in range(3))
        shares = [verdicts(sweep_site(sim, layout=layout, dry_run=True, scope=s)) for s in scopes]
        assert sorted(path for share in shares for path in share) == sorted(paths)
        assert all(shares)


def test_explain_finds_the_run_around_a_path_and_none_in_a_dataset(disk):
    disk.put_many(RUNS | OTHERS)
    root = validate(Root, root_table(disk, layout="**"))
    for path in KINDS:
        found = asyncio.run(explain(root, path + "/array-001/c/0"))
        assert (found.verdict.run.path, found.verdict.reason) == (path, "expired")
    with pytest.raises(ConfigError, match="is not a run under the layout"):
        asyncio.run(explain(root, "ben/data.zarr/fixtures/run"))


def test_explain_needs_a_root_only_for_labels(disk, cli):
    disk.put_many(RUNS)
    run = f"{disk.url}/ana/tmp/{CUBED}/{COMPUTE}"
    assert cli("explain", run, "--layout", "**", "--json").json["runs"][0]["kind"] == "cubed"
    assert "--root" in cli("explain", run, "--layout", "{user}/**").err


def test_a_deep_run_comes_back_from_the_trash(disk):
    disk.put_many(RUNS | OTHERS)
    config = {"roots": [root_table(disk, layout="**", trash_for="7d")]}
    assert {run.outcome for run in api.sweep(config=config).runs} == {"trashed"}
    assert not api.sweep(config=config).runs
    for path in KINDS:
        api.restore(f"{disk.url}/{path}", config=config)
    assert (RUNS | OTHERS).items() <= disk.snapshot().items()


@pytest.mark.parametrize("site", ["disk", "sim"], indirect=True)
@pytest.mark.parametrize("run", [run_files("a/b/c/run"), run_files(f"a/b/{CUBED}", None)])
def test_auto_suggests_it_only_where_runs_lie_further_down(site, run, cli):
    site.put_many(run_files("a/run") | {"a/b/c/result.nc": b""})
    assert not sweep_site(site, dry_run=True).notes
    site.put_many(run)
    (note,) = sweep_site(site, dry_run=True).notes
    assert 'such as "a/b/c' in note
    assert "'**'" in note
    assert note in cli("du", site.url).out


@pytest.mark.parametrize(
    "layout", ["**/x", "*", "***", "a**", "**/**", "{user}/*/**", "{context_id}/**"]
)
def test_a_misplaced_star_is_refused(disk, layout):
    with pytest.raises(ConfigError, match=r"\*\*"):
        sweep_site(disk, layout=layout)


@pytest.mark.parametrize("layout", ["auto", "**"])
def test_only_the_named_kinds_go(disk, layout, divided):
    disk.put_many(run_files(f"{CUBED}/{COMPUTE}") | run_files(f"a/{CUBED}", None))
    for kinds, path in (" Tracked", f"{CUBED}/{COMPUTE}"), (["cubed"], f"a/{CUBED}"):
        assert list(verdicts(sweep_site(disk, layout=layout, kinds=kinds, dry_run=True))) == [path]


def test_rules_and_du_go_by_kind(disk, cli):
    disk.put_many(RUNS)
    totals = cli("du", disk.url, "--layout", "**", "--by", "kind").out
    assert "tracked" in totals
    assert "cubed" in totals
    some = cli("du", disk.url, "--layout", "**", "--kind", "tracked", "--json").json
    assert {run["kind"] for run in some["runs"]} == {"tracked"}
    rules = [{"match": {"kind": "Tracked "}, "keep": True}, {"older_than": "0s"}]
    found = verdicts(sweep_site(disk, layout="**", rules=rules))
    assert {KINDS[path] for path in found if found[path] == GONE} == {"cubed"}
    assert len(found) == len(KINDS)


def test_a_saved_plan_keeps_its_kinds(disk, cli, tmp_path):
    disk.put_many(RUNS)
    flags = "--layout", "**", "--kind", "cubed", "--older-than", "0s", "--min-age", "0s"
    assert cli("sweep", disk.url, *flags, "--save-plan", tmp_path / "plan.toml").code == 0
    assert '"cubed"' in (tmp_path / "plan.toml").read_text()
    runs = cli("apply", tmp_path / "plan.toml", "--json").json["runs"]
    assert [(run["kind"], run["outcome"]) for run in runs] == [("cubed", "deleted")] * 3


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"kinds": ["cubd"]}, 'Did you mean "cubed"'),
        ({"kinds": []}, "names no kind"),
        ({"rules": [{"match": {"kind": "cube"}, "keep": True}]}, 'Did you mean "cubed"'),
        ({"kinds": "tracked", "rules": [{"match": {"kind": "cubed"}, "keep": True}]}, "to kinds"),
    ],
)
def test_a_kind_that_cannot_apply_is_refused(disk, keys, message):
    with pytest.raises(ConfigError, match=message):
        sweep_site(disk, **keys)


def test_on_disk_a_pin_fails_if_notices_far_above_are_closed_to_it():
    as_a_user = """
        import os, sys, reaper, reaper.stores.disk.store
        pin = reaper.pin
        if os.geteuid() == 0:
            os.setuid(65534)
        try:
            pin(sys.argv[1], name="me")
        except reaper.ReaperError as error:
            print(error)
    """
    with tempfile.TemporaryDirectory(dir="/tmp") as root:
        (run := Path(root, "a/b/c/d/run")).mkdir(parents=True)
        (run / "data").touch()
        for folder in (Path(root), *Path(root).rglob("*")):
            folder.chmod(0o777)
        Path(root, ".reaper-deleting").mkdir(0o300)
        assert f"list and read {root}/.reaper-deleting" in python(as_a_user, run).stdout
        assert os.listdir(run) == ["data"]


def test_the_owner_of_a_deep_run_is_warned_before_it_goes(sim):
    paths = [f"ana/proj/tmp/ctx/run-{n}" for n in range(12)]  # more than a message lists
    sim.put_many(many_runs(paths, owner="ana"))
    with Webhook() as hook:
        keys = {"layout": "{user}/**", "kinds": "tracked", "notify": [hook.url + "/{owner}"]}
        found = verdicts(sweep_site(sim, warn_before="1d", **keys))
    assert found == dict.fromkeys(paths, ("kept", "warned"))
    (message,) = hook.take()
    assert f"reaper du {sim.url}/ana " in message
    assert "--layout '**' --age-from mtime --kind tracked" in message


def test_a_deep_run_comes_back_from_the_trash_of_a_bucket(minio):
    set_versioning(minio)
    minio.put_many(RUNS | OTHERS)
    config = {"roots": [root_table(minio, layout="**", trash_for="7d")]}
    assert {run.outcome for run in api.sweep(config=config).runs} == {"trashed"}
    assert data_of(minio) == OTHERS
    for path in KINDS:
        api.restore(f"{minio.url}/{path}", config=config)
    assert data_of(minio) == RUNS | OTHERS


def test_emptying_a_run_spares_one_in_it_that_was_promised_longer_in_the_trash(minio):
    set_versioning(minio)
    outer, inner = f"ana/{CUBED}", f"ana/{CUBED}/{COMPUTE}"
    minio.put_many(run_files(inner, None) | {f"{outer}/zarr.json": b"{}"})
    assert set(verdicts(sweep_site(minio, layout="**", trash_for="7d"))) == {inner}
    time.sleep(3)
    assert set(verdicts(sweep_site(minio, layout="**", trash_for=BRIEF))) == {outer}
    time.sleep(2)
    assert sweep_when_due(minio, layout="**").ok
    api.restore(f"{minio.url}/{inner}", config={"roots": [root_table(minio)]})
    assert sweep_when_due(minio, layout="**").ok
    assert in_trash(minio) == [] and data_of(minio) == run_files(inner, None)
