"""By default, a symbolic link in the root keeps its target, unless it goes with a run itself."""

import json
import os
import random
import subprocess
import sys

import pytest

from reaper.deleter import waves
from reaper.evidence.links.search import LinkSearch
from tests.evidence.test_linked_from import link
from tests.support.programs import require
from tests.support.receivers import Webhook
from tests.support.runs import DAY, many_runs, sweep_site, verdicts

A, B, C = "c/a", "c/b", "d/c"
DELETED, REFERENCED, DEFERRED = ("deleted", "expired"), ("kept", "referenced"), ("kept", "deferred")
USER = 54321
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a link away")


def build(disk, *specs, **ages):
    """Runs that are 30 days old, or as many days as `ages` says of their names, and links."""
    for path in (A, B, C):
        disk.put_many(many_runs([path]))
    for spec in specs:
        link(disk.path, spec)
    for top in disk.path.iterdir():
        for folder, folders, files in os.walk(top):
            name = os.path.relpath(folder, top).split("/")[0]
            when = os.stat(disk.path).st_ctime - ages.get(name, 30) * DAY
            for entry in (*folders, *files, "."):
                os.utime(f"{folder}/{entry}", (when, when), follow_symlinks=False)


def sweep(disk, **keys):
    """A dry run first, which must agree."""
    dry = None if "meanwhile" in keys else sweep_site(disk, "7d", dry_run=True, **keys)
    report = sweep_site(disk, "7d", **keys)
    assert report.ok, report.problems
    found = verdicts(report)
    if dry:
        assert {p: v[1] for p, v in verdicts(dry).items()} == {p: v[1] for p, v in found.items()}
    assert all((disk.path / path).exists() == (found[path][0] == "kept") for path in found)
    return found


def pin(disk, path):
    (disk.path / path / ".reaper-keep").touch()


@pytest.mark.parametrize("layout", ["auto", "**"])
def test_a_results_folder_keeps_its_run_and_what_that_links_to(disk, layout):
    build(disk, f"results/deep/x -> ../../{A}/array-001/c/0", f"{A}/in -> /{B}")
    assert sweep(disk, layout=layout) == {A: REFERENCED, B: REFERENCED, C: DELETED}


def test_a_young_run_and_a_pinned_one_keep_theirs(disk):
    build(disk, f"{A}/in -> ../b", a=1)
    assert sweep(disk) == {A: ("kept", "not_expired"), B: REFERENCED, C: DELETED}
    pin(disk, A)
    assert sweep(disk, rules=[{"older_than": "0s"}]) == {A: ("kept", "pinned"), B: REFERENCED}


def test_an_empty_list_turns_it_off(disk):
    build(disk, f"results/x -> /{A}")
    assert set(sweep(disk, linked_from=[]).values()) == {DELETED}


@pytest.mark.parametrize("back", [[], [f"{C}/back -> /{A}"]], ids=["chain", "circle"])
def test_old_runs_that_link_only_to_each_other_go(disk, monkeypatch, back):
    monkeypatch.setattr(waves, "WAVE_OBJECTS", 1)
    build(disk, f"{A}/in -> /{B}", f"{B}/in -> /{C}", *back)
    assert sweep(disk) == dict.fromkeys([A, B, C], DELETED)


def test_a_chain_that_fills_several_waves_goes_from_its_start(disk, monkeypatch):
    monkeypatch.setattr(waves, "WAVE_RUNS", 1)
    build(disk, f"{C}/in -> /{B}", f"{B}/in -> /{A}")
    assert sweep(disk) == dict.fromkeys([A, B, C], DELETED)


@pytest.mark.parametrize("back", [[], [f"{C}/back -> /{A}"]], ids=["chain", "circle"])
@pytest.mark.parametrize("trash", [{}, {"trash_for": "7d"}], ids=["deleted", "trashed"])
def test_a_pin_at_the_last_moment_saves_what_its_run_links_to(disk, back, trash):
    build(disk, f"{A}/in -> /{B}", f"{B}/in -> /{C}", *back)
    found = sweep(disk, meanwhile=lambda: pin(disk, A), **trash)
    assert found == {A: ("kept", "pinned"), B: REFERENCED, C: REFERENCED}


