"""Symbolic links in other trees keep the runs that they lead into."""

import asyncio
import json
import os
import subprocess
import sys

import pytest

from reaper.config.settings import Config, Root
from reaper.errors import ConfigError
from reaper.evidence.links.witness import Links
from reaper.stores.disk.symlinks import SETTLING_SECONDS
from reaper.sweep.opening import RootCache
from reaper.sweep.pipeline import sweep
from reaper.util.schema import validate
from tests.support.programs import require
from tests.support.runs import DAY, TEMPLATE, many_runs, root_table, sweep_site, verdicts

RUNS = ("c/1", "c/10", "c/2", "d/1")
CHUNK = "array-001/c/0"


@pytest.fixture
def top(disk):
    """Holds the root `tmp`, with old runs, and the tree `projects`."""
    disk.put_many(many_runs(RUNS), age=30 * DAY)
    disk.put_outside("projects/README", "An empty tree would look as if it were not mounted.")
    return disk.path.parent


def link(top, *specs):
    """Each is "place -> destination". A destination that starts with / is below `top`."""
    for spec in specs:
        place, destination = spec.split(" -> ")
        (top / place).parent.mkdir(parents=True, exist_ok=True)
        (top / place).symlink_to(f"{top}{destination}" if destination[0] == "/" else destination)


def kept(disk, trees=("projects",), **keys):
    """Sweeps. Gives the link that keeps each run that is left."""
    top = disk.path.parent
    report = sweep_site(disk, linked_from=[str(top / tree) for tree in trees], **keys)
    assert report.ok, report.problems
    left = {r.verdict.run.path: r.verdict for r in report.results if r.outcome != "deleted"}
    assert set(left) == {path for path in RUNS if (disk.path / path).exists()}
    assert {verdict.reason for verdict in left.values()} <= {"referenced"}
    return {path: verdict.detail.removeprefix(f"{top}/") for path, verdict in left.items()}


CHAINS = {
    "absolute": ([f"projects/x -> /tmp/c/1/{CHUNK}"], ["c/1"]),
    "relative": ([f"projects/x -> ../tmp/c/1/{CHUNK}"], ["c/1"]),
    "to the run": (["projects/x -> /tmp/c/1/"], ["c/1"]),
    "through a linked root": (["scratch -> tmp", "projects/x -> /scratch/c/2"], ["c/2"]),
    "through latest": (["tmp/c/latest -> 10", f"projects/x -> /tmp/c/latest/{CHUNK}"], ["c/10"]),
    "on to another run": (
        [f"tmp/c/1/in -> ../../d/1/{CHUNK}", "projects/x -> /tmp/c/1/in"],
        ["c/1", "d/1"],
    ),
    "on and out of the root": (["tmp/c/1/in -> /elsewhere", "projects/x -> /tmp/c/1/in"], ["c/1"]),
    "in and up again": (["projects/x -> /tmp/c/1/../2"], ["c/1", "c/2"]),
    "up from a linked directory": (["near -> tmp/c/1", "projects/x -> /near/../2"], ["c/1", "c/2"]),
    "to a context": (["projects/x -> /tmp/c"], ["c/1", "c/10", "c/2"]),
    "to the root": (["tmp/c/1/in -> /tmp/d/1", "projects/x -> /tmp", "projects/y -> /"], []),
    "dangling": (["projects/x -> /nowhere/a", "projects/y -> /tmp/c/3", "projects/z -> x/y"], []),
    "dangling in a run": (["projects/x -> /tmp/c/1/missing"], ["c/1"]),
    "a loop": (["projects/x -> y", "projects/y -> x", "projects/z -> ."], []),
}


@pytest.mark.parametrize("layout", ["auto", TEMPLATE])
@pytest.mark.parametrize("name", CHAINS)
def test_a_link_keeps_every_run_that_its_chain_passes(disk, top, name, layout):
    specs, runs = CHAINS[name]
    link(top, *specs)
    worked = (top / "projects/x").exists()
    assert kept(disk, layout=layout) == dict.fromkeys(runs, "projects/x")
    assert (top / "projects/x").exists() == worked


