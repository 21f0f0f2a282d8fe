"""`reaper sweep --emergency`."""

import os
import re
import shutil

import pytest

from reaper.sweep.scope import Scope
from tests.cli.test_command import on_terminal
from tests.support.runs import audit_records, run_files, sweep_site, verdicts
from tests.support.trash import old_versions, with_trash
from tests.warnings.warning_helpers import WAITS, fill_small_disk, needs_root, sweep

NOW = Scope(emergency=True)
EVICTED, EMPTIED = ("deleted", "over_budget"), ("deleted", "emptied")
RULES = [{"older_than": "9d", "evict_after": "2d"}]
versioned = pytest.fixture(params=["minio"])(with_trash)


def gone(report):
    return {path: fate for path, fate in verdicts(report).items() if fate[0] != "kept"}


def keys(low):
    return {"rules": RULES, "trash_for": "7d", "budget": {"high": "90%", "low": low}}


@pytest.fixture
def full(small_disk):
    """r10 and then r9 are in the trash, and still fill the disk."""
    fill_small_disk(small_disk)
    for age in "10d", "9d":
        sweep_site(small_disk, age, trash_for="7d")
    return small_disk


def test_the_trash_goes_first_and_only_as_far_as_needed(full, mail):
    assert gone(sweep(full, mail, scope=NOW, **keys("88%"))) == {"r10": EMPTIED}
    assert "emptied 1 run" in mail.take()["ana@example.org"]
    report = sweep(full, mail, scope=NOW, **keys("10%"))
    assert not gone(report) and "no emergency" in str(report.notes)


def test_a_full_disk_gets_down_to_low_and_loses_nothing_protected(
    full, mail, hook, cli, configure, state_home
):
    full.put("r7/.reaper-keep", b"")
    with pytest.raises(OSError, match="No space"):
        (full.path / "filler").write_bytes(b"x" * 2**20)
    config = configure(full, notify=[mail.url, hook.url], warn_before="3d", **keys("60%"))
    assert "--emergency" in cli("sweep", "-c", config).out
    mail.take()
    hook.take()
    before = len(audit_records(state_home))

    def fates(*flags):
        runs = cli("sweep", "-c", config, "--emergency", "--json", *flags).json["runs"]
        return {run["path"]: run["reason"] for run in runs if run["outcome"] != "kept"}

    expected = {"r10": "emptied", "r9": "emptied"} | dict.fromkeys(
        ["r8", "r6", "r5"], "over_budget"
    )
    assert fates("--dry-run") == expected and not mail.take()
    assert fates() == expected
    assert 0.5 < shutil.disk_usage(full.url).used / 2**20 <= 0.6
    assert not list(full.path.glob(".reaper-trash.*"))
    assert all(record["emergency"] for record in audit_records(state_home)[before:])
    for text in mail.take()["ana@example.org"], *hook.take():
        assert "deleted 3 runs" in text and "emptied 2 runs" in text and "cannot be rest" in text


def test_it_says_where_the_root_stands_and_does_not_advise_itself(full, cli, configure):
    sweep = "sweep", "-c", configure(full, **keys("60%")), "--emergency"
    text = cli(*sweep, "--dry-run").out
    assert "goes in a real sweep" in text and "--emergency" not in text
    assert len(set(re.findall(r"\d{4}-\d\d-\d\d", text))) == 1  # all of it at once
    assert re.search(r"within its budget: at 5[\d.]+%", cli(*sweep).out)


def test_evict_after_holds_and_the_sweep_says_that_it_fell_short(full, mail):
    report = sweep(full, mail, scope=NOW, **keys("1%") | {"budget": {"high": "1%"}})
    assert (
        set(verdicts(report)) - set(gone(report)) == {"r1"} and "stays in use" in report.problems[0]
    )


def test_a_pinned_trash_is_passed_over(disk, put):
    put(disk, "ana/trashed", 30)
    sweep_site(disk, "9d", trash_for="7d")
    disk.put("ana/.reaper-keep", b"")
    put(disk, "ben/older", 4)
    put(disk, "ben/newer", 3)
    budget = {"high": "9 objects"}
    report = sweep_site(disk, scope=NOW, rules=RULES, trash_for="7d", budget=budget)
    assert gone(report) == {"ben/older": EVICTED, "ben/newer": EVICTED}


def test_expired_runs_go_first_and_the_others_keep_their_time(disk, put, mail):
    put(disk, "evictable", 8, owner="ana")
    put(disk, "failed-1", 4, owner="ana", state="failed")
    put(disk, "failed-2", 3, owner="ana", state="failed")
    rules = [{"match": {"state": "failed"}, "older_than": "1d"}, {"evict_after": "1d"}]
    found = verdicts(sweep(disk, mail, scope=NOW, rules=rules, budget={"high": "12 objects"}))
    assert (found["failed-1"], found["failed-2"]) == (("deleted", "expired"), WAITS)
    found = verdicts(sweep_site(disk, "1d", scope=NOW, budget={"high": "12 objects"}))
    assert found == {"failed-2": WAITS, "evictable": ("kept", "deferred")}


def test_a_run_stays_while_a_run_that_is_not_taken_links_to_it(disk, put):
    put(disk, "target", 12)
    put(disk, "linker", 10)
    (link := disk.path / "linker/input").symlink_to(disk.path / "target/array-001")
    disk_time = (1e9, (disk.path / "linker/array-001/zarr.json").stat().st_mtime)
    os.utime(link, disk_time, follow_symlinks=False)
    report = sweep_site(disk, "9d", scope=NOW, budget={"high": "10 objects"})
    assert verdicts(report)["target"] == ("kept", "deferred") and link.exists()


def test_on_a_bucket_the_versions_go_too(versioned):
    versioned.put_many(run_files("trashed"))
    sweep_site(versioned, trash_for="7d")
    versioned.put_many(run_files("run"))
    report = sweep_site(versioned, scope=NOW, trash_for="7d", budget={"high": "1 objects"})
    assert report.ok and gone(report) == {"trashed": EMPTIED, "run": ("deleted", "expired")}
    assert not old_versions(versioned)


@pytest.mark.parametrize("answer", [b"n\n", b"y\n"])
def test_it_asks_on_a_terminal(disk, put, configure, answer):
    put(disk, "old", 30)
    config = configure(disk, budget={"high": "1 objects"}, trash_for="7d")
    shown = on_terminal("sweep", "-c", config, "--emergency", typed=answer)
    assert "no wait and no trash" in shown and bool(disk.keys()) == (answer == b"n\n")


@needs_root
def test_no_run_goes_in_place_of_a_trash_that_only_another_user_may_empty(full, cli, configure):
    for record in (full.path / ".reaper-trash").iterdir():
        os.chown(record, 987, 987)
    before = full.snapshot()
    result = cli("sweep", "-c", configure(full, **keys("50%")), "--emergency")
    assert (result.code, full.snapshot()) == (2, before) and "as the user who sweeps" in result.err


def test_it_needs_a_budget_of_the_whole_root(disk, put, cli, configure):
    put(disk, "old", 30, owner="ana")
    config = configure(disk, budget={"high": "1 objects", "per": "owner"})
    result = cli("sweep", "-c", config, "--emergency")
    assert result.code == 2 and "needs a budget" in result.err and (disk.path / "old").exists()
