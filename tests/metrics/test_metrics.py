"""`reaper sweep --metrics-file`, and the alert rules."""

import re
import subprocess

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from reaper.model.runs import Place, Run
from reaper.model.totals import MOST_OWNERS, OwnerTotals
from tests.support.daemons import Daemon, sample
from tests.support.programs import CHECKOUT, require
from tests.support.runs import DAY, root_table, run_files

ALERTS = CHECKOUT / "config/prometheus/alerts.yml"
LAST_SUCCESS = "reaper_last_success_timestamp_seconds"


def promtool(*arguments, text=None):
    command = [require("promtool"), *arguments]
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def sweep(cli, disk, write_config, tmp_path):
    config = write_config(tmp_path / "r.toml", {"roots": [root_table(disk)]})
    return lambda path, *flags: cli("sweep", "-c", config, "--metrics-file", path, *flags)


def test_counters_and_the_last_success_outlast_a_failed_sweep(disk, sweep, tmp_path):
    path = tmp_path / "reaper.prom"
    for _ in range(2):
        disk.put_many(run_files("ctx/old"))
        assert sweep(path).code == 0
    succeeded = sample(path.read_text(), LAST_SUCCESS, root=disk.url)
    disk.path.rmdir()
    assert sweep(path).code == 1
    text = path.read_text()
    assert sample(text, LAST_SUCCESS) == succeeded > 0
    assert sample(text, "reaper_sweeps_total") == 3
    assert sample(text, "reaper_freed_objects_total") == 10
    assert sample(text, "reaper_errors_total") == sample(text, "reaper_sweep_errors") == 1
    assert path.stat().st_mode & 0o777 == 0o644
    assert sorted(each.name for each in tmp_path.iterdir()) == ["r.toml", "reaper.prom"]
    promtool("check", "metrics", text=text)


def by_owner(path, name):
    families = text_string_to_metric_families(path.read_text())
    return {s.labels["owner"]: s.value for f in families for s in f.samples if s.name == name}


def test_the_largest_owners_have_metrics_and_none_can_pose_as_another(
    sim, put, cli, configure, tmp_path
):
    path = tmp_path / "reaper.prom"
    owners = ["ana", "(others)", "\\(others)", 'a"\nb', 'a"\\nb', None, "ben", "chidi", "x" * 300]
    for number, owner in enumerate(owners):
        put(sim, f"c/{number}", 1, chunks=200 - 20 * number, owner=owner)
    put(sim, "d/large", 1, owner="ana")
    sim.server.fill(runs=[("tmp/d/large", DAY, 9000)])  # a sweep need not list this to its end
    put(sim, "c/expired", 9, owner="ana")
    assert (
        cli("sweep", "-c", configure(sim, {"metrics_owners": 6}), "--metrics-file", path).code == 0
    )
    promtool("check", "metrics", text=path.read_text())
    labels = ["\\(others)", "\\\\(others)", 'a"\\nb', 'a"\\\\nb', "(none)"]
    runs = {"ana": 2, "(others)": 3} | dict.fromkeys(labels, 1)
    assert by_owner(path, "reaper_owner_runs") == runs
    seen = cli("du", sim.url, "--by", "owner", "--json").json
    for unit in ("bytes", "objects"):
        held = by_owner(path, f"reaper_owner_{unit}")
        assert (held["ana"], sum(held.values())) == (seen["groups"][0][unit], seen["total"][unit])
    cli("sweep", "-c", configure(sim), "--metrics-file", path)
    assert by_owner(path, "reaper_owner_runs") == {}


def test_a_flood_of_owners_is_forgotten_and_hides_no_large_one():
    totals, flood = OwnerTotals(shown=10**6), 3 * MOST_OWNERS
    for number in range(flood):
        totals.add(Run(Place("r"), 0, bytes=1, directory_owner=str(number)))
        if number % MOST_OWNERS == 5000:
            totals.add(Run(Place("r"), 0, bytes=100, directory_owner="ana"))
    largest, rest = totals.largest()
    assert (len(largest) <= MOST_OWNERS, largest["ana"].bytes) == (True, 300)
    assert sum(largest.values(), rest).bytes == flood + 300


