"""On a filesystem with latency, the file that kept a run is looked at first next time."""

import pytest

from tests.stores.disk.test_remote import DELETED, client  # noqa: F401
from tests.support.runs import DAY, TEMPLATE, manifest, run_files, sweep_site, verdicts

KEPT = ("kept", "not_expired")
YOUNG = "ana/run/array-001/c/77"
RULES = [{"match": {"state": "failed"}, "older_than": "0s"}, {"older_than": "7d"}]


@pytest.fixture
def sweep(disk, client):  # noqa: F811
    """The verdict on a run of 400 old files and a young one, and the round trips that it took."""
    disk.put_many(run_files("ana/run", chunks=400), age=30 * DAY)
    disk.put(YOUNG, age=DAY)

    def sweep(layout=TEMPLATE):
        with client.mounted(latency=0) as traffic:
            report = sweep_site(client, layout=layout, rules=RULES)
        assert report.ok
        return verdicts(report)["ana/run"], traffic.round_trips

    return sweep


@pytest.mark.parametrize("layout", [TEMPLATE, "auto", "**"])
def test_second_sweep_does_not_list_the_run(sweep, layout):
    first, second, third = (sweep(layout) for _ in range(3))
    assert first[0] == second[0] == third[0] == KEPT
    assert first[1] > 400 and second[1] < 100 and third[1] < 100


def test_run_goes_whole_once_that_file_is_old(disk, sweep):
    sweep()
    disk.put(YOUNG, age=8 * DAY)
    assert sweep()[0] == DELETED
    assert disk.keys() == []


def test_another_young_file_keeps_the_run_and_becomes_the_hint(disk, sweep):
    sweep()
    disk.put(YOUNG, age=8 * DAY)
    disk.put("ana/run/array-001/c/3", age=DAY)
    assert sweep()[0] == KEPT
    assert sweep() < (KEPT, 100)


def test_run_is_judged_by_its_manifest_as_it_is_now(disk, sweep):
    sweep()
    disk.put("ana/run/.reaper-run.json", manifest("failed"), age=DAY)
    assert sweep()[0] == DELETED


def test_new_pin_is_named(disk, sweep):
    sweep()
    disk.put("ana/run/.reaper-keep", b"")
    assert sweep()[0] == ("kept", "pinned")
