"""The kinds that go by age alone: in the simulation, and on random trees in which people work."""

import os
import time
from functools import cache
from random import Random

import pytest

from reaper import api, pin
from reaper.scanner import sorting
from tests.safety import soak
from tests.safety.simulation import actors
from tests.safety.simulation.schedule import Schedule, play
from tests.support.runs import DAY, manifest, root_table, sweep_site, verdicts
from tests.support.sites import DiskSite

KEYS = {"layout": "{user}/**", "kinds": ["tracked", "idle", "loose"], "trash_for": "7d"}
FOLDERS = ["a", "b", "c", ".d", "day=1"]
SIGNS = {"zarr.json", "pyvenv.cfg", ".git", ".reaper-run.json"}
NAMES = ["x", "x", "y", "y", "z", "z", *sorted(SIGNS)]
OLD, READ, NEW = (90, 90), (90, 1), (1, 1)  # days since the write and the read


class IdleSchedule(Schedule):
    states = (None,)

    def __init__(self, seed):
        super().__init__(seed)
        self.actors.layout = "{user}/**"


def test_no_schedule_breaks_a_promise(monkeypatch):
    @cache
    def config(*keys, plain=actors._config):
        """The simulated store is no disk, so its settings could not name the kind."""
        root = plain(*keys).roots[0].model_copy(update={"kinds": ("tracked", "idle")})
        return plain(*keys).model_copy(update={"roots": (root,)})

    monkeypatch.setattr(actors, "_config", config)
    seeds = range(soak.amount(100, 10_000))
    counts = play(seeds, IdleSchedule)
    for what in ("pins granted", "runs deleted"):
        assert counts[what] >= len(seeds) / 20, counts


def random_tree(random):
    def key():
        folders = random.choices(FOLDERS, k=random.randint(0, 4))
        return "/".join(
            [random.choice(["ana", "ben"]), *folders, random.choice(NAMES[: 6 + 4 * bool(folders)])]
        )

    return {key(): random.choices([OLD, READ, NEW], [12, 1, 1])[0] for _ in range(40)}


def use(path, written, read):
    os.utime(path, (time.time() - read * DAY, time.time() - written * DAY))


@pytest.mark.parametrize("seed", range(soak.amount(12, 1000)))
def test_nothing_that_is_used_loses_a_part_and_all_comes_back(tmp_path, monkeypatch, seed):
    random, disk = Random(seed), DiskSite(tmp_path)
    tree = random_tree(random)
    for key, times in tree.items():
        disk.put(key, manifest())
        use(disk.path / key, *times)
    forecast = verdicts(sweep_site(disk, "30d", dry_run=True, **KEYS))
    monkeypatch.setattr(sorting, "MOST_DIRECTORIES", 0)
    monkeypatch.setattr("reaper.stores.disk.store.ENTRIES_PER_CALL", 1)
    assert verdicts(sweep_site(disk, "30d", dry_run=True, **KEYS)) == forecast
    assert not any(a != b and a.startswith(b + "/") for a in forecast for b in forecast)
    read, written, pinned = random.sample([key for key in tree if tree[key] == OLD], 3)

    def meanwhile():
        use(disk.path / read, *READ)
        use(disk.path / written, *NEW)
        pin((disk.path / pinned).parent)

    swept = verdicts(sweep_site(disk, "30d", meanwhile=meanwhile, **KEYS))
    lost = {key for key in tree if not (disk.path / key).exists()}
    is_use = {key: tree[key] != OLD or key in (read, written) for key in tree}
    # Reaper itself reads these, so that their reads do not count.
    unseen = {k for k in tree if k.endswith((".git", ".json")) and "zarr" not in k}
    assert not {key for key in lost - unseen if is_use[key]} and pinned not in lost
    for folder in {key.rpartition("/")[0] + "/" for key in tree}:
        inside = {key for key in tree if key.startswith(folder)}
        signs = {sign for sign in SIGNS if folder + sign in tree}
        # Only a repository gives up the tracked runs in it.
        holds_runs = signs == {".git"} and any(k.endswith("run.json") for k in inside)
        assert not signs or holds_runs or inside <= lost or not inside & lost, folder
    for path in (path for path, (outcome, _) in swept.items() if outcome == "trashed"):
        api.restore(f"{disk.url}/{path}", config={"roots": [root_table(disk, **KEYS)]})
    assert all((disk.path / key).read_bytes() == manifest() for key in tree)
