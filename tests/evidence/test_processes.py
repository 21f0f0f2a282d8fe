"""A run stays while a real process on this host uses it."""

import asyncio
import os
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack

import pytest

from reaper.config.settings import Root
from reaper.evidence.processes import Processes
from reaper.stores.disk.mounts import RootView, parse_mounts
from reaper.util import threads
from tests.safety.test_shared_disks import own_mounts  # noqa: F401
from tests.support.mounts import tmpfs
from tests.support.programs import require
from tests.support.runs import DAY, many_runs, run_files, sweep_site, verdicts

IN_USE, DELETED = ("kept", "in_use"), ("deleted", "expired")
FILE = "array-001/c/0"
# Python's own mmap keeps a descriptor open.
MAP = """
import ctypes
descriptor = os.open(file, os.O_RDONLY)
ctypes.CDLL(None).mmap(None, ctypes.c_size_t(5), 1, 1, descriptor, ctypes.c_long(0))
os.close(descriptor)
"""


@pytest.fixture
def start():
    """Starts a command that prints a line once it is ready, and ends when its input does."""
    with ExitStack() as stack:

        def start(*command, cwd=None):
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            process = stack.enter_context(subprocess.Popen(command, cwd=cwd, **pipes))
            assert process.stdout.readline()
            return process

        yield start


def python(code, run):
    lines = ["import os, sys", f"run = sys.argv[1]; file = run + '/{FILE}'", code]
    return sys.executable, "-Sc", "\n".join([*lines, "print(flush=True); sys.stdin.read()"]), run


@pytest.mark.parametrize(
    ("code", "detail"),
    [
        ("held = open(file)", f'has "a/run/{FILE}" open'),
        ("import fcntl; fcntl.flock(os.open(run, 0), fcntl.LOCK_EX)", 'has "a/run" open'),
        ("os.chdir(run + '/array-001')", 'works in "a/run/array-001"'),
        (MAP, f'has "a/run/{FILE}" mapped'),
    ],
    ids=["open", "locked", "working directory", "mapped"],
)
def test_run_stays_until_its_process_ends(disk, start, code, detail):
    disk.put_many(run_files("a/run") | run_files("a/run-2"), age=DAY)
    process = start(*python(code, disk.path / "a/run"))
    report = sweep_site(disk)
    assert (report.ok, verdicts(report)) == (True, {"a/run": IN_USE, "a/run-2": DELETED})
    (said,) = (result.verdict.detail for result in report.results if result.outcome == "kept")
    assert said.startswith(f"process {process.pid} (") and said.endswith(detail)
    process.communicate()
    assert verdicts(sweep_site(disk)) == {"a/run": DELETED}


@pytest.mark.parametrize("name", ["new\nline", "run (deleted)", os.fsdecode(b"caf\xe9 {0}")])
@pytest.mark.parametrize("code", ["os.chdir(run)", MAP], ids=["working directory", "mapped"])
def test_odd_names(disk, start, name, code):
    disk.put_many(run_files(name), age=DAY)
    start(*python(code, disk.path / name))
    assert verdicts(sweep_site(disk)) == {name: IN_USE}


def test_file_opened_after_the_scan_keeps_its_run(disk, start):
    disk.put_many(run_files("run"), age=DAY)
    command = python("held = open(file)", disk.path / "run")
    assert verdicts(sweep_site(disk, meanwhile=lambda: start(*command))) == {"run": IN_USE}


@pytest.mark.parametrize(
    "code",
    ["held = open(file); os.unlink(file)", "os.chdir(run + '/..')"],
    ids=["deleted", "above"],
)
def test_deleted_file_or_a_directory_above_keeps_nothing(disk, start, code):
    disk.put_many(run_files("a/run"), age=DAY)
    start(*python(code, disk.path / "a/run"))
    assert verdicts(sweep_site(disk)) == {"a/run": DELETED}


