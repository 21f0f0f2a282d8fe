"""The verdicts on the runs that a saved plan names, when it is applied."""

from reaper.model.reasons import Reason
from reaper.model.rules import Policy, Rule
from reaper.model.runs import Place, Run
from reaper.model.verdicts import Verdict
from reaper.policy.judge import judge

_CUT_OFF = "its deletion was cut off along with runs that the plan does not name. A sweep finishes"


def judge_planned(
    verdict: Verdict, planned_reason: Reason, is_unchanged: bool, policy: Policy, now: float
) -> Verdict:
    """`verdict` is today's, under the rules that `under_pressure` gives. `policy` is the plan's."""
    if verdict.is_protected or verdict.reason == "unfinished":
        return verdict
    if verdict.run.measured and not is_unchanged:
        return verdict.because("changed", "it changed after the plan was made")
    if verdict.deletes and not (by_age := judge(verdict.run, policy, now)).deletes:
        return verdict.because("over_budget") if planned_reason == "over_budget" else by_age
    return verdict


def not_found(path: str, owner: str | None, *, listed_whole: bool, is_part: bool) -> Verdict:
    run = Run(Place(path), 0, measured=False, directory_owner=owner)
    if is_part:
        return Verdict(run, "unknown", "changed", detail="its context must no longer be split")
    if not listed_whole:
        return Verdict(run, "unknown", "unreadable", detail="the listing was not complete")
    return Verdict(run, "unknown", "gone", detail="no run is there any more")


def left_to_a_sweep(verdict: Verdict) -> Verdict:
    return verdict.because("deferred", _CUT_OFF)


def under_pressure(rule: Rule) -> Rule:
    """The rule under which every run that a budget may evict has expired."""
    ages = [age for age in (rule.older_than, rule.evict_after) if age is not None]
    return rule.model_copy(update={"name": rule.title, "older_than": min(ages, default=None)})
