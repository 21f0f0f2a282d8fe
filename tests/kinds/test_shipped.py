"""Each shipped kind on a tree with the names that its framework gives."""

import os

import pytest

from tests.kinds.test_declared import child
from tests.support.runs import DAY, sweep_site, verdicts

UUID, HEX = "0b0e1c52-58b2-4e5b-9d0a-6f1f4c7f0a11", "0123456789abcdef" * 2
GONE, ALIVE = ("deleted", "expired"), ("kept", "alive")
LOCK = f".nextflow/cache/{UUID}/db/LOCK"
LOCKING = "import fcntl, sys; f = open(sys.argv[1], 'a'); fcntl.lockf(f, 2)"
# The files of each run, and what lies around it or only looks like one.
SPECIMENS = {
    "nextflow": (
        {f"work/ab/{HEX[2:]}": [".command.run", ".exitcode"]},
        [LOCK, f"work/cd/{HEX[2:]}/x", "work/conda/env/x"],
    ),
    "cromwell": (
        {f"cromwell-executions/wf/{UUID}": ["call-a/execution/rc"]},
        [f"out/wf/{UUID}/call-a/x"],
    ),
    "toil": (
        {"store": ["shared/config.pickle", "jobs/a/job"], f"toilwf-{HEX}": ["job/x"]},
        ["mine/shared/notes", "mine/jobs/1"],
    ),
    "snakemake": (
        {".snakemake/shadow/tmpab_12345": ["out"]},
        [".snakemake/incomplete/x", ".snakemake/locks/0.input.lock", "shadow/tmpab_12345/x"],
    ),
    "parsl": ({"runinfo/000": ["parsl.log"]}, ["runinfo/monitoring.db", "runinfo/001/x"]),
    "beam": ({f"beam-temp-out-{HEX}": ["a.out"]}, ["out-00000-of-00001", "beam-temp-notes/x"]),
    "cwltool": ({f"cache/{HEX}": ["out"]}, [f"cache/{HEX[::-1]}/x", f"mlruns/{HEX}/meta.yaml"]),
    "lithops": (
        {
            "lithops.jobs/ab12cd-0": ["f.func.pickle"],
            "lithops.jobs/ab12cd-0-M000": ["00000/status.json"],
            "lithops.jobs/tmp/ab12cd-0-M000-00000": ["cloudobject_0"],
        },
        ["lithops.runtimes/3.8/x.meta.json"],
    ),
}


def task(work, n=0):
    return f"{work}/{n:02}/{HEX[2:]}"


@pytest.mark.parametrize("site", ["disk", "sim"], indirect=True)
@pytest.mark.parametrize("kind", SPECIMENS)
def test_only_its_runs_go(site, kind):
    runs, others = SPECIMENS[kind]
    keys = [*others, *(f"{run}/{name}" for run, names in runs.items() for name in names)]
    keys += [f"cache/{HEX}.status"] * (kind == "cwltool")
    site.put_many({f"ana/p/{key}": b"0" for key in keys}, age=9 * DAY)
    assert not sweep_site(site, layout="**").results
    rules = [{"match": {"kind": kind}, "older_than": "7d"}]
    report = sweep_site(site, layout="**", kinds=list(SPECIMENS), rules=rules)
    assert verdicts(report) == {f"ana/p/{run}": GONE for run in runs}
    assert site.keys() == sorted(f"ana/p/{key}" for key in others)


def test_cromwell_keeps_its_results_and_lives_while_its_log_is_open(disk):
    run, log = f"cromwell-executions/wf/{UUID}", f"cromwell-workflow-logs/workflow.{UUID}.log"
    disk.put_many({f"{run}/call-a/execution/rc": "1", log: ""}, age=9 * DAY)
    keys = {"layout": "**", "kinds": "cromwell"}
    assert verdicts(sweep_site(disk, **keys)) == {run: ("kept", "no_rule")}
    with child("import sys; f = open(sys.argv[1], 'a')", disk.path / log):
        assert verdicts(sweep_site(disk, **keys)) == {run: ALIVE}


def test_lithops_dates_all_the_folders_of_an_executor_together(sim):
    folders = [f"lithops.jobs/{name}" for name in ("{}", "{}-M000", "tmp/{}-M000-00000")]
    busy, done = ([folder.format(id) for folder in folders] for id in ("ab12cd-10", "ab12cd-1"))
    sim.put_many({f"{folder}/x": b"" for folder in busy + done}, age=9 * DAY)
    sim.put(busy[2] + "/y", age=DAY)
    found = verdicts(sweep_site(sim, "7d", layout="**", kinds="lithops"))
    assert found == dict.fromkeys(busy, ("kept", "not_expired")) | dict.fromkeys(done, GONE)


@pytest.mark.parametrize("launch", ["beside", "elsewhere", "elsewhere with no log"])
def test_nextflow_keeps_the_tasks_of_a_session_that_runs(disk, tmp_path, launch):
    live, dead = task("live/work"), task("dead/work")
    disk.put_many({f"{live}/.command.run": "", f"{dead}/.command.run": ""}, age=9 * DAY)
    folder = disk.path / "live" if launch == "beside" else tmp_path
    (folder / LOCK).parent.mkdir(parents=True)
    if launch == "elsewhere":
        line = f"Dec-05 [main] DEBUG nextflow.Session - Work-dir: {disk.path}/live/work [lustre]\n"
        (folder / ".nextflow.log").write_text(line)
    keys = {"layout": "**", "kinds": "nextflow"}
    with child(LOCKING, folder / LOCK):
        found = verdicts(sweep_site(disk, **keys))
    assert found == {live: ALIVE, dead: ALIVE if "no log" in launch else GONE}
    assert verdicts(sweep_site(disk, **keys))[live] == GONE


def test_nextflows_lock_counts_where_its_process_cannot_be_seen(disk, tmp_path):
    disk.put_many({f"{task('p/work')}/.command.run": "", f"p/{LOCK}": ""}, age=9 * DAY)
    os.link(disk.path / "p" / LOCK, tmp_path / "other")
    with child(LOCKING, tmp_path / "other"):
        assert verdicts(sweep_site(disk, layout="**", kinds="nextflow")) == {task("p/work"): ALIVE}


def test_nextflow_keeps_what_a_later_task_or_a_result_links_to(disk):
    resumed, published, unused, recent = (task("p/work", n) for n in range(4))
    for path in resumed, published, unused:
        disk.put_many({f"{path}/.command.run": "", f"{path}/out": ""}, age=9 * DAY)
    disk.put(f"{recent}/.command.run", age=DAY)
    (disk.path / recent / "in").symlink_to(disk.path / resumed / "out")
    (disk.path / "p/result").symlink_to(disk.path / published / "out")
    found = verdicts(sweep_site(disk, "7d", layout="**", kinds="nextflow"))
    assert [found[path][1] for path in (resumed, published)] == ["referenced"] * 2
    assert found[unused] == GONE
