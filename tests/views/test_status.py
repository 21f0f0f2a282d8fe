"""`publish`, and what `status`, `explain` and `pin` make of it."""

import json
import os
import re
import shlex
import tempfile
import time
from pathlib import Path

import pytest

import reaper
from reaper.layouts.shards import Shard
from reaper.sweep.scope import Scope
from reaper.util.units import parse_time
from tests.support.accounts import Accounts
from tests.support.receivers import Webhook
from tests.support.runs import DAY, many_runs, sweep_site, verdicts
from tests.support.sites import DiskSite
from tests.support.trash import with_trash
from tests.trash.test_trash_disks import small  # noqa: F401

POLICY, WARNED = ".reaper-policy.toml", ".reaper-policy.warned.json"
SAMPLE = Path(__file__).parents[1] / "samples/format-1/policy.toml"
BY_USER = {"layout": "{user}/{compute_id}", "owner_from": "label:user", "publish": True}
trash_site = pytest.fixture(params=["disk", "gcs-soft"])(with_trash)


@pytest.fixture
def hook():
    with Webhook() as hook:
        yield hook


@pytest.fixture
def status(cli):
    def status(place, *flags, owner="ana"):
        result = cli("status", place, "--owner", owner, *flags, env={"COLUMNS": "80"})
        assert (result.code, result.err) == (0, "")
        return result

    return status


def by_path(result):
    return {run["path"]: run for run in result.json["runs"]}


def test_only_a_real_sweep_publishes_and_only_what_changed_and_no_secret(disk, put, hook):
    put(disk, "ana/a", 1)
    (sets := disk.path.parent / "private-sets").mkdir()
    keys = BY_USER | {"notify": [hook.url], "warn_before": "1d", "references": [f"{sets}/*.json"]}
    keys["storage_options"] = {"password": "hunter2-hunter2"}
    sweep_site(disk, "7d", dry_run=True, **keys)
    assert POLICY not in disk.snapshot()
    mask = os.umask(0o077)
    try:
        sweep_site(disk, "7d", **keys)
    finally:
        os.umask(mask)
    first, text = (disk.path / POLICY).stat(), disk.get(POLICY).decode()
    assert (first.st_mode & 0o777, 'older_than = "7d"' in text) == (0o644, True)
    assert not re.search("s3cr3t|127.0.0.1|hunter2|private-sets", text)
    sweep_site(disk, "7d", **keys)
    assert (disk.path / POLICY).stat().st_ino == first.st_ino
    sweep_site(disk, "8d", **keys)
    assert b'older_than = "8d"' in disk.get(POLICY)


@pytest.mark.parametrize("site", ["disk", "sim"], indirect=True)
def test_a_sweep_obeys_no_published_rule_and_withdraws_them_once_publish_is_off(site, put, cli):
    put(site, "ana/a", 3)
    site.put(POLICY, 'format = 1\nmin_age = "0s"\nrules = [{ older_than = "0s" }]')
    report = sweep_site(site, "7d")
    assert (verdicts(report), report.ok) == ({"ana/a": ("kept", "not_expired")}, True)
    assert POLICY not in site.snapshot()
    result = cli("status", site.url)
    assert (result.code, "no rules are published" in result.err) == (2, True)


def test_a_folder_in_the_place_of_the_rules_fails_no_sweep(disk, put):
    put(disk, "ana/a", 9)
    disk.put(f"{POLICY}/mine")
    report = sweep_site(disk, "7d", **BY_USER)
    assert (report.ok, verdicts(report)) == (True, {"ana/a": ("deleted", "expired")})
    assert any("a folder has its name" in note for note in report.notes)


def test_a_full_disk_keeps_the_old_rules_and_fails_no_sweep(small, put):  # noqa: F811
    put(small, "ana/a", 1)
    sweep_site(small, "7d", **BY_USER)
    with pytest.raises(OSError, match="No space"):
        (small.path.parent / "filler").write_bytes(bytes(2**21))
    report = sweep_site(small, "8d", **BY_USER)
    assert (report.ok, b'"7d"' in small.get(POLICY)) == (True, True)
    assert any("may be out of date" in note for note in report.notes)


@pytest.mark.parametrize("layout", ["auto", "**"])
def test_a_real_user_finds_their_runs_in_shared_directories(put, layout):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        accounts, site = Accounts(folder, ["ana", "ben"]), DiskSite(Path(folder))
        given = {"my work": "ana", "project/a": "ana", "project/b": "ben", "closed": "ben"}
        for path in ("my work/run", "project/a", "project/b", "closed/run"):
            put(site, path, 1)
        for path, user in given.items():
            accounts.give(user, site.path / path)
            (site.path / path).chmod(0o700)
        sweep_site(site, "7d", layout=layout, publish=True)
        found = accounts.run("ana", "status", site.url, "--json")
    assert (sorted(by_path(found)), found.json["notes"]) == (["my work/run", "project/a"], [])


