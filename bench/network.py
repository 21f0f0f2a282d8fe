"""Reaper on a filesystem where each metadata operation waits 2 ms, as on NFS or Lustre."""

import os
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from bench.timing import reaper, repeated, show, timed, verdict
from tests.support.mounts import slowfs
from tests.support.runs import DAY

A_WEEK = ("--layout", "{user}/{compute_id}", "--older-than", "7d", "--age-from", "mtime")


def finds(at_once):
    """The usual script: a `find` for each run, so many at a time."""
    each = "find {} -depth '(' -type f -mtime +7 -o -type d -empty ')' -delete"
    return "sh", "-c", f'printf "%s\\n" "$0"/*/* | xargs -P {at_once} -I{{}} {each}'


def fill(root, files, *, young=False):
    """100 runs of 10 users, a month old, each with its files in two directories."""
    then = (time.time() - 30 * DAY,) * 2
    for run in range(100):
        top = root / f"user{run % 10}/run-{run}"
        for half in "ab":
            (top / half).mkdir(parents=True)
            for name in range(files // 2):
                os.close(os.open(path := f"{top}/{half}/{name}", os.O_CREAT | os.O_WRONLY))
                os.utime(path, then)
            os.utime(top / half, then)
        os.utime(top, then)
        if young:
            os.utime(top / "b/7")


@contextmanager
def _filesystem():
    """The directory on the server, and a way to time a command on a new mount of it."""
    with tempfile.TemporaryDirectory() as folder:
        backing, point = Path(folder, "server"), Path(folder, "scratch")

        def measure(*command, slots=0):
            with slowfs(backing, point, slots=slots) as traffic:
                measured = timed([*command, point], env={"XDG_STATE_HOME": f"{folder}/state"})
            measured.requests = traffic.round_trips
            return measured

        yield backing, measure


def _delete_all(*command, slots=0):
    with _filesystem() as (backing, measure):
        fill(backing, 200)
        measured = measure(*command, slots=slots)
        assert not any(files for _, _, files in os.walk(backing))
        return measured


def network(peers):
    """20,000 files in 100 runs, 2 ms for each operation"""
    sweep = reaper("sweep", *A_WEEK)
    ours = repeated("reaper", lambda: _delete_all(*sweep))
    if peers:
        theirs = repeated("32 of find -delete at once", lambda: _delete_all(*finds(32)))
        verdict("no slower than they are", ours.seconds <= theirs.seconds)
    show("reaper, on a server for 8 at once", _delete_all(*sweep, slots=8))


def again(peers):
    """A second sweep of 100 runs that each stay for one young file, 2 ms for each operation"""
    for files in (200, 2000):
        with _filesystem() as (backing, measure):
            fill(backing, files, young=True)
            show(f"runs of {files:,} files, first sweep", measure(*reaper("sweep", *A_WEEK)))
            second = show("the second", measure(*reaper("sweep", *A_WEEK)))
            verdict("under 1,500 round trips", second.requests < 1500)
