"""Promise 7, with a real mail server and a real webhook."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from reaper.config.loading import load_config
from reaper.layouts.shards import Shard
from reaper.model.verdicts import Terms
from reaper.stores import open_store
from reaper.sweep.scope import Scope
from reaper.util.units import parse_time
from reaper.warnings import delivery
from reaper.warnings.known import KnownWarnings
from tests.support.daemons import Daemon
from tests.support.runs import DAY, audit_records, root_table, run_files, sweep_site, verdicts
from tests.warnings.warning_helpers import (
    GOES,
    UNWARNED,
    WAITS,
    WARNED,
    YOUNG,
    let_pass,
    records,
    sweep,
)

OWN = (WARNED, ".reaper-policy.warned.json")


@pytest.mark.parametrize("site", ["disk", "sim", "fakegcs"], indirect=True)
def test_a_run_goes_only_after_its_owner_has_had_the_time(site, put, mail, state_home):
    put(site, "old", 9, owner="ana")
    put(site, "soon", 5, owner="ana")
    put(site, "young", 1, owner="ana")
    put(site, "bens", 9, owner="ben")
    before = site.snapshot()
    waiting = {"old": WAITS, "bens": WAITS, "soon": YOUNG, "young": YOUNG}

    report = sweep(site, mail)
    assert not report.troubles() and verdicts(report) == waiting
    assert report.notes == ["Warned of 3 runs, in 2 messages."]
    assert {k: v for k, v in site.snapshot().items() if not k.startswith(OWN)} == before
    texts = mail.take()
    assert texts.keys() == {"ana@example.org", "ben@example.org"}
    named = [n for n in waiting if f"{site.url}/{n}\n" in texts["ana@example.org"]]
    assert named == ["old", "soon"]
    assert f"reaper pin {site.url}/bens --for 30d" in texts["ben@example.org"]
    logged = {(r["event"], r["path"], r["outcome"]) for r in audit_records(state_home)}
    assert logged == {("warning", path, "warned") for path in ("old", "soon", "bens")}

    let_pass(site, 2.9)
    assert verdicts(sweep(site, mail)) == waiting
    let_pass(site, 3.1)
    assert verdicts(sweep(site, mail)) == waiting | {"old": GOES, "bens": GOES}
    assert not mail.take()
    assert len(records(site, "sent-")) == 1
    for key in run_files("soon"):
        site.remove(key)
    assert sweep(site, mail).ok and not any(key.startswith(OWN) for key in site.snapshot())


def test_a_wait_on_a_real_server(minio, mail, clock):
    minio.put_many(run_files("old", owner="ana"))
    keys = {"warn_before": "1m", "notify": [mail.url]}
    assert verdicts(sweep_site(minio, **keys)) == {"old": WAITS}
    clock.advance(62)
    assert verdicts(sweep_site(minio, **keys)) == {"old": GOES}
    assert len(mail.take()) == 1 and not minio.keys()


def test_a_dry_run_and_a_forecast_send_and_record_nothing(disk, put, mail):
    put(disk, "old", 9, owner="ana")
    before = disk.snapshot()
    report = sweep(disk, mail, dry_run=True)
    assert report.ok and verdicts(report) == {"old": UNWARNED}
    assert "would now warn of 1 run, in 1 message" in report.notes[0]
    for days, expected in (2, UNWARNED), (4, ("would_delete", "expired")):
        scope = Scope(as_of=time.time() + days * DAY)
        assert verdicts(sweep(disk, mail, scope=scope)) == {"old": expected}
    assert disk.snapshot() == before and not mail.take()


@pytest.mark.parametrize("answer", ["write", "pin", "pin at the last moment", "new owner"])
def test_what_voids_a_warning(sim, put, mail, answer):
    put(sim, "old", 9, owner="ana", labels={"user": "ben"})
    sweep(sim, mail)
    let_pass(sim, 4)
    mail.take()

    def pin():
        sim.put("old/.reaper-keep", b"")

    if answer == "write":
        sim.put("old/more", age=8 * DAY)
    elif answer.startswith("pin"):
        report = sweep(sim, mail, meanwhile=pin() if answer == "pin" else pin)
        assert verdicts(report) == {"old": ("kept", "pinned")}
        sim.remove("old/.reaper-keep")
    keys = {"owner_from": "label:user"} if answer == "new owner" else {}
    assert verdicts(sweep(sim, mail, **keys)) == {"old": WAITS}
    assert list(mail.take()) == ["ben@example.org" if keys else "ana@example.org"]


def test_a_shorter_warn_before_does_not_break_the_word_of_a_message(disk, put, mail):
    put(disk, "old", 9, owner="ana")
    sweep(disk, mail)
    let_pass(disk, 2)
    assert verdicts(sweep(disk, mail, warn_before="1d")) == {"old": WAITS}


def test_a_run_that_keep_last_spares_is_not_warned_of(disk, put, mail):
    put(disk, "older", 6, owner="ana")
    put(disk, "latest", 5, owner="ana")
    sweep(disk, mail, rules=[{"older_than": "7d", "keep_last": 1}])
    (text,) = mail.take().values()
    assert "/older" in text and "/latest" not in text


def test_a_large_run_that_is_soon_due_is_listed_whole_and_warned_of(sim, put, mail):
    put(sim, "large", 5, owner="ana", chunks=2500)
    sweep(sim, mail)
    assert "12.6 kB" in mail.take()["ana@example.org"]


def test_waiting_runs_take_no_room_under_the_cap(disk, put, mail):
    put(disk, "first", 9, owner="ana")
    sweep(disk, mail)
    let_pass(disk, 4)
    put(disk, "older", 20, owner="ana")
    put(disk, "oldest", 30, owner="ana")
    report = sweep(disk, mail, max_per_sweep={"runs": 1})
    assert verdicts(report) == {"first": GOES, "older": WAITS, "oldest": WAITS}


def test_a_budget_waits_for_the_runs_that_it_chose(sim, put, mail):
    for days in 2, 3, 4:
        put(sim, f"r{days}", days, owner="ana")
    keys = {"rules": [{"evict_after": "1d"}], "budget": {"high": "12 objects"}}
    for _ in range(2):
        report = sweep(sim, mail, **keys)
        assert report.ok and verdicts(report) == {"r2": YOUNG, "r3": YOUNG, "r4": WAITS}
    assert len(mail.take()) == 1
    let_pass(sim, 4)
    assert verdicts(sweep(sim, mail, **keys))["r4"] == ("deleted", "over_budget")


def test_shards_leave_each_others_warnings_alone(disk, put, hook):
    for number in range(8):
        put(disk, f"r{number}", 9, owner="ana")
    for _ in range(2):
        for index in range(2):
            assert sweep(disk, hook, scope=Scope(shard=Shard(index, 2))).ok
    assert len(hook.take()) == 2
    let_pass(disk, 4)
    assert set(verdicts(sweep(disk, hook)).values()) == {GOES}


def test_a_refused_address_keeps_its_runs_and_no_others(disk, put, mail, hook):
    put(disk, "anas", 9, owner="ana")
    put(disk, "bens", 9, owner="ben")
    mail.refusals = {"ana@example.org": "451 4.3.0 try again later"}
    report = sweep(disk, mail, hook)
    assert verdicts(report) == {"anas": UNWARNED, "bens": WAITS}
    assert "notify[0] (mailto) did not take 1 of its messages (to ana" in report.problems[0]
    let_pass(disk, 4)
    mail.refusals = {}
    assert verdicts(sweep(disk, mail, hook)) == {"anas": WAITS, "bens": GOES}


def test_a_mail_server_that_hangs_is_given_up_on(disk, put, monkeypatch):
    for owner in "abcde":
        put(disk, owner, 9, owner=owner)
    monkeypatch.setattr(delivery, "PATIENCE", 1.0)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"mailto://127.0.0.1:{silent.getsockname()[1]}?from=r@example.org&to={{owner}}@a.org"
        report = sweep(disk, url)
        silent.accept()[0].close()
        silent.setblocking(False)
        with pytest.raises(BlockingIOError):
            silent.accept()
    assert set(verdicts(report).values()) == {UNWARNED} and not records(disk, "sent-")
    assert "did not take 5 of its messages (to a: no answer within 1 s)" in report.problems[0]


@pytest.mark.parametrize(
    "owner", [None, "ana,eve@evil.org", "ana&bcc=eve@evil.org", "eve@evil.org", "a\nBcc: e", ".."]
)
def test_the_root_url_stands_in_for_an_owner_that_is_no_plain_name(sim, put, mail, hook, owner):
    put(sim, "old", 9, **{"owner": owner} if owner else {})
    report = sweep(sim, mail)
    assert verdicts(report) == {"old": UNWARNED} and "without {owner}" in report.problems[0]
    assert verdicts(sweep(sim, mail, hook)) == {"old": WAITS}
    (text,) = hook.take()
    assert f"reaper pin {sim.url}/old " in text and not mail.mails


@pytest.mark.parametrize("content", [b"", b"[]", b'{"runs": [1]}', b'{"format": 2}', b"\xff" * 9])
def test_an_unreadable_record_is_no_warning(disk, put, mail, content):
    put(disk, "old", 9, owner="ana")
    sweep(disk, mail)
    (key,) = records(disk)
    disk.put(key, content, age=4 * DAY)
    mail.take()
    report = sweep(disk, mail)
    assert verdicts(report) == {"old": WAITS} and len(mail.take()) == 1
    assert key in report.problems[0] and "Remove it" in report.problems[0]


def test_an_unreadable_end_may_have_ended_any_earlier_warning(disk, put, mail):
    put(disk, "old", 9, owner="ana")
    sweep(disk, mail)
    let_pass(disk, 4)
    disk.put(WARNED + "ended-1.json", b"{", age=DAY)
    assert verdicts(sweep(disk, mail)) == {"old": WAITS}


def test_a_record_is_no_older_than_the_store_says(sim, put, mail):
    put(sim, "old", 9, owner="ana")
    sweep(sim, mail)
    let_pass(sim, 4, store_agrees=False)
    assert verdicts(sweep(sim, mail)) == {"old": WAITS}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_another_users_record_is_no_warning(disk, put, mail):
    put(disk, "old", 9, owner="ana")
    sweep(disk, mail)
    let_pass(disk, 4)
    os.chown(disk.path / records(disk)[0], 12345, 12345)
    report = sweep(disk, mail)
    assert verdicts(report) == {"old": WAITS} and "of another user" in str(report.notes)


def test_nobody_is_told_what_cannot_be_recorded(disk, put, mail):
    put(disk, "old", 9, owner="ana")
    disk.put(WARNED[:-1], b"a file in the folder's place")
    report = sweep(disk, mail)
    assert verdicts(report) == {"old": UNWARNED} and not report.ok and not mail.take()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_sweep_that_is_ended_during_a_delivery_records_no_warning(
    disk, put, mail, configure, number
):
    for owner in "ana", "ben":
        put(disk, owner, 9, owner=owner)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = (
            f"mailto://127.0.0.1:{silent.getsockname()[1]}?from=r@a.org&cto=999&to={{owner}}@a.org"
        )
        config = configure(disk, warn_before="3d", notify=[url])
        command = [sys.executable, "-m", "reaper", "sweep", "--json", "--config", config]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process, silent.accept()[0]:
            process.send_signal(number)
            output, _ = process.communicate()
    if number == signal.SIGTERM:
        assert [run["reason"] for run in json.loads(output)["runs"]] == ["unwarned"] * 2
    assert process.returncode and not records(disk, "sent-")
    assert verdicts(sweep(disk, mail)) == {"ana": WAITS, "ben": WAITS}
    assert len(mail.take()) == 2 and not records(disk, "ended-")


def test_stored_records_still_open(disk):
    samples = Path(__file__).parents[1] / "samples" / "format-1"
    for kind in "sent", "ended":
        data = (samples / f"warning-{kind}.json").read_bytes()
        disk.put(f"{WARNED}{kind}-1.json", data, age=time.time() - parse_time("2026-12-01T09:31Z"))

    async def read():
        async with open_store(disk.url) as store:
            found = (await KnownWarnings.read(store, Terms(DAY), looks=False)).own
        return {path: (w.newest, w.objects, w.owner) for path, (w,) in found.standing.items()}

    assert asyncio.run(read()) == {"ctx/run-1": (1795000000, 2000, "ana")}


@pytest.mark.parametrize("name", ["buckets", "cluster"])
def test_the_samples_warn_and_keep_a_trash(name):
    roots = load_config(Path(__file__).parents[2] / "config" / f"{name}.toml").roots
    (root,) = [root for root in roots if root.warn_before and root.trash_for]
    assert [delivery.is_valid(url) for url in root.notify] == [True] * 2


def test_a_daemon_warns_waits_and_deletes(disk, put, mail, tmp_path):
    put(disk, "old", 9, owner="ana")
    root = root_table(disk, "7d", schedule="every 1s", warn_before="2s", notify=[mail.url])
    with Daemon(tmp_path, {"roots": [root]}) as daemon:
        while not any(event.get("deleted") for event in daemon.events("swept")):
            assert daemon.process.poll() is None
            time.sleep(0.2)
        assert daemon.events("swept")[0]["kept"] == 1
    assert len(mail.take()) == 1
