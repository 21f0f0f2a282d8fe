import os
import pty
import signal
import sys

import pytest

from tests.producer.helpers import announce, background, manifests, states
from tests.support.runs import run_files

REAPER_RUN = ("-m", "reaper", "run")


@pytest.mark.parametrize("site", ["disk", "minio"], indirect=True)
def test_command_gets_the_run_and_the_standard_streams(site, cli):
    script = 'echo "$REAPER_RUN_DIR $1"; cat; echo aside >&2'
    command = ("sh", "-c", script, "sh", "--help")
    done = cli("run", site.url, "--label", "sum=a=b", "--", *command, input="typed")
    ((path, manifest),) = manifests(site).items()
    assert (done.code, done.out, done.err) == (0, f"{site.url}/{path} --help\ntyped", "aside\n")
    assert (manifest["state"], manifest["labels"]) == ("succeeded", {"sum": "a=b"})


@pytest.mark.parametrize(
    ("script", "status"), [("exit 7", 7), ("kill -KILL $$", 137), ("kill -PIPE $$", 141)]
)
def test_failure_is_recorded_and_its_status_passed_on(disk, cli, script, status):
    assert cli("run", disk.url, "--", "sh", "-c", script).code == status
    assert states(disk) == ["failed"]


def with_default_signals():
    """The tests may themselves run in the background, where a shell ignores some."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


@pytest.mark.parametrize(
    ("name", "status"), [("SIGTERM", 143), ("SIGHUP", 129), ("SIGINT", -2), ("SIGUSR1", 0)]
)
def test_signal_reaches_the_command(disk, name, status):
    script = (
        "import signal as s; s.signal(s.SIGUSR1, lambda *_: exit()); print(flush=True); input()"
    )
    command = (disk.url, "--", sys.executable, "-c", script)
    with background(*REAPER_RUN, *command, preexec_fn=with_default_signals) as process:
        process.stdout.readline()
        process.send_signal(getattr(signal, name))
        assert process.wait(120) == status
    assert states(disk) == ["failed" if status else "succeeded"]


def test_ctrl_c_on_a_terminal_reaches_the_command_once(disk):
    script = """if True:
        import signal as s
        s.pthread_sigmask(s.SIG_BLOCK, both := {s.SIGINT, s.SIGTERM})
        print("ready", flush=True)
        while s.sigwait(both) == s.SIGINT:
            print("interrupted", flush=True)
    """
    keyboard, terminal = pty.openpty()

    def take_terminal():
        with_default_signals()
        os.setsid()
        os.open(os.ttyname(terminal), os.O_RDWR)

    command = (disk.url, "--", sys.executable, "-c", script)
    with background(*REAPER_RUN, *command, preexec_fn=take_terminal) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(signal.SIGSTOP)  # so that a second SIGINT cannot merge with the first
        os.write(keyboard, b"\x03")
        assert process.stdout.readline() == "interrupted\n"
        process.send_signal(signal.SIGCONT)
        process.terminate()
        assert process.stdout.read() == ""
    os.close(keyboard)
    os.close(terminal)


def test_command_keeps_inherited_descriptors_and_ignored_signals(disk):
    def as_under_nohup():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    reading, writing = os.pipe()
    script = f"import os; os.kill(os.getpid(), 1); os.write({writing}, b'alive')"
    command = (disk.url, "--", sys.executable, "-c", script)
    with background(*REAPER_RUN, *command, pass_fds=[writing], preexec_fn=as_under_nohup):
        os.close(writing)
        with open(reading) as pipe:
            assert pipe.read() == "alive"


def test_command_is_not_started_in_a_run_that_is_being_deleted(disk, cli):
    disk.put_many(run_files("ctx/a"))
    announce(disk, "ctx/a")
    done = cli("run", disk.url, "--resume", "ctx/a", "--", "echo", "started")
    assert (done.code, done.out) == (1, "")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--", "no-such-program"], "was not found"),
        (["--", __file__], "Make it executable"),
        (["--label", "team", "--", "true"], "KEY=VALUE"),
        (["--heartbeat", "10", "--", "true"], "has no unit"),
        (["--"], "Missing argument"),
    ],
)
def test_wrong_call_makes_no_run(disk, cli, arguments, message):
    done = cli("run", disk.url, *arguments)
    assert (done.code, message in done.err) == (2, True), done.err
    assert not any(disk.path.iterdir())
