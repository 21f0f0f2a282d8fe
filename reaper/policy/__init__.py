"""Judges runs. Pure: no store, no clock, no logging."""

from reaper.policy.decide import Decision, decide, judge, may_stop_listing, protection, rivals
from reaper.policy.rules import Policy, Rule
from reaper.policy.verdicts import Reason, Verdict

__all__ = [
    "Decision",
    "Policy",
    "Reason",
    "Rule",
    "Verdict",
    "decide",
    "judge",
    "may_stop_listing",
    "protection",
    "rivals",
]
