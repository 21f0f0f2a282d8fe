"""What counts as a delivery, and what happens to an owner who cannot be reached."""

import os
import threading
import time

import pytest

from reaper.warnings import delivery
from tests.support.runs import CUBED, DAY, audit_records, run_files, sweep_site, verdicts
from tests.warnings.warning_helpers import GOES, UNWARNED, WAITS, let_pass, needs_root, sweep

NO_MAILBOX = "550 5.1.1 User unknown"


@pytest.mark.parametrize("status", [301, 302, 303])
def test_a_redirect_is_no_delivery(disk, put, hook, status):
    put(disk, "old", 9, owner="ana")
    hook.status = status
    report = sweep(disk, hook)
    assert verdicts(report) == {"old": UNWARNED} and "it redirects" in report.problems[0]


def test_a_long_message_is_split_for_its_service(disk, put, hook):
    names = [f"{CUBED}-{number}" for number in range(10)]
    for name in names:
        put(disk, name, 9, owner="ana")
    hook.answer = lambda path, document: 200 if len(document["text"]) <= 1000 else 400
    url = hook.url.replace("json://", "rocket://a1b2/c3d4@").removesuffix("/s3cr3t-t0ken")
    assert set(verdicts(sweep(disk, url)).values()) == {WAITS}
    shown = "\n".join(post["text"] for post in hook.posts).replace("\\", "")  # it is Markdown
    lines = list(map(str.strip, shown.splitlines()))
    assert len(hook.posts) > 1 and all(f"{disk.url}/{name}" in lines for name in names)


def test_a_service_that_refuses_long_messages_refuses_the_trial(disk, hook, cli, configure):
    hook.answer = lambda path, document: 200 if len(document["message"]) <= 1000 else 413
    result = cli("check", "-c", configure(disk, notify=[hook.url]), "--send-trial")
    assert result.code == 1 and "did not take a trial message" in result.out


def test_slow_refusals_hold_up_no_later_owner(disk, put, hook, monkeypatch):
    for owner in "abcdefgz":
        put(disk, owner, 9, owner=owner)
    monkeypatch.setattr(delivery, "PATIENCE", 1.5)
    hook.answer = lambda path, _: 200 if path.endswith("/z") else time.sleep(0.3) or 500
    found = verdicts(sweep(disk, hook.url + "/{owner}"))
    assert found == dict.fromkeys("abcdefg", UNWARNED) | {"z": WAITS}


def test_an_owner_whose_message_hangs_comes_last_and_is_not_flooded(disk, put, hook, monkeypatch):
    for owner in "az":
        put(disk, owner, 9, owner=owner)
    monkeypatch.setattr(delivery, "PATIENCE", 1.0)
    over, tries = threading.Event(), []
    hook.answer = lambda path, _: (
        200 if path.endswith("/z") else tries.append(1) or over.wait() * 500
    )
    try:
        found = [verdicts(sweep(disk, hook.url + "/{owner}"))["z"] for _ in range(5)]
    finally:
        over.set()
    assert found == [UNWARNED] + [WAITS] * 4 and len(tries) == 3


def test_a_server_that_is_slower_than_apprise_expects_is_waited_for(disk, put, mail):
    put(disk, "old", 9, owner="ana")
    mail.delay = 0.6
    report = sweep(disk, mail.url + "&cto=0.2")
    assert report.ok and verdicts(report) == {"old": WAITS}


@pytest.mark.parametrize("others", [",desk@example.org", "&cc=desk@example.org"])
def test_only_the_owners_own_address_decides(disk, put, mail, others):
    put(disk, "old", 9, owner="ana")
    mail.refusals = {"ana@example.org": "451 later"}
    assert verdicts(sweep(disk, mail.url + others)) == {"old": UNWARNED} and not mail.take()
    mail.refusals = {"desk@example.org": NO_MAILBOX}
    report = sweep(disk, mail.url + others)
    assert report.ok and verdicts(report) == {"old": WAITS} and "5.1.1" in str(report.notes)
    sweep(disk, mail.url + others)
    assert list(mail.take()) == ["ana@example.org"]
    mail.refusals = {}
    put(disk, "older", 10, owner="ana")
    sweep(disk, mail.url + others)
    assert list(mail.take()) == ["ana@example.org", "desk@example.org"]


