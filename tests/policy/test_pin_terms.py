"""The term of the pin that users are offered."""

import pytest

from reaper.model.pin_terms import pin_term
from tests.support.runs import DAY


@pytest.mark.parametrize(
    ("max_hold", "goes_in", "term"),
    [
        (None, -DAY, "30d"),
        (None, 4.5 * DAY, "35d"),
        (90 * DAY, 0, "30d"),
        (14 * DAY, 5 * DAY, "14d"),
        (47 * 3600, 0, "47h"),  # `reaper pin` would refuse 2d
    ],
)
def test_it_reaches_beyond_the_date_but_not_beyond_max_hold(max_hold, goes_in, term):
    assert pin_term(max_hold, goes_in) == term
