"""The table of reasons, and the forecasts that follow from a verdict."""

import re
from pathlib import Path
from typing import get_args

import pytest

from reaper.config.loading import config_from_flags
from reaper.model.reasons import DELETING, REASONS, Reason
from reaper.model.runs import Place, Run
from reaper.model.verdicts import Verdict
from reaper.policy.forecast import forecast
from reaper.views.words import when_it_goes
from tests.support.runs import DAY

NOW = 1_800_000_000
[ROOT] = config_from_flags(["s3://scratch/tmp"], older_than="7d").roots


def test_every_reason_has_a_meaning():
    assert tuple(REASONS) == get_args(Reason)


def test_the_glossary_gives_the_table_of_reasons():
    glossary = (Path(__file__).parents[2] / "docs/glossary.md").read_text()
    rows = re.findall(r"(?m)^\| `(\w+)` \| (stays|goes) \| (.*) \|$", glossary)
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
