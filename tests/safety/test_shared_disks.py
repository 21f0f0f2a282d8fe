"""A disk on which other people make mounts, closed directories and odd files."""

import errno
import json
import os
import shlex
import socket
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from reaper.markers.notice import Notice, NoticeEntry
from reaper.stores.disk import store as local
from tests.support.commands import Result
from tests.support.interruptions import cut_off, noticed, sweep_later
from tests.support.programs import require, unavailable
from tests.support.runs import DAY, TEMPLATE, root_table, run_files, sweep_site, verdicts

RUN = run_files("a/run")
OTHER_USER = 54321
DELETED = {"a/run": ("deleted", "expired")}
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's files")


@pytest.fixture
def run_sweep(disk, write_config, tmp_path):
    """`reaper sweep --json` as a shell runs it, between `before` and `after`, under `wrapper`."""

    def run(wrapper, before="true", after="true", root=(), **top):
        roots = [root_table(disk, **dict(root))]
        config = write_config(tmp_path / "reaper.toml", {"roots": roots, **top})
        sweep = shlex.join([sys.executable, "-m", "reaper", "sweep", "--json", "-c", str(config)])
        script = f"{{ {before}; }} || exit 99; {sweep}; code=$?; {after} || exit 99; exit $code"
        done = subprocess.run(
            [*wrapper, "sh", "-c", script], cwd=disk.path.parent, capture_output=True, text=True
        )
        assert done.returncode != 99 and "Traceback" not in done.stderr, done.stderr
        return Result(done.returncode, done.stdout, done.stderr)

    return run


def usable(wrapper, trial):
    if subprocess.run([*wrapper, *trial], capture_output=True).returncode:
        # An ordinary user may lack these on any machine.
        (pytest.skip if os.geteuid() else unavailable)(f"{wrapper[0]} is not allowed here")
    return wrapper


