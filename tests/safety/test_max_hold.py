"""Under max_hold nothing that a user writes keeps a run for ever, and all else still does."""

import os
import time

import pytest

from reaper.markers.notice import Notice, NoticeEntry
from reaper.sweep.scope import Scope
from tests.support.evasions import EVASIONS, HASH, MANIFEST, plant, plant_in_root
from tests.support.interruptions import cut_off, sweep_later
from tests.support.runs import DAY, TEMPLATE, manifest, run_files, sweep_site, verdicts
from tests.support.trash import BRIEF, in_trash

ANA, BEN = 54321, 54322
GOES, EMPTIED = ("deleted", "expired"), ("deleted", "emptied")
LAYOUTS = TEMPLATE, "{user}/{compute_id}"
BY_MTIME = [name for name in EVASIONS if name != "file dated 2099"]


def sweep(site, older_than="30d", **keys):
    return sweep_site(site, older_than, **{"layout": TEMPLATE, "max_hold": "90d"} | keys)


def in_days(days):
    return {"dry_run": True, "scope": Scope(as_of=time.time() + days * DAY)}


@pytest.fixture
def homes(disk):
    """Those of two ordinary users. The second has one expired run."""
    if os.geteuid():
        pytest.skip("only root can make another user's files")
    disk.put_many(run_files("ben/plain"), age=40 * DAY)
    (disk.path / "ana").mkdir()
    give(disk.path / "ben", BEN)
    give(disk.path / "ana", ANA)
    return disk.path / "ana", disk.path / "ben"


def give(top, uid):
    for path in top, *top.rglob("*"):
        os.lchown(path, uid, uid)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("evasion", BY_MTIME)
def test_evasion_holds_until_max_hold_and_no_longer(disk, homes, evasion, layout):
    run = plant(evasion, homes[0], age=80 * DAY)
    path = f"ana/{run.name}"
    if evasion != "slowest heartbeat":  # a forecast takes what lives now to live on
        assert verdicts(sweep(disk, layout=layout, **in_days(11)))[path][0] == "would_delete"
    report = sweep(disk, layout=layout)
    assert report.ok, report.troubles()
    assert verdicts(report)["ben/plain"] == GOES and verdicts(report)[path][0] == "kept"
    assert (run / "data" / "0").exists()

    report = sweep(disk, layout=layout, max_hold="79d")
    assert report.ok, report.troubles()
    assert verdicts(report)[path] == GOES and not run.exists() and homes[0].exists()


@pytest.mark.parametrize("evasion", BY_MTIME)
def test_no_evasion_outlasts_it_under_idle(disk, homes, evasion):
    run = plant(evasion, homes[0], age=80 * DAY)
    keys = {"layout": "{user}/**", "kinds": ["tracked", "idle"], "trash_for": "7d"}
    assert sweep(disk, **keys).ok
    report = sweep(disk, **keys, max_hold="79d")
    assert report.ok, report.troubles()
    assert not (run / "data" / "0").exists() and homes[0].exists()


@pytest.mark.parametrize("evasion", BY_MTIME)
def test_without_max_hold_every_evasion_works(disk, homes, evasion):
    run = plant(evasion, homes[0], age=900 * DAY)
    sweep(disk, max_hold=None)
    assert (run / "data" / "0").exists()


@pytest.mark.parametrize("evasion", sorted({*BY_MTIME} - {"slowest heartbeat", "running for ever"}))
def test_same_files_of_the_administrator_hold_for_ever(disk, homes, evasion):
    give(homes[0], 0)
    run = plant(evasion, homes[0], age=900 * DAY)
    os.chown(homes[0], ANA, ANA)
    sweep(disk)
    assert (run / "data" / "0").exists()


def test_users_marker_does_not_mask_the_administrators(disk, homes):
    plant("broken manifest", homes[0], age=900 * DAY)
    plant("bare pin", homes[0], age=900 * DAY)
    disk.put("ana/run/.reaper-keep.admin", b"")
    assert verdicts(sweep(disk))["ana/run"] == ("kept", "pinned")


