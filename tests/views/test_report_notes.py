"""The sentences beside each run of the report."""

import pytest

from reaper.config.settings import Root
from reaper.model.runs import Manifest, Pin, Place, Run
from reaper.policy.judge import judge
from reaper.util.schema import validate
from reaper.views.report.notes import notes
from tests.support.runs import DAY

NOW = 1_800_000_000  # 2027-01-15 08:00 UTC


def noted(rule=None, url="s3://scratch/tmp", age=3 * DAY, **facts):
    root = validate(Root, {"url": url, "rules": [rule or {"older_than": "7d"}]})
    return notes(judge(Run(Place("c/r", "c"), NOW - age, 1, 1, **facts), root, NOW), root, NOW)


@pytest.mark.parametrize(
    ("rule", "text"),
    [
        ({"older_than": "1d"}, "It goes 1 day after its last write."),
        ({"name": "Papers", "keep": True}, 'Under the rule "Papers", it is kept for ever.'),
        ({"keep_last": 1}, "It goes unless it is the newest."),
        ({"evict_after": "2h"}, "It goes 2 hours after its last write if space is short."),
        (
            {"older_than": "7d", "evict_after": "36h", "keep_last": 3},
            "It goes 7 days after its last write, or 1.5 days after it if space is short, "
            "unless it is among the 3 newest.",
        ),
    ],
)
def test_a_rule_is_a_sentence(rule, text):
    assert noted(rule) == text


def test_where_reads_count_it_speaks_of_use(tmp_path):
    assert noted(url=str(tmp_path)) == "It goes 7 days after its last use."


@pytest.mark.parametrize(
    ("pin", "text"),
    [
        (Pin("c/r/.reaper-keep"), "It is pinned."),
        (Pin("c/.reaper-keep.ana", reason="Why?"), "A directory above it is pinned by ana: Why?"),
        (
            Pin("c/r/.reaper-keep.ben", NOW + DAY, is_cut_short=True),
            "It is pinned by ben until 2027-01-16 08:00 UTC, which is as long as is allowed here.",
        ),
        (Pin("c/r/.reaper-keep", flaw="x"), "It is pinned for ever, as the pin's end is unclear."),
    ],
)
def test_a_pin_is_a_sentence_without_its_file(pin, text):
    assert noted(pins=(Pin("c/r/.reaper-keep.lapsed", NOW - 1), pin)) == text


def test_other_protections_and_labels_are_sentences():
    assert noted(age=60) == "No run goes within 1 hour of its last write."
    assert noted(referenced_by="/refs/a.json") == "It is needed by /refs/a.json."
    manifest = Manifest("running", labels={"team": "ocean"})
    assert noted(manifest=manifest, heartbeat=NOW) == (
        "Its heartbeat is fresh. Labelled team: ocean."
    )
