"""A message gives three days, and then seven in the trash. No other sweep cuts that short."""

import errno
import os
import tempfile
import time
from pathlib import Path

import pytest

from reaper import api
from tests.support.accounts import Accounts
from tests.support.runs import DAY, root_table, run_files, sweep_site, verdicts
from tests.support.sites import DiskSite
from tests.warnings.warning_helpers import GOES, UNWARNED, WAITS, WARNED, needs_root, records, sweep


def has(site, run):
    return any(key.startswith(run + "/") for key in site.keys())  # noqa: SIM118


@needs_root
@pytest.mark.parametrize(("max_hold", "on_day_2"), [(None, UNWARNED), ("30d", GOES)])
def test_by_another_user_who_warns_too(disk, put, mail, clock, max_hold, on_day_2):
    """Under `max_hold`, an ordinary user could forge such a record to keep a run for ever."""
    put(disk, "old", 9, owner="ana")
    sweep(disk, mail, trash_for="7d")
    for key in records(disk):
        os.chown(disk.path / key, 12345, 12345)
    own = {"warn_before": "1d", "max_hold": max_hold}
    sweep(disk, mail, **own)
    clock.advance(2 * DAY)
    assert verdicts(sweep(disk, mail, **own)) == {"old": on_day_2}
    for _ in range(2):
        clock.advance(8.1 * DAY)
        sweep(disk, mail, **own)
    assert not has(disk, "old")


RUN = "g/c/compute-20260101T000000"


@pytest.fixture
def people():
    with tempfile.TemporaryDirectory() as folder:
        yield Accounts(folder, ["ana", "ben"])


def warned_by_root(people, hook, owner):
    """A tree in which anyone may delete. Root has warned of its one run, from the root `g`."""
    (top := people.folder / "top").mkdir()
    site = DiskSite(top)
    site.put_many(run_files(RUN, state=None), age=9 * DAY)
    for path in top, *top.rglob("*"):
        os.chown(path, people.uids[owner], -1)
        path.chmod(0o777)
    report = sweep(site, hook.url.replace("{owner}", "admin"), url=f"{site.url}/g")
    assert set(verdicts(report).values()) == {WAITS}, report.problems
    return site


def sweep_as_ben(people, site, root, layout):
    flags = "--layout", layout, "--older-than", "7d", "--age-from", "mtime", "--yes"
    return people.run("ben", "sweep", site.url + root, *flags, "--audit-log", site.path / "../log")


@pytest.mark.parametrize("owner", ["ana", "ben"])
@pytest.mark.parametrize(("root", "layout"), [("/g/c", "{job}"), ("", "**"), ("/g", "{job}")])
def test_by_a_colleague_who_may_not_read_the_records(people, hook, root, layout, owner):
    site = warned_by_root(people, hook, owner)
    assert sweep_as_ben(people, site, root, layout).code == 0
    assert has(site, RUN) == (owner == "ana")


@pytest.mark.parametrize(("root", "layout"), [("/g/c", "{job}"), ("", "**"), ("/g", "auto")])
def test_the_name_of_a_record_gives_its_date(people, hook, root, layout):
    site = warned_by_root(people, hook, "ana")
    (site.path / "g/.reaper-policy.warned.json").unlink()  # as if the sweep had been killed
    assert sweep_as_ben(people, site, root, layout).code == 0 and has(site, RUN)
    [record] = (site.path / "g" / WARNED).glob("sent-*")
    record = record.rename(record.with_name("sent-without-a-date.json"))
    assert sweep_as_ben(people, site, root, layout).code == 1 and has(site, RUN)
    record.rename(record.with_name(f"sent-1.until-{int(time.time()) - 1}.json"))
    assert sweep_as_ben(people, site, root, layout).code == 0 and not has(site, RUN)


@needs_root
@pytest.mark.parametrize("make", [os.mkfifo, lambda path: path.symlink_to("nowhere")])
def test_a_users_odd_file_among_the_records_holds_nothing_up(disk, put, mail, clock, make):
    put(disk, "old", 9, owner="ana")
    sweep(disk, mail)
    make(odd := disk.path / WARNED / "sent-x.json")
    os.lchown(odd, 12345, 12345)
    clock.advance(3.1 * DAY)
    assert verdicts(sweep(disk, mail)) == {"old": GOES}


@pytest.mark.parametrize("layout", ["**", "{user}/{context_id}/{compute_id}", "{user}/{x}/{job}"])
def test_by_an_earlier_plan_for_a_wider_root(disk, put, mail, clock, layout):
    put(disk, "a/c/old", 9, owner="ana")
    plan = api.plan(config={"roots": [root_table(disk, "7d", layout=layout)]})
    sweep(disk, mail, url=f"{disk.url}/a", trash_for="7d")
    clock.advance(9.9 * DAY)
    api.apply(plan)
    assert has(disk, "a/c/old")
    clock.advance(0.2 * DAY)
    api.apply(plan)
    assert not has(disk, "a/c/old")


