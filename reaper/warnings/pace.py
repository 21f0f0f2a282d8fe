"""How often anyone hears from Reaper, however often it sweeps."""

from collections.abc import Iterable

DAY = 23.5 * 3600  # a little short, so that a nightly sweep is never too early
MOST_A_DAY = 3  # warnings to one recipient, or changes between failing and working


def is_too_often(sent: Iterable[float], now: float, period: float = DAY) -> bool:
    return sum(now - time < period for time in sent) >= MOST_A_DAY