@pytest.mark.parametrize("heartbeat", ["ana/.reaper-heartbeat", "ana/run/inner/.reaper-heartbeat"])
def test_heartbeat_holds_where_the_layout_looks_wrong(disk, homes, heartbeat):
    plant("manifest too high", homes[0], age=900 * DAY)
    plant("manifest too deep", homes[0], age=900 * DAY)
    disk.put(heartbeat, b"", age=10)
    give(homes[0], ANA)
    assert verdicts(sweep(disk, "1s", max_hold="1s"))["ana/run"] == ("kept", "alive")


def test_job_of_a_run_inside_is_asked_about(disk, homes, monkeypatch, tmp_path):
    disk.put(f"ana/run/inner/{MANIFEST}", manifest("running", slurm_job_id="7"), age=900 * DAY)
    give(homes[0], ANA)
    monkeypatch.setenv("PATH", str(tmp_path))
    (kept,) = [result for result in sweep(disk).results if result.path == "ana/run"]
    assert kept.outcome == "kept" and "cannot run s" in kept.trouble


def test_rule_that_keeps_still_does_but_not_for_a_claimed_owner(disk, homes):
    disk.put_many(run_files("ana/run", owner=str(BEN)), age=900 * DAY)
    give(homes[0], ANA)
    rules = [{"match": {"owner": str(BEN)}, "keep": True}, {"older_than": "30d"}]
    report = sweep(disk, rules=rules, owner_from="filesystem")
    assert verdicts(report) == {"ana/run": GOES, "ben/plain": ("kept", "kept_by_rule")}


@pytest.mark.parametrize("ahead", [29 * DAY, 27_000 * DAY])
def test_file_dated_ahead_counts_from_when_it_was_dated(disk, homes, ahead, monkeypatch):
    disk.put("ana/run/future", age=-ahead)
    give(homes[0], ANA)
    later = time.time() + 31 * DAY
    monkeypatch.setattr(time, "time", lambda: later)
    assert verdicts(sweep(disk, dry_run=True))["ana/run"] == ("would_delete", "expired")


def test_fresh_data_in_a_folder_named_like_a_pin_holds(disk, homes):
    plant("bare pin", homes[0], age=900 * DAY)
    disk.put("ana/run/.reaper-keep-these/result", age=DAY)
    give(homes[0], ANA)
    assert verdicts(sweep(disk))["ana/run"] == ("kept", "pinned")


def test_mess_in_the_root_keeps_only_its_makers_runs(disk, homes, clock):
    disk.path.chmod(0o1777)
    disk.put_many(run_files("ana/old"), age=99 * DAY)
    give(homes[0], ANA)
    plant_in_root(disk.path, ANA)
    report = sweep(disk, trash_for=BRIEF)
    assert report.ok and not report.paused, report.troubles()
    trashed = ("trashed", "expired")
    assert verdicts(report) == {"ana/old": ("kept", "pinned"), "ben/plain": trashed}
    assert any(".reaper-deleting" in note for note in report.notes)
    clock.advance(91 * DAY)
    report = sweep(disk, trash_for=BRIEF)
    assert report.ok and verdicts(report) == {"ana/old": trashed, "ben/plain": EMPTIED}


def test_reapers_own_folders_are_closed_to_users(disk, homes):
    disk.path.chmod(0o1777)
    sweep(disk, trash_for="7d")
    modes = {path.name: path.stat().st_mode & 0o777 for path in disk.path.glob(".reaper-*/")}
    assert modes == dict.fromkeys((".reaper-deleting", ".reaper-trash", ".reaper-warned"), 0o755)


def test_real_trash_is_not_taken_for_a_forged_name(disk, homes):
    plant("bare pin", homes[0], age=900 * DAY)
    assert sweep(disk, trash_for="7d").totals.size("trashed").runs == 2
    before = disk.snapshot()
    for keys in {}, {"trash_for": "7d"}:
        report = sweep(disk, **keys)
        assert report.ok and not report.results
    assert disk.snapshot() == before and len(in_trash(disk)) == 2


def test_unreadable_record_of_the_trash_keeps_every_hidden_name(disk, homes):
    sweep(disk, trash_for="7d")
    (record,) = (disk.path / ".reaper-trash").iterdir()
    record.write_bytes(b"{")
    report = sweep(disk, max_hold="1d")
    assert not report.ok and len(list(homes[1].glob(".reaper-trash.*/array-001"))) == 1


