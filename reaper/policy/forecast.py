"""When a run will go, if nothing about it changes. Pure: `views/words.py` puts it in words."""

import math
from dataclasses import replace
from typing import NamedTuple

from reaper.model.reasons import Reason
from reaper.model.rules import Policy
from reaper.model.verdicts import Verdict
from reaper.policy.judge import protection
from reaper.policy.waiting import earliest_if_unwarned

# Time alone may end these. A run that is kept for any other reason gets no date.
_ENDED_BY_TIME = ("pinned", "held", "too_young", "not_expired", "no_rule")


class Forecast(NamedTuple):
    time: float | None = None  # from when a sweep deletes it
    waits_for: Reason | None = None  # what must end first. With a time, it is taken to end now
    is_earliest: bool = False  # the run was not listed whole, so it may be younger
    evictable: float | None = None  # from when a budget may take it
    budgets: tuple[str | None, ...] = ()  # the `per` of each such budget
    keep_last: int | None = None  # it stays if it is then among so many newest
    is_paused: bool = False  # the times apply only if the pause has ended
    lacks_rules: bool = False  # none were given, so only its protections are known


def forecast(verdict: Verdict, policy: Policy, now: float) -> Forecast:
    if verdict.deletes:
        return Forecast(now)
    if verdict.reason == "warned" and verdict.goes_at:
        return Forecast(verdict.goes_at)
    if verdict.reason == "unwarned":
        return Forecast(verdict.goes_at, "unwarned")
    if verdict.reason not in _ENDED_BY_TIME:
        return Forecast(waits_for=verdict.reason)
    pins = verdict.run.pins
    pinned = max((math.inf if pin.until is None else pin.until for pin in pins), default=0)
    if pinned == math.inf:
        return Forecast(waits_for="pinned" if any(pin.is_explicit for pin in pins) else "held")
    behind = protection(replace(verdict.run, pins=()) if pins else verdict.run, policy, now)
    if behind and behind[0] not in _ENDED_BY_TIME:
        return Forecast(waits_for=behind[0])
    return _by_rule(verdict, policy, now, pinned)


def _by_rule(verdict: Verdict, policy: Policy, now: float, pinned: float) -> Forecast:
    run = verdict.run
    rule = policy.rule_for(run, verdict.state)
    if rule is None and verdict.state == "running" and run.hold_ends:
        rule, pinned = policy.rule_for(run, "abandoned"), max(pinned, run.hold_ends)
    elif verdict.reason == "no_rule":
        rule = None  # one may fit, and yet not apply to a run that must not be split
    if rule is None or rule.keep:
        reason: Reason = "kept_by_rule" if rule else "no_rule"
        return Forecast(waits_for=reason, lacks_rules=not policy.rules)

    def reaches(age: float) -> float:
        return max(now, pinned, run.newest + max(age, policy.min_age))

    time = evictable = None
    if rule.lifetime is not None:
        warned = verdict.goes_at or earliest_if_unwarned(run, policy, now)
        time = max(reaches(rule.lifetime), warned)
    budgets = tuple(dict.fromkeys(b.per for b in policy.budgets if b.holder(run) is not None))
    if budgets and rule.evict_after is not None:
        evictable = reaches(rule.evict_after) + (policy.warn_before or 0)
    if time is None and evictable is None:
        return Forecast(waits_for="not_expired")
    return Forecast(time, None, not run.measured, evictable, budgets, rule.keep_last, run.paused)
