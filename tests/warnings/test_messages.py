"""What messages say, to whom they go, and the commands around them."""

import io
import logging
import re
import shlex
import subprocess
import sys
import time

import pytest

from reaper.config.notify import address
from reaper.config.settings import Root
from reaper.errors import ConfigError
from reaper.util.schema import validate
from reaper.util.shell import quoted
from reaper.util.units import format_time
from tests.support.runs import DAY, sweep_site, verdicts
from tests.warnings.warning_helpers import let_pass, sweep

NAMES = ["it's $(a) `b`", "<!channel> @everyone", "[a](b)", "a\nb\x1b", "\udcff", "é", "a@b.org"]


@pytest.mark.parametrize("name", NAMES)
def test_a_name_reaches_a_shell_whole_and_a_chat_as_text(name):
    word = quoted(name)
    printed = subprocess.run(["bash", "-c", f"printf %s {word}"], capture_output=True).stdout
    assert printed.decode(errors="surrogateescape") == name
    assert word.isprintable() and not re.search(r"<[!\w@]|@everyone|\]\(", word)


@pytest.mark.parametrize(
    ("url", "owner", "filled"),
    [
        ("mailto://h?to={owner}@a.org", "ana+x", "mailto://h?to=ana%2Bx@a.org"),
        ("mailto://h?to={owner}@a.org", "ana@A.org", "mailto://h?to=ana@a.org"),
        ("mailto://h?to={owner}", "ana@b.org", "mailto://h?to=ana%40b.org"),
        ("mailto://h?to={owner}", "ana", None),
        ("mailto://h?to={owner}", "ana@b.org,eve@c.org", None),
        ("json://h/{owner}", "../admin", None),
        ("json://h/{owner}", "ana\n", None),
        ("sendgrid://key:a@b.org/{owner}@b.org", "o'neil", None),
    ],
)
def test_an_owner_fills_a_url_only_where_it_fits(url, owner, filled):
    assert address(url, owner) == filled


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"warn_before": "3d"}, "needs notify"),
        ({"notify": ["hunter2@example.org"]}, "not a URL"),
        ({"notify": ["json://h/hunter2/{user}"]}, "only one is {owner}"),
        ({"notify": ["json://{owner}.example.org/hunter2"]}, "part of the host"),
        ({"owner_from": "label"}, "label:NAME"),
        ({"owner_from": "filesystem", "url": "s3://b/tmp"}, "on disk"),
    ],
)
def test_a_bad_setting_is_refused_without_showing_a_secret(keys, words):
    with pytest.raises(ConfigError, match=re.escape(words)) as refusal:
        validate(Root, {"url": "/scratch"} | keys)
    assert "hunter2" not in str(refusal.value)


def test_settings_as_people_type_them():
    keys = {"notify": " json://h/{ Owner } ", "owner_from": "Label: user"}
    root = validate(Root, {"url": "/scratch"} | keys)
    assert (root.notify, root.owner_from) == (("json://h/{owner}",), "label:user")


def test_the_commands_in_a_mail_work(disk, put, mail):
    for number in range(30):
        put(disk, f"ana/it's <run> {number}", 9, chunks=number, owner="jovyan")
    put(disk, "ben/run", 9)
    keys = {"layout": "{user}/{compute_id}", "owner_from": "label:user"}
    sweep(disk, mail, **keys)
    assert {message.get_content_type() for _, message in mail.mails} == {"text/plain"}
    text = mail.take()["ana@example.org"]
    assert "30 runs" in text and "and 20 smaller runs" in text and len(text.splitlines()) < 40

    def run(word):
        (command,) = re.findall(f"(?m)^  (reaper {word} .*)", text)
        line = f"{shlex.quote(sys.executable)} -m {command}"
        return subprocess.run(line, shell=True, check=True, capture_output=True, text=True).stdout

    listed = run("du")
    assert listed.count("<run>") == 30 and "ben" not in listed
    run("pin")
    assert verdicts(sweep(disk, mail, **keys))["ana/it's <run> 29"] == ("kept", "pinned")


def test_under_trash_for_a_mail_says_how_to_restore(disk, put, mail, hook, cli):
    put(disk, "it's old", 9, owner="ana")
    sweep(disk, mail, trash_for="7d")
    (command,) = re.findall("(?m)^  reaper (restore .*)", mail.take()["ana@example.org"])
    let_pass(disk, 4)
    assert verdicts(sweep(disk, mail, hook, trash_for="7d")) == {"it's old": ("trashed", "expired")}
    assert "moved 1 run" in hook.take()[0]
    assert cli(*shlex.split(command)).code == 0
    assert verdicts(sweep(disk, mail, trash_for="7d")) == {"it's old": ("kept", "not_expired")}


def test_the_root_url_hears_of_warnings_and_deletions_once(disk, put, mail, hook):
    put(disk, "anas", 9, owner="ana")
    put(disk, "bens", 9, owner="ben")
    sweep(disk, mail, hook)
    (text,) = hook.take()
    assert "warned the owners of 2 runs" in text and "/anas" in text and "/bens" in text
    let_pass(disk, 4)
    for _ in range(2):
        sweep(disk, mail, hook)
    (text,) = hook.take()
    assert "deleted 2 runs" in text and "warned" not in text


def test_news_that_was_not_delivered_is_sent_later(disk, put, hook):
    put(disk, "old", 9)
    hook.status = 500
    report = sweep_site(disk, notify=[hook.url])
    assert not report.ok and "s3cr3t" not in str(report.problems)
    hook.status = 200
    assert sweep_site(disk, notify=[hook.url]).ok
    assert "deleted 1 run" in hook.take()[0]


