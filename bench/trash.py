"""Moving runs to the trash, back, and out of it for good."""

import os
import sys
import tempfile
from pathlib import Path

from bench.timing import reaper, repeated_steps, show, timed, verdict
from reaper.util.units import plural
from tests.support.runs import DAY, TEMPLATE
from tests.support.servers import SimStore
from tests.support.sites import SimSite

FILES, OBJECTS, MANY_OBJECTS = 100_000, 200_000, 1_000_000
MOST_MEGABYTES = 250
TRASH = ("--layout", TEMPLATE, "--older-than", "0s", "--min-age", "0s", "--trash-for", "7d")
# `reaper`, noting each rename or removal that is not of one of its own files.
WATCHED = """
import sys, reaper.cli
log = open(sys.argv.pop(1), "a", buffering=1)
def note(event, arguments):
    in_the_root = event in ("os.rename", "os.remove") and arguments[-1] != -1  # by a descriptor
    if in_the_root and not arguments[0].startswith((".reaper", "20")):
        print(event, file=log)
sys.addaudithook(note)
reaper.cli.main()
"""


class VersionedStore(SimStore):
    module = "tests.support.simversions"


def trash(peers):
    """one run on disk into the trash; 200,000 objects out of it (simulated S3, no latency)"""
    repeated_steps(_on_disk)
    megabytes = repeated_steps(_on_a_bucket)[1].megabytes
    verdict(f"the restore takes under {MOST_MEGABYTES} MB", megabytes < MOST_MEGABYTES)


def emptying(peers):
    """a million objects out of a bucket's trash for good (simulated S3, no latency)"""
    for count in (1, 500):
        with VersionedStore() as server:
            site = SimSite(server)
            server.fill(
                runs=[(f"tmp/ctx/{n}", 9 * DAY, MANY_OBJECTS // count) for n in range(count)]
            )
            timed(reaper("sweep", site.url, *TRASH), env=site.env)
            measured = timed(reaper("trash", site.url, "--empty"), env=site.env)
            left = site.client.list_object_versions(Bucket=site.bucket, Prefix="tmp/ctx/")
            assert not left.get("Versions")
        show(f"empty {plural(count, 'run')}", measured)
        verdict(f"under {MOST_MEGABYTES} MB", measured.megabytes < MOST_MEGABYTES)


def restoring(peers):
    """one run in twenty out of the trash of one directory on disk"""
    seconds = []
    for count in (2_000, 20_000):
        with tempfile.TemporaryDirectory() as root:
            runs = [Path(root, f"ctx/run-{number}") for number in range(count)]
            for run in runs:
                run.mkdir(parents=True)
                (run / "data").touch()
            timed(reaper("sweep", root, *TRASH))
            measured = timed(reaper("restore", *runs[::20]))
            assert [run for run in runs if run.exists()] == runs[::20]
        seconds.append(show(f"restore {count // 20:,} of {count:,} runs", measured).cpu)
    verdict("ten times the work takes at most ten times the CPU", seconds[1] <= 10 * seconds[0])


def _on_disk():
    with tempfile.TemporaryDirectory() as folder:
        root, changes = Path(folder, "root"), Path(folder, "changes")
        for number in range(FILES):
            if not number % 1000:
                os.makedirs(directory := root / f"ctx/run/c/{number // 1000}")
            (directory / str(number)).touch()
        measured = timed([sys.executable, "-c", WATCHED, changes, "sweep", root, *TRASH])
        assert len(list(root.glob("ctx/.reaper-trash.*/c/*/*"))) == FILES
        assert changes.read_text().split() == ["os.rename"]
    return {f"trash {FILES:,} files: 1 rename": measured}


def _on_a_bucket():
    with VersionedStore() as server:
        site, steps = SimSite(server), {}
        server.fill(runs=[("tmp/ctx/run", 9 * DAY, OBJECTS)])
        commands = {
            "trash": ("sweep", site.url, *TRASH),
            "restore": ("restore", site.url + "/ctx/run"),
        }
        for name, arguments in commands.items():
            measured = timed(reaper(*arguments), env=site.env)
            measured.requests = (stats := server.stats())["requests"]
            steps[f"{name} {OBJECTS:,} objects"] = measured
        assert sum("/array-" in key for key in site.server.control("keys")) == OBJECTS
        assert stats["delete_batch"] <= OBJECTS / 1000 + 1, "the batches of markers are not full"
    return steps
