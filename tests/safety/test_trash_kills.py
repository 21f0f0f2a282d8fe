"""SIGKILL at random moments of trashing, restoring and emptying."""

import time
from collections import Counter
from contextlib import nullcontext

import pytest

from reaper import api
from tests.safety import soak
from tests.safety.test_kills import GOING, RUNS, STAYING, Killer
from tests.support.interruptions import sweep_later, under
from tests.support.proxy import Proxy
from tests.support.runs import TEMPLATE, root_table
from tests.support.trash import BRIEF, data_of, in_trash, old_versions, with_trash

WANTED = ["a/run-0", "b/run-1"]


@pytest.fixture(params=["disk", "minio"])
def site(request):
    return with_trash(request)


def data_after_restore(site):
    """Less the marker that a killed restore may have written into a run, and not yet renamed."""
    unfinished = tuple(f"{run}/.reaper-tmp." for run in WANTED)
    return {key: data for key, data in data_of(site).items() if not key.startswith(unfinished)}


def test_killed_at_any_step_a_run_comes_back_whole_or_goes_for_good(
    site, write_config, tmp_path, state_home, capsys
):
    log, kills = state_home / "reaper" / "audit.jsonl", Counter()
    urls = [f"{site.url}/{run}" for run in WANTED]
    site.put_many(STAYING)
    with Proxy(site) if site.storage_options else nullcontext() as proxy:

        def killer(name, trash_for, *command):
            root = root_table(proxy.site if proxy else site, layout=TEMPLATE, trash_for=trash_for)
            root["rules"] = [{"older_than": "0s" if name == "trashing" else "7d"}]
            settings = {"audit_log": str(log), "roots": [root]}
            return name, Killer(write_config(tmp_path / f"{name}.toml", settings), log, command)

        def strike(name, killer):
            kills[name] += killer.strike()
            if proxy:
                proxy.drain()

        def finish(older_than, trash_for):
            for _ in range(2):  # the first may only clear away a notice
                report = sweep_later(site, older_than, layout=TEMPLATE, trash_for=trash_for)
                assert report.troubles() == []

        trashing = killer("trashing", BRIEF, "sweep")
        restoring = killer("restoring", BRIEF, "restore", *urls)
        emptying = killer("emptying", BRIEF, "sweep")
        rounds = 0
        while len(+kills) < 3 or kills.total() < soak.amount(3, 50):
            assert (rounds := rounds + 1) < 300, "no kill comes in time"
            site.put_many(GOING)
            strike(*trashing)
            # So brief a time would be over already, and the runs are still wanted.
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr("reaper.sweep.root_sweep.RootSweep._due_in_trash", lambda self: [])
                finish("0s", BRIEF)
            assert (data_of(site), set(in_trash(site))) == (STAYING, set(RUNS))
            strike(*restoring)
            api.restore(urls)
            back = STAYING | under(GOING, *(run + "/" for run in WANTED))
            assert data_after_restore(site) == back
            time.sleep(0.3)
            strike(*emptying)
            finish("7d", BRIEF)
            assert (data_after_restore(site), in_trash(site)) == (back, [])
            assert not [key for key in old_versions(site) if "a/run-1/" in key or not proxy]
    soak.show(capsys, f"Kills in the trash on {'MinIO' if proxy else 'disk'}", kills)