def test_status_gives_the_sweeps_dates_and_commands_that_work(
    trash_site, put, hook, status, cli, clock
):
    site = trash_site
    for path, days in {"ana/gone": 50, "ben/gone": 50}.items():
        put(site, path, days)
    sweep_site(site, "30d", trash_for="7d", **BY_USER)
    for path, days in {"ana/due": 40, "ana/soon": 23, "ana/new": 1, "ben/secret": 40}.items():
        put(site, path, days)
    keys = BY_USER | {"trash_for": "7d", "warn_before": "7d", "notify": [hook.url]}
    keys["budget"] = {"high": "1MB", "per": "owner", "except": {"ana": "5MB"}}
    swept = {result.path: result.verdict for result in sweep_site(site, "30d", **keys).results}
    clock.advance(60)  # or a date that counts from now would pass for the warning's

    found = status(site.url, "--json")
    runs = by_path(found)
    assert [(path, run["warned"]) for path, run in runs.items()] in (
        [("ana/due", True), ("ana/soon", True), ("ana/new", False)],
        [("ana/soon", True), ("ana/due", True), ("ana/new", False)],
    )
    for path, run in runs.items():
        goes = swept[path].goes_at or swept[path].run.newest + 30 * DAY
        assert (parse_time(run["goes_at"]), run["reason"]) == (int(goes), swept[path].reason)
    assert [run["path"] for run in found.json["trash"]] == ["ana/gone"]
    used = sum(swept[path].run.weight for path in runs)
    assert [(b["used"], b["high"]) for b in found.json["budgets"]] == [(used, 5_000_000)]
    assert not re.search("ben|secret", found.out + site.get(WARNED).decode())
    (explained,) = cli("explain", f"{site.url}/ana/due", "--json").json["runs"]
    assert (explained["reason"], explained["goes_at"]) == ("warned", runs["ana/due"]["goes_at"])

    commands = re.findall(r"(?m)^  reaper (.*)", status(f"{site.url}/ana/new").out)
    assert [cli(*shlex.split(command)).code for command in commands] == [0, 0]
    after = status(site.url, "--json")
    assert (after.json["trash"], "ana/gone" in by_path(after)) == ([], True)
    assert by_path(after)[next(iter(runs))]["reason"] == "pinned"


def test_a_write_ends_a_published_warning_at_once(disk, put, hook, status):
    put(disk, "ana/a", 40)
    sweep_site(disk, "30d", warn_before="7d", notify=[hook.url], **BY_USER)
    disk.put("ana/a/more", age=35 * DAY)
    (run,) = status(disk.url, "--json").json["runs"]
    assert (run["reason"], run["warned"]) == ("unwarned", False)


def test_a_run_that_a_shared_budget_chose_has_its_true_date(disk, put, hook, status):
    put(disk, "ana/a", 10)
    put(disk, "ben/b", 1)
    keys = BY_USER | {"rules": [{"older_than": "30d", "evict_after": "2d"}], "notify": [hook.url]}
    sweep_site(disk, budget={"high": "6 objects"}, warn_before="3d", **keys)
    (run,) = status(disk.url, "--json").json["runs"]
    assert parse_time(run["goes_at"]) == pytest.approx(time.time() + 3 * DAY, abs=300)
    assert "Budget of everyone: 6 objects, of which you use 5 objects" in status(disk.url).out


def test_each_shard_publishes_its_own_warnings(disk, hook, status):
    paths = [f"ana/run-{n}" for n in range(12)]
    disk.put_many(many_runs(paths), age=40 * DAY)
    for index in range(2):
        scope = Scope(shard=Shard(index, 2))
        sweep_site(disk, "30d", scope=scope, warn_before="7d", notify=[hook.url], **BY_USER)
    assert sum(key.startswith(".reaper-policy.") for key in disk.snapshot()) == 3
    assert [run["warned"] for run in status(disk.url, "--json").json["runs"]] == [True] * 12


def test_many_runs_fit_one_screen_and_all_lists_them(disk, status):
    disk.put_many(many_runs(f"ana/old-{n}" for n in range(20)), age=40 * DAY)
    disk.put_many(many_runs(f"ana/new-{n}" for n in range(20)))
    sweep_site(disk, "30d", trash_for="7d", budget={"high": "1TB", "per": "owner"}, **BY_USER)
    lines = status(disk.url).out.splitlines()
    assert len(lines) <= 23
    assert [line for line in lines if len(line) > 80 and disk.url not in line] == []
    assert len(set(re.findall(r"ana/\w+-\d+", status(disk.url, "--all").out))) == 40