@pytest.mark.parametrize("evasion", ["bare pin", "pin above the run", "pause", "hidden name"])
def test_trash_is_emptied_in_spite_of_it(disk, homes, evasion, clock):
    plant(evasion, homes[0], age=900 * DAY)
    assert sweep(disk, trash_for=BRIEF).totals.size("trashed").runs == 2
    clock.advance(1)
    report = sweep(disk, trash_for=BRIEF)
    assert report.ok and report.totals.reasons("deleted") == {"emptied": 2}
    assert not list(homes[0].rglob("data"))


def test_users_pin_holds_the_trash_until_max_hold(disk, homes, clock):
    sweep(disk, trash_for=BRIEF)
    disk.put("ben/.reaper-keep", b"")
    give(homes[1], BEN)
    clock.advance(1)
    assert verdicts(sweep(disk, trash_for=BRIEF)) == {"ben/plain": ("kept", "pinned")}
    clock.advance(90 * DAY)
    assert verdicts(sweep(disk, trash_for=BRIEF)) == {"ben/plain": EMPTIED}


@pytest.mark.parametrize(
    "marker", ["ana/run/.reaper-keep", "ana/.reaper-keep", "ana/.reaper-pause", "ana/" + MANIFEST]
)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_marker_holds_from_when_it_was_written_however_old_the_run(disk, homes, marker, layout):
    disk.put("ana/run/0", age=900 * DAY)
    disk.put(marker, manifest(), age=80 * DAY)
    give(homes[0], ANA)
    assert verdicts(sweep(disk, layout=layout, **in_days(9)))["ana/run"][0] == "kept"
    assert verdicts(sweep(disk, layout=layout, **in_days(11)))["ana/run"][0] == "would_delete"


@pytest.mark.parametrize("evasion", ["pause above the run", "hidden name"])
def test_deletion_that_was_cut_off_is_finished(disk, homes, evasion):
    plant(evasion, homes[0], age=900 * DAY)
    homes[1].rename(disk.path.parent / "away")
    cut_off(disk, layout=TEMPLATE, max_hold="90d")
    assert list(homes[0].glob(".reaper-gone.*"))
    report = sweep_later(disk, layout=TEMPLATE, max_hold="90d")
    assert report.ok and not list(homes[0].glob(".reaper-[gx]*"))


def test_recognising_layout_takes_no_hidden_name_and_does_not_fail(disk, homes):
    run = plant("forged remains", homes[0], age=900 * DAY)
    report = sweep(disk, layout="auto")
    assert report.ok and verdicts(report) == {"ben/plain": GOES} and run.exists()


def test_on_a_bucket_only_markers_in_the_root_hold_for_ever(sim):
    old = run_files("a/pinned") | run_files("b/paused") | run_files("c/broken")
    old |= {"a/pinned/.reaper-keep": b"", "b/.reaper-pause": b"", f"c/broken/{MANIFEST}": b"{"}
    old |= {"a/.reaper-x/0": b"x", "d/.reaper-keep/0": b"x", f"d/.reaper-gone.{HASH}/0": b"x"}
    sim.put_many(old | {".reaper-x/0": b"the administrator's"}, age=99 * DAY)
    sim.put_many(run_files("b/recent"), age=40 * DAY)
    sim.put(".reaper-keep", b"", age=999 * DAY)
    assert not sweep(sim).totals.size("deleted").runs
    sim.remove(".reaper-keep")
    report = sweep(sim)
    assert report.ok and report.totals.size("deleted").runs == 6
    left = {key for key in sim.keys() if not key.startswith(".reaper-policy")}  # noqa: SIM118
    assert left == {".reaper-x/0", "b/.reaper-pause", *run_files("b/recent")}


def test_restore_on_a_bucket_holds_a_run_that_is_overdue(sim):
    sim.put_many(run_files("a/run"), age=999 * DAY)
    sim.put("a/run/.reaper-keep.reaper-restore-1", b"", age=DAY)
    assert verdicts(sweep(sim)) == {"a/run": ("kept", "pinned")}


def test_notice_of_a_hidden_name_can_be_read_back():
    notice = Notice("n", "checking", (NoticeEntry("a/run"), NoticeEntry("a/.reaper-x")))
    assert Notice.parse("n", notice.encode()) == notice
    with pytest.raises(ValueError, match="cannot be a run"):
        Notice.parse("n", Notice("n", "checking", (NoticeEntry(".reaper-trash"),)).encode())
