"""`reaper sweep` as people meet it: messages, exit status, output and the terminal."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from reaper.config.loading import load_config
from tests.support.daemons import DeadMount
from tests.support.runs import DAY, TEMPLATE, root_table, run_files
from tests.support.sites import DiskSite

NOW = ("--older-than", "0s", "--min-age", "0s")
SAMPLES = sorted((Path(__file__).parents[2] / "config").glob("*.toml"))


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_samples_load_and_ship_as_dry_runs(sample):
    config = load_config(sample)
    config.require_rules()
    assert config.dry_run


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--older-than", "7"], "has no unit"),
        (["--older-than", "5m"], "under min_age"),
        ([], "no rule"),
        (["s4://bucket", *NOW], 'unknown URL scheme "s4"'),
        (["ROOT/a", *NOW], "overlap"),
        (["--layout", "a/b", *NOW], "not a layout"),
        (["--layout", "job-{SLURM_JOB_ID}", *NOW], "Did you mean {slurm_job_id}?"),
        (["--keep-last", "0"], "keep_last"),
        (["--age-from", "atime", *NOW], "mtime"),
        (["--shard", "2/2", *NOW], "from 0 to N-1"),
        (["--audit-log", "ROOT/log", *NOW], "inside the root"),
        (["--audit-log", "/proc/none/log", *NOW], "cannot write the audit log"),
        (["--config", "any.toml", *NOW], "cannot be combined"),
        (["--config", "missing.toml"], "cannot read missing.toml"),
    ],
)
def test_wrong_call_gets_one_message_and_touches_nothing(disk, cli, flags, said):
    disk.put_many(run_files("a/run"))
    done = cli("sweep", disk.url, *(flag.replace("ROOT", disk.url) for flag in flags))
    assert (done.code, done.out, done.err.count("\n")) == (2, "", 1)
    assert said in done.err
    assert disk.snapshot() == run_files("a/run")


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ({"older_then": "7d"}, 'roots[0].rules[0]: unknown key "older_then". Did you mean "older_'),
        ({"older_than": 7}, "roots[0].rules[0].older_than: the duration"),
        ({"keep": True, "match": {"state": "faild"}}, 'unknown state "faild". Did you mean "fail'),
        ({"keep": True, "older_than": "7d"}, "keep = true excludes"),
        ({"name": "empty"}, "the rule says nothing"),
    ],
)
def test_wrong_configuration_says_where(disk, cli, write_config, tmp_path, rule, said):
    path = write_config(tmp_path / "r.toml", {"roots": [root_table(disk, rules=[rule])]})
    done = cli("sweep", "--config", path)
    assert done.code == 2
    assert said in done.err


def test_failing_roots_say_why_and_stop_no_other(disk, minio, cli, write_config, tmp_path):
    disk.put_many(run_files("a/run"))
    secret = "hunter2-very-secret"
    wrong_key = minio.storage_options | {"key": "nobody-at-all", "secret": secret}
    roots = [
        root_table(disk, url=disk.url + "-typo"),
        root_table(minio, url="s3://no-such-bucket/tmp"),
        root_table(minio, storage_options=wrong_key),
        root_table(disk, url=f"ftp://me:{secret}@127.0.0.1:1/x"),
        root_table(disk),
    ]
    done = cli(
        "sweep", "--config", write_config(tmp_path / "r.toml", {"roots": roots}), "--json", "-v"
    )
    assert done.code == 1
    said = [" ".join(root["problems"]) for root in done.json["roots"]]
    causes = ["does not exist", "NoSuchBucket", "Check the credentials", "does not sweep", ""]
    assert all(cause in text for cause, text in zip(causes, said, strict=True)), said
    assert disk.keys() == []
    assert secret not in done.out + done.err


def test_missing_credentials_are_named(sim, cli):
    unset = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}
    done = cli("sweep", sim.url, *NOW, env=unset)
    assert (done.code, done.out) == (1, "")
    assert "no S3 credentials were found" in done.err


def test_summary_is_a_screenful_and_the_log_a_line_at_34_000_runs(sim, cli):
    sim.server.fill(runs=[(f"tmp/c{n}/r", n % 14 * DAY + 4000, 1) for n in range(34_000)])
    done = cli("sweep", sim.url, "--older-than", "7d", "--layout", TEMPLATE)
    assert done.code == 0
    assert len(done.out.splitlines()) <= 24
    assert "Deleted 16,997 runs" in done.out
    assert [json.loads(line)["event"] for line in done.err.splitlines()] == ["swept"]
    assert len(sim.keys()) == 17_003


def test_back_dated_files_are_young_by_ctime_and_the_output_says_so(disk, cli):
    disk.put_many(run_files("a/copied"), age=30 * DAY)
    done = cli("sweep", disk.url, "--older-than", "7d")
    assert "too_young" in done.out
    assert "--age-from mtime" in done.out
    assert cli("sweep", disk.url, "--older-than", "7d", "--age-from", "mtime").code == 0
    assert disk.keys() == []


@pytest.mark.parametrize("site", ["minio", "fakegcs"], indirect=True)
def test_audit_log_on_a_store(site, cli):
    site.put_many(run_files("a/run"))
    log = site.url.removesuffix("tmp") + "audit"
    for _ in range(2):  # the second finds the root empty, and the log says why
        done = cli("sweep", site.url, *NOW, "--audit-log", log)
        assert done.code == 0, (done.err, site.keys())
    records = [json.loads(data) for _, data in sorted(site.snapshot_outside().items())]
    assert [(r["event"], r["path"]) for r in records] == [("intent", "a/run"), ("outcome", "a/run")]
    assert all(r["host"] and r["user"] and r["rule"] and r["sweep_id"] for r in records)


def on_terminal(*arguments, typed=b""):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "reaper", *arguments]
    env = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=env) as process:
        os.close(theirs)
        os.write(ours, typed)
        screen = b""
        with open(ours, "rb", buffering=0) as terminal, suppress(OSError):
            while chunk := terminal.read(4096):
                screen += chunk
    assert process.returncode == 0, screen
    return screen.decode()


@pytest.mark.parametrize(("typed", "deleted"), [(b"y\n", True), (b"\n", False), (b"\x04", False)])
def test_terminal_shows_progress_and_asks(disk, typed, deleted):
    disk.put_many(run_files("a/run"))
    screen = on_terminal("sweep", disk.url, *NOW, typed=typed)
    assert "Scanning" in screen
    assert "About to delete 1 run" in screen
    assert (disk.keys() == []) == deleted


def test_yes_does_not_ask(disk):
    disk.put_many(run_files("a/run"))
    assert "Delete them?" not in on_terminal("sweep", disk.url, *NOW, "--yes")
    assert disk.keys() == []


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "reaper", "--help"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "typer" in loaded
    assert not [name for name in ("fsspec", "pydantic", "structlog", "asyncio") if name in loaded]


def dead_mount(folder, *, is_remote):
    folder.mkdir()
    remote = f"stores.disk.presence.is_remote = lambda *_: {is_remote}"
    impatient = "stores.limiter.TIMEOUT = 3", "stores.limiter.ATTEMPTS = 1"
    return (dead := DiskSite(folder)), DeadMount(dead, remote, *impatient)


def test_dead_mount_does_not_hang_a_command_that_only_looks(tmp_path):
    dead, mount = dead_mount(tmp_path / "nfs", is_remote=True)
    done = subprocess.run([*mount.launcher, "du", dead.url], capture_output=True, timeout=120)
    assert done.returncode == 1 and b"no answer" in done.stderr


@pytest.mark.parametrize("is_remote", [False, True])
def test_dead_mount_stops_neither_the_other_roots_nor_the_exit(disk, tmp_path, is_remote):
    dead, mount = dead_mount(tmp_path / "nfs", is_remote=is_remote)
    disk.put_many(run_files("a/run"))
    command = [*mount.launcher, "sweep", dead.url, disk.url, *NOW]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, disk.keys()) == (1, [])
    assert "no answer" in done.stderr


def test_two_percentage_budgets_on_one_filesystem_are_refused(disk, cli, write_config, tmp_path):
    roots = [
        root_table(disk, url=url, budget={"high": "90%"}) for url in (disk.url, f"{disk.url}2")
    ]
    os.mkdir(roots[1]["url"])
    done = cli("sweep", "--config", write_config(tmp_path / "r.toml", {"roots": roots}))
    assert done.code == 2
    assert "share a filesystem" in done.err


def test_verbose_names_the_directories_that_were_passed_over(disk, cli):
    disk.put_many(run_files("a/run") | run_files("a/notes", None) | {"papers/draft": b"x"})
    quiet, verbose = (cli("sweep", disk.url, *NOW, "--dry-run", *flag) for flag in ([], ["-v"]))
    events = [json.loads(line) for line in verbose.err.splitlines()]
    named = [event["directory"] for event in events if event["event"] == "passed_over"]
    assert sorted(named) == ["a/notes", "papers"]
    assert "2 directories are not recognised as runs" in quiet.out
    assert "papers" not in quiet.err
    assert "left alone: a/notes, papers." in quiet.out
    assert "left alone:\n  a/notes\n  papers\n" in verbose.out and "sweep -v" not in verbose.out
