"""Forecasts and times in words, for the terminal and the page."""

from reaper.model.reasons import REASONS
from reaper.policy.forecast import Forecast
from reaper.util.units import format_duration, format_minute, format_time


def period(seconds: float) -> str:
    """Such as "7 days", for those who do not write durations themselves."""
    short = format_duration(seconds)
    unit = {"d": "day", "h": "hour", "m": "minute", "s": "second"}[short[-1]]
    return f"{short[:-1]} {unit}{'s' * (short[:-1] != '1')}"


def when_it_goes(goes: Forecast, now: float, *, is_read_later: bool = False) -> str:
    """What follows "it goes". Where that `is_read_later`, "in 5d" would mislead."""

    def date(time: float) -> str:
        return f"{format_minute(time)} UTC" if is_read_later else format_time(time)

    def after(time: float) -> str:
        if time <= now:
            return "at the next sweep"
        if is_read_later:
            return f"after {date(time)}"
        return f"at the first sweep after {date(time)}, in {format_duration(max(time - now, 1))}"

    if goes.lacks_rules:
        return "that depends on the rules: give --older-than or --config"
    if goes.waits_for == "unwarned" and goes.time:
        return f"{after(goes.time)}, if its owner is warned now"
    if goes.waits_for:
        return REASONS[goes.waits_for].goes
    terms = []
    if goes.time is not None:
        terms.append(after(goes.time) + " at the earliest" * goes.is_earliest)
    if goes.evictable is not None:
        whose = (f"its {per.removeprefix('label:')}" if per else "the root" for per in goes.budgets)
        terms.append(f"from {date(goes.evictable)} if {' or '.join(whose)} is over budget")
    unless = f", unless it is then among the last {goes.keep_last}" if goes.keep_last else ""
    paused = ", if deletion is no longer paused by then" * goes.is_paused
    return ", or ".join(terms) + unless + paused