def test_a_link_that_is_made_after_the_scan_counts(disk):
    build(disk)
    found = sweep(disk, meanwhile=lambda: link(disk.path, f"results/x -> /{B}"))
    assert found == {A: DELETED, B: REFERENCED, C: DELETED}


def test_under_a_limit_the_older_run_waits_and_leaves_its_room(disk):
    build(disk, f"{A}/in -> /{B}", b=50, a=40, c=1)
    young, one = {C: ("kept", "not_expired")}, {"max_per_sweep": {"runs": 1}}
    assert sweep(disk, **one) == {A: DELETED, B: DEFERRED} | young
    assert sweep(disk, **one) == {B: DELETED} | young


def test_a_paused_run_keeps_its_target(disk):
    build(disk, f"{C}/in -> /{B}")
    (disk.path / "d/.reaper-pause").touch()
    assert sweep(disk) == {A: DELETED, B: DEFERRED, C: ("kept", "paused")}


def test_a_budget_takes_no_linked_run(disk):
    build(disk, f"results/x -> /{A}", a=50)
    rules = [{"older_than": "100d", "evict_after": "7d"}]
    found = verdicts(sweep_site(disk, rules=rules, budget={"high": "7 objects"}))
    assert found[A] == REFERENCED and found[B] == found[C] == ("deleted", "over_budget")


def test_runs_in_a_circle_go_once_the_later_warning_is_over(disk, clock):
    build(disk, f"{A}/in -> /{B}", f"{B}/in -> /{A}", c=0)
    with Webhook() as hook:
        keys = {"warn_before": "1d", "notify": [hook.url]}

        def reasons(days):
            clock.advance(days * DAY)
            found = verdicts(sweep_site(disk, "7d", **keys))
            return found[A][1], found[B][1]

        assert reasons(0) == ("warned", "warned")
        disk.put(f"{A}/more", b"", age=20 * DAY)  # which voids its warning
        os.utime(disk.path / A, (0, 0))
        assert reasons(0.6) == ("warned", "warned")
        assert reasons(0.6) == ("warned", "deferred")
        assert reasons(0.6) == ("expired", "expired")


def test_nothing_is_searched_while_nothing_is_due(disk, monkeypatch):
    looks, look = [], LinkSearch.look
    monkeypatch.setattr(LinkSearch, "look", lambda *args: looks.append(args) or look(*args))
    build(disk, a=1, b=1)
    pin(disk, C)
    assert {outcome for outcome, _ in sweep(disk).values()} == {"kept"} and not looks
    assert sweep(disk, rules=[{"older_than": "0s"}])[A] == DELETED and looks


@pytest.mark.parametrize("named", [False, True])
def test_what_may_not_be_read_is_doubt_only_in_a_named_tree(disk, configure, named):
    build(disk, f"results/x -> /{A}/out", f"{A}/out -> ../../results/private/y")
    (disk.path / "results/private").mkdir(mode=0)
    powerless = [require("setpriv"), "--bounding-set=-all", "--inh-caps=-all"] * (not os.geteuid())
    keys = {"linked_from": [str(disk.path / "results")]} if named else {}
    config = configure(disk, layout="c/{compute_id}", **keys)
    command = [*powerless, sys.executable, "-m", "reaper", "sweep", "--json", "--config", config]
    done = subprocess.run(command, capture_output=True, text=True)
    (disk.path / "results/private").rmdir()
    reasons = [run["reason"] for run in json.loads(done.stdout)["runs"]]
    expected = (1, ["unreadable"] * 2) if named else (0, ["referenced", "expired"])
    assert (done.returncode, reasons) == expected


@as_root
def test_under_max_hold_a_users_link_lasts_as_a_pin_does(disk):
    build(disk, f"results/old -> /{A}", f"results/roots -> /{C}")
    link(disk.path, f"results/new -> /{B}")
    for name in ("old", "new"):
        os.lchown(disk.path / "results" / name, USER, USER)
    named = {"linked_from": [str(disk.path / "results")], "max_hold": "10d", "layout": "**"}
    assert set(sweep(disk, **named).values()) == {REFERENCED}
    assert sweep(disk, max_hold="10d", layout="**") == {A: DELETED, B: REFERENCED, C: REFERENCED}


