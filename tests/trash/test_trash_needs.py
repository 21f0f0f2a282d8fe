"""Emptying takes nothing that someone has come to need since the run went to the trash."""

import os

import pytest

import reaper
from reaper import api
from reaper.sweep.scope import Scope
from tests.kinds.test_declared import child, config, files
from tests.support.runs import DAY, many_runs, sweep_site, verdicts
from tests.support.trash import in_trash
from tests.trash.test_trash import RUN, trash_run
from tests.trash.test_trash_disks import needs_root, small  # noqa: F401

TABLE = {"path": "sim-(?P<id>[0-9]+)", "has": ["params.yaml"], "with": ["../{id}.nc"]}
SIBLING = "ana/1.nc"


def sweep(disk, kinds=("sim",)):
    keys = {"layout": "{user}/**", "kinds": list(kinds), "trash_for": "1d"}
    result = api.sweep(config=config(disk, TABLE, **keys))
    assert result.ok, result.problems
    return {run.reason for run in result.runs}


@pytest.mark.parametrize("need", [None, "namesake", "link", "pin", "write"])
def test_a_sibling_goes_with_its_emptied_run_unless_it_is_needed(disk, clock, need):
    disk.put_many(files("ana/sim-1") | {SIBLING: "result"}, age=9 * DAY)
    assert (sweep(disk), SIBLING in disk.keys()) == ({"expired"}, True)  # noqa: SIM118
    match need:
        case "namesake":
            disk.put_many(files("ana/sim-1"))
        case "link":
            (disk.path / "ana/out").symlink_to("1.nc")
        case "pin":
            reaper.pin(disk.path / SIBLING)
        case "write":
            os.utime(disk.path / SIBLING)
    clock.advance(DAY)
    assert "emptied" in sweep(disk)
    assert (disk.path / SIBLING).exists() == bool(need)


def test_a_directory_that_only_has_a_kinds_name_takes_no_sibling(disk, clock):
    disk.put_many({"ana/sim-1/notes": "", SIBLING: "result"}, age=9 * DAY)
    assert sweep(disk, ["sim", "idle"]) == {"expired"}
    clock.advance(DAY)
    assert (sweep(disk, ["sim", "idle"]), disk.keys()) == ({"emptied"}, [SIBLING])


def test_a_run_stays_while_it_is_used_under_its_hidden_name(disk, clock):
    trash_run(disk, "1d")
    (hidden,) = (disk.path / "ctx").iterdir()
    clock.advance(DAY)
    (link := disk.path / "mine").symlink_to(hidden)
    assert verdicts(sweep_site(disk)) == {RUN: ("kept", "referenced")}
    link.unlink()
    with child("import os, sys; os.chdir(sys.argv[1])", hidden):
        assert verdicts(sweep_site(disk)) == {RUN: ("kept", "in_use")}
    assert verdicts(sweep_site(disk)) == {RUN: ("deleted", "emptied")}


def test_a_named_run_stays_while_another_in_the_trash_links_into_it(disk, cli):
    disk.put_many(many_runs(["ctx/a", "ctx/b"]))
    (disk.path / "ctx/a/input").symlink_to("../b/array-001")
    sweep_site(disk, trash_for="7d")
    done = cli("trash", disk.path / "ctx/b", "--empty", "--json")
    assert (done.json["runs"][0]["reason"], in_trash(disk)) == ("referenced", ["ctx/a", "ctx/b"])


@needs_root
def test_an_emergency_spares_the_target_of_a_link_that_stays_in_the_trash(small):  # noqa: F811
    small.put_many(many_runs(["a/old"]), age=20 * DAY)
    small.put_many(many_runs(["b/input"]) | {"b/input/data": bytes(900_000)}, age=5 * DAY)
    (small.path / "a/old/input").symlink_to(small.path / "b/input")
    for path in ("a/old/input", "a/old"):
        os.utime(small.path / path, (0, 1e9), follow_symlinks=False)
    assert verdicts(sweep_site(small, "9d", trash_for="7d"))["a/old"][0] == "trashed"
    small.put("a/.reaper-keep", b"")
    keys = {"rules": [{"older_than": "9d", "evict_after": "2d"}], "budget": {"high": "50%"}}
    report = sweep_site(small, scope=Scope(emergency=True), trash_for="7d", **keys)
    assert verdicts(report)["b/input"] == ("kept", "referenced")
