"""However a listing is paged and divided, `**` finds what a plain walk from the top would."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.safety import soak
from tests.support.runs import CUBED, DAY, manifest, sweep_site

MANIFEST = ".reaper-run.json"
# Some sort before a manifest, and some after the sign of a dataset.
folders = st.lists(st.sampled_from(["-a/", "b/", "zz/", CUBED + "/"]), max_size=5).map("".join)
names = st.sampled_from(["-x", "x", "zz-top", MANIFEST, MANIFEST, "zarr.json", ".reaper-keep"])


def plain_walk(keys, folder=""):
    """Each run with its number of objects."""
    inside = [key[len(folder) :] for key in keys if key.startswith(folder)]
    children = {path.partition("/")[0] for path in inside if "/" in path}
    is_context = folder.endswith(CUBED + "/")
    holds_runs = any(f"{child}/{MANIFEST}" in inside for child in children)
    if folder and (MANIFEST in inside or (is_context and not holds_runs)):
        return {folder[:-1]: len(inside)}
    if folder and "zarr.json" in inside and not is_context:
        return {}
    return {p: n for child in children for p, n in plain_walk(keys, f"{folder}{child}/").items()}


@settings(
    max_examples=soak.amount(40, 2000),
    deadline=None,
    derandomize=not soak.SHARE,
    suppress_health_check=list(HealthCheck),
)
@given(
    st.sets(st.builds(str.__add__, folders, names), min_size=8, max_size=30),
    st.sampled_from([1, 2, 3, 1000]),
    st.sampled_from([0, 3, 2000]),
)
def test_a_search_finds_what_a_plain_walk_does(sim, keys, page_size, most_directories):
    keys -= {MANIFEST}  # the root is no run
    sim.server.reset()
    sim.put_many(dict.fromkeys(keys, manifest()), age=DAY)
    sim.server.set(page_size=page_size)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("reaper.scanner.sorting.MOST_DIRECTORIES", most_directories)
        patch.setattr("reaper.scanner.sorting.WORTH_SKIPPING", 1)
        report = sweep_site(sim, layout="**", dry_run=True)
    runs, expected = [result.verdict.run for result in report.results], plain_walk(keys)
    assert sorted(run.path for run in runs) == sorted(expected)
    assert all(run.objects == expected[run.path] for run in runs if run.measured)
    for run in runs:
        above = (key for key in keys if key.endswith(".reaper-keep"))
        near = [key.removesuffix(".reaper-keep") for key in above]
        is_pinned = any(
            run.place.folder.startswith(f) or f.startswith(run.place.folder) for f in near
        )
        assert run.doubt or bool(run.pins) == is_pinned