def test_reaper_itself_keeps_nothing(disk, start, monkeypatch, tmp_path):
    disk.put_many(run_files("own") | run_files("listed") | run_files("other"), age=DAY)
    (tmp_path / "reaper").write_text("print(flush=True); open(0).read()")
    start(sys.executable, "-S", tmp_path / "reaper", "sweep", cwd=disk.path / "other")
    listing = f"""
sys.path.append({os.path.dirname(threads.__file__) + "/../stores"!r})
from disk.cursor import Cursor
Cursor((run, frozenset())).__enter__().open("listed/array-001/")"""
    start(*python(listing, disk.path))
    monkeypatch.chdir(disk.path / "own")
    assert verdicts(sweep_site(disk)) == dict.fromkeys(["own", "listed", "other"], DELETED)


def test_paths_in_a_container_are_translated(disk, start, own_mounts, tmp_path):  # noqa: F811
    """It has one run under another name, and something else under the name of a second."""
    disk.put_many(run_files("bound") | run_files("covered"), age=DAY)
    script = (
        f"mount --bind {disk.path}/bound {tmp_path} && exec 3<{tmp_path}/{FILE}"
        f" && mount -t tmpfs none {disk.path} && mkdir {disk.path}/covered"
        f" && cd {disk.path}/covered && echo && exec cat"
    )
    start(*own_mounts, "sh", "-c", script)
    assert verdicts(sweep_site(disk)) == {"bound": IN_USE, "covered": DELETED}


BIND = "import socket; held = socket.socket(socket.AF_UNIX); held.bind({})"