def test_explain_and_a_plan_agree_with_the_sweep(disk, cli, configure, tmp_path):
    build(disk, f"{C}/in -> /{A}", f"results/x -> /{B}")
    config, plan = configure(disk, layout="**"), tmp_path / "plan.toml"
    explained = [cli("explain", disk.path / p, "--config", config, "--json").json for p in (A, B)]
    assert [about["runs"][0]["reason"] for about in explained] == ["expired", "referenced"]
    assert explained[1]["runs"][0]["referenced_by"] == str(disk.path / "results/x")
    assert cli("sweep", "--config", config, "--save-plan", plan).code == 0
    assert cli("apply", plan).code == 0
    assert [path for path in (A, B, C) if (disk.path / path).exists()] == [B]


@pytest.mark.parametrize("seed", range(25))
def test_no_link_that_stays_is_broken_and_the_rest_goes(disk, monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(waves, "WAVE_OBJECTS", chance.choice([1, 20, 1000]))
    runs = [f"c{n % 3}/r{n}" for n in range(12)]
    disk.put_many(many_runs(runs))
    edges = {(chance.choice(runs), chance.choice(runs)) for _ in range(chance.randrange(4, 18))}
    link(disk.path, *(f"{one}/{other[3:]} -> /{other}/array-001" for one, other in edges))
    early, late = chance.sample(runs, 2)
    pin(disk, early)
    needed = {early, late}
    for _ in runs:
        needed |= {other for one, other in edges if one in needed}
    assert sweep_site(disk, meanwhile=lambda: pin(disk, late)).ok
    assert {path for path in runs if (disk.path / path).exists()} == needed


def test_a_run_stays_in_the_trash_while_a_link_leads_to_its_old_path(disk, clock):
    build(disk)
    assert set(verdicts(sweep_site(disk, trash_for="1d")).values()) == {("trashed", "expired")}
    link(disk.path, f"results/x -> /{A}/array-001")
    clock.advance(2 * DAY)
    emptied = ("deleted", "emptied")
    assert verdicts(sweep_site(disk, trash_for="1d")) == {A: REFERENCED, B: emptied, C: emptied}


@pytest.mark.parametrize("wanted", [False, True])
def test_a_run_in_the_trash_keeps_its_target_there(disk, clock, wanted):
    build(disk, f"{A}/in -> ../b", f"{A}/own -> /{A}/array-001")
    assert set(verdicts(sweep_site(disk, trash_for="1d")).values()) == {("trashed", "expired")}
    if wanted:
        link(disk.path, f"results/x -> /{A}")
    clock.advance(2 * DAY)
    reasons = dict.fromkeys([A, B], "referenced" if wanted else "emptied") | {C: "emptied"}
    for dry_run in (True, False):
        found = verdicts(sweep_site(disk, trash_for="1d", dry_run=dry_run))
        assert {path: reason for path, (_, reason) in found.items()} == reasons


def test_without_a_trash_of_its_own_a_run_outlasts_a_trashed_one_that_links_to_it(disk, clock):
    build(disk, f"{A}/in -> ../b", b=5, c=0)
    assert verdicts(sweep_site(disk, "7d", trash_for="4d"))[A] == ("trashed", "expired")
    clock.advance(3 * DAY)
    assert verdicts(sweep_site(disk, "7d"))[B] == REFERENCED
    clock.advance(2 * DAY)
    assert verdicts(sweep_site(disk, "7d"))[A] == ("deleted", "emptied")
    sweep_site(disk, "7d")
    assert not (disk.path / B).exists()


@pytest.mark.parametrize(("keys", "reason"), [({}, "referenced"), ({"linked_from": []}, "expired")])
def test_status_sees_a_users_own_link_at_once(disk, cli, keys, reason):
    disk.put_many(many_runs(["ana/run"]), age=30 * DAY)
    (pause := disk.path / ".reaper-pause").touch()
    by_user = {"layout": "{user}/{compute_id}", "owner_from": "label:user", "publish": True}
    assert sweep_site(disk, "7d", **by_user, **keys).ok
    pause.unlink()
    link(disk.path, "ana/result -> run/array-001")
    shown = cli("status", disk.url, "--json", env={"REAPER_OWNER": "ana"}).json
    assert [run["reason"] for run in shown["runs"]] == [reason]
