"""What GCS does differently."""

import asyncio
import gzip
import json

import pytest

from reaper.stores import open_store
from reaper.stores.base import StoreSettings
from tests.support.runs import DAY, many_runs, run_files, sweep_site, verdicts


def test_new_storage_class_does_not_make_a_run_young(fakegcs):
    fakegcs.server.set(reclassed=True)
    fakegcs.put_many(run_files("c/run"), age=30 * DAY)
    assert verdicts(sweep_site(fakegcs, "7d")) == {"c/run": ("deleted", "expired")}


@pytest.mark.parametrize(("deny_bucket", "notices"), [(False, 0), (True, 1)])
def test_retention_policy_is_refused_and_notices_do_not_pile_up(fakegcs, deny_bucket, notices):
    fakegcs.put_many(files := run_files("c/run"), age=DAY)
    fakegcs.server.set(retained=True, deny_bucket=deny_bucket)
    sweep_site(fakegcs, "1h")
    fakegcs.server.set(retained=False)
    fakegcs.put_many(more := run_files("a/run"), age=2 * DAY)
    fakegcs.server.set(retained=True)
    assert "has a retention policy" in str(sweep_site(fakegcs, "1h").results)
    assert len(fakegcs.keys()) == len(files) + len(more) + notices


def test_session_kwargs_still_reach_aiohttp(fakegcs):
    fakegcs.put_many(run_files("c/run"))
    fakegcs.storage_options["session_kwargs"] = {"trust_env": False}
    assert verdicts(sweep_site(fakegcs)) == {"c/run": ("deleted", "expired")}


def test_batch_holds_no_more_keys_than_the_rate_allows_in_a_second(fakegcs):
    fakegcs.put_many(keys := dict.fromkeys(map(str, range(60)), b""))

    async def main():
        async with open_store(fakegcs.url, fakegcs.storage_options, StoreSettings(50)) as store:
            return await store.delete_all(list(keys), lambda: None)

    assert asyncio.run(main()) == {}
    assert fakegcs.server.stats()["delete_batch"] == 2


@pytest.mark.parametrize("may_ask", [True, False])
def test_folder_with_an_iam_policy_stays(fakegcs, may_ask):
    managed = ["tmp/a/", "tmp/b/run/array-001/"]
    fakegcs.server.set(hierarchical=True, managed=managed, deny_managed=not may_ask)
    fakegcs.put_many(many_runs(["a/run", "b/run", "c/run"]))
    before = fakegcs.server.folders()
    assert (sweep_site(fakegcs).troubles(), fakegcs.keys()) == ([], [])
    needed = sorted(["tmp/", "tmp/b/", "tmp/b/run/", *managed])
    left = [folder for folder in fakegcs.server.folders() if ".reaper" not in folder]
    assert left == (needed if may_ask else before)


def test_gzip_encoded_reference_set_keeps_only_its_targets(fakegcs):
    fakegcs.put_many(many_runs(["c/used", "c/unused"]))
    references = {"x/0": [f"{fakegcs.url}/c/used/array-001/c/0", 0, 5]}
    fakegcs.put_outside("sets/a.json", gzip.compress(json.dumps(references).encode()))
    fakegcs.server.set(gzip_encoded="^sets/")
    assert verdicts(sweep_site(fakegcs, references=["gs://scratch/sets/*.json"])) == {
        "c/used": ("kept", "referenced"),
        "c/unused": ("deleted", "expired"),
    }
