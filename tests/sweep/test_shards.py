"""`--shard I/N`: every run once, contexts whole, and no shard listing another's data."""

from collections import Counter

import pytest

from reaper.layouts.shards import Shard
from reaper.sweep.scope import Scope
from tests.support.runs import (
    CUBED,
    DAY,
    TEMPLATE,
    run_files,
    sweep_site,
    verdicts,
)

# Names that start alike, since a listing by prefix could take one for another.
CONTEXTS = ["a", "a b", "a-1", "a.1", "a0", "ab", "é", *(f"ctx-{n}" for n in range(5))]


def in_shards(site, count, **keys):
    scopes = (Scope(Shard(index, count)) for index in range(count))
    return [verdicts(sweep_site(site, scope=scope, **keys)) for scope in scopes]


def put_runs(site, paths):
    site.put_many({key: data for path in paths for key, data in run_files(path, chunks=1).items()})


@pytest.mark.parametrize("site", ["disk", "sim", "fakegcs"], indirect=True)
@pytest.mark.parametrize(
    ("layout", "top"), [("auto", ""), (TEMPLATE, ""), ("{user}/tmp/" + TEMPLATE, "ann/tmp/")]
)
def test_shards_together_do_what_one_sweep_does(site, layout, top):
    put_runs(site, [f"{top}{context}/run-{n}" for context in CONTEXTS for n in range(3)])
    site.put_many(run_files(top + CUBED, state=None) | {f"{top}a0/.reaper-keep": b""})
    policy = {"layout": layout, "rules": [{"keep_last": 1}]}
    whole = verdicts(sweep_site(site, dry_run=True, **policy))
    assert len(whole) == 3 * len(CONTEXTS) + 1

    shards = in_shards(site, 3, dry_run=True, **policy)
    assert all(shards)
    assert Counter(item for shard in shards for item in shard.items()) == Counter(whole.items())
    homes = Counter(c for shard in shards for c in {p.split("/run-")[0] for p in shard})
    assert set(homes.values()) == {1}

    in_shards(site, 3, **policy)
    left = {key.split("/array-001")[0] for key in site.snapshot() if "/array-001" in key}
    assert left == {path for path, (outcome, _) in whole.items() if outcome == "kept"}


def test_a_context_keeps_its_shard_from_one_version_to_the_next(disk):
    put_runs(disk, [f"ctx-{n}/run" for n in range(6)])
    owners = {p: index for index, s in enumerate(in_shards(disk, 3, dry_run=True)) for p in s}
    assert [owners[path] for path in sorted(owners)] == [1, 2, 0, 1, 1, 1]


def test_each_shard_lists_only_its_own_keys(sim):
    runs = [(f"tmp/ctx-{c}/run-{n}", DAY, 200) for c in range(60) for n in range(3)]
    sim.server.fill(runs=runs)
    owned = []
    for index in range(4):
        sim.server.stats()
        report = sweep_site(sim, scope=Scope(Shard(index, 4)), dry_run=True, layout=TEMPLATE)
        owned.append(200 * len(report.results))
        assert 0 < owned[-1] <= sim.server.stats()["keys_listed"] <= 1.2 * owned[-1]
    assert sum(owned) == 200 * len(runs)


@pytest.mark.parametrize("text", ["4/4", "1", "0/0", "-1/2", "$(SHARD)/4"])
def test_wrong_shard_is_refused(disk, cli, text):
    result = cli("sweep", disk.url, "--older-than", "7d", f"--shard={text}")
    assert (result.code, "is not a shard" in result.err) == (2, True)
