"""The kind `idle`. Each tree is a table of files, with the days since their write and read."""

import os
import time

import pytest

from reaper import ConfigError, api, pin
from reaper.scanner import sorting
from reaper.sweep.scope import Scope
from tests.kinds.test_declared import child
from tests.kinds.test_shipped import LOCK, LOCKING, UUID, task
from tests.support.mounts import tmpfs
from tests.support.receivers import Webhook
from tests.support.runs import DAY, manifest, root_table, sweep_site, verdicts

KEYS = {"layout": "{user}/**", "kinds": ["tracked", "nextflow", "idle"], "trash_for": "7d"}
MANIFEST, TRASHED = ".reaper-run.json", ("trashed", "expired")
OLD, NEW, READ = (90, 90), (1, 1), (90, 1)


@pytest.fixture(params=[False, True], ids=["whole", "divided"])
def divided(request, monkeypatch):
    if request.param:
        monkeypatch.setattr(sorting, "MOST_DIRECTORIES", 0)
        monkeypatch.setattr("reaper.stores.disk.store.ENTRIES_PER_CALL", 1)


def build(disk, tree):
    for key, (written, read) in tree.items():
        disk.put(key, manifest() if key.endswith(MANIFEST) else b"x")
        os.utime(disk.path / key, (time.time() - read * DAY, time.time() - written * DAY))


def sweep(disk, **keys):
    report = sweep_site(disk, "30d", **KEYS | keys)
    assert report.ok, report.troubles()
    return verdicts(report)


def taken(disk, **keys):
    return sorted(path for path, verdict in sweep(disk, **keys).items() if verdict == TRASHED)


TREES = {
    "the largest": ({"a/b/c/x": OLD, "a/b/d/x": OLD, "a/y": OLD}, ["a"]),
    "beside a recent one": ({"a/b/old/o/x": OLD, "a/b/new/x": NEW, "a/b/sh": READ}, ["a/b/old"]),
    "software that is only read": ({"s/run": READ, "s/data/x": OLD, "s/d/e/x": OLD}, []),
    "and its caches": (
        {"s/m/a.py": READ, "s/m/__pycache__/a": NEW, "s/.log/1": NEW, "s/n/b.py": OLD},
        [],
    ),
    "software that writes": ({"s/bin/a": READ, "s/lib/a/x": OLD, "s/var/log": NEW}, []),
    "a hidden directory": ({".conf/new": NEW, ".conf/app/old": OLD, ".dead/x": OLD}, [".dead"]),
    "a dead whole beside a used one": (
        {"e/used/pyvenv.cfg": READ, "e/used/l/x": OLD, "e/old/dead/pyvenv.cfg": OLD, "e/n/x": OLD},
        ["e/old/dead"],
    ),
    "a whole that a folder shows": (
        {"e/a/x": OLD, "e/conda-meta/h": OLD, "e/z/x": OLD, "f/a/x": READ, "f/conda-meta/h": OLD},
        ["e"],
    ),
    "a dataset that grows": ({"z/zarr.json": OLD, "z/c/0/0": OLD, "z/c/1/0": NEW}, []),
    "a dataset that is read deep down": ({"z/zarr.json": OLD, "z/c/0/0": READ}, []),
    "partitions that grow": ({"t/day=1/p": OLD, "t/day=2/p": NEW, "t/o/x": OLD}, ["t/o"]),
    "a repository": ({"r/.git/HEAD": OLD, "r/new": NEW, "r/d/x": OLD, "r/v/pyvenv.cfg": OLD}, []),
    "a dead repository": ({"r/.git/HEAD": OLD, "r/docs/x": OLD}, ["r"]),
    "a user's directory that is one": ({".git/HEAD": OLD, "docs/x": OLD}, []),
    "software in a directory that is not named after its owner": (
        {"bin/tool": READ, "lib/a.so": READ, "share/t/db": OLD, "conf/x": OLD},
        [],
    ),
    "a repository with worktrees": ({"r/.git/HEAD": OLD, "r/.git/worktrees/w/HEAD": OLD}, []),
    "runs that are due": ({f"p/run/{MANIFEST}": OLD, "p/notes": OLD}, ["p"]),
    "nothing but runs": ({f"p/run/{MANIFEST}": OLD}, ["p/run"]),
    "runs in a project": ({f"p/w/{MANIFEST}": OLD, "p/.git/HEAD": READ, "p/s/x": OLD}, ["p/w"]),
    "runs in software": ({f"s/o/w/{MANIFEST}": OLD, "s/o/x": OLD, "s/run": READ}, ["s/o/w"]),
    "a run that nobody judged": ({"r/.hg/x": OLD, f"r/w/{MANIFEST}": OLD}, []),
    "a pinned run": (
        {f"p/w/{MANIFEST}": OLD, "p/w/.reaper-keep": OLD, "p/x": OLD, "p/o/x": OLD},
        ["p/o"],
    ),
    "a pin": ({"p/a/.reaper-keep": NEW, "p/a/b/x": OLD, "q/x": OLD}, ["q"]),
    "a pin further up": ({"p/.reaper-keep": OLD, "p/a/b/x": OLD, "p/a/new": NEW}, []),
}


