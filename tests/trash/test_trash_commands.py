"""The trash as the commands show it."""

import os
import pty
import subprocess
import sys

import pytest

from tests.support.runs import DAY, run_files
from tests.support.trash import data_of, in_trash
from tests.trash.test_trash import RUN, trash_run


def test_every_view_shows_the_trash(disk, cli, configure, tmp_path):
    disk.put_many(files := run_files(RUN, owner="ana"), age=9 * DAY)
    config, url = ("-c", configure(disk, trash_for="3d")), f"{disk.url}/{RUN}"
    assert "1 run would go to the trash first, for 3d" in cli("sweep", "-n", *config).out
    swept = cli("sweep", *config, "--json", "--metrics-file", tmp_path / "m.prom").json
    assert (swept["summary"]["trashed"], swept["summary"]["bytes_deleted"]) == (1, 0)
    metrics = (tmp_path / "m.prom").read_text()
    for name, value in {"trashed_runs_total": 1, "trash_runs": 1, "freed_bytes_total": 0}.items():
        assert f'reaper_{name}{{root="{disk.url}"}} {value}.0' in metrics

    (listed,) = cli("trash", disk.url, "--json").json["runs"]
    assert [listed[key] for key in ("url", "owner", "objects")] == [url, "ana", 5]
    assert listed["until"][:16].replace("T", " ") in cli("trash", *config).out
    assert "the trash holds 1 run" in cli("du", disk.url).out
    assert f"reaper restore {url}" in cli("explain", url).out
    assert cli("report", *config, "--html", tmp_path / "r.html").code == 0
    assert "The trash holds 1 run" in (tmp_path / "r.html").read_text()

    restored = cli("restore", "ctx/typo", RUN, *config, "--json")
    assert [run["outcome"] for run in restored.json["runs"]] == ["failed", "restored"]
    assert (restored.code, "not in the trash" in restored.err) == (1, True)
    assert data_of(disk) == files
    history = cli("audit", "--outcome", "trashed", "--outcome", "restored", "--json").json
    assert [record["outcome"] for record in history["records"]] == ["trashed", "restored"]


@pytest.mark.parametrize(("answer", "left"), [("n", [RUN]), ("y", [])])
def test_emptying_asks_on_a_terminal(disk, answer, left):
    trash_run(disk)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{answer}\n".encode())
    command = [sys.executable, "-m", "reaper", "trash", disk.url, "--empty"]
    done = subprocess.run(command, stdin=terminal, capture_output=True, text=True, timeout=120)
    os.close(keyboard)
    os.close(terminal)
    assert (done.returncode, "Delete them for good?" in done.stderr) == (0, True)
    assert in_trash(disk) == left


def test_a_dry_run_empties_nothing(disk, cli, configure):
    trash_run(disk)
    config = configure(disk, {"dry_run": True})
    assert "dry run" in cli("trash", "--empty", "--yes", "-c", config).err
    assert in_trash(disk) == [RUN]


def test_a_root_that_does_not_exist_is_no_empty_trash(tmp_path, cli):
    done = cli("trash", tmp_path / "typo")
    assert (done.code, "does not exist" in done.err, "is empty" in done.out) == (1, True, False)
