"""What is one thing is never cut apart."""

import getpass
import os

import pytest

from reaper import api
from tests.support.runs import (
    CUBED,
    DAY,
    TEMPLATE,
    many_runs,
    root_table,
    run_files,
    sweep_site,
    verdicts,
)

pytestmark = pytest.mark.parametrize("site", ["disk", "sim"], indirect=True)
# Each has an old part and a fresh one.
THINGS = {
    "Icechunk": (["chunks/A", "manifests/B"], "snapshots/C"),
    "Git": ([".git/HEAD", "src/main.py"], "build/main.o"),
    "Git worktree": ([".git", "src/main.py"], "build/main.o"),
    "bare Git": (["HEAD", "objects/ab/cd"], "refs/heads/main"),
    "Cubed 0.22": (["array-001.zarr/0.0"], "array-002.zarr/0.0"),
    "Delta": (["day=1/part.parquet"], "_delta_log/1.json"),
    "Iceberg": (["data/part.parquet"], "metadata/v2.metadata.json"),
    "Hive": (["_SUCCESS", "day=1/part.parquet"], "day=2/part.parquet"),
    "venv": (["pyvenv.cfg", "bin/python"], "lib/site-packages/new.py"),
    "conda": (["conda-meta/history", "bin/python"], "lib/new.so"),
    "partitions": (["day=1/hour=1/part.parquet"], "day=2/hour=1/part.parquet"),
    "Metaflow": (["data/ab/" + "ab" * 20, "17/_parameters/0/0.data.json"], "18/_parameters/0/x"),
}
PROJECTS = "Git", "Git worktree", "partitions"  # in which a root may lie


def put(site, folder, thing):
    old, fresh = THINGS[thing]
    site.put_many({f"{folder}{key}": b"x" for key in old}, age=30 * DAY)
    site.put(folder + fresh)
    return site.snapshot()


@pytest.mark.parametrize("thing", THINGS)
def test_context_that_is_one_thing_is_one_run(site, thing):
    before = put(site, "thing/", thing)
    assert verdicts(sweep_site(site, "7d", layout=TEMPLATE)) == {"thing": ("kept", "not_expired")}
    assert site.snapshot() == before


@pytest.mark.parametrize(
    ("folder", "layout"), [("", "{compute_id}"), ("a/", "{user}/{compute_id}")]
)
@pytest.mark.parametrize("thing", ["Icechunk", "Git", "conda", "partitions", "Metaflow"])
def test_its_parts_are_no_runs_under_any_layout(site, thing, folder, layout):
    before = put(site, folder, thing)
    report = sweep_site(site, "7d", layout=layout)
    assert set(verdicts(report).values()) == {("kept", "unreadable")}
    assert thing in report.troubles()[0]
    assert site.snapshot() == before


def test_users_directory_is_no_run_because_it_holds_a_repository(site):
    files = {f"{getpass.getuser()}/.git/HEAD": b"x", f"{getpass.getuser()}/notes/a": b"x"}
    site.put_many(files, age=30 * DAY)
    report = sweep_site(site, layout=TEMPLATE, dry_run=True)
    # Only a filesystem says whose a directory is.
    assert {*verdicts(report).values()} == {
        ("kept", "unreadable") if site.url.startswith("/") else ("would_delete", "expired")
    }


def test_dry_run_says_what_looks_like_more_than_scratch(site):
    put(site, "c/project/", "Git")
    site.put_many(run_files("c/run") | {"c/run/zarr.json": b"{}"})
    (note,) = sweep_site(site, layout=TEMPLATE, dry_run=True).notes
    assert note.startswith("1 run that would go looks like more than scratch: c/project (Git repo")


def test_tracked_cubed_context_under_a_user_is_collected(site):
    runs = [f"ana/{CUBED}/compute-20260101T10101{n}" for n in range(2)]
    site.put_many(many_runs(runs[:1]), age=30 * DAY)
    site.put_many(many_runs(runs[1:]))
    assert verdicts(sweep_site(site, "7d")) == {
        runs[0]: ("deleted", "expired"),
        runs[1]: ("kept", "not_expired"),
    }
    assert site.snapshot() == many_runs(runs[1:])


KEEP_FINAL = [{"match": {"compute_id": "final*"}, "keep": True}, {"older_than": "0s"}]


@pytest.mark.parametrize("layout", ["{context_id}/tmp-{compute_id}", TEMPLATE])
def test_name_of_a_context_alone_does_not_override_a_template(site, layout):
    site.put_many({f"{CUBED}/tmp-1/x": b"x", f"{CUBED}/final/x": b"x"}, age=DAY)
    sweep_site(site, layout=layout, rules=KEEP_FINAL)
    assert site.keys() == [f"{CUBED}/final/x"]


