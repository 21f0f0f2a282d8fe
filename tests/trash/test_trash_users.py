"""What ordinary users see of the trash on a shared disk, and what they can do with it."""

import importlib
import json
import os
import pkgutil
import stat
import tempfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

import reaper
from reaper import api
from reaper.cli import app
from tests.support.runs import DAY, run_files, sweep_site, verdicts
from tests.support.sites import DiskSite
from tests.support.trash import data_of, in_trash
from tests.trash.test_trash_disks import ANA, BEN, acting_as, needs_root

pytestmark = needs_root
SECRET = "ana/merger/offer-7"


@pytest.fixture
def site(monkeypatch):
    """Ana's directory is closed to others."""
    for module in pkgutil.walk_packages(reaper.__path__, "reaper."):  # users may not read Python's
        if module.name.split(".")[1] in ("cli", "sweep", "trash", "views", "audit"):
            importlib.import_module(module.name)
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o1777)
        site = DiskSite(Path(folder))
        site.put_many(run_files(SECRET, owner="ana") | run_files("pub/open"), age=9 * DAY)
        for path in [site.path / "ana", *(site.path / "ana").rglob("*")]:
            os.chown(path, ANA, ANA)
        (site.path / "ana").chmod(0o700)
        yield site


def trash_all(site):
    report = sweep_site(site, "7d", trash_for="7d", layout="**")
    assert (report.totals.size("trashed").runs, report.troubles()) == (2, [])


def run_as(user, site, *arguments):
    with acting_as(user):
        state = {"XDG_STATE_HOME": str(site.path.parent / f"state-{user}")}
        return CliRunner().invoke(app, list(map(str, arguments)), env=state)


def listed(user, site, place):
    done = run_as(user, site, "trash", place, "--json")
    assert done.exit_code == 0, done.output
    return {run["url"].removeprefix(site.url + "/"): run for run in json.loads(done.stdout)["runs"]}


@pytest.mark.parametrize("parent", [0o700, 0o1777])
def test_a_run_that_its_owner_restores_keeps_its_mode(site, parent):
    (run := site.path / SECRET).chmod(0o2700)
    run.parent.chmod(parent)
    trash_all(site)
    with acting_as(ANA):
        api.restore(run)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (run, run.parent)] == [0o2700, parent]


def test_no_other_user_learns_a_name_below_a_closed_directory(site):
    trash_all(site)
    readable = []
    with acting_as(BEN):
        for path in (site.path / ".reaper-trash").iterdir():
            readable += [path.read_text()] if os.access(path, os.R_OK) else []
    assert "pub/open" in "".join(readable)
    assert "merger" not in "".join(readable) and "offer" not in "".join(readable)
    assert list(listed(BEN, site, site.url)) == ["pub/open"]
    assert listed(ANA, site, site.url) == listed(0, site, site.url)
    assert listed(ANA, site, site.url)[SECRET]["owner"] == "ana"


@pytest.mark.parametrize("mode", [0o755, 0o711])
def test_its_owner_finds_and_restores_it_with_no_configuration(site, mode):
    site.path.chmod(mode)
    trash_all(site)
    assert list(listed(ANA, site, site.path / "ana")) == [SECRET]
    explained = run_as(ANA, site, "explain", site.path / SECRET)
    assert f"reaper restore {site.path / SECRET}" in explained.output
    assert "5 objects" in run_as(ANA, site, "restore", site.path / SECRET).output
    assert data_of(site) == run_files(SECRET, owner="ana")
    assert in_trash(site) == ["pub/open"]


def test_a_private_record_stays_private_when_a_part_of_it_is_emptied(site, cli):
    site.put_many(run_files("ana/merger/second"), age=9 * DAY)
    sweep_site(site, "7d", trash_for="7d", layout="**")
    assert cli("trash", site.path / "ana/merger/second", "--empty").code == 0
    for path in (site.path / ".reaper-trash").iterdir():
        assert ("merger" in path.read_text()) == (not path.stat().st_mode & 0o077)
    assert in_trash(site) == [SECRET, "pub/open"]


@pytest.mark.parametrize("mode", [0o1777, 0o711])
def test_its_owner_empties_a_run_and_nobody_else_can(site, mode):
    site.path.chmod(mode)
    trash_all(site)
    assert run_as(BEN, site, "trash", site.path / SECRET, "--empty").exit_code == 1
    assert run_as(ANA, site, "trash", site.path / "pub/open", "--empty").exit_code == 1
    assert in_trash(site) == [SECRET, "pub/open"]
    done = run_as(ANA, site, "trash", site.path / SECRET, "--empty")
    assert done.exit_code == 0, done.output
    assert (in_trash(site), os.listdir(site.path / "ana/merger")) == (["pub/open"], [])
    log = (site.path.parent / f"state-{ANA}/reaper/audit.jsonl").read_text().splitlines()
    assert [json.loads(line).get("outcome") for line in log[-2:]] == [None, "deleted"]
    assert {path.owner() for path in site.path.glob(".reaper-*")} == {"root"}
    assert sweep_site(site, "7d", trash_for="7d", layout="**").trash.runs == 1


def test_a_pause_holds_against_its_owner_too(site):
    trash_all(site)
    site.put(".reaper-pause", b"")
    assert "paused" in run_as(ANA, site, "trash", site.path / SECRET, "--empty").output
    assert SECRET in in_trash(site)


def test_an_owner_who_may_not_write_in_the_parent_is_told_who_can(site):
    os.chown((site.path / SECRET).parent, 0, 0)
    trash_all(site)
    before = site.snapshot()
    for command in (["restore"], ["trash", "--empty"]):
        done = run_as(ANA, site, *command, site.path / SECRET)
        said = " ".join(done.output.split())
        assert done.exit_code == 1
        assert f"may write in {site.path}/ana/merger can: ask root" in said
    assert site.snapshot() == before
    api.restore(site.path / SECRET)
    assert verdicts(sweep_site(site, "7d", layout="**")) == {SECRET: ("kept", "not_expired")}


def test_a_record_of_release_0_1_works_and_lists_only_what_a_user_may_see(site):
    sample = json.loads((Path(__file__).parents[1] / "samples/format-1/trash.json").read_text())
    site.put("ctx/.reaper-trash.d3d8bf15ca02b89e989e5720/c/0", b"chunk")
    site.put(".reaper-trash/n", json.dumps(sample))
    for path in [site.path / "ctx", *(site.path / "ctx").rglob("*")]:
        os.chown(path, ANA, ANA)
    (site.path / "ctx").chmod(0o700)
    assert (list(listed(ANA, site, site.url)), listed(BEN, site, site.url)) == (["ctx/run-1"], {})
    assert run_as(ANA, site, "restore", site.path / "ctx/run-1").exit_code == 0
    assert site.get("ctx/run-1/c/0") == b"chunk"
