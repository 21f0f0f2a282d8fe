"""`reaper` in a process that is forked with its imports done, to be killed."""

import os
import sys

import reaper.cli.sweeping
import reaper.stores.s3.store
import reaper.trash.restore
from reaper.deleter import waves
from reaper.stores.disk import store as local


def run(arguments: list[str], use_workers: bool, started) -> None:
    # Small waves and batches give a few objects all the steps of a large sweep.
    waves.WAVE_RUNS, waves.WAVES_AT_ONCE = 2, 2
    local.ENTRIES_PER_CALL = reaper.stores.s3.store.S3Store.batch_size = 3
    local.LARGE = 0 if use_workers else local.LARGE
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    sys.argv = ["reaper", *arguments]
    started.send(None)
    reaper.cli.main()
