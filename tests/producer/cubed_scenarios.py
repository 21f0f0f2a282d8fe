"""Computations with real Cubed. `track_cubed` cannot be undone, so they get a process of their own.

python -m tests.producer.cubed_scenarios WORK_DIR EXECUTOR LOCAL_DIR SCENARIO...
"""

import copy
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cubed
import cubed.array_api as xp
import fsspec
import numpy as np
import zarr
from numpy.testing import assert_array_equal

import reaper

DATA = np.arange(1, 17).reshape(4, 4)


def same(array, expected, **options):
    assert_array_equal(array.compute(optimize_graph=False, **options), expected)


def files(url):
    fs, path = fsspec.url_to_fs(url, skip_instance_cache=True)
    return {
        name[len(path) + 1 :]: info["size"] for name, info in fs.find(path, detail=True).items()
    }


def arrays_in(run):
    return {name.split("/")[0] for name in files(run.url) if name.startswith("array-")}


def state_of(run):
    with fsspec.open(f"{run.url}/.reaper-run.json") as file:
        return json.load(file)["state"]


class Scenarios:
    def __init__(self, work_dir, executor, local):
        self.work_dir, self.local = work_dir, Path(local)
        self.spec = cubed.Spec(
            work_dir,
            allowed_mem="200MB",
            executor_name=executor,
            executor_options={"max_workers": 1} if executor == "processes" else None,
        )

    def source(self):
        return xp.asarray(DATA, chunks=(2, 4), spec=self.spec)

    def layout_and_recomputation(self):
        seen = []

        class Listen(cubed.Callback):
            def on_compute_start(self, event):
                seen.append(event.compute_id)

        runs = reaper.track_cubed()
        a = self.source() + 1
        same(a, DATA + 1, callbacks=[Listen()])
        first = runs[-1]
        assert first.url == f"{self.work_dir}/{cubed.core.plan.CONTEXT_ID}/{seen[0]}"
        assert a.name in arrays_in(first) and state_of(first) == "succeeded"
        sizes = [size for name, size in files(first.url).items() if name.startswith("array-")]
        assert (first.usage().objects, first.usage().bytes) == (len(sizes), sum(sizes))

        same(a, DATA + 1)
        assert not arrays_in(runs[-1]) and runs[-1].usage() == first.usage()

        b = -a
        same(b, -DATA - 1, resume=True)
        assert arrays_in(runs[-1]) == {b.name} and runs[-1].usage().objects == 3

    def outputs_and_rechunk(self):
        runs = reaper.track_cubed()
        target = f"{self.work_dir}-outputs/result.zarr"
        cubed.to_zarr((self.source() * 2).rechunk((4, 2)), target, optimize_graph=False)
        assert_array_equal(zarr.open_array(target)[:], DATA * 2)
        assert arrays_in(runs[-1])

    def resume_after_failure(self):
        runs = reaper.track_cubed()
        mended = self.local / "mended"

        def fragile(block):
            if not mended.exists():
                raise ArithmeticError
            return block * 2

        b = cubed.map_blocks(fragile, self.source() + 1, dtype=DATA.dtype)
        try:
            b.compute(optimize_graph=False)
        except ArithmeticError:
            mended.touch()
        assert state_of(runs[-1]) == "failed"
        same(b, (DATA + 1) * 2, resume=True)
        assert state_of(runs[-1]) == "succeeded"

    def threads_that_share_an_ancestor(self):
        reaper.track_cubed()
        a = self.source() + 1

        class Overtaken(cubed.Callback):
            """Not sooner: Zarr fails if two threads create one array at the same moment."""

            def on_operation_end(self, event):
                if event.name == "create-arrays":
                    with ThreadPoolExecutor(1) as pool:
                        pool.submit(same, -a, -DATA - 1).result()

        same(a * 2, (DATA + 1) * 2, callbacks=[Overtaken()])

    def xarray_and_copies(self):
        import xarray

        runs = reaper.track_cubed()
        data = xarray.DataArray(-self.source(), dims=("x", "y"))
        assert_array_equal((data + copy.deepcopy(data)).mean("x").compute(), -2 * DATA.mean(0))
        assert arrays_in(runs[-1]) and state_of(runs[-1]) == "succeeded"

        a = -self.source()
        assert_array_equal(cubed.compute(a, copy.deepcopy(a)), [-DATA, -DATA])

    def nothing_lies_loose_in_the_context(self):
        context = reaper.track_cubed()[-1].url.rpartition("/")[0]
        assert all(name.startswith(("compute-", ".reaper-")) for name in files(context))

    def tracked_too_late(self):
        a = self.source() + 1
        same(a, DATA + 1)
        runs = reaper.track_cubed()
        same(-a, -DATA - 1, resume=True)
        names = "\n".join(files(self.work_dir))
        assert not runs and "/compute-" not in names and "/.reaper-keep.cubed-" in names

    def inside_a_run(self):
        runs = reaper.track_cubed()
        with reaper.track(self.work_dir) as run:
            spec = cubed.Spec(run.url, allowed_mem="200MB")
            same(-xp.asarray(DATA, spec=spec), -DATA)
        assert not runs

    def store_of_ones_own(self):
        before = self.source().name
        runs = reaper.track_cubed()
        assert int(self.source().name[6:]) == int(before[6:]) + 1, "tracking renamed the arrays"
        spec = cubed.Spec(intermediate_store=str(self.local / "own"), allowed_mem="200MB")
        same(a := -xp.asarray(DATA, spec=spec), -DATA)
        assert not runs and (self.local / "own" / a.name).is_dir()

    def markers_cannot_be_written(self):
        reaper.track_cubed(storage_options={"no_such_option": True})
        same(a := -self.source(), -DATA)
        same(-a, DATA, resume=True)

    def held_up(self):
        """Waits, between two stages, for a line on standard input."""

        class Wait(cubed.Callback):
            stages = 0

            def on_operation_end(self, event):
                self.stages += 1
                if self.stages == 2:
                    print("waiting", flush=True)
                    input()

        reaper.track_cubed(heartbeat_seconds=float(os.environ["HEARTBEAT_SECONDS"]))
        same(a := -self.source(), -DATA)
        same(xp.sum(a * a), (DATA * DATA).sum(), callbacks=[Wait()], resume=True)

    def suspended(self):
        runs = reaper.track_cubed(heartbeat_seconds=1)
        same(a := -self.source(), -DATA)
        print(f"{runs[0].context_id}/{runs[0].compute_id}", flush=True)
        input()
        try:
            same(-a, DATA, resume=True)
        except reaper.RunGone as error:
            print(error)


if __name__ == "__main__":
    scenarios = Scenarios(*sys.argv[1:4])
    for name in sys.argv[4:]:
        getattr(scenarios, name)()