@pytest.mark.parametrize("layout", ["auto", "**", TEMPLATE])
def test_the_links_in_a_run_that_a_link_keeps_count_too(disk, top, layout):
    link(top, "projects/a/b/x -> /tmp/c/1/out", "tmp/c/1/out/deep/in -> /tmp/c/2")
    link(top, f"tmp/c/2/first -> /tmp/d/1/{CHUNK}", "tmp/c/2/back -> /tmp/c/1/out")
    assert kept(disk, layout=layout) == {
        "c/1": "projects/a/b/x",
        "c/2": "tmp/c/1/out/deep/in",
        "d/1": "tmp/c/2/first",
    }
    assert (top / "projects/a/b/x/deep/in/first").read_bytes() == b"chunk"


@pytest.mark.parametrize(("layout", "owner"), [("{user}/{n}", "x"), ("**", "x"), ("auto", "c")])
def test_a_shortcut_to_a_users_own_directory_keeps_nothing(disk, top, layout, owner):
    disk.put_many(many_runs(RUNS, owner=owner), age=30 * DAY)
    link(top, "projects/scratch -> /tmp/c", "tmp/c/1/in -> /tmp/d/1")
    assert kept(disk, layout=layout) == {}
    assert (top / "projects/scratch").exists()


def test_a_root_and_a_tree_may_be_named_through_links(disk, top):
    link(top, "scratch -> tmp", "shared -> projects", "projects/x -> ../tmp/c/1")
    link(top, "results -> tmp/d/1/array-001")
    found = kept(disk, ["shared", "results"], url=str(top / "scratch"))
    assert found == {"c/1": "shared/x", "d/1": "results"}


@pytest.mark.parametrize(
    ("tree", "runs"),
    [("tmp/c/1/array-001", ["c/1"]), ("tmp/c/1", ["c/1"]), ("tmp/d", ["d/1"]), ("tmp", [])],
)
def test_a_tree_in_the_root_keeps_what_a_link_to_it_would(disk, top, tree, runs):
    assert kept(disk, [tree], layout=TEMPLATE) == dict.fromkeys(runs, tree)
    assert (top / tree).is_dir()


def test_in_a_tree_that_holds_the_root_old_runs_do_not_keep_each_other(disk, top):
    link(top, f"tmp/c/1/own -> /tmp/c/1/{CHUNK}", "tmp/c/1/up -> ..", "tmp/c/2/in -> ../../d/1")
    link(top, "tmp/d/1/back -> ../../c/2", "tmp/results/x -> ../c/10")
    assert kept(disk, ["."], layout="**") == {"c/10": "tmp/results/x"}


def test_odd_names_are_followed(disk, top):
    os.symlink(disk.path / "c/1", name := f"{top}/projects/" + os.fsdecode(b"\xff\n [a]*"))
    assert kept(disk) == {"c/1": name.removeprefix(f"{top}/")}


def test_what_changes_after_the_scan_is_seen_without_a_second_walk(disk, top, clock):
    link(top, "latest -> elsewhere", "projects/a/x -> /latest", "projects/b/c/x -> /nowhere")
    (top / "projects/still").mkdir()
    clock.advance(SETTLING_SECONDS + 1)

    def meanwhile():
        link(top, "projects/b/c/y -> /tmp/c/1", "projects/b/new/er/z -> /tmp/c/2")
        (top / "latest").unlink()
        link(top, "latest -> tmp/d/1")

    witness = Links(Root(url=disk.url, linked_from=[f"{top}/projects"]))
    directories = witness.search
    paths = f"{top}/projects/still", f"{top}/projects/b/c"
    asyncio.run(witness.observe())
    before = dict(directories.known)
    assert kept(disk, meanwhile=meanwhile) == {
        "c/1": "projects/b/c/y",
        "c/2": "projects/b/new/er/z",
        "d/1": "projects/a/x",
    }
    asyncio.run(witness.observe())
    assert [directories.known[path] is before[path] for path in paths] == [True, False]


@pytest.mark.parametrize("was", ["missing", "a directory"])
def test_a_new_link_in_the_trees_turns_the_older_ones_that_pass_it(disk, top, was):
    link(top, f"projects/a/x -> ../scratch/c/1/{CHUNK}")
    if was == "a directory":
        (top / "projects/scratch").mkdir()

    def meanwhile():
        if was == "a directory":
            (top / "projects/scratch").rmdir()
        link(top, "projects/scratch -> /tmp")

    assert kept(disk, meanwhile=meanwhile) == {"c/1": "projects/a/x"}


