"""Real accounts: who is charged, who is warned, and what the commands in a message do for them."""

import os
import pwd
import re
import shlex
import tempfile
from pathlib import Path

import pytest

from reaper.util import users
from tests.support.accounts import SERVICE, Accounts
from tests.support.commands import write_config
from tests.support.runs import DAY, sweep_site, verdicts
from tests.warnings.warning_helpers import GOES, UNWARNED, WAITS, YOUNG, let_pass, needs_root, sweep

pytestmark = needs_root
UIDS = {"ana": 61000, "ben": 61001}
BY_USER = {"layout": "{user}/{compute_id}", "owner_from": "filesystem"}
EVICTED = ("deleted", "over_budget")


@pytest.fixture
def write(disk, monkeypatch):
    """Writes a file of so many kB as a user, in directories of the one whom its path names."""
    accounts = {
        uid: pwd.struct_passwd((name, "", uid, uid, "", "/", "")) for name, uid in UIDS.items()
    }
    real = pwd.getpwuid
    monkeypatch.setattr(pwd, "getpwuid", lambda uid: accounts.get(uid) or real(uid))

    def write(key, kilobytes, user, days=9):
        disk.put(key, b"x" * 1024 * kilobytes, age=days * DAY)
        os.chown(disk.path / key, UIDS.get(user, user), 0)
        for folder in Path(key).parents[:-1]:
            os.chown(disk.path / folder, UIDS[key.partition("/")[0]], 0)

    yield write
    users.forget_users()


def budget(disk):
    keys = {"budget": {"high": "100kB", "per": "owner"}, "rules": [{"evict_after": "1d"}]}
    return sweep_site(disk, **BY_USER, **keys)


@pytest.mark.parametrize(
    ("writer", "evicted"),
    [
        ("ben", {"ben/own", "ana/group"}),
        (0, {"ana/private", "ana/group"}),
        (165536, {"ana/private", "ana/group"}),
    ],
)
def test_a_file_is_charged_to_its_user(disk, write, writer, evicted):
    write("ana/private/data", 40, "ana", days=20)
    write("ben/own/data", 40, "ben", days=19)
    write("ana/group/small", 4, "ana")
    write("ana/group/sub/large", 200, writer)
    assert {path for path, fate in verdicts(budget(disk)).items() if fate == EVICTED} == evicted


def test_an_owners_excess_does_not_evict_a_run_that_is_mostly_anothers(disk, write):
    write("ana/group/hers", 8, "ana", days=20)
    write("ana/group/his", 80, "ben", days=20)
    write("ana/large/data", 200, "ana")
    assert verdicts(budget(disk)) == {"ana/group": YOUNG, "ana/large": EVICTED}


def test_a_loose_file_is_charged_to_its_user(disk, write):
    write("ana/run/data", 40, "ana")
    write("ben/run/data", 40, "ben")
    write("ana/raw.tar", 200, "ben")
    report = budget(disk)
    assert verdicts(report) == {"ana/run": YOUNG, "ben/run": EVICTED}
    assert "ben keeps 204.8 kB" in str(report.notes) and "(in no run)" in str(report.notes)


def test_a_shared_run_waits_for_all_who_have_files_in_it(disk, write, mail):
    write("ana/group/hers", 4, "ana")
    write("ana/group/his", 4, "ben")
    mail.refusals = {"ben@example.org": "451 later"}
    assert verdicts(sweep(disk, mail, **BY_USER)) == {"ana/group": UNWARNED}
    assert list(mail.take()) == ["ana@example.org"]
    let_pass(disk, 4)
    mail.refusals = {}
    for _ in range(2):
        assert verdicts(sweep(disk, mail, **BY_USER)) == {"ana/group": WAITS}
    ((reader, text),) = mail.take().items()
    assert reader == "ben@example.org" and "of ana, with files of yours" in text
    let_pass(disk, 4)
    assert verdicts(sweep(disk, mail, **BY_USER)) == {"ana/group": GOES}


def test_a_shared_run_counts_once(disk, write, mail, hook):
    write("ana/group/hers", 4, "ana")
    write("ana/group/his", 4, "ben")
    assert "warn of 1 run, in 1 message" in str(sweep(disk, hook, dry_run=True, **BY_USER).notes)
    assert sweep(disk, mail, hook, **BY_USER).notes == ["Warned of 1 run, in 2 messages."]
    assert "warned the owners of 1 run" in hook.take()[0]


@pytest.mark.parametrize("keys", [{}, {"max_hold": "47h"}])
def test_each_command_in_a_mail_works_for_its_reader(mail, keys):
    with tempfile.TemporaryDirectory() as folder:
        accounts, root = Accounts(folder, list(UIDS)), Path(folder, "scratch")
        for name in UIDS:
            for number in range(12):
                (run := root / name / f"run {number}").mkdir(parents=True)
                (run / "data").write_bytes(b"x" * number)
            (root / name).chmod(0o700)
            accounts.give(name, root / name)
        root.chmod(0o1777)
        table = {"url": str(root), "rules": [{"older_than": "0s"}], "warn_before": "1d"}
        table |= {"notify": [mail.url], "trash_for": "7d", "min_age": "0s"} | BY_USER | keys
        config = write_config(Path(folder, "reaper.toml"), {"roots": [table]})
        assert accounts.run(SERVICE, "sweep", "-c", config).code == 0
        text = mail.take()["ana@example.org"]
        offered = {c.split()[0]: shlex.split(c) for c in re.findall("(?m)^  reaper (.*)", text)}
        listed = accounts.run("ana", *offered.pop("status" if keys else "du"), "--json")
        assert (listed.code, listed.out.count('"path": ')) == (0, 12) and "ben" not in listed.out
        explained = accounts.run("ana", "explain", root / "ana/run 0", "-c", config, "--json")
        assert explained.json["runs"][0]["reason"] == "warned"
        assert accounts.run("ana", *offered.pop("pin")).code == 0
        assert offered.keys() == {"restore"}


def test_a_loose_file_that_is_a_run_is_charged_once(disk, write):
    write("ana/raw.tar", 60, "ben")
    keys = {"layout": "{user}/**", "kinds": ["loose"], "trash_for": "7d"}
    keys["budget"] = {"high": "100kB", "per": "owner"}
    report = sweep_site(disk, rules=[{"older_than": "90d", "evict_after": "1d"}], **keys)
    assert verdicts(report) == {"ana/raw.tar": YOUNG}
