"""Real Cubed's leftovers: warned of by mail, trashed, restored as the mail says, and read back."""

import re
import shlex
import subprocess
import sys

import pytest
import zarr

from tests.support.runs import root_table
from tests.support.trash import data_of, with_trash

COMPUTATION = """
import os, sys
import cubed, cubed.array_api as xp, reaper

reaper.track_cubed()
spec = cubed.Spec(work_dir=sys.argv[1], allowed_mem="100MB", executor_name="single-threaded")
numbers = xp.asarray(list(range(100)), chunks=10, spec=spec)
(numbers * numbers).compute(optimize_graph=False)
os._exit(0)  # as a job that is killed does, it leaves its directory behind
"""


@pytest.fixture(params=["disk", "minio"])
def site(request):
    return with_trash(request)


def test_a_computation_is_warned_of_trashed_and_restored(
    site, mail, cli, write_config, tmp_path, monkeypatch, clock
):
    monkeypatch.setenv("REAPER_OWNER", "ana")
    subprocess.run([sys.executable, "-c", COMPUTATION, site.url], check=True)
    # The dead process's pin on its context would lapse in a few minutes.
    for key in [key for key in site.snapshot() if "/.reaper-keep" in key]:
        site.remove(key)
    before = data_of(site)
    root = root_table(site, warn_before="1m", notify=[mail.url], trash_for="7d")
    config = write_config(tmp_path / "reaper.toml", {"roots": [root]})

    def sweep():
        done = cli("sweep", "--config", config, "--json")
        assert done.code == 0, done.err
        return [(run["outcome"], run["reason"]) for run in done.json["runs"]]

    assert sweep() == [("kept", "warned")]
    (command,) = re.findall(r"^ +reaper (restore .*)", mail.take()["ana@example.org"], re.M)
    clock.advance(62)
    assert (sweep(), data_of(site)) == ([("trashed", "expired")], {})

    restored = cli(*shlex.split(command))
    assert (restored.code, data_of(site)) == (0, before), restored.err
    array = max(key for key in before if re.search(r"array-\d+/zarr.json$", key))
    values = zarr.open_array(f"{site.url}/{array.removesuffix('/zarr.json')}", mode="r")[:]
    assert list(values) == [n * n for n in range(100)]
