"""`make bench`: every row, or those named. docs/performance.md holds the figures."""

import argparse
import compileall
import time

import reaper
from bench import (
    anywhere,
    audit,
    buckets,
    daemon,
    links,
    local,
    network,
    references,
    scale,
    scratch,
    timing,
    trash,
    untidy,
    warning,
)
from tests.support import hermetic

GROUPS = {
    # These two need a quiet machine.
    "timed": (
        buckets.small,
        buckets.medium,
        buckets.large,
        buckets.tracked,
        buckets.minio,
        buckets.gcs,
        scale.lapsed,
        references.references,
        local.startup,
    ),
    "on-disk": (
        local.disk,
        local.find,
        network.network,
        scratch.scratch,
        anywhere.kinds,
        untidy.untidy,
        links.links,
    ),
    # Requests and memory, and three rows that mostly wait. Other jobs can only make those worse.
    "counted": (
        scale.memory,
        scale.cached,
        network.again,
        scale.shards,
        buckets.idle,
        anywhere.anywhere,
        audit.audit,
        warning.warnings,
        trash.trash,
        trash.emptying,
        trash.restoring,
        scale.deadline,
        buckets.throttled,
        buckets.prefixes,
        daemon.daemon,
        scale.million,
    ),
}
ROWS = {row.__name__: row for rows in GROUPS.values() for row in rows}

parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
listed = (f"{name} ({', '.join(row.__name__ for row in rows)})" for name, rows in GROUPS.items())
parser.add_argument("rows", nargs="*", metavar="ROW", help="a row or a group: " + "; ".join(listed))
parser.add_argument("--alone", action="store_true", help="leave out the other tools")
parser.add_argument("--repeats", type=int, default=timing.REPEATS, help="runs for each median")
arguments = parser.parse_args()
timing.REPEATS = arguments.repeats
if unknown := set(arguments.rows) - {*ROWS, *GROUPS}:
    parser.error(f"no row is named {', '.join(unknown)}")
compileall.compile_dir(reaper.__path__[0], quiet=1)  # as an install does
with hermetic.isolated():
    for name in arguments.rows or GROUPS:
        for row in GROUPS.get(name) or [ROWS[name]]:
            print(f"{row.__name__}: {row.__doc__}", flush=True)
            started = time.monotonic()
            row(peers=not arguments.alone)
            print(f"  the row took {time.monotonic() - started:.0f} s", flush=True)
