"""What a sweep says of the runs that it leaves for now."""

import re
import time

import pytest

from reaper.util.units import parse_time
from tests.support.runs import DAY


def test_a_dry_run_under_warn_before_says_what_will_go_and_when(disk, put, cli):
    for number in range(14):
        put(disk, f"a/due-{number}", 9)
    put(disk, "a/young", 0.5)
    rules = "--older-than", "7d", "--age-from", "mtime", "--warn-before", "3d"
    dry_run = "sweep", disk.url, *rules, "--notify", "json://127.0.0.1:9/{owner}", "-n"
    text = cli(*dry_run).out
    assert "Nothing to delete" not in text
    assert re.search(r"14 runs \(.*\) will go", text)
    when = re.search(r"after (.*) UTC +14 runs .* if warned now", text)[1]
    assert parse_time(when + "Z") == pytest.approx(time.time() + 3 * DAY, abs=600)
    assert (len(re.findall(r"(?m)a/due-.* 3d$", text)), "a/young" in text) == (12, False)
    assert "and 2 more, and 1 kept" in text
    dates = {run["path"]: run.get("goes_at") for run in cli(*dry_run, "--json").json["runs"]}
    assert dates["a/young"] is None
    assert parse_time(dates["a/due-0"]) == pytest.approx(time.time() + 3 * DAY, abs=600)