@pytest.mark.parametrize("site", ["disk", "sim"], indirect=True)
@pytest.mark.parametrize(
    ("layout", "mine", "other"),
    [
        ("auto", "ana/run", "ben/run"),
        ("{user}/**", "ana/deep/er/run", "ben/deep/run"),
        ("{team}/{user}/{compute_id}", "geo/ana/run", "geo/anabel/run"),
        ("{user}-{context_id}/{compute_id}", "ana-7/run", "ben-7/run"),
    ],
)
def test_status_finds_a_users_part_under_any_layout(site, put, status, layout, mine, other):
    put(site, mine, 1)
    put(site, other, 1)
    sweep_site(site, "7d", layout=layout, publish=True)
    assert list(by_path(status(site.url, "--json"))) == [mine]


def test_without_a_root_it_looks_upward_and_a_users_own_file_does_not_count(disk, put, cli):
    put(disk, "ana/a", 1)
    sweep_site(disk, "7d", **BY_USER)
    disk.put(f"ana/{POLICY}", "format = 1\nrules = [{ keep = true }]")
    found = cli("status", "--json", cwd=disk.path / "ana/a", env={"REAPER_OWNER": "ana"})
    assert (found.json["root"], by_path(found)["ana/a"]["reason"]) == (disk.url, "not_expired")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's files")
def test_another_users_file_in_an_open_root_is_not_believed_and_is_replaced(disk, put, cli):
    put(disk, "ana/a", 1)
    sweep_site(disk, "7d", **BY_USER)
    disk.path.chmod(0o1777)
    os.chown(disk.path / POLICY, 54321, 54321)
    result = cli("status", disk.url)
    assert (result.code, "written by 54321" in result.err) == (2, True)
    sweep_site(disk, "7d", **BY_USER)
    assert cli("status", disk.url).code == 0


def test_keys_of_a_later_reaper_are_named_and_none_reaches_outside(disk, put, status):
    put(disk, "ana/a", 1)
    text = SAMPLE.read_text().replace("{ ", "{ later = 1, ")
    disk.put(POLICY, text + 'url = "/etc"\nreferences = ["${UNSET}"]\n[table]\nkey = 1')
    found = status(disk.url, "--json")
    assert list(by_path(found)) == ["ana/a"]
    assert "too old to know later, references, table, url" in found.json["notes"][0]


@pytest.mark.parametrize("text", ["format = 2", "format = 1\nlayout = 7", "{", "\0"])
def test_rules_that_cannot_be_used_are_named_and_stop_no_pin(sim, put, cli, text):
    put(sim, "ana/a", 1)
    sim.put(POLICY, text)
    result = cli("status", sim.url)
    assert (result.code, f"{sim.url}/{POLICY}" in result.err) == (2, True)
    pinned = cli("pin", f"{sim.url}/ana/a")
    assert (pinned.code, "may end this pin early" in pinned.err) == (0, True)


def test_pin_promises_no_more_than_max_hold_allows(sim, put, cli):
    put(sim, "ana/a", 95)
    sweep_site(sim, "100d", max_hold="90d", layout="{user}/{compute_id}")
    before = sim.keys()
    for place in ("ana/a/array-001", "ana", "ana/a"):
        refused = cli("pin", f"{sim.url}/{place}", "--for", "91d")
        assert refused.code == 2
        (latest,) = re.findall(rf"{place} until (\S+) at the latest", refused.err)
        assert parse_time(latest) == pytest.approx(time.time() + 90 * DAY, abs=300)
    assert sim.keys() == before

    assert reaper.pin(f"{sim.url}/ana/a", until=latest, name="x").until == parse_time(latest)
    assert reaper.pin(f"{sim.url}/ana/a", duration="90d", name="x").until >= parse_time(latest)
    bare = cli("pin", f"{sim.url}/ana/a", "--name", "y")
    end = json.loads(sim.get("ana/a/.reaper-keep.y"))["until"]
    assert parse_time(end) == pytest.approx(time.time() + 90 * DAY, abs=300)
    assert (f"until {end}" in bare.out, "cannot last for ever" in bare.err) == (True, True)
    assert reaper.pin(sim.url).until is None  # only an administrator can write there


def test_a_run_that_another_users_link_keeps_is_not_shown_as_due(disk, put, status):
    put(disk, "ana/old", 9)
    put(disk, "ben/young", 1)
    (link := disk.path / "ben/young/input").symlink_to(disk.path / "ana/old/array-001")
    keys = BY_USER | {"contact": "help@example.org"}
    assert verdicts(sweep_site(disk, "7d", **keys))["ana/old"] == ("kept", "referenced")
    run = by_path(status(disk.url, "--json"))["ana/old"]
    assert (run["reason"], run["goes_at"]) == ("referenced", None)
    assert b"ana" not in disk.get(WARNED) and "ask help@example.org" in status(disk.url).out
    link.unlink()
    sweep_site(disk, "30d", **keys)
    assert by_path(status(disk.url, "--json"))["ana/old"]["reason"] == "not_expired"
