"""How long it takes to find the links in a large tree, and to look again before a wave."""

import asyncio
import os
import tempfile
import time
from pathlib import Path

from bench.timing import Measured, repeated, timed, verdict
from reaper.config.settings import Root
from reaper.evidence.links.witness import Links
from reaper.model.runs import Place, Run
from reaper.stores.disk.symlinks import SETTLING_SECONDS

DIRECTORIES = 20_000
FILES = 48  # in each, beside one link
RUNS = 1000


def _fill(top):
    for n in range(DIRECTORIES):
        os.makedirs(directory := f"{top}/projects/p{n // 200}/d{n}")
        os.makedirs(run := f"{top}/scratch/ctx/run-{n % RUNS}", exist_ok=True)
        for name in (f"{run}/out-{n}", *(f"{directory}/{file}.nc" for file in range(FILES))):
            os.close(os.open(name, os.O_CREAT | os.O_WRONLY))
        os.symlink(f"{run}/out-{n}", f"{directory}/result")
    os.sync()
    time.sleep(SETTLING_SECONDS)


def links(peers):
    """linked_from on 1,000,000 entries: 20,000 directories, 20,000 links (TMPDIR, warm cache)"""
    with tempfile.TemporaryDirectory() as folder:
        _fill(top := Path(folder))
        witness = Links(Root(url=str(top / "scratch"), linked_from=[str(top / "projects")]))

        def look(*, afresh):
            if afresh:
                witness.begin_sweep()
            started, cpu = time.perf_counter(), sum(os.times()[:4])
            seen = asyncio.run(witness.observe())
            assert len(seen.links) == DIRECTORIES and seen.into(Run(Place("ctx/run-0"), 0))
            return Measured(time.perf_counter() - started, sum(os.times()[:4]) - cpu, 0, True)

        first = repeated("at the scan", lambda: look(afresh=True))
        again = repeated("before a wave", lambda: look(afresh=False))
        share = again.seconds / first.seconds
        verdict(f"a wave takes {share:.0%} of the time, of at most half", share <= 0.5)
        if peers:
            find = repeated("find -type l", lambda: timed(["find", top / "projects", "-type", "l"]))
            ratio = first.seconds / find.seconds
            verdict(f"{ratio:.1f} times as long as find, of at most 2", ratio <= 2)
