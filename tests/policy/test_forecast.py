"""The table of reasons, and the forecasts that follow from a verdict."""

import re
from pathlib import Path
from typing import get_args

import pytest
from hypothesis import given

from reaper.config.loading import config_from_flags
from reaper.model.reasons import DELETING, REASONS, Reason
from reaper.model.runs import Place, Run
from reaper.model.verdicts import Verdict
from reaper.policy.forecast import forecast
from reaper.policy.judge import judge
from reaper.views.words import when_it_goes
from tests.safety.test_policy_properties import examples, policies, runs
from tests.support.runs import DAY

NOW = 1_800_000_000
[ROOT] = config_from_flags(["s3://scratch/tmp"], older_than="7d").roots


def test_every_reason_has_a_meaning():
    assert tuple(REASONS) == get_args(Reason)


def test_the_manual_gives_the_table_of_reasons():
    page = (Path(__file__).parents[2] / "docs/deletion.md").read_text()
    rows = re.findall(r"(?m)^\| `(\w+)` \| (stays|goes) \| (.*) \|$", page)
    assert [(reason, verb, why.replace("`", "")) for reason, verb, why in rows] == [
        (reason, "goes" if reason in DELETING else "stays", meaning.why)
        for reason, meaning in REASONS.items()
    ]


# The first four would contradict the age and the pins of the run below.
@pytest.mark.parametrize(
    "reason", sorted(REASONS.keys() - {"pinned", "held", "too_young", "not_expired"} - DELETING)
)
def test_an_old_run_that_is_kept_is_not_said_to_go_now(reason):
    verdict = Verdict(Run(Place("c/r"), NOW - 9 * DAY, 1, 1), "unknown", reason, ROOT.rules[0])
    goes = forecast(verdict, ROOT, NOW)
    assert (goes.time, when_it_goes(goes, NOW)) == (None, REASONS[reason].goes)


@examples(300, 20_000)
@given(runs, policies)
def test_the_date_of_a_kept_run_is_ahead_and_is_when_the_rules_take_it(run, policy):
    verdict = judge(run, policy, NOW)
    if not verdict.deletes and (time := forecast(verdict, policy, NOW).time):
        assert time > NOW
        assert judge(run, policy, NOW, as_of=time).deletes
        assert not judge(run, policy, NOW, as_of=time - 1).deletes


def test_a_date_under_a_pause_says_that_the_pause_must_end():
    run = Run(Place("c/r"), NOW - DAY, 1, 1, paused=True)
    words = when_it_goes(forecast(judge(run, ROOT, NOW), ROOT, NOW), NOW)
    assert words.endswith("in 6d, if deletion is no longer paused by then")