def test_of_a_root_for_which_the_warned_root_is_one_run(disk, mail, clock):
    disk.put("a/old/data", age=9 * DAY)
    sweep(disk, mail, url=f"{disk.url}/a", layout="{job}", trash_for="7d")
    clock.advance(7.5 * DAY)
    report = sweep_site(disk, "7d", layout="{job}")
    assert verdicts(report) == {"a": ("kept", "unreadable")} and "promised" in report.troubles()[0]


@pytest.mark.parametrize("mode", [0o711, 0o1733])
def test_by_a_colleague_who_may_not_list_the_warned_root(people, hook, mode):
    site = warned_by_root(people, hook, "ana")
    os.chown(site.path / "g", 0, 0)
    (site.path / "g").chmod(mode)
    assert sweep_as_ben(people, site, "/g/c", "{job}").code == 0 and has(site, RUN)
    refused = sweep_as_ben(people, site, "/g", "auto")
    assert refused.code == 1 and "Permission denied" in refused.err


@pytest.mark.parametrize(("root", "layout"), [("/g", "{job}"), ("", "{x}/{job}"), ("/g", "auto")])
def test_by_a_colleague_whose_directory_holds_the_data(people, hook, root, layout):
    site = warned_by_root(people, hook, "ana")
    for folder in "g/c", RUN:
        os.chown(site.path / folder, people.uids["ben"], -1)
    assert sweep_as_ben(people, site, root, layout).code == 0 and has(site, RUN)


@pytest.mark.parametrize("damaged", ["sent-", "ended-"])
@pytest.mark.parametrize(("root", "layout"), [("/a/c", "{job}"), ("", "**")])
def test_of_another_root_when_a_record_is_damaged(disk, put, mail, clock, root, layout, damaged):
    put(disk, "a/c/old", 9, owner="ana")
    sweep(disk, mail, url=f"{disk.url}/a")
    disk.put(records(disk, damaged)[0] if damaged == "sent-" else f"a/{WARNED}ended-1.json", b"")
    clock.advance(2.9 * DAY)
    sweep_site(disk, "7d", url=disk.url + root, layout=layout)
    assert has(disk, "a/c/old")
    clock.advance(0.2 * DAY)
    sweep_site(disk, "7d", url=disk.url + root, layout=layout)
    assert not has(disk, "a/c/old")


def test_of_a_wider_root_after_the_disk_was_full(small_disk, put, mail, clock):
    disk, url = small_disk, f"{small_disk.url}/a"
    put(disk, "a/c/old", 9, owner="ana")
    with pytest.raises(OSError, match="No space"):
        for number in range(10_000):
            (disk.path / f"filler-{number}").write_bytes(b"x" * 65536)
    assert verdicts(sweep(disk, mail, url=url)) == {"c/old": WAITS} and not records(disk, "sent-")
    for filler in disk.path.glob("filler-*"):
        filler.unlink()
    room_came = time.time()
    sweep(disk, mail, url=url)
    [copy] = ((disk.path / key).stat() for key in records(disk, "sent-"))
    assert copy.st_mtime < room_came and not copy.st_mode & 0o077
    clock.advance(2.9 * DAY)
    sweep_site(disk, "7d", layout="**")
    assert has(disk, "a/c/old")
    clock.advance(0.2 * DAY)
    assert verdicts(sweep(disk, mail, url=url)) == {"c/old": GOES}
    assert not records(disk, "sent-")


def test_a_message_does_not_round_the_time_in_the_trash_up(disk, put, mail):
    put(disk, "old", 9, owner="ana")
    sweep(disk, mail, trash_for="47h")
    assert "stays in the trash for 47h" in mail.take()["ana@example.org"]


def test_of_a_narrower_root_when_the_records_cannot_be_read(disk, put, mail, monkeypatch):
    put(disk, "c/old", 9, owner="ana")
    sweep(disk, mail)
    really_open = os.open

    def failing(path, *more, **options):
        if str(path).startswith("sent-"):
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        return really_open(path, *more, **options)

    monkeypatch.setattr(os, "open", failing)
    report = sweep_site(disk, "7d", url=f"{disk.url}/c", layout="{job}")
    assert verdicts(report) == {"old": ("kept", "unreadable")}


@pytest.mark.parametrize("make", [Path.touch, os.mkfifo, lambda path: path.symlink_to("c")])
def test_a_users_file_in_place_of_the_records_above_holds_nothing_up(disk, put, make):
    put(disk, "c/old", 9, owner="ana")
    make(disk.path / WARNED)
    assert verdicts(sweep_site(disk, "7d", url=f"{disk.url}/c", layout="{job}")) == {"old": GOES}


def test_after_a_sweep_with_a_trash_that_does_not_see_the_run(disk, put, mail, clock):
    put(disk, "c/old", 9, owner="ana")
    sweep(disk, mail, trash_for="7d")
    clock.advance(3.1 * DAY)
    sweep_site(disk, "90d", layout="{job}", trash_for="7d")
    sweep_site(disk, "7d")
    assert has(disk, "c/old")
    clock.advance(7 * DAY)
    sweep_site(disk, "7d")
    assert not has(disk, "c/old")
