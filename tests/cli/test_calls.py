"""Help, version, completion and wrong calls."""

from importlib.metadata import version

import pytest
from typer.main import get_command

from reaper.cli import app


def test_the_help_of_every_command_has_an_example():
    for name, command in get_command(app).commands.items():
        assert f"reaper {name}" in command.help.partition("Example")[2], name


def test_version(cli):
    assert cli("--version").out == f"reaper {version('reaper')}\n"


def test_the_shell_completes_commands_and_flags(cli):
    def complete(*words):
        line = {"COMP_WORDS": " ".join(words), "COMP_CWORD": str(len(words) - 1)}
        return cli(env={"_REAPER_COMPLETE": "complete_bash", **line}).out.split()

    assert complete("reaper", "ex") == ["explain"]
    assert complete("reaper", "sweep", "--sa") == ["--save-plan"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("sweep -c reaper.toml --as-of 1d --save-plan p", "exclude each other"),
        ("sweep -c reaper.toml --as-of 01/02/2030", "is not a time"),
        ("sweep -c reaper.toml --as-of 2020-01-01", "in the past"),
        ("sweep -c reaper.toml --save-plan reaper.toml", "is the configuration"),
        ("sweep -c reaper.toml --save-plan no/plan", "directory is missing"),
        ("apply reaper.toml", "is not a plan"),
        ("du -c reaper.toml --by onwer", 'Did you mean "owner"'),
        ("du -c reaper.toml --state done", "unknown state"),
        ("du -c reaper.toml --label team", "NAME=VALUE"),
        ("explain /elsewhere/c/r -c reaper.toml", "is not under"),
        ("audit", "there is no audit log"),
        ("audit --outcome removed", "unknown outcome"),
        ("report -c reaper.toml --html r.html --price 1,500", "is not a price"),
    ],
)
def test_a_wrong_call_touches_nothing_and_says_why(
    disk, put, cli, configure, tmp_path, call, message
):
    put(disk, "c/r", 9)
    config = configure(disk)
    before = disk.snapshot(), config.read_text()
    result = cli(*call.split(), cwd=tmp_path)
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    assert message in result.err
    assert (disk.snapshot(), config.read_text()) == before
