"""The verdict on one run: protections first, then the first rule that fits."""

from collections.abc import Sequence
from dataclasses import replace

from reaper.model.reasons import Reason
from reaper.model.rules import Policy
from reaper.model.runs import Run
from reaper.model.verdicts import CTIME_DETAIL, Verdict
from reaper.util.units import format_time


def unless_paused(verdict: Verdict) -> Verdict:
    return verdict.because("paused") if verdict.deletes and verdict.run.paused else verdict


def judge(run: Run, policy: Policy, now: float, as_of: float | None = None) -> Verdict:
    """The verdict on one run, before it is compared with others.

    Ages and pins are taken `as_of` a later time if one is given, but life is judged `now`.
    """
    state = run.state(now, as_of)
    if found := protection(run, policy, now, as_of):
        verdict = Verdict(run, state, found[0], None, found[1])
    elif (rule := policy.rule_for(run, state)) is None:
        why = f"it may hold the only results, so a rule must name the kind {run.kind}"
        verdict = Verdict(run, state, "no_rule", None, why if run.holds_results else None)
    elif rule.keep:
        verdict = Verdict(run, state, "kept_by_rule", rule)
    elif run.place.lacks and _rules_name_parts(policy, run.place.lacks):
        detail = "it must not be split, and a rule goes by the names of its parts"
        verdict = Verdict(run, state, "no_rule", None, detail)
    else:
        expired = rule.lifetime is not None and (as_of or now) - run.newest >= rule.lifetime
        verdict = Verdict(run, state, "expired" if expired else "not_expired", rule)
    if run.newest_mtime is not None and verdict.reason in ("too_young", "not_expired"):
        by_mtime = judge(
            replace(run, newest=run.newest_mtime, newest_mtime=None), policy, now, as_of
        )
        if by_mtime.reason != verdict.reason:
            return replace(verdict, detail=CTIME_DETAIL)
    return verdict


def _rules_name_parts(policy: Policy, fields: Sequence[str]) -> bool:
    """Whether some rule might have kept a part of a context, had that been a run of its own."""
    return any(
        (rule.match.compute_id and "compute_id" in fields)
        or not set(rule.match.labels or ()).isdisjoint(fields)
        for rule in policy.rules
    )


def protection(
    run: Run, policy: Policy, now: float, as_of: float | None = None
) -> tuple[Reason, str | None] | None:
    """The reason that no rule can override, if the run has one, and its detail."""
    if run.doubt:
        return "unreadable", run.doubt
    for pin in run.pins:
        if pin.is_active(as_of or now):
            until = "" if pin.until is None else f" until {format_time(pin.until)}"
            until += f" for ever, as its end is unclear ({pin.flaw})" if pin.flaw else ""
            until += " (max_hold)" * pin.is_cut_short
            detail = pin.key + until + (f": {pin.reason}" if pin.reason else "")
            return "pinned" if pin.is_explicit else "held", detail
    if run.is_alive(now):
        return "alive", run.sign_of_life or "its heartbeat is fresh"
    if run.used_by:
        return "in_use", run.used_by
    if run.referenced_by:
        return "referenced", run.referenced_by
    if run.moved_from:
        return "moved", f"it was written at {run.moved_from}"
    if (as_of or now) - run.newest < policy.min_age:
        return "too_young", None
    return None


def may_stop_listing(run: Run, policy: Policy, now: float, as_of: float | None = None) -> bool:
    """Whether a run is kept whatever else is in it, and nothing needs its size."""
    return policy.budget is None and not is_due_soon(run, policy, now, as_of)


def is_due_soon(run: Run, policy: Policy, now: float, as_of: float | None = None) -> bool:
    """Whether the rules delete a run, or will so soon that its owner is to be warned."""
    if policy.warn_before is not None:
        as_of = max(as_of or now, horizon(policy, now))
    return judge(run, policy, now, as_of).deletes


def horizon(policy: Policy, now: float) -> float:
    """A warning names the runs that are due by then.

    It looks a little beyond `warn_before`, or else the next sweep would send another.
    """
    wait = policy.warn_before or 0
    return now + wait + min(wait / 4, 12 * 3600)
