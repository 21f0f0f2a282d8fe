"""A kind that a site declares."""

import fcntl
import os
import subprocess
import sys
import tomllib
from contextlib import contextmanager

import pytest

from reaper import ConfigError, api
from tests.support.runs import DAY, root_table

SIM = tomllib.loads("""
path = 'sim-(?P<id>[0-9]+)'
has = ["params.yaml"]
succeeded = { file = "exit", text = "0" }
failed = { file = "exit", not_text = "0" }
alive = { pid = "sim.pid" }
with = ["../{id}.status"]
""")
both = pytest.mark.parametrize("site", ["disk", "sim"], indirect=True)


def config(site, table=SIM, **keys):
    root = root_table(site, "7d", **{"layout": "**", "kinds": ["sim"]} | keys)
    return {"kinds": {"sim": table}, "roots": [root]}


def sweep(site, table=SIM, **keys):
    return {run.path: run.reason for run in api.sweep(config=config(site, table, **keys)).runs}


def files(path, **more):
    return {f"{path}/{name}": data for name, data in {"params.yaml": "", **more}.items()}


@contextmanager
def child(script="", *arguments):
    """A process that has run the script, and lives until the block ends."""
    command = [sys.executable, "-c", script + "\nprint(flush=True); input()", *map(str, arguments)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline()
            yield process
        finally:
            process.kill()


@both
@pytest.mark.parametrize("layout", ["**", "auto", "{user}/**"])
def test_it_takes_what_fits_with_its_siblings_and_nothing_else(site, layout):
    kept = files("ana/sim-x") | files("ana/my-sim-1") | {"ana/sim-2/out": "", "ana/2.status": ""}
    site.put_many(kept | files("ana/sim-1") | {"ana/1.status": ""}, age=9 * DAY)
    assert sweep(site, layout=layout) == {"ana/sim-1": "expired"}
    assert site.keys() == sorted(kept)


@both
def test_states_and_labels_serve_rules(site):
    exits = {"sim-1": "0\n", "sim-2": "137", "sim-3": "", "sim-4": "1"}
    for path, text in exits.items():
        site.put_many(files(path, exit=text), age=9 * DAY)
    rules = [
        {"match": {"labels": {"id": "4"}}, "keep": True},
        {"match": {"state": "failed"}, "older_than": "1d"},
    ]
    runs = api.sweep(config=config(site, rules=rules)).runs
    assert [(run.state, run.reason) for run in runs] == [
        ("succeeded", "no_rule"),
        ("failed", "expired"),
        ("unknown", "no_rule"),
        ("failed", "kept_by_rule"),
    ]


@both
def test_results_go_only_by_name_unless_they_failed(site):
    site.put_many(files("sim-1", exit="0") | files("sim-2", exit="1") | files("sim-3"), age=9 * DAY)
    table = SIM | {"holds_results": True}
    assert sweep(site, table) == {"sim-1": "no_rule", "sim-2": "expired", "sim-3": "no_rule"}
    rules = [{"older_than": "1d"}, {"match": {"kind": "sim"}, "older_than": "7d"}]
    assert sweep(site, table, rules=rules) == {"sim-1": "expired", "sim-3": "expired"}


@both
def test_a_young_sibling_keeps_the_run(site):
    site.put_many(files("a/sim-1"), age=9 * DAY)
    site.put("a/1.status", age=DAY)
    assert sweep(site) == {"a/sim-1": "not_expired"}


def test_a_sibling_stays_while_the_run_is_in_the_trash(disk, clock):
    disk.put_many(files("a/sim-1") | {"a/1.status": ""}, age=9 * DAY)
    assert sweep(disk, trash_for="1d") == {"a/sim-1": "expired"}
    assert "a/1.status" in disk.snapshot()
    clock.advance(2 * DAY)
    assert sweep(disk, trash_for="1d") == {"a/sim-1": "emptied"}
    assert disk.keys() == []


def test_a_pid_keeps_it_unless_its_process_ended_or_began_later(disk):
    with child() as process:
        disk.put_many(files("sim-1", **{"sim.pid": f"{process.pid}\n"}), age=9 * DAY)
        for n, text in enumerate(["", "0", "-1", "9" * 40, "é"], 2):
            disk.put_many(files(f"sim-{n}", **{"sim.pid": text}), age=9 * DAY)
        assert {path for path, why in sweep(disk).items() if why != "expired"} == {"sim-1"}
    assert sweep(disk) == {"sim-1": "expired"}


@pytest.mark.parametrize("how", ["pass", "fcntl.flock(f, 2)", "fcntl.lockf(f, 2)"])
def test_a_file_that_is_locked_or_open_keeps_it_even_above_the_root(disk, how):
    disk.put_many(files("sim-1"), age=9 * DAY)
    disk.put_outside("sim.lock", age=9 * DAY)
    table = SIM | {"alive": {"held": "../../sim.lock"}}
    script = f"import fcntl, sys; f = open(sys.argv[1], 'a'); {how}"
    with child(script, disk.path.parent / "sim.lock"):
        assert sweep(disk, table) == {"sim-1": "alive"}
    assert sweep(disk, table) == {"sim-1": "expired"}


@pytest.mark.parametrize("lock", [fcntl.flock, fcntl.lockf], ids=lambda lock: lock.__name__)
def test_a_lock_counts_where_its_process_cannot_be_seen(disk, lock):
    """It has the file open under another name."""
    disk.put_many(files("sim-1") | {"sim.lock": ""}, age=9 * DAY)
    os.link(disk.path / "sim.lock", other := disk.path.parent / "other")
    script = f"import fcntl, sys; f = open(sys.argv[1], 'a'); fcntl.{lock.__name__}(f, 2)"
    with child(script, other):
        assert sweep(disk, SIM | {"alive": {"held": "../sim.lock"}}) == {"sim-1": "alive"}


def test_reading_its_files_is_no_use_of_it(disk):
    disk.put_many(files("sim-1", exit="0", **{"sim.pid": "0"}), age=9 * DAY)
    assert disk.get("sim-1/exit") and disk.get("sim-1/sim.pid")
    assert sweep(disk, count_reads=True) == {"sim-1": "expired"}


def test_reads_of_like_names_elsewhere_count(disk):
    table = SIM | {"succeeded": {"file": "{name}.json"}, "with": ["../{id}.nc"]}
    read = ["sim-1/other.json", "sim-2/data/2.nc", "sim-3/data/exit", "4.nc"]
    disk.put_many(dict.fromkeys(read, "x"), age=9 * DAY)
    for n in range(1, 5):
        disk.put_many(files(f"sim-{n}"), age=9 * DAY)
    assert all(map(disk.get, read))
    assert list(sweep(disk, table, count_reads=True).values()) == ["not_expired"] * 4


def test_a_wildcard_does_not_reach_into_the_roots_path(disk):
    disk.put_many(files("sim-all/thesis") | files("sim-all/sim-1"), age=9 * DAY)
    table = {"path": "sim-.*", "has": "params.yaml"}
    assert sweep(disk, table, url=f"{disk.url}/sim-all") == {"sim-1": "expired"}


def test_plans_and_published_rules_carry_it(disk, cli, write_config, tmp_path):
    disk.put_many(files("ana/sim-1") | {"ana/1.status": ""}, age=9 * DAY)
    disk.put_many(files("ana/sim-2"), age=DAY)
    file = write_config(tmp_path / "reaper.toml", config(disk, publish=True))
    assert cli("sweep", "-c", file, "--save-plan", tmp_path / "plan.toml").code == 0
    assert cli("apply", tmp_path / "plan.toml").code == 0
    assert not (disk.path / "ana/1.status").exists()
    sweep(disk, publish=True)
    assert cli("explain", disk.path / "ana/sim-2", "--json").json["runs"][0]["kind"] == "sim"


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({}, "any directory"),
        ({"path": ".*"}, "any directory"),
        ({"path": r"\w+/\w+", "has": ["*", "*.*", "*/"]}, "any directory"),
        ({"path": "sim-("}, "no regular expression"),
        ({"path": "sim-1/"}, "no slash"),
        ({"path": "sim", "hass": ["x"]}, 'Did you mean "has"'),
        ({"has": ["/etc/passwd"]}, "no path from the run"),
        ({"has": ["a/../../b"]}, "no path from the run"),
        (SIM | {"with": ["../{idd}.status"]}, 'Did you mean "id"'),
        (SIM | {"with": ["../shared.log"]}, "this run alone"),
        (SIM | {"with": ["../../{id}"]}, "this run alone"),
        (SIM | {"with": ["../{id}*"]}, "no wildcard"),
        (SIM | {"alive": {}}, "either pid or held"),
        (SIM | {"failed": {"file": "x", "text": 1, "not_text": 0}}, "not both"),
    ],
)
def test_a_wrong_declaration_is_refused_with_its_cause(disk, table, cause):
    with pytest.raises(ConfigError, match=f"kinds.sim.*{cause}"):
        sweep(disk, table)


@pytest.mark.parametrize(("name", "cause"), [("dask", "already"), ("My Sim", "cannot name")])
def test_so_is_a_wrong_name(disk, name, cause):
    with pytest.raises(ConfigError, match=cause):
        api.sweep(config={"kinds": {name: SIM}, "roots": [root_table(disk)]})
