"""When a run will go, if nothing about it changes. Pure."""

import math
from typing import NamedTuple

from reaper.model.rules import Policy
from reaper.model.verdicts import Verdict
from reaper.policy.waiting import earliest_if_unwarned
from reaper.util.units import format_duration, format_time


class Forecast(NamedTuple):
    time: float | None  # from when a sweep deletes it; None if that waits on something else
    text: str


_WAITS_FOR = {
    "unreadable": "not while it cannot be read",
    "alive": "not while it is alive",
    "in_use": "not while it is in use",
    "referenced": "not while a reference set or a link points into it",
    "moved": "not while it lies elsewhere than its manifest says",
    "paused": "once deletion is no longer paused",
    "deferred": "in a later sweep, when max_per_sweep leaves room for it",
    "keep_last": "once newer runs take its place among those that keep_last keeps",
}


def forecast(verdict: Verdict, policy: Policy, now: float) -> Forecast:
    run = verdict.run
    if verdict.deletes:
        return Forecast(now, "at the next sweep")
    if verdict.reason in _WAITS_FOR:
        return Forecast(None, _WAITS_FOR[verdict.reason])
    if verdict.reason == "unwarned":
        wait = format_duration(policy.warn_before or 0)
        return Forecast(verdict.goes_at, f"{wait} after its owner is warned, which a sweep does")
    if verdict.reason == "warned" and verdict.goes_at:
        time_left = format_duration(verdict.goes_at - now)
        when = f"at the first sweep after {format_time(verdict.goes_at)}, in {time_left}"
        return Forecast(verdict.goes_at, when)
    pinned = max((math.inf if pin.until is None else pin.until for pin in run.pins), default=0)
    if pinned == math.inf:
        return Forecast(None, "not until it is unpinned")
    holds = {"alive": run.is_alive(now), "in_use": run.used_by, "referenced": run.referenced_by}
    if reason := next((reason for reason, found in holds.items() if found), None):
        return Forecast(None, _WAITS_FOR[reason])
    if not policy.rules:
        first = f"not before {format_time(pinned)}; the rest" if pinned > now else "that"
        return Forecast(None, f"{first} depends on the rules: give --older-than or --config")
    rule = policy.rule_for(run, verdict.state)
    if rule is None and verdict.state == "running" and run.hold_ends:
        rule, pinned = policy.rule_for(run, "abandoned"), max(pinned, run.hold_ends)
    if rule is None or rule.keep:
        return Forecast(None, "never, under these rules")

    def reaches(age: float) -> float:
        return max(now, pinned, run.newest + max(age, policy.min_age))

    def after_warning(time: float) -> float:
        return max(time, verdict.goes_at or earliest_if_unwarned(run, policy, now))

    time = None if rule.lifetime is None else after_warning(reaches(rule.lifetime))
    terms = []
    if time is not None:
        least = "" if run.measured else " at the earliest"
        wait = format_duration(time - now)
        terms.append(f"at the first sweep after {format_time(time)}, in {wait}{least}")
    whose = {_whose(budget.per) for budget in policy.budgets if budget.holder(run) is not None}
    if whose and rule.evict_after is not None:
        evictable = reaches(rule.evict_after) + (policy.warn_before or 0)
        terms.append(
            f"from {format_time(evictable)} if {' or '.join(sorted(whose))} is over budget"
        )
    unless = f", unless it is then among the last {rule.keep_last}" if rule.keep_last else ""
    return Forecast(time, ", or ".join(terms) + unless if terms else "never, without a budget")


def _whose(per: str | None) -> str:
    return f"its {per.removeprefix('label:')}" if per else "the root"
