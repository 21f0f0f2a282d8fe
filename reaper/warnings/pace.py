"""How often anyone hears from Reaper, however often it sweeps."""

from collections.abc import Iterable

DAY = 23.5 * 3600  # a little short, so that a nightly sweep is never too early
MOST_A_DAY = 3  # warnings to one recipient, or changes between failing and working


def is_too_often(sent: Iterable[float], now: float, period: float = DAY) -> bool:
    return sum(now - time < period for time in sent) >= MOST_A_DAY


def period(warn_before: float | None) -> float:
    """A short wait allows as many warnings within itself, or runs would queue up behind them."""
    return DAY if warn_before is None else min(DAY, warn_before)