@pytest.fixture
def own_mounts(tmp_path):
    """A private mount namespace, whose mounts end with it."""
    wrapper = [require("unshare"), "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    return usable(wrapper, ["mount", "-t", "tmpfs", "none", tmp_path])


@pytest.fixture
def no_privileges():
    """Root without its capabilities is held to permissions like anyone else."""
    if os.geteuid():
        return []
    return usable([require("setpriv"), "--bounding-set=-all", "--inh-caps=-all"], ["true"])


def outcomes(result):
    return {run["path"]: (run["outcome"], run["reason"]) for run in result.json["runs"]}


@pytest.mark.parametrize(
    "mount",
    [
        "mount --bind twin/a/run/array-001 tmp/a/run/array-001",
        "mount --bind twin/a/run tmp/a/run",
        "mount --bind twin/a/run/array-001/c/1 tmp/a/run/array-001/c/1",
        "mount -t tmpfs none tmp/a/run/array-001/c",
    ],
    ids=["directory", "the run itself", "file", "another filesystem"],
)
def test_mount_inside_a_run_keeps_it_whole(disk, twin, run_sweep, own_mounts, mount):
    disk.put_many(RUN | run_files("a/plain"), age=DAY)
    result = run_sweep(own_mounts, before=mount)
    assert (result.code, outcomes(result)["a/plain"]) == (1, ("deleted", "expired"))
    assert "another mount" in result.out
    assert disk.snapshot() == RUN


@pytest.mark.parametrize("key", ["linked_from", "references"])
@pytest.mark.parametrize("bound", ["tmp", "tmp/a", "tmp/a/run/array-001"])
def test_a_path_through_a_bind_mount_keeps_its_run(disk, run_sweep, own_mounts, bound, key):
    disk.put_many(RUN | run_files("a/plain"), age=DAY)
    top = disk.path.parent
    target = top / "second view" / os.path.relpath("tmp/a/run/array-001/c/0", bound)
    (top / "second view").mkdir()
    disk.put_outside("results/set.json", json.dumps({"x/0": [str(target), 0, 5]}))
    (top / "results/link").symlink_to(target)
    named = top / ("results/set.json" if key == "references" else "results")
    result = run_sweep(own_mounts, f"mount --bind {bound} 'second view'", root={key: [str(named)]})
    reason = "in_use" if "run" in bound else "referenced"  # such a mount is a use by itself
    assert outcomes(result) == {"a/run": ("kept", reason), "a/plain": ("deleted", "expired")}


def test_dry_run_works_on_a_read_only_mount(disk, run_sweep, own_mounts):
    disk.put_many(RUN, age=DAY)
    before = "mount --bind tmp tmp && mount -o remount,bind,ro tmp"
    dry, real = (run_sweep(own_mounts, before, dry_run=dry_run) for dry_run in (True, False))
    assert (dry.code, outcomes(dry)) == (0, {"a/run": ("would_delete", "expired")})
    assert (real.code, outcomes(real)) == (1, {"a/run": ("failed", "expired")})


@pytest.mark.parametrize("room", [0, 100], ids=["full", "room for part of a record"])
def test_full_disk_under_the_audit_log_deletes_nothing(disk, run_sweep, own_mounts, room):
    disk.put_many(RUN, age=DAY)
    page = os.sysconf("SC_PAGE_SIZE")
    earlier = json.dumps("x" * (page - room - 3)).encode() + b"\n"
    disk.put_outside("earlier", earlier)
    result = run_sweep(
        own_mounts,
        before=f"mkdir log && mount -t tmpfs -o size={page} none log && cp earlier log/audit",
        after="cmp earlier log/audit",
        audit_log=str(disk.path.parent / "log" / "audit"),
    )
    assert result.code == 1
    assert "No space left on device. Nothing is deleted without a record" in result.out
    assert disk.snapshot() == RUN


@pytest.mark.parametrize(
    "fill",
    ["! cat /dev/zero > tmp/filler", "n=0; while touch tmp/f$n; do n=$((n+1)); done; true"],
    ids=["no blocks", "no inodes"],
)
def test_full_filesystem_is_swept_with_the_log_and_the_spool_on_it(
    disk, run_sweep, own_mounts, fill
):
    pinned = run_files("a/pinned") | {"a/pinned/.reaper-keep": b""}
    disk.put_many(RUN | pinned | {f"a/run/many/{n}": b"" for n in range(11_000)}, age=DAY)
    result = run_sweep(
        own_mounts,
        before="mv tmp copy && mkdir tmp && mount -t tmpfs -o size=1m,nr_inodes=11100 none tmp"
        " && cp -a copy/a tmp && mkdir tmp/t && export TMPDIR=$PWD/tmp/t XDG_STATE_HOME=$PWD/tmp/.s"
        f" && {{ {fill}; }} 2>/dev/null",
        after="diff -r copy/a/pinned tmp/a/pinned && ls -A tmp/a > left"
        " && cp tmp/.s/reaper/audit.jsonl log",
    )
    assert outcomes(result) == {"a/pinned": ("kept", "pinned"), "a/run": ("deleted", "expired")}
    assert (result.code, (disk.path.parent / "left").read_text()) == (0, "pinned\n")
    records = map(json.loads, (disk.path.parent / "log").read_text().splitlines())
    assert [(r["event"], r["path"]) for r in records] == [("intent", "a/run"), ("outcome", "a/run")]


@pytest.mark.parametrize(
    ("level", "mode", "verdict"),
    [
        ("a/run/array-001/c", 0o000, ("kept", "unreadable")),
        ("a/run/array-001/c", 0o300, ("kept", "unreadable")),
        ("a/run/array-001/c", 0o400, ("kept", "unreadable")),
        ("a/run/.reaper-run.json", 0o000, ("kept", "unreadable")),
        ("a/run", 0o000, None),
        ("a", 0o000, None),
        ("a", 0o500, ("failed", "expired")),
    ],
)
def test_closed_or_read_only_directory_keeps_its_run_whole(
    disk, run_sweep, no_privileges, level, mode, verdict
):
    disk.put_many(RUN | run_files("b/plain"), age=DAY)
    (disk.path / level).chmod(mode)
    try:
        result = run_sweep(no_privileges)
    finally:
        with suppress(FileNotFoundError):
            (disk.path / level).chmod(0o700)
    assert (result.code, outcomes(result).get("a/run")) == (1, verdict)
    assert disk.snapshot() == RUN


@needs_root
@pytest.mark.parametrize("level", ["a/run", "a/run/array-001/c"])
def test_read_only_directory_of_another_user_keeps_its_run_whole(
    disk, run_sweep, no_privileges, level
):
    disk.put_many(RUN, age=DAY)
    os.chown(disk.path / level, OTHER_USER, OTHER_USER)
    for path in disk.path / level, disk.path / "a/run/array-001":
        path.chmod(0o555)
    result = run_sweep(no_privileges)
    assert (result.code, outcomes(result)) == (1, {"a/run": ("failed", "expired")})
    assert disk.snapshot() == RUN
    assert (disk.path / "a/run/array-001").stat().st_mode & 0o777 == 0o555


def test_own_read_only_directories_go_and_those_of_a_kept_run_stay_so(
    disk, run_sweep, no_privileges
):
    kept = run_files("a/kept") | {"a/kept/.reaper-keep": b""}
    disk.put_many(RUN | kept | {"a/run/only/directories/": b""}, age=DAY)
    for path in disk.path.glob("a/*/**"):
        path.chmod(0o555)
    result = run_sweep(no_privileges)
    assert (result.code, outcomes(result)) == (0, DELETED | {"a/kept": ("kept", "pinned")})
    assert (os.listdir(disk.path / "a"), disk.snapshot()) == (["kept"], kept)
    assert {path.stat().st_mode & 0o777 for path in disk.path.glob("a/*/**")} == {0o555}


@needs_root
@pytest.mark.parametrize("level", ["a", "a/run/array-001/c"])
def test_sticky_directory_of_another_user_keeps_its_run_whole(
    disk, run_sweep, no_privileges, level
):
    disk.put_many(RUN, age=DAY)
    for path in (disk.path / level, *(disk.path / level).iterdir()):
        os.chown(path, OTHER_USER, OTHER_USER)
        path.chmod(0o1777)
    result = run_sweep(no_privileges)
    assert (result.code, outcomes(result)) == (1, {"a/run": ("failed", "expired")})
    assert disk.snapshot() == RUN


@pytest.mark.parametrize("name", [".reaper-run.json", ".reaper-keep", "../.reaper-keep"])
@pytest.mark.parametrize("kind", ["FIFO", "link"])
def test_special_file_named_like_a_marker_keeps_its_run(disk, twin, name, kind):
    disk.put_many(run_files("a/run", None), age=DAY)
    if kind == "FIFO":
        os.mkfifo(disk.path / "a/run" / name)
    else:
        (disk.path / "a/run" / name).symlink_to(twin / "a/run/.reaper-run.json")
    before = disk.snapshot()
    report = sweep_site(disk, layout=TEMPLATE)
    assert verdicts(report) == {"a/run": ("kept", "unreadable")}
    assert "not a regular file" in report.troubles()[0]
    assert disk.snapshot() == before


def test_special_files_and_hard_links_go_with_their_run(disk, twin, monkeypatch):
    disk.put_many(RUN, age=DAY)
    os.mkfifo(disk.path / "a/run/pipe")
    os.link(twin / "a/run/array-001/c/0", disk.path / "a/run/shared")
    with monkeypatch.context() as patch, socket.socket(socket.AF_UNIX) as endpoint:
        patch.chdir(disk.path / "a/run")  # a socket's path must be short
        endpoint.bind("socket")
    assert verdicts(sweep_site(disk)) == DELETED
    assert os.listdir(disk.path) == []


@needs_root
def test_notice_of_another_user_authorises_nothing(disk):
    disk.put_many(RUN, age=DAY)
    cut_off(disk)
    (notice,) = (disk.path / ".reaper-deleting").iterdir()
    os.chown(notice, OTHER_USER, OTHER_USER)
    before = disk.snapshot()
    (hidden,) = (disk.path / "a").glob(".reaper-gone.*")
    assert verdicts(sweep_later(disk)) == {f"a/{hidden.name}": ("kept", "unreadable")}
    assert disk.snapshot() == before


@pytest.mark.parametrize("path", ["a", "a/run", "a/run/array-001"])
def test_forged_notice_deletes_nothing_that_has_its_own_name(disk, path):
    """Even one that the sweeper seems to own, as after a swap between its listing and its read."""
    disk.put_many(RUN, age=DAY)
    notice = Notice("forged", "deleting", (NoticeEntry(path, "", time.time() + DAY),))
    disk.put(notice.key, notice.encode(), age=DAY)
    assert verdicts(sweep_site(disk, "1000d")) == {"a/run": ("kept", "not_expired")}
    assert disk.snapshot() == RUN


@pytest.mark.parametrize("use_workers", [False, True])
def test_names_that_are_not_utf8(disk, monkeypatch, cli, use_workers):
    monkeypatch.setattr(local, "LARGE", 0 if use_workers else local.LARGE)
    going, staying = (os.fsdecode(name) for name in (b"\xff/caf\xe9", b"\xff/caf\xe8"))
    kept = run_files(staying) | {f"{staying}/.reaper-keep": b""}
    disk.put_many(run_files(going) | {going + os.fsdecode(b"/\x80\xfe"): b""} | kept, age=DAY)
    cut_off(disk)
    assert noticed(disk) == [going]
    assert verdicts(sweep_later(disk)) == {
        going: ("deleted", "unfinished"),
        staying: ("kept", "pinned"),
    }
    assert disk.snapshot() == kept
    shown = cli("sweep", disk.url, "--older-than", "1d", "--json")
    assert outcomes(shown) == {staying: ("kept", "pinned")}


def test_two_thousand_levels_with_few_descriptors(disk, run_sweep):
    def descend(last_file):
        descriptor = os.open(disk.path / "a/run", os.O_RDONLY)
        for _ in range(2000):
            with suppress(FileExistsError):
                os.mkdir("level", dir_fd=descriptor)
            descriptor, outer = os.open("level", os.O_RDONLY, dir_fd=descriptor), descriptor
            os.close(outer)
        with suppress(FileNotFoundError):
            os.unlink(".reaper-keep", dir_fd=descriptor)
        os.close(os.open(last_file, os.O_CREAT | os.O_WRONLY, 0o644, dir_fd=descriptor))
        os.close(descriptor)

    disk.put_many(RUN, age=DAY)
    try:
        descend(".reaper-keep")
        assert outcomes(run_sweep([], "ulimit -n 256")) == {"a/run": ("kept", "pinned")}
        descend("chunk")
        result = run_sweep([], "ulimit -n 256")
        assert (result.code, outcomes(result)) == (0, DELETED)
        assert os.listdir(disk.path) == []
    finally:
        subprocess.run(["rm", "-rf", disk.path], check=True)  # too deep for pytest's own clean-up


@pytest.mark.parametrize("took_effect", [True, False])
def test_rename_that_reports_an_error_leaves_the_run_whole_or_gone(disk, monkeypatch, took_effect):
    rename = os.rename

    def unreliable(name, to, **folders):
        if took_effect or name != "run":
            rename(name, to, **folders)
        if name == "run":
            raise OSError(errno.EIO, os.strerror(errno.EIO))

    disk.put_many(RUN)
    monkeypatch.setattr(os, "rename", unreliable)
    report = sweep_site(disk)
    assert verdicts(report) == (DELETED if took_effect else {"a/run": ("failed", "expired")})
    assert disk.snapshot() == ({} if took_effect else RUN)