def test_shard_is_a_label_so_that_files_do_not_collide(sweep, tmp_path):
    sweep(tmp_path / "reaper.prom", "--shard", "1/4")
    assert sample((tmp_path / "reaper.prom").read_text(), "reaper_sweeps_total", shard="1/4") == 1


@pytest.mark.parametrize("name", ["missing/reaper.prom", "r.toml", "node.prom", "."])
def test_wrong_metrics_file_is_refused_before_anything_is_deleted(disk, sweep, tmp_path, name):
    disk.put_many(run_files("ctx/old"))
    (tmp_path / "node.prom").write_text("someone_elses 1\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = sweep(tmp_path / name)
    assert (result.code, "--metrics-file" in result.err) == (2, True)
    assert disk.keys()
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_alerts_and_docs_name_the_metrics_that_a_daemon_serves(disk, tmp_path):
    disk.put_many(run_files("ctx/old"))
    root = root_table(disk, budget={"high": "1GB"})
    with Daemon(tmp_path, {"metrics_owners": 5, "roots": [root]}) as daemon:
        daemon.until(lambda: daemon.metric("reaper_sweeps_total"), "a sweep")
        text = daemon.get("/metrics")[1]
    promtool("check", "metrics", text=text)
    served = set(re.findall(r"(?m)^reaper_\w+", text))
    assert set(re.findall(r"reaper_\w+", ALERTS.read_text())) <= served
    assert set(re.findall(r"reaper_\w+", (CHECKOUT / "docs/daemon.md").read_text())) == served


def test_alerts_fire_when_they_should_and_no_sooner(tmp_path):
    def case(series, firing):
        """`series` have a value for each minute. `firing` gives the alerts at some times."""
        query = 'count by (alertname, root) (ALERTS{alertstate="firing"})'
        return {
            "input_series": [{"series": name, "values": v} for name, v in series.items()],
            "promql_expr_test": [
                {
                    "expr": query,
                    "eval_time": time,
                    "exp_samples": [{"labels": labels, "value": 1} for labels in alerts],
                }
                for time, alerts in firing.items()
            ],
        }

    def alert(name, root="/a"):
        return f'{{alertname="Reaper{name}",root="{root}"}}'

    last = f'{LAST_SUCCESS}{{root="/a"}}'
    fresh = {last: "0+60x3000"}
    tests = [
        case({last: "0x1440 86400x1440"}, {"23h": [], "47h": []}),  # swept daily
        case({last: "0x3000"}, {"25h": [], "27h": [alert("NotSucceeding")]}),
        case({}, {"24h": [], "26h": ['{alertname="ReaperNotSucceeding"}']}),
        case(
            fresh | {'reaper_sweep_errors{root="/a"}': "3x60 0x60 3x200"},
            {"3h": [], "5h": [alert("Errors")]},
        ),
        case(
            fresh | {'reaper_budget_excess{root="/a"}': "0x60 5x200"},
            {"90m": [], "3h": [alert("OverBudget")]},
        ),
        case(fresh | {"reaper_reload_failed": "1x200"}, {"3h": ['{alertname="ReaperErrors"}']}),
        case(fresh | {'reaper_paused{root="/a"}': "1x3000"}, {"23h": [], "25h": [alert("Paused")]}),
    ]
    suite = {"rule_files": [str(ALERTS)], "evaluation_interval": "5m"}
    suite["tests"] = [test | {"interval": "1m"} for test in tests]
    (tmp_path / "suite.yml").write_text(yaml.safe_dump(suite))
    promtool("check", "rules", ALERTS)
    promtool("test", "rules", tmp_path / "suite.yml")
