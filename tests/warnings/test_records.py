"""Who heeds a warning, who can read it, when it ends, and where it is kept."""

import json
import os

import pytest

from tests.support.runs import DAY, sweep_site, verdicts
from tests.warnings.warning_helpers import (
    GOES,
    WAITS,
    WARNED,
    YOUNG,
    let_pass,
    needs_root,
    records,
    sweep,
)


@pytest.mark.parametrize("site", ["disk", "sim"], indirect=True)
def test_a_sweep_without_warn_before_keeps_the_word_of_a_message(site, put, mail):
    put(site, "old", 9, owner="ana")
    sweep(site, mail)
    put(site, "never-warned", 9, owner="ana")
    assert verdicts(sweep_site(site, "7d")) == {"old": WAITS, "never-warned": GOES}
    site.put("old/.reaper-keep", b"")
    sweep_site(site, "7d")
    site.remove("old/.reaper-keep")
    site.put("old/more", age=8 * DAY)
    assert verdicts(sweep_site(site, "7d")) == {"old": WAITS}
    let_pass(site, 3.1)
    assert verdicts(sweep_site(site, "7d")) == {"old": GOES} and not list(site.keys())


@pytest.mark.parametrize(
    ("now", "days", "outcome"),
    [
        ({"trash_for": "7d"}, 3, "trashed"),
        ({"trash_for": "2d"}, 8, "trashed"),
        ({}, 10, "deleted"),
        ({"warn_before": None}, 10, "deleted"),
    ],
)
def test_a_run_can_be_had_as_long_as_a_message_promised(disk, put, mail, clock, now, days, outcome):
    put(disk, "old", 9, owner="ana")
    sweep(disk, mail, trash_for="7d")
    assert "stays in the trash for 7d" in mail.take()["ana@example.org"]
    clock.advance((days - 0.1) * DAY)
    assert verdicts(sweep(disk, mail, **now)) == {"old": WAITS}
    clock.advance(0.2 * DAY)
    assert verdicts(sweep(disk, mail, **now)) == {"old": (outcome, "expired")}


def test_the_promised_trash_binds_the_sweep_of_a_wider_root(disk, put, mail, clock):
    put(disk, "a/old", 9, owner="ana")
    sweep(disk, mail, url=f"{disk.url}/a", trash_for="7d")
    clock.advance(9.9 * DAY)
    assert verdicts(sweep_site(disk, "7d", layout="**")) == {"a/old": WAITS}
    clock.advance(0.2 * DAY)
    assert verdicts(sweep_site(disk, "7d", layout="**")) == {"a/old": GOES}


@pytest.mark.parametrize(
    ("layout", "path"),
    [("{context_id}", "ana"), ("{user}/{context_id}/{compute_id}", "ana/r/part")],
)
def test_a_date_holds_under_another_layout(disk, put, mail, layout, path):
    disk.put("ana/r/part/data", age=9 * DAY)
    for folder in "ana/r/part", "ana/r", "ana":
        os.utime(disk.path / folder, (1e9, 1e9))
    sweep(disk, mail, layout="{user}/{compute_id}", owner_from="label:user")
    for _ in range(2):
        assert verdicts(sweep_site(disk, "7d", layout=layout)) == {path: WAITS}


@pytest.mark.parametrize("site", ["disk", "sim"], indirect=True)
@pytest.mark.parametrize(
    ("warns", "sweeps", "layout"),
    [
        ("/a", "", "**"),
        ("/a", "", "auto"),
        ("/a", "", "{user}/{context_id}/{compute_id}"),
        ("", "/a", "auto"),
        ("/a", "/a/ana", "{compute_id}"),
    ],
)
def test_a_date_holds_under_a_wider_or_narrower_root(site, put, mail, warns, sweeps, layout):
    path = "a/ana/old" if layout != "auto" else "a/old"
    put(site, path, 9, owner="ana")
    sweep(site, mail, url=site.url + warns, layout="**")
    other = {"url": site.url + sweeps, "layout": layout}
    assert list(verdicts(sweep_site(site, "7d", **other)).values()) == [WAITS]
    let_pass(site, 3.1)
    assert list(verdicts(sweep_site(site, "7d", **other)).values()) == [GOES]


def test_a_record_that_cannot_be_used_may_have_promised_time(disk, put):
    put(disk, "old", 9)
    disk.put(WARNED + "sent-1.json", b"{")
    report = sweep_site(disk, "7d")
    assert verdicts(report) == {"old": ("kept", "unreadable")} and "Remove it" in report.problems[0]


@needs_root
def test_another_users_warning_makes_a_run_wait(disk, put, mail):
    put(disk, "old", 9, owner="ana")
    sweep(disk, mail)
    os.chown(disk.path / records(disk, "sent-")[0], 12345, 12345)
    assert verdicts(sweep_site(disk, "7d")) == {"old": WAITS}


