"""Reaper on a local disk, and its start-up."""

import os
import statistics
import tempfile
from pathlib import Path

from bench import network
from bench.timing import reaper, repeated, timed, verdict
from bench.work import run_paths
from tests.support.runs import TEMPLATE


def _fill(root):
    for path in run_paths(500, 10):
        for folder in range(20):
            os.makedirs(directory := f"{root}/{path}/array-00{folder // 5}/c/{folder % 5}")
            descriptor = os.open(directory, os.O_RDONLY)
            for chunk in range(100):
                os.close(os.open(str(chunk), os.O_CREAT | os.O_WRONLY, dir_fd=descriptor))
            os.close(descriptor)
    os.sync()


def disk(peers):
    """1,000,000 empty files in 500 runs (the disk of TMPDIR, warm cache)"""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "scratch")

        def on_a_full_tree(*command):
            _fill(root)
            measured = timed(command)
            assert not (root.exists() and any(root.iterdir()))
            return measured

        sweep = reaper("sweep", root, "--layout", TEMPLATE, "--older-than", "0s", "--min-age", "0s")
        ours = repeated("reaper", lambda: on_a_full_tree(*sweep))
        if peers:
            both = ("sh", "-c", 'du -s "$0" && rm -rf "$0"', root)
            theirs = repeated("du -s, then rm -rf", lambda: on_a_full_tree(*both))
            verdict("no slower than those two", ours.seconds <= theirs.seconds)


def find(peers):
    """200,000 empty files in 100 runs (the disk of TMPDIR, warm cache)"""

    def on_a_full_tree(*command):
        with tempfile.TemporaryDirectory() as root:
            network.fill(Path(root), 2000)
            os.sync()
            measured = timed([*command, root])
            assert not any(files for _, _, files in os.walk(root))
            return measured

    ours = repeated("reaper", lambda: on_a_full_tree(*reaper("sweep", *network.A_WEEK)))
    if peers:
        one = ("sh", "-c", 'find "$0" -type f -mtime +7 -delete')
        theirs = repeated("one find -delete", lambda: on_a_full_tree(*one))
        repeated("four at once", lambda: on_a_full_tree(*network.finds(4)))
        verdict("no slower than one", ours.seconds <= theirs.seconds)


def startup(peers):
    """reaper --help, the median of 11"""
    seconds = statistics.median(timed(reaper("--help")).seconds for _ in range(11))
    verdict(f"{seconds:.2f} s, of at most 0.3", seconds < 0.3)
