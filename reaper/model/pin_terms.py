"""How long the pin lasts that a message, `status` or the page offers."""

import math

from reaper.util.units import exact_duration

_DAY = 86400
USUAL_PIN = 30 * _DAY


def pin_term(max_hold: float | None, goes_in: float = 0) -> str:
    """For `reaper pin --for`: the usual time beyond the run's date, and never above `max_hold`."""
    wanted = USUAL_PIN + math.ceil(max(goes_in, 0) / _DAY) * _DAY
    return exact_duration(max(1, int(min(wanted, max_hold or wanted))))
