"""What the layout `**` costs."""

import os
import tempfile
import time

from bench.timing import reaper, repeated, show, timed, verdict
from bench.work import Work
from reaper.kinds.catalog import BUILT_IN, SHIPPED
from tests.support.servers import SimStore
from tests.support.sites import SimSite

RUNS = 34_000


def anywhere(peers):
    """`**` and `auto` on 34,000 runs of 8 objects, two levels down (simulated S3, dry runs)"""
    # Deleting costs the same under both, and would only hide a difference in the scan.
    flags = ("--older-than", "7d", "--dry-run")
    for per_context in (1, 100, RUNS):
        with SimStore() as server:
            work = Work(SimSite(server), RUNS, 8, per_context)
            # Known by their names, so that no manifest is read either.
            work.paths = [p.replace("/run-", "/compute-20260101T000000-") for p in work.paths]
            auto, deep = (
                show(
                    f"{layout}, {per_context:,} in each context",
                    work.time(work.sweep(("--layout", layout, *flags)), left=RUNS * 8),
                )
                for layout in ("auto", "**")
            )
        ratio = deep.requests / auto.requests
        verdict(f"{ratio:.2f} times the requests, of at most 1.5", ratio <= 1.5)


def _untidy(root, files):
    """20 users with 100 jobs each, in 5 projects. A job has 5 folders, and a tenth are recent."""
    old = (time.time() - 90 * 86400,) * 2
    for job in range(2000):
        path = f"{root}/user{job % 20}/project{job // 20 % 5}/job{job}"
        for folder in range(5):
            os.makedirs(f"{path}/out{folder}")
            for file in range(files // 10_000):
                os.close(os.open(key := f"{path}/out{folder}/{file}", os.O_CREAT | os.O_WRONLY))
                os.utime(key, None if job // 100 % 10 == 0 else old)


def kinds(peers, files=200_000):
    """Every kind against the default two under `**` (dry runs: simulated S3, and 200,000 files)"""
    flags = ("--older-than", "7d", "--dry-run")
    with SimStore() as server:
        work = Work(SimSite(server), RUNS, 8, 100)
        work.paths = [p.replace("/run-", "/compute-20260101T000000-") for p in work.paths]
        two, every = (
            show(name, work.time(work.sweep(("--layout", "**", *more, *flags)), left=RUNS * 8))
            for name, more in [("S3, two", ()), ("S3, all", ("--kind", ",".join(SHIPPED)))]
        )
    ratio = max(every.requests / two.requests, every.seconds / two.seconds)
    verdict(f"{ratio:.2f} times the time or requests, of at most 1.3", ratio <= 1.3)
    flags += ("--layout", "{user}/**", "--age-from", "mtime", "--count-reads")
    all_kinds = ("--kind", ",".join(BUILT_IN), "--trash-for", "7d")
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        _untidy(small, files)
        two = repeated("disk, two", lambda: timed(reaper("sweep", small, *flags)))
        every = repeated("disk, all", lambda: timed(reaper("sweep", small, *flags, *all_kinds)))
        _untidy(large, 3 * files)
        more = show(
            "disk, all, 3 times the files", timed(reaper("sweep", large, *flags, *all_kinds))
        )
    ratio = every.seconds / two.seconds
    verdict(f"{ratio:.2f} times as long, of at most 1.3", ratio <= 1.3)
    ratio = more.megabytes / every.megabytes
    verdict(f"{ratio:.2f} times the memory, of at most 1.2", ratio <= 1.2)