def test_each_sweep_of_a_daemon_looks_afresh(disk, top):
    link(top, "projects/x -> /between")
    table = root_table(disk, linked_from=str(top / "projects"))
    config = validate(Config, {"dry_run": True, "roots": [table]})
    memories = {disk.url: RootCache(config.roots[0])}
    for expected in ("expired", "referenced"):
        report = asyncio.run(sweep(config, memories=memories)).roots[0]
        assert verdicts(report)["c/1"][1] == expected
        (top / "between").unlink(missing_ok=True)
        link(top, "between -> tmp/c/1")


@pytest.mark.parametrize("tree", ["missing", "tmp/c/1/array-001/zarr.json", "empty"])
def test_a_tree_that_is_no_directory_or_empty_is_doubt(disk, top, tree, cli, configure):
    (top / "empty").mkdir()
    config = configure(disk, linked_from=[str(top / tree)])
    result = cli("sweep", "--config", config, "--json")
    assert result.code == 1
    assert {run["reason"] for run in result.json["runs"]} == {"unreadable"}
    checked = cli("check", "--config", config, "--json")
    said = "is empty" if tree == "empty" else "is not a directory"
    assert checked.code == 1 and f"{top / tree} {said}" in checked.out


@pytest.mark.parametrize(
    ("closed", "said"),
    [
        ("projects/private", "cannot list"),
        ("private", "points through"),
        ("projects/lost+found", ""),
    ],
)
def test_what_may_not_be_read_is_doubt(disk, top, configure, closed, said):
    link(top, "projects/x -> /private/y")
    (top / closed).mkdir(mode=0)
    powerless = (
        [] if os.geteuid() else [require("setpriv"), "--bounding-set=-all", "--inh-caps=-all"]
    )
    config = configure(disk, linked_from=[str(top / "projects")])
    command = [sys.executable, "-m", "reaper", "sweep", "--json", "--config", config]
    done = subprocess.run([*powerless, *command], capture_output=True, text=True)
    (top / closed).rmdir()
    reasons = {run["reason"] for run in json.loads(done.stdout)["runs"]}
    assert (done.returncode, reasons) == ((1, {"unreadable"}) if said else (0, {"expired"}))
    assert said in done.stdout


def test_explain_names_the_link_and_check_counts(disk, top, cli, configure):
    config = configure(disk, linked_from=os.path.relpath(top / "projects", configure(disk).parent))
    link(top, "projects/x -> /tmp/c/1", "projects/y -> /nowhere")
    about = cli("explain", disk.path / "c/1", "--config", config, "--json").json["runs"][0]
    assert about["reason"] == "referenced" and about["referenced_by"].endswith("/projects/x")
    assert "2 links found, 1 into the root" in cli("check", "--config", config, "--json").out


@pytest.mark.parametrize("known_to", ["plan", "configuration"])
def test_a_saved_plan_respects_a_later_link(disk, top, cli, configure, tmp_path, known_to):
    trees, plan = {"linked_from": [str(top / "projects")]}, tmp_path / "plan.toml"
    config = configure(disk, **(trees if known_to == "plan" else {}))
    assert cli("sweep", "--config", config, "--save-plan", plan).code == 0
    link(top, "projects/x -> /tmp/c/1")
    given = [] if known_to == "plan" else ["--config", configure(disk, **trees)]
    assert cli("apply", plan, *given).code == 0
    assert [path for path in RUNS if (disk.path / path).exists()] == ["c/1"]


@pytest.mark.parametrize(
    ("url", "trees", "said"),
    [
        ("s3://bucket/tmp", ["/projects"], "needs a root on disk"),
        ("/scratch", ["s3://bucket/results"], "holds no links"),
        ("/scratch", [" "], "none of them empty"),
        ("/scratch", [1], "list of directories"),
    ],
)
def test_bad_settings_are_refused(url, trees, said):
    with pytest.raises(ConfigError, match=said):
        validate(Root, {"url": url, "linked_from": trees})