@pytest.mark.parametrize("has_unnamed_files", [True, False])
def test_a_sweeper_whose_uid_the_server_maps(disk, put, mail, monkeypatch, has_unnamed_files):
    put(disk, "old", 9, owner="ana")
    monkeypatch.setattr(os, "geteuid", lambda stored=os.geteuid(): stored + 1)  # noqa: B008
    if not has_unnamed_files:  # as on NFS
        monkeypatch.delattr(os, "O_TMPFILE")
    for _ in range(2):
        report = sweep(disk, mail)
        assert report.ok and verdicts(report) == {"old": WAITS}
    let_pass(disk, 4)
    assert verdicts(sweep(disk, mail)) == {"old": GOES} and len(mail.take()) == 1


def test_no_file_that_others_can_read_names_a_run(disk, put, mail, hook):
    def public():
        files = (path for path in disk.path.rglob("*") if path.is_file())
        return b"".join(path.read_bytes() for path in files if path.stat().st_mode & 0o044)

    for name in "secret-1", "secret-2":  # the second is news that waits for tomorrow
        put(disk, name, 9, owner="ana")
        sweep(disk, mail, hook)
        assert b"secret" not in public()
    for key in records(disk):  # as earlier releases wrote them
        (disk.path / key).chmod(0o644)
    assert set(verdicts(sweep(disk, mail, hook)).values()) == {WAITS}
    assert b"secret" not in public()


BUDGET = {"rules": [{"evict_after": "1d"}], "budget": {"high": "14 objects", "low": "5 objects"}}


def fill(site, put):
    for days in 2, 3, 4:
        put(site, f"r{days}", days, owner="ana")  # five objects each


def remove(site, *runs):
    for key in [key for key in site.keys() if key.startswith(runs)]:  # noqa: SIM118
        site.remove(key)


@pytest.mark.parametrize("relief", [("r2", "r3"), ("r2",)])
def test_a_budgets_warning_ends_with_the_pressure(sim, put, mail, relief):
    fill(sim, put)
    assert verdicts(sweep(sim, mail, **BUDGET))["r4"] == WAITS
    assert "The reason: space is over budget." in mail.take()["ana@example.org"]
    remove(sim, *relief)
    let_pass(sim, 4 * (len(relief) == 1))  # above `low`, the warning lasts until its date
    assert verdicts(sweep(sim, mail, **BUDGET))["r4"] == YOUNG
    let_pass(sim, 30)
    for name in relief:
        put(sim, name, 2, owner="ana")
    assert verdicts(sweep(sim, mail, **BUDGET))["r4"] == WAITS
    assert "/r4\n" in mail.take()["ana@example.org"]


def test_a_level_that_wavers_does_not_start_the_wait_anew(sim, put, mail):
    fill(sim, put)
    sweep(sim, mail, **BUDGET)
    remove(sim, "r2")
    assert verdicts(sweep(sim, mail, **BUDGET))["r4"] == YOUNG
    put(sim, "r2", 2, owner="ana")
    let_pass(sim, 4)
    assert verdicts(sweep(sim, mail, **BUDGET))["r4"] == ("deleted", "over_budget")
    assert len(mail.take()) == 1


def test_a_milder_rule_ends_a_warning(sim, put, mail):
    put(sim, "old", 9, owner="ana")
    sweep(sim, mail)
    sweep(sim, mail, rules=[{"older_than": "90d"}])
    let_pass(sim, 30)
    assert verdicts(sweep(sim, mail)) == {"old": WAITS} and len(mail.mails) == 2


@pytest.mark.parametrize("lacks", ["bytes", "inodes"])
def test_owners_are_warned_on_a_full_disk(small_disk, put, mail, hook, clock, lacks, state_home):
    disk = small_disk
    put(disk, "old", 9, owner="ana")
    put(disk, "pinned", 9, owner="ana")
    with pytest.raises(OSError, match="No space"):
        for number in range(2000):
            (disk.path / f"filler-{number}").write_bytes(b"x" * 2**16 * (lacks == "bytes"))
    for _ in range(2):
        report = sweep(disk, mail, hook)
        assert report.ok and set(verdicts(report).values()) == {WAITS}
    assert len(mail.take()) == len(hook.take()) == 1
    (disk.path / "filler-0").rename(pin := disk.path / "pinned" / ".reaper-keep")
    sweep(disk, mail, hook)
    pin.rename(disk.path / "filler-0")
    os.utime(disk.path / "pinned", (1e9, 1e9))
    clock.advance(3.1 * DAY)
    assert verdicts(sweep(disk, mail, hook)) == {"old": GOES, "pinned": WAITS}
    clock.advance(3.1 * DAY)
    assert verdicts(sweep(disk, mail, hook)) == {"pinned": GOES}
    assert not list(state_home.rglob("sent-*"))


def test_the_news_of_an_earlier_release_is_still_told(disk, hook):
    news = {"deleted": [2, 30, [[20, "ctx/run-1", "ana", 0], [10, "ctx/run-2", "", 0]]]}
    disk.put(WARNED + "digest.json", json.dumps({"format": 1, "news": news, "told": {}}))
    assert sweep_site(disk, notify=[hook.url]).ok
    assert "deleted 2 runs (30 B)" in hook.take()[0]