def test_one_living_address_of_the_administrators_is_enough(disk, put, mail):
    put(disk, "old", 9)
    mail.refusals = {"dead@example.org": NO_MAILBOX}
    for _ in range(2):
        assert sweep_site(disk, notify=[mail.start + "&to=dead@example.org,o'day@example.org"]).ok
    assert list(mail.take()) == ["o'day@example.org"]


@pytest.mark.parametrize(("owner", "to"), [("o'neil", "@example.org"), ("o'neil@example.org", "")])
def test_an_address_with_an_apostrophe_gets_its_mail(disk, put, mail, owner, to):
    put(disk, "old", 9, owner=owner)
    assert verdicts(sweep(disk, mail.start + "&to={owner}" + to)) == {"old": WAITS}
    assert list(mail.take()) == ["o'neil@example.org"]


@pytest.mark.parametrize("answer", [NO_MAILBOX, "550 no such user"])
def test_the_administrator_stands_in_for_a_dead_address(disk, put, mail, hook, answer, state_home):
    put(disk, "old", 9, owner="ana")
    mail.refusals = {"ana@example.org": answer}
    report = sweep(disk, mail)
    assert verdicts(report) == {"old": UNWARNED} and "without {owner}" in report.problems[0]
    report = sweep(disk, mail, hook)
    assert report.ok and verdicts(report) == {"old": WAITS}
    assert f"in place of:\n\n  ana: the mail server answered {answer}" in hook.take()[0]
    assert [(r["told"], r["for"]) for r in audit_records(state_home)] == [("root", "ana")]
    let_pass(disk, 4)
    assert verdicts(sweep(disk, mail, hook)) == {"old": GOES}


@pytest.mark.parametrize(
    "answer",
    ["451 4.3.0 lookup failure", "550 relay not permitted", "550 5.7.1 denied", "552 full"],
)
def test_trouble_with_mail_is_no_dead_address(disk, put, mail, hook, answer, clock):
    put(disk, "old", 9, owner="ana")
    mail.refusals = {"ana@example.org": answer}
    for _ in range(2):
        report = sweep(disk, mail, hook)
        assert verdicts(report) == {"old": UNWARNED} and answer in report.problems[0]
        clock.advance(10 * DAY)


def give(site, uid):
    site.put_many(run_files("old"), age=9 * DAY)
    os.chown(site.path / "old", uid, uid)


@needs_root
def test_an_owner_without_an_account_has_left_after_three_days(disk, mail, hook, clock):
    give(disk, 54321)
    for _ in range(2):
        report = sweep(disk, mail, hook)
        assert verdicts(report) == {"old": UNWARNED} and "cannot warn 54321" in report.problems[0]
        clock.advance(1.6 * DAY)
    hook.take()
    report = sweep(disk, mail, hook)
    assert report.ok and verdicts(report) == {"old": WAITS} and not mail.take()
    assert "54321: no account has this uid" in hook.take()[0]


@needs_root
def test_outages_of_the_user_directory_neither_end_a_warning_nor_add_up(disk, mail, hook, clock):
    give(disk, 0)
    keys = {"warn_before": "30d"}
    assert verdicts(sweep(disk, mail, hook, **keys)) == {"old": WAITS}
    for _ in range(2):
        os.chown(disk.path / "old", 54321, 0)  # as a run looks while its owner has no name
        assert verdicts(sweep(disk, mail, hook, **keys)) == {"old": UNWARNED}
        os.chown(disk.path / "old", 0, 0)
        assert verdicts(sweep(disk, mail, hook, **keys)) == {"old": WAITS}
        clock.advance(5 * DAY)
    assert len(mail.take()) == 1