@pytest.mark.parametrize("fault", ["a run", "the root"])
def test_failing_is_told_when_it_begins_and_when_it_ends(disk, hook, fault, monkeypatch, tmp_path):
    disk.put("run/.reaper-run.json", b"{") if fault == "a run" else disk.path.rmdir()
    for number in range(3):
        if fault == "a run":  # as in a new container each time
            monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / str(number)))
        assert not sweep_site(disk, notify=[hook.url]).ok
    (text,) = hook.take()
    assert "begun to fail" in text and disk.path.exists() == (fault == "a run")
    disk.remove("run/.reaper-run.json") if fault == "a run" else disk.path.mkdir()
    for _ in range(2):
        assert sweep_site(disk, "7d", notify=[hook.url]).ok
    (text,) = hook.take()
    assert "work again" in text


def test_a_plan_holds_no_url_and_its_runs_wait_all_the_same(
    disk, put, hook, cli, configure, tmp_path
):
    put(disk, "first", 10, owner="ana")
    put(disk, "second", 9, owner="ana")
    config = configure(disk, warn_before="3d", notify=[hook.url], max_per_sweep={"runs": 1})
    plan = tmp_path / "plan.toml"
    assert cli("sweep", "-c", config, "--save-plan", plan).code == 0
    assert "s3cr3t" not in plan.read_text() and not hook.take()

    def apply(*more):
        result = cli("apply", plan, "--json", *more)
        return result.code, [run["reason"] for run in result.json["runs"]]

    assert apply() == (1, ["unwarned"] * 2)
    assert apply("-c", config) == (0, ["warned"] * 2) and len(hook.take()) == 1
    let_pass(disk, 4)
    assert apply() == (0, ["expired", "deferred"])


def test_a_warning_shows_wherever_runs_do(disk, put, mail, cli, configure, tmp_path):
    put(disk, "old", 9, owner="ana")
    flags = ["--older-than", "7d", "--age-from", "mtime", "--warn-before", "3d"]
    metrics, page = tmp_path / "reaper.prom", tmp_path / "report.html"
    swept = cli("sweep", disk.url, *flags, "--notify", mail.url, "--metrics-file", metrics)
    assert swept.code == 0 and "Kept 1 run: 1 warned." in swept.out
    assert 'outcome="kept",reason="warned"' in metrics.read_text()
    config = configure(disk, warn_before="3d", notify=[mail.url])
    (record,) = cli("audit", "--outcome", "warned", "--json").json["records"]
    (run,) = cli("explain", "old", "-c", config, "--json").json["runs"]
    assert run["reason"] == "warned" and run["goes_at"][:13] == record["goes_at"][:13]
    assert cli("du", "-c", config, "--reason", "warned", "--json").json["total"]["runs"] == 1
    cli("report", "-c", config, "--html", page)
    assert "Its owner has been warned" in page.read_text() and len(mail.take()) == 1


def test_check_validates_and_sends_a_trial_only_when_asked(disk, mail, hook, cli, configure):
    config = configure(disk, notify=[mail.url, hook.url, "nosuch://s3cr3t-t0ken"])
    result = cli("check", "-c", config)
    assert result.code == 1 and "notify[2] (nosuch): Apprise does not accept" in result.out
    assert "s3cr3t" not in result.out + result.err and not mail.take() and not hook.take()
    config = configure(disk, notify=[mail.url, hook.url])
    assert cli("check", "-c", config, "--send-trial", env={"REAPER_OWNER": "ana"}).code == 0
    assert list(mail.take()) == ["ana@example.org"] and len(hook.take()) == 1


def test_without_notify_a_sweep_does_not_import_apprise(disk, put, cli):
    put(disk, "old", 9)
    result = cli("sweep", disk.url, "--older-than", "7d", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "reaper.sweep.root_sweep" in result.err and "apprise" not in result.err


def test_no_part_of_a_url_reaches_the_log_of_libraries(disk, put, monkeypatch):
    put(disk, "run", 9, owner="ana")
    logging.getLogger("apprise").propagate = True  # as in a new process
    # Not `caplog`, which also listens to loggers that pass nothing on.
    monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler(log := io.StringIO())])
    report = sweep(disk, "json://127.0.0.1:9/x?method=hunter2secret")
    assert report.problems and "hunter2" not in (log.getvalue() + str(report.problems)).lower()


def test_a_warning_says_why_since_when_and_whom_to_ask(disk, put, mail):
    put(disk, "old", 9, owner="ana")
    sweep(disk, mail, contact="help@example.org")
    text = mail.take()["ana@example.org"]
    assert f"last written {format_time(time.time() - 9 * DAY)[:10]}, goes after" in text
    assert "runs go 7d after they were last written" in text and "ask help@example.org" in text


def test_owners_hear_of_the_trash_once_a_day(disk, put, mail, cli, clock):
    def trash(*names):
        for name in names:
            put(disk, name, 9, owner="ana")
        assert sweep_site(disk, "7d", notify=[mail.url], trash_for="7d").ok
        return mail.take().get("ana@example.org")

    text = trash("first")
    assert "moved 1 run" in text and "in the trash until" in text
    assert trash("second") is None and trash("third") is None
    clock.advance(DAY)
    text = trash()
    assert "moved 2 runs" in text and "/first" not in text and trash() is None
    (command,) = re.findall("(?m)^  reaper (restore .*)", text)
    assert cli(*shlex.split(command)).code == 0
