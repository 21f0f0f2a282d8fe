"""max_hold where users' files meet the administrator's, the trash, or the top of the root."""

import os
import shutil

import pytest

from reaper.sweep import reserved_names
from tests.safety.test_max_hold import ANA, GOES, LAYOUTS, give, homes, sweep  # noqa: F401
from tests.support.evasions import MANIFEST, plant
from tests.support.interruptions import cut_off
from tests.support.runs import DAY, TEMPLATE, manifest, sweep_site, verdicts
from tests.support.trash import BRIEF, in_trash, sweep_when_due

pytestmark = pytest.mark.usefixtures("homes")
OLD = 900 * DAY
EMPTIED = ("deleted", "emptied")


def as_ana(disk, files, age=OLD):
    disk.put_many(files, age=age)
    for key in files:
        give(disk.path / key.partition("/")[0], ANA)


def empty(disk, **keys):
    return sweep_when_due(disk, "30d", **{"layout": TEMPLATE, "max_hold": "90d"} | keys)


@pytest.mark.parametrize(
    "marker", ["REAPER_KEEP", "ana/reaper-keep.txt", "ana/.Reaper-Keep", "ana/_reaper_pause"]
)
def test_administrators_marker_of_any_spelling_keeps_a_hidden_name(disk, marker):
    run = plant("hidden name", disk.path / "ana", age=OLD)
    disk.put(marker, b"")
    assert verdicts(sweep(disk))["ana/.reaper-x"][1] in ("pinned", "paused") and run.exists()


@pytest.mark.parametrize("folder", ["ana/.reaper-keep", "ana/run/.reaper-keep-these"])
def test_administrators_pin_holds_in_a_users_folder_named_like_one(disk, folder):
    as_ana(disk, {"ana/run/0": b"x", f"{folder}/0": b"x"})
    disk.put(f"{folder}/.reaper-keep", b"", age=OLD)
    assert sweep(disk).ok and (disk.path / folder / "0").exists()


def test_pin_above_a_hidden_name_is_listed_once(disk):
    as_ana(disk, {"ana/.reaper-x/0": b"x", "ana/.reaper-keep": b""})
    run = next(r.verdict.run for r in sweep(disk).results if r.path == "ana/.reaper-x")
    assert [pin.key for pin in run.pins] == ["ana/.reaper-keep", "ana/.reaper-x/"]


def test_lapsed_pin_in_a_pause_does_not_end_it(sim):
    lapsed = b'{"until": "2001-01-01T00:00:00Z"}'
    sim.put_many({"a/run/0": b"x", "a/run/.reaper-pause/.reaper-keep": lapsed}, age=OLD)
    assert verdicts(sweep_site(sim, layout=TEMPLATE)) == {"a/run": ("kept", "paused")}


def test_trash_of_another_accounts_sweep_is_not_taken_for_a_forged_name(disk):
    sweep(disk, trash_for="7d")
    give(next((disk.path / ".reaper-trash").iterdir()), 54000)
    report = sweep(disk, max_hold="1d")
    assert report.ok and not report.results and in_trash(disk) == ["ben/plain"]


@pytest.mark.parametrize("is_guarded", [True, False])
def test_rival_sweeps_hidden_folder_is_not_taken_for_a_forged_name(disk, is_guarded, monkeypatch):
    async def none(store, folders):
        return set()

    cut_off(disk, layout=TEMPLATE, max_hold="90d")
    (hidden,) = (disk.path / "ben").glob(".reaper-gone.*")
    if not is_guarded:
        monkeypatch.setattr(reserved_names, "_hidden_by_sweeps", none)
    assert sweep(disk, "0s", max_hold="0.001s").ok and hidden.exists() == is_guarded


def test_users_pause_in_the_root_is_pointed_out(disk):
    as_ana(disk, {".reaper-pause": b""})
    assert any(".reaper-pause is an ordinary user's" in note for note in sweep(disk).notes)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_heartbeat_above_a_run_counts_from_when_it_was_dated(disk, layout):
    plant("manifest too high", disk.path / "ana", age=OLD)
    as_ana(disk, {"ana/.reaper-heartbeat": b""}, age=-9000 * DAY)
    (run,) = [r.verdict.run for r in sweep(disk, layout=layout).results if r.path == "ana/run"]
    assert run.heartbeat == (disk.path / "ana/.reaper-heartbeat").stat().st_ctime


def test_hidden_name_in_the_root_is_nobodys_own_directory(disk):
    disk.path.chmod(0o1777)
    as_ana(disk, {".reaper-x/0": b"x", f".reaper-x/{MANIFEST}": manifest(owner=".reaper-x")})
    assert verdicts(sweep(disk, trash_for=BRIEF))[".reaper-x"] == ("trashed", "expired")
    assert verdicts(empty(disk))[".reaper-x"] == EMPTIED


