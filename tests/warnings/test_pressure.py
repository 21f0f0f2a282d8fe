"""What is said while a root is over its budget."""

import time

import pytest
from prometheus_client.parser import text_string_to_metric_families

from reaper.util.units import parse_time
from tests.support.runs import DAY, sweep_site, verdicts
from tests.warnings.warning_helpers import WAITS, fill_small_disk, sweep

KEYS = {"budget": {"high": "90%", "low": "60%"}, "rules": [{"evict_after": "1d"}]}
KEYS |= {"warn_before": "3d", "trash_for": "7d"}


def test_all_say_how_far_over_why_and_until_when(
    small_disk, mail, hook, cli, configure, clock, tmp_path
):
    fill_small_disk(small_disk)
    config = configure(small_disk, notify=[mail.url, hook.url], **KEYS)
    back = time.time() + 10 * DAY
    result = cli("sweep", "-c", config, "--metrics-file", metrics := tmp_path / "reaper.prom")
    (message,) = hook.take()
    for text in " ".join(result.out.split()), message:
        assert "over its budget: at 9" in text and "where 90% is allowed" in text
        assert "kB waits for its owners' time to answer" in text and "that meets it after" in text
    assert result.code == 0 and "Nothing to delete" not in result.out
    families = text_string_to_metric_families(metrics.read_text())
    found = {(s.name, s.labels.get("cause")): s.value for f in families for s in f.samples}
    used = found["reaper_budget_used", None]
    assert found["reaper_budget_excess", None] == pytest.approx(used - 0.9 * 2**20, abs=1)
    assert 0.55 < (used - found["reaper_budget_coming_back", "warned"]) / 2**20 < 0.62
    assert found["reaper_budget_met_timestamp_seconds", None] == pytest.approx(back, abs=600)

    sweep(small_disk, mail, hook, **KEYS)
    assert not hook.take()
    clock.advance(3.01 * DAY)
    for _ in range(2):  # as it trashes them, and as it finds them in the trash
        (pressure,) = sweep(small_disk, mail, hook, **KEYS).pressure
        assert [day["cause"] for day in pressure.record()["coming_back"]] == ["trash"]
        assert parse_time(pressure.record()["met_at"]) == pytest.approx(back, abs=3600)
    assert "kB is in the trash" in hook.take()[0]
    clock.advance(7.01 * DAY)
    (pressure,) = sweep(small_disk, mail, hook, **KEYS).pressure
    assert not pressure.excess and not pressure.reliefs() and "budget" not in hook.take()[0]


def test_a_budget_in_objects_is_met_once_runs_are_in_the_trash(disk, put, mail):
    for days in 2, 3, 4:
        put(disk, f"r{days}", days, owner="ana")
    keys = KEYS | {"budget": {"high": "12 objects"}}
    (rehearsed,) = sweep(disk, mail, dry_run=True, **keys).pressure
    report = sweep(disk, mail, **keys)
    assert verdicts(report)["r4"] == WAITS
    for pressure, cause in (rehearsed, "unwarned"), (report.pressure[0], "warned"):
        assert (pressure.excess, [day[1:] for day in pressure.reliefs()]) == (3, [(cause, 5)])
        assert pressure.met_at() == pytest.approx(time.time() + 3 * DAY, abs=600)


def test_it_is_said_when_nothing_comes_back(disk, put, hook):
    put(disk, "young", 0.5, owner="ana")
    sweep_site(disk, notify=[hook.url], rules=KEYS["rules"], budget={"high": "2 objects"})
    assert "No space is on its way back" in hook.take()[0]