@pytest.mark.parametrize("name", TREES)
def test_what_is_taken(disk, name, divided):
    tree, expected = TREES[name]
    build(disk, {f"ana/{key}": times for key, times in tree.items()})
    assert taken(disk) == [f"ana/{path}" for path in expected]
    starts = tuple(path + "/" for path in expected)
    assert all((disk.path / "ana" / key).exists() != key.startswith(starts) for key in tree)


def test_what_a_rule_keeps_is_neither_taken_with_its_parent_nor_split(disk, divided):
    build(disk, dict.fromkeys(["a/p/final/o/x", "a/p/tmp/x", f"a/q/w/{MANIFEST}", "a/q/x"], OLD))
    build(disk, {"a/final/new": NEW, "a/final/o/x": OLD})
    rules = [
        {"match": {"compute_id": "final"}, "keep": True},
        {"match": {"kind": "tracked"}, "older_than": "99d"},
        {"older_than": "30d"},
    ]
    assert taken(disk, rules=rules) == ["a/p/tmp"]


@pytest.mark.parametrize("milder", [{"keep": True}, {"older_than": "365d"}])
def test_a_milder_rule_for_a_directory_is_for_all_of_it_at_any_depth(disk, divided, milder):
    kept = [
        "p/results/x",
        "results/sub/x",
        "m/lib/results/x",
        "m/lib/__init__.py",
        "h/.h/results/x",
    ]
    build(disk, {f"a/{key}": OLD for key in [*kept, "p/notes", "p/other/x"]})
    build(disk, {"a/busy/results/new": NEW, "a/busy/results/sub/x": OLD})
    rules = [{"match": {"compute_id": "results"}, **milder}, {"older_than": "30d"}]
    assert taken(disk, rules=rules) == ["a/p/other"]


def test_an_earlier_rule_takes_a_part_of_a_directory_that_stays(disk):
    build(disk, {"a/p/tmp/x": (5, 5), "a/p/y": (5, 5)})
    rules = [{"match": {"compute_id": "tmp"}, "older_than": "1d"}, {"older_than": "30d"}]
    assert taken(disk, rules=rules) == ["a/p/tmp"]


def test_a_process_keeps_what_lies_below_the_directory_that_it_works_in(disk):
    build(disk, {"a/db/log": NEW, "a/db/base/1/x": OLD, "b/job/x": OLD})
    script = "import os, sys; os.chdir(sys.argv[1])"
    with child(script, disk.path / "a/db"), child(script, disk.path / "b"):
        assert sweep(disk) == {"a/db/base": ("kept", "in_use"), "b/job": TRASHED}


def test_a_kind_that_is_not_named_keeps_its_runs(disk):
    build(disk, {f"a/p/w/{MANIFEST}": OLD, "a/p/x": OLD})
    assert taken(disk, kinds="idle") == []


def test_another_kind_that_is_not_named_goes_whole_unless_it_lives_or_has_results(disk, divided):
    workflow = f"a/c/cromwell-executions/wf/{UUID}"
    build(disk, dict.fromkeys([f"{workflow}/call-a/x", f"a/live/{LOCK}"], OLD))
    for project in "live", "dead", "busy":
        build(disk, {f"a/{project}/{task('work')}/{name}": OLD for name in (".command.run", "o/x")})
    build(disk, {f"a/busy/{task('work')}/new": NEW, f"a/busy/{task('work', 1)}/.command.run": OLD})
    with child(LOCKING, disk.path / "a/live" / LOCK):
        assert taken(disk, kinds="idle") == ["a/busy/work/01", "a/dead"]


def test_a_run_in_it_that_comes_to_life_keeps_it(disk):
    build(disk, {f"a/p/{task('work')}/.command.run": OLD, "a/p/x": OLD, f"a/{LOCK}": NEW})
    session = child(LOCKING, disk.path / "a" / LOCK)
    disk.put("a/.nextflow.log", f"nextflow.Session - Work-dir: {disk.path}/a/p/work [nfs]")
    found = sweep(disk, meanwhile=session.__enter__)
    session.__exit__(None, None, None)
    assert found == {"a/p": ("kept", "alive")}


def test_touch_and_pin_keep_all_of_it(disk):
    build(disk, {"ana/touched/out/x": OLD, "ana/pinned/out/x": OLD})
    os.utime(disk.path / "ana/touched", (time.time() + 1,) * 2)
    pin(disk.path / "ana/pinned")
    assert sweep(disk) == {"ana/pinned": ("kept", "pinned"), "ana/touched": ("kept", "not_expired")}


