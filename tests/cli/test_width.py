"""Every command fits 80 columns, on a terminal and in a pipe, and breaks no path."""

import os
import pty
import re
import subprocess
import sys
import termios
from contextlib import suppress

import pytest
from rich.cells import cell_len
from typer.main import get_command
from typer.testing import CliRunner

from reaper.cli import app
from reaper.cli.render.lines import fold
from reaper.cli.render.tables import table
from tests.support.runs import root_table
from tests.support.sites import DiskSite

ROOT = "shared scratch of the institute/of ocean and climate"
LONG = "regridding the 2026 reanalysis/compute-20261201T101010-0b0e1c52-58b2-4e5b-9d0a"
OWNER = "maximiliane.musterfrau-lindqvist@ocean.example.org"


def on_terminal(words, env):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    with subprocess.Popen(words, stdin=theirs, stdout=theirs, stderr=theirs, env=env):
        os.close(theirs)
        os.write(ours, b"y\n")
        screen = b""
        with open(ours, "rb", buffering=0) as terminal, suppress(OSError):
            while chunk := terminal.read(4096):
                screen += chunk
    return re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", screen.decode())


def in_pipe(words, env):
    done = subprocess.run(words, input="", capture_output=True, text=True, env=env, check=False)
    return done.stdout + re.sub(r"(?m)^\{.*\n", "", done.stderr)  # a log record is one line


@pytest.mark.parametrize("show", [on_terminal, in_pipe])
def test_commands_fit_80_columns_with_paths_in_one_piece(show, put, write_config, tmp_path):
    (tmp_path / ROOT).mkdir(parents=True)
    site = DiskSite(tmp_path / ROOT)
    put(site, LONG, 9, owner=OWNER)
    put(site, "c/old", 9, owner="ana")
    put(site, "c/気候モデルの再解析データ", 2, owner="ben")
    put(site, f"{LONG}-broken", 9, "nonsense")
    (site.path / "papers/drafts").mkdir(parents=True)
    root = root_table(site, "7d", trash_for="7d", publish=True)
    config = "-c", write_config(tmp_path / "reaper.toml", {"roots": [root]})
    run, plan = f"{site.url}/{LONG}", tmp_path / "plan.toml"
    env = {name: value for name, value in os.environ.items() if name != "COLUMNS"}
    for words, path in [
        (("init", site.url, "-o", tmp_path / "new.toml"), site.url),
        (("du", *config), LONG),
        (("sweep", *config, "--as-of", "30d"), LONG),
        (("sweep", *config, "--save-plan", plan), LONG),
        (("check", *config), site.url),
        (("apply", plan), LONG),
        (("trash", *config), LONG),
        (("explain", run, *config), run),
        (("restore", run, f"{run} 2"), f"{run} 2"),
        (("pin", run, "--for", "1d", "--reason", "the figures of the paper, " * 4), run),
        (("explain", run, *config), run),
        (("unpin", run), run),
        (("sweep", *config), site.url),
        (("status", site.url, "--owner", OWNER), run),
        (("audit", *config), LONG),
        (("explain", f"{run} and more", *config), f"{run} and more"),
        (("unpin", run, f"{site.url}/c"), f"{site.url}/c"),
        (("report", *config, "--html", site.path / "a.html"), f"{site.url}/a.html"),
    ]:
        text = show([sys.executable, "-m", "reaper", *map(str, words)], env | {"TERM": "xterm"})
        print(text)
        assert path in text
        for name in (ROOT, LONG):
            assert text.count(name) == " ".join(text.split()).count(name)
        for line in text.splitlines():
            alone = re.fullmatch(r" *(reaper [a-z]+ |regridding |\(?/).*", line)
            last = re.search(r"(climate|/old|9d0a|broken|html|json| 2|more|/\S+)'?[.,:;)]?$", line)
            assert cell_len(line) <= 80 or (alone and last), (words, line)


def test_the_demo_fits_80_columns_with_each_row_on_one_line(cli):
    text = cli("demo", env={"COLUMNS": "80", "TMPDIR": "/tmp"}).out
    assert [line for line in text.splitlines() if len(line) > 80 or "..." in line] == []
    assert re.search(r"(?m)^  bob/abandoned +bob .* MB( +[\d-]+ [\d:]+){2}$", text)  # in the trash
    assert re.search(r"(?m)^  bob/runinfo/000 +bob .* MB +restored .* [\d:]+$", text)  # in the log


@pytest.mark.parametrize("command", ["", *get_command(app).commands])
def test_help_fits_80_columns(command):
    text = CliRunner().invoke(app, [*command.split(), "--help"], terminal_width=78).output
    assert "Usage" in text and not re.search(r"(?m)\w\.\.\.$(?<![A-Z]\.\.\.)", text)
    assert [line for line in text.splitlines() if len(line) > 80] == []


@pytest.mark.parametrize(
    "piece",
    [
        "/scratch/my runs/run 1",
        "my runs/run 1",
        "s3://bucket/rock and roll/all of it/x",
        '"2 days ago"',
        "/a-b/" + "c-" * 60,
    ],
)
def test_folding_loses_nothing_and_keeps_a_path_whole_wherever_it_falls(piece):
    for words in range(20):
        line = f"reaper: {'some ' * words}thing is at {piece} and could not be read. Try again."
        lines = list(fold(line, 50, [piece] * ("/" in piece)))
        assert " ".join(part.strip() for part in lines) == line
        assert any(piece in part for part in lines)
        assert all(len(part) <= 50 or part.strip() == piece for part in lines)


def test_a_value_is_folded_beside_its_name():
    assert list(fold("  Goes   at the first sweep after Friday noon", 30)) == [
        "  Goes   at the first sweep",
        "         after Friday noon",
    ]


def test_a_cell_too_long_for_its_column_gets_a_line_of_its_own(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    rows = [("RUN", "OWNER", "SIZE"), ("a/b", "ana", "1"), ("r" * 38, "ben", "2")]
    assert table([*rows, ("c/d", "o" * 36, "3")], right={2}) == [
        "RUN  OWNER  SIZE",
        "a/b  ana       1",
        "r" * 38,
        "     ben       2",
        "c/d            3",
        "  owner:",
        "    " + "o" * 36,
    ]
    errors = [("RUN", "ERROR"), ("a", "it could not be read, since its server did not answer")]
    assert table(errors)[1:] == [
        "a",
        "  error: it could not be read, since its",
        "    server did not answer",
    ]


def test_spare_columns_give_way_only_where_that_keeps_a_row_on_one_line(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")

    def headings(length):
        rows = [("RUN", "OBJECTS", "STATE", "SIZE"), ("r" * length, "1", "failed", "2 GB")]
        return table(rows, right={1, 3}, spare=(1, 2))[0].split()

    assert headings(10) == headings(50) == ["RUN", "OBJECTS", "STATE", "SIZE"]
    assert headings(25) == ["RUN", "STATE", "SIZE"]
    assert headings(30) == ["RUN", "SIZE"]