@pytest.mark.parametrize("rules", [KEEP_FINAL, [{"keep_last": 1}]], ids=["keep", "keep_last"])
def test_whole_context_stays_if_a_rule_would_keep_a_part(site, rules):
    files = {f"{c}/{key}": b"x" for c in "pq" for key in ("final/x", "tmp/x", "_SUCCESS")}
    site.put_many(files, age=DAY)
    assert sweep_site(site, layout=TEMPLATE, rules=rules).ok
    assert site.snapshot() == files


def test_rule_on_the_outer_context_keeps_the_runs_of_a_cubed_context_in_it(site):
    site.put_many(run_files(f"ana/{CUBED}/compute-20260101T101010"), age=DAY)
    rules = [{"match": {"context_id": "ana"}, "keep": True}, {"older_than": "0s"}]
    assert set(verdicts(sweep_site(site, rules=rules)).values()) == {("kept", "kept_by_rule")}


def test_arrays_of_a_context_are_no_runs_under_any_layout(site):
    before = put(site, "ctx/", "Cubed 0.22")
    assert set(verdicts(sweep_site(site, "7d", layout="{a}/{b}")).values()) == {
        ("kept", "unreadable")
    }
    assert site.snapshot() == before


def test_planned_run_that_has_become_a_part_is_not_called_gone(site):
    site.put("p/a/x", age=DAY)
    plan = api.plan(config={"roots": [root_table(site, layout=TEMPLATE)]})
    site.put("p/_SUCCESS")
    assert [(run.path, run.reason) for run in api.apply(plan).runs] == [("p/a", "changed")]


@pytest.mark.parametrize("max_hold", [None, "1d"])
@pytest.mark.parametrize("inner", ["", "/group"])
@pytest.mark.parametrize("thing", [t for t in THINGS if t not in (*PROJECTS, "Cubed 0.22")])
def test_root_inside_one_is_doubt(site, thing, inner, max_hold):
    put(site, "thing/", thing)
    root = "thing/data" + inner
    site.put(f"{root}/old/0", age=30 * DAY)
    report = sweep_site(site, "7d", url=f"{site.url}/{root}", layout="{n}", max_hold=max_hold)
    assert set(verdicts(report).values()) == {("kept", "unreadable")}
    assert f"{site.url}/thing" in report.troubles()[0]


@pytest.mark.parametrize("sign", [".git/HEAD", ".snakemake/log/1", "metadata/samples.csv", "a=1/x"])
def test_root_inside_a_project_is_fine(site, sign):
    site.put_many({f"p/{sign}": b"x", "p/data/tmp/old/0": b"x"}, age=30 * DAY)
    report = sweep_site(site, "7d", url=f"{site.url}/p/data/tmp", layout="{n}")
    assert verdicts(report) == {"old": ("deleted", "expired")}


@pytest.mark.parametrize("layout", ["{user}/{compute_id}", TEMPLATE])
@pytest.mark.parametrize("thing", THINGS)
def test_max_hold_does_not_split_a_users_own_directory(site, thing, layout):
    before = put(site, "54321/", thing)
    if site.url.startswith("/"):
        if os.geteuid():
            pytest.skip("only root can make another user's files")
        for path in (site.path / "54321", *(site.path / "54321").rglob("*")):
            os.chown(path, 54321, 54321)
    report = sweep_site(site, "7d", layout=layout, max_hold="1d")
    assert report.ok and before.items() <= site.snapshot().items()
    if ("kept", "held") in verdicts(report).values():
        assert "is ever split, so" in " ".join(report.notes)


def test_partitions_keep_only_one_another(site):
    site.put_many(dict.fromkeys(["c/day=1/x", "c/run/x"], b"x"), age=30 * DAY)
    site.put_many(run_files("c/lr=0.1"), age=30 * DAY)
    assert verdicts(sweep_site(site, "7d", layout=TEMPLATE)) == {
        "c/day=1": ("kept", "unreadable"),
        "c/lr=0.1": ("deleted", "expired"),
        "c/run": ("deleted", "expired"),
    }


def test_layout_that_spells_the_key_takes_such_directories(site):
    site.put("job=1/x", age=30 * DAY)
    assert verdicts(sweep_site(site, "7d", layout="job={n}")) == {"job=1": ("deleted", "expired")}


def test_folders_named_data_and_by_a_year_are_no_flow(site):
    site.put_many({"c/data/x": b"x", "c/2024/x": b"x"}, age=30 * DAY)
    assert sweep_site(site, "7d", layout=TEMPLATE).totals.size("deleted").runs == 2