def test_a_restored_directory_is_young_with_all_in_it(disk):
    build(disk, {"ana/job/out/x": OLD})
    assert taken(disk) == ["ana/job"]
    api.restore(f"{disk.url}/ana/job", config={"roots": [root_table(disk, **KEYS)]})
    assert sweep(disk) == {"ana/job": ("kept", "not_expired")}
    disk.put("ana/job/log")
    assert sweep(disk) == {"ana/job/out": ("kept", "not_expired")}


def test_taking_a_whole_out_of_software_does_not_open_it(disk):
    build(disk, {"a/s/run": READ, "a/s/data/x": OLD, "a/s/dead/pyvenv.cfg": OLD})
    assert (taken(disk), taken(disk)) == (["a/s/dead"], [])


def test_a_parent_that_becomes_idle_gets_its_own_warning(disk, clock):
    build(disk, {"ana/p/old/x": OLD, "ana/p/later/x": (20, 20)})
    with Webhook() as hook:
        keys = {"warn_before": "7d", "notify": [hook.url]}
        assert sweep(disk, **keys) == {"ana/p/old": ("kept", "warned")}
        clock.advance(4 * DAY)
        assert sweep(disk, **keys) == {"ana/p": ("kept", "not_expired")}
        assert len(hook.take()) == 2
        clock.advance(4 * DAY)
        assert taken(disk, **keys) == []


def test_a_budget_takes_younger_ones_whole(disk):
    build(disk, {"a/p/o/x": (20, 20), "a/p/y": (10, 10), "a/q/x": NEW, "a/q/o/x": (9, 9)})
    build(disk, {"a/s/run": (12, 1), "a/s/data/x": (12, 12)})
    rules = [{"older_than": "30d", "evict_after": "7d"}]
    assert sweep(disk, rules=rules) == {}
    report = sweep_site(disk, **KEYS, rules=rules, budget={"high": "1B"})
    assert verdicts(report) == dict.fromkeys(["a/p", "a/q/o"], ("trashed", "over_budget"))


@pytest.mark.parametrize(("high", "outcome"), [("750kB", "kept"), ("650kB", "trashed")])
def test_an_owners_budget_counts_each_file_once_in_a_run_or_not(disk, divided, high, outcome):
    sizes = {"a/p/new": NEW, "a/z/zarr.json": NEW, "a/z/c/0": OLD, "a/file": NEW, "a/.h": NEW}
    sizes |= {"a/old/x": (9, 9), "a/old/o/y": (9, 9)}
    build(disk, sizes)
    for key, (days, _) in sizes.items():
        disk.put(key, os.urandom(100_000), age=days * DAY)
    keys = {"kinds": "idle, loose", "budget": {"high": high, "per": "owner"}}
    keys["rules"] = [{"older_than": "30d", "evict_after": "7d"}]
    assert sweep(disk, **keys)["a/old"][0] == outcome


def test_a_users_own_directory_stays_without_a_field_too(disk):
    if os.geteuid():
        pytest.skip("only root can make another user's files")
    build(disk, {"home/ana/job/x": OLD})
    for path in (disk.path / "home/ana", *(disk.path / "home/ana").rglob("*")):
        os.chown(path, 54321, 54321)
    assert taken(disk, layout="**") == ["home/ana/job"]


def test_views_and_plans_agree_with_a_sweep(disk, cli, configure):
    build(disk, {"ana/p/a/b/x": OLD, "ana/p/y": OLD, "ana/s/run": READ, "ana/s/data/x": OLD})
    file = configure(disk, **KEYS)
    (run,) = cli("explain", disk.path / "ana/p/a/b", "-c", file, "--json").json["runs"]
    assert (run["path"], run["kind"], run["reason"]) == ("ana/p", "idle", "expired")
    assert cli("explain", disk.path / "ana/s/data", "-c", file).code == 2
    outside = sweep_site(disk, "30d", **KEYS, dry_run=True, scope=Scope(outside=True)).outside
    assert [(one.path, one.objects) for one in outside.largest()] == [("ana/", 2)]
    plan = api.plan(config=file)
    assert [(run.path, run.outcome) for run in api.apply(plan).runs] == [("ana/p", "trashed")]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"trash_for": None}, "trash_for"),
        ({"layout": "auto"}, r"ends in \*\*"),
        ({"url": "s3://bucket"}, "on disk"),
    ],
)
def test_it_is_refused_where_it_is_not_safe(disk, keys, cause):
    with pytest.raises(ConfigError, match=cause):
        sweep(disk, **keys)


def test_so_is_a_mount_that_records_no_reads_unless_writes_are_to_decide(tmp_path):
    with tmpfs(tmp_path, "size=1m,noatime") as site:
        build(site, {"ana/job/x": READ})
        with pytest.raises(ConfigError, match="noatime"):
            sweep(site)
        assert taken(site, count_reads=False) == ["ana/job"]