@pytest.fixture
def short(disk):
    """A link to the root, by which a socket's name fits its 108 bytes."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.symlink(disk.path, f"{folder}/root")
        yield f"{folder}/root"


def why_kept(site, clock):
    """Sweeps a day later. Each run that stays is in use, and this says how."""
    clock.advance(DAY)
    kept = [result.verdict for result in sweep_site(site).results if result.outcome != "deleted"]
    assert {verdict.reason for verdict in kept} <= {"in_use"}
    return {verdict.run.path: verdict.detail for verdict in kept}


@pytest.mark.parametrize(
    "code",
    [
        BIND.format("run + '/a b.sock'"),
        "os.chdir(run + '/..'); " + BIND.format("'run/a b.sock'"),
    ],
    ids=["through a link", "relative"],
)
@pytest.mark.parametrize("isolated", [False, True])
def test_bound_socket_keeps_its_run(disk, start, short, clock, code, isolated, request):
    disk.put_many(run_files("a/run") | run_files("a/other"))
    wrapper = [*request.getfixturevalue("own_mounts"), "unshare", "--net"] if isolated else []
    process = start(*wrapper, *python(code, f"{short}/a/run"))
    ((path, said),) = why_kept(disk, clock).items()
    assert path == "a/run" and said.endswith(' has bound the socket "a/run/a b.sock"')
    assert said.startswith(f"process {process.pid} ")
    process.communicate()
    assert why_kept(disk, clock) == {}


@pytest.mark.parametrize(
    ("setting", "runs"),
    [
        ("TMPDIR={}/a/run", ["a/run"]),
        ("TEMP={}/a//run/not/made/yet/", ["a/run"]),
        ("TMPDIR=run", ["a/run"]),
        ("TMPDIR={}/a", []),
        ("OLD_TMPDIR={}/a/run", []),
    ],
)
def test_temporary_directory_keeps_its_run(disk, start, short, clock, setting, runs):
    disk.put_many(run_files("a/run") | run_files("a/other"))
    process = start("env", setting.format(short), *python("", ""), cwd=disk.path / "a")
    kept = why_kept(disk, clock)
    assert list(kept) == runs
    assert all(said.endswith(" as its " + setting.partition("=")[0]) for said in kept.values())
    process.communicate()
    assert why_kept(disk, clock) == {}


@pytest.mark.parametrize(
    ("script", "runs"),
    [
        ("mount --bind a/1 $T/dir", ["a/1"]),
        (f"touch $T/file && mount --bind a/1/{FILE} $T/file", ["a/1"]),
        ("mount --bind a $T/dir", []),
        (
            'mount -t overlay -o "lowerdir=$PWD/a/1/array-001:$PWD/a/x\\:y z" none $T/dir',
            ["a/1", "a/x:y z"],
        ),
        (
            "mount -t overlay -o lowerdir=a/1,upperdir=a/2/array-001,workdir=a/2/w none $T/dir",
            ["a/1", "a/2"],
        ),
    ],
    ids=["run", "file", "above the runs", "lower layers", "relative layers"],
)
def test_mounted_run_stays(tmp_path, start, own_mounts, clock, script, runs):  # noqa: F811
    (tmp_path / "dir").mkdir()
    with tmpfs(tmp_path, "size=4m") as disk:  # an overlay cannot have its top layer on another
        disk.put_many(many_runs(["a/1", "a/2", "a/x:y z"]) | {"a/2/w/x": b""})
        command = f"T={tmp_path}; {script} && echo && exec cat"
        process = start(*own_mounts, "sh", "-c", command, cwd=disk.path)
        try:
            kept = why_kept(disk, clock)
        finally:
            process.communicate()
        assert sorted(kept) == runs and all(f" at {tmp_path}/" in said for said in kept.values())
        assert why_kept(disk, clock) == {}


def test_image_of_a_loop_device_keeps_its_run(disk, clock):
    disk.put_many(many_runs(["a/1", "a/2"]) | {"a/1/image": bytes(4096)})
    attach = [require("losetup"), "--find", "--show", disk.path / "a/1/image"]
    if not (device := subprocess.run(attach, capture_output=True, text=True).stdout.strip()):
        pytest.skip("there is no loop device for this user")
    try:
        assert why_kept(disk, clock) == {"a/1": f'"a/1/image" is the image of {device}'}
    finally:
        subprocess.run(["losetup", "--detach", device], check=True)


def test_another_mount_of_an_export_shows_the_same_files():
    mounts = parse_mounts(
        b"1 0 0:50 / /scratch rw - nfs4 files:/srv/scratch rw,addr=127.0.0.1\n"
        b"2 0 0:51 / /all rw - nfs 127.0.0.1:/srv rw,addr=127.0.0.1\n"
        b"3 0 0:52 / /ana rw - nfs4 files:/srv/scratch/tmp/ana rw,addr=127.0.0.2\n"
        b"4 0 0:53 / /other rw - nfs4 backup:/srv/scratch rw,addr=127.0.0.3\n"
    )
    view = RootView("/scratch/tmp/", mounts, mounts)
    same = "/scratch/tmp/ana/x", "/all/scratch/tmp/ana/x", "/ana/x"
    assert {view.in_root(path) for path in same} == {"ana/x"}
    assert view.in_root("/other/tmp/ana/x") is view.in_root("/all/tmp/ana/x") is None


def test_item_that_hangs_is_left_out_and_not_tried_again(monkeypatch):
    monkeypatch.setattr(threads, "PATIENCE_SECONDS", 0.2)
    mount_is_back, begun, stuck = threading.Event(), [], set()

    def work(item):
        begun.append(item)
        if item == "dead":
            mount_is_back.wait()

    threads.each_that_answers(work, ["dead", "first"], stuck)
    threads.each_that_answers(work, ["dead", "second"], stuck)
    mount_is_back.set()
    assert begun == ["dead", "first", "second"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as a second user")
def test_check_says_how_much_it_sees(disk):
    witness = Processes(Root(url=disk.url))
    os.seteuid(54321)
    try:
        status, detail = asyncio.run(witness.check())
    finally:
        os.seteuid(0)
    assert status == "ok" and "CAP_SYS_PTRACE" in detail
    assert "sees the open files of" in asyncio.run(witness.check())[1]


@pytest.mark.parametrize(
    ("held", "advised"),
    [
        ({"CAP_DAC_OVERRIDE"}, ["CAP_SYS_PTRACE"]),
        ({"CAP_DAC_OVERRIDE", "CAP_SYS_PTRACE"}, []),
        (set(), ["CAP_SYS_PTRACE", "CAP_DAC_OVERRIDE"]),
    ],
)
def test_check_advises_only_the_capabilities_that_are_lacking(disk, monkeypatch, held, advised):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr("reaper.evidence.processes._Survey._read_links", refuse)
    monkeypatch.setattr("reaper.evidence.processes.capabilities", lambda: held)
    _, detail = asyncio.run(Processes(Root(url=disk.url)).check())
    assert "the others keep no run" in detail
    assert [word for word in detail.split() if word.startswith("CAP_")] == advised