@pytest.mark.parametrize("max_hold", [None, "90d"])
def test_context_that_went_whole_is_emptied(disk, max_hold):
    disk.put_many({"out.zarr/zarr.json": b"{}", "out.zarr/c/0": b"x"}, age=OLD)
    assert verdicts(sweep(disk, trash_for=BRIEF, max_hold=max_hold))["out.zarr"][0] == "trashed"
    assert verdicts(empty(disk, max_hold=max_hold))["out.zarr"] == EMPTIED


@pytest.mark.parametrize("what", ["file", "link", "folder"])
@pytest.mark.parametrize("name", ["first", "present", "next"])
def test_nothing_under_a_trashed_runs_names_stops_its_emptying(disk, name, what):
    sweep(disk, trash_for=BRIEF)
    (hidden,) = (disk.path / "ben").glob(".reaper-trash.*")
    following = hidden.with_name(hidden.name.replace("-trash", "-gone-trash"))
    path = {"first": hidden.with_name("plain"), "present": hidden, "next": following}[name]
    if path == hidden:
        hidden.rename(following)
    (disk.path.parent / "target").mkdir()
    (disk.path.parent / "target" / "precious").touch()
    if what == "link":
        path.symlink_to(disk.path.parent / "target")
    else:
        disk.put(f"ben/{path.name}{'/mine' * (what == 'folder')}", b"x", age=DAY)
    give(path.parent, ANA)
    report = empty(disk)
    assert report.ok, report.troubles()
    assert EMPTIED in [(r.outcome, r.verdict.reason) for r in report.results]
    assert not in_trash(disk) and (disk.path.parent / "target" / "precious").exists()


def test_file_in_place_of_a_trashed_run_fails_no_sweep(disk):
    sweep(disk, trash_for=BRIEF)
    (hidden,) = (disk.path / "ben").glob(".reaper-trash.*")
    shutil.rmtree(hidden)
    hidden.touch()
    assert empty(disk).ok and hidden.exists()


def test_files_named_like_reapers_folders_fail_no_dry_run(disk):
    as_ana(disk, dict.fromkeys((".reaper-deleting", ".reaper-trash"), b""))
    plant("forged trash name", disk.path / "ana", age=OLD)
    report = sweep(disk, dry_run=True, trash_for="7d")
    assert report.ok and report.totals.size("would_delete").runs == 2


def test_link_named_like_a_pin_keeps_its_context_and_fails_no_sweep(disk):
    disk.path.chmod(0o1777)
    plant("pin that is a link", disk.path / "ana", age=OLD)
    report = sweep(disk)
    assert report.ok and os.listdir(disk.path / "ana") == [".reaper-keep"]


def test_on_a_bucket_a_flawed_job_id_ends_in_a_run_directly_in_the_root(sim):
    sim.put_many({"run/0": b"x", f"run/{MANIFEST}": manifest(slurm_job_id="mine")}, age=OLD)
    assert verdicts(sweep(sim, layout="{compute_id}")) == {"run": GOES}


@pytest.mark.parametrize("milder", [{"keep": True}, {"older_than": "50d"}])
def test_uid_without_a_name_may_be_the_owner_whom_a_rule_spares(disk, milder):
    rules = [{"match": {"owner": "ben"}, **milder}, {"older_than": "30d"}]
    assert verdicts(sweep(disk, rules=rules))["ben/plain"][0] == "kept"
    first = {"match": {"owner": "[0-9]*"}, "older_than": "30d"}
    assert verdicts(sweep(disk, rules=[first, *rules]))["ben/plain"] == GOES


def test_uid_without_a_name_is_not_an_owner_whom_the_host_knows(disk):
    rules = [{"match": {"owner": "root"}, "keep": True}, {"older_than": "30d"}]
    assert verdicts(sweep(disk, rules=rules))["ben/plain"] == GOES


def test_uid_without_a_name_may_be_the_owner_whom_a_budget_spares(disk):
    def swept(exceptions):
        budget = {"high": "1B", "per": "owner", "except": exceptions}
        rules = [{"older_than": "90d", "evict_after": "1d"}]
        return verdicts(sweep(disk, rules=rules, budget=budget, dry_run=True))["ben/plain"][1]

    assert swept({"ben": "1TB", "cy": "0B"}) == "not_expired"
    assert swept({"root": "1TB"}) == swept({"7": "1TB"}) == "over_budget"
    assert swept({"ben": "1TB", "[0-9]*": "1B"}) == "over_budget"
