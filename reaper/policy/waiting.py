"""`warn_before`: no run goes until its owner has had that long to answer."""

from collections.abc import Mapping

from reaper.model.reasons import Reason
from reaper.model.rules import Policy
from reaper.model.runs import Run
from reaper.model.verdicts import Deadline, Verdict, Warned
from reaper.policy.judge import horizon, judge, protection
from reaper.util.units import format_time

# After one of these, the run's owner has reason to think that it is safe.
_VOIDING = (
    "pinned",
    "held",
    "alive",
    "in_use",
    "referenced",
    "too_young",
    "kept_by_rule",
    "no_rule",
)


class Waiting:
    """Holds back the runs that are due, and marks those whose owners must be warned."""

    def __init__(
        self, policy: Policy, warnings: Mapping[str, Warned], now: float, as_of: float | None
    ) -> None:
        self._policy, self._warnings, self._now, self._as_of = policy, warnings, now, as_of

    def apply(self, verdict: Verdict, *, is_spared: bool = False) -> Verdict:
        """`is_spared` says that `keep_last` will keep the run once it has expired."""
        if not verdict.deletes and verdict.reason != "not_expired":
            return verdict
        run, then = verdict.run, self._as_of or self._now
        due = then if verdict.deletes else _expiry(verdict)
        if warned := self._standing(run):
            earliest = warned.until
            detail = f"its owner was warned at {format_time(warned.at)}"
            detail += f", and has until {format_time(earliest)}" * (earliest > then)
        else:
            earliest, detail = earliest_if_unwarned(run, self._policy, self._now), None
        if verdict.deletes:
            # Without a warning, only a forecast may count on one that is yet to be sent.
            waits = earliest > then or not (warned or self._as_of)
            reason = ("warned" if warned else "unwarned") if waits else verdict.reason
            return Verdict(run, verdict.state, reason, verdict.rule, detail, earliest, bool(warned))
        if due is None or is_spared or run.paused or not run.measured:
            return verdict
        if not warned and due > horizon(self._policy, self._now):
            return verdict
        detail, goes_at = detail or verdict.detail, max(due, earliest)
        return Verdict(
            run, verdict.state, verdict.reason, verdict.rule, detail, goes_at, bool(warned)
        )

    def _standing(self, run: Run) -> Warned | None:
        warned = self._warnings.get(run.path)
        if warned and warned.is_for(run) and not protection(run, self._policy, self._now):
            return warned
        return None


def _expiry(verdict: Verdict) -> float | None:
    lifetime = verdict.rule.lifetime if verdict.rule else None
    return None if lifetime is None else verdict.run.newest + lifetime


def earliest_if_unwarned(run: Run, policy: Policy, now: float) -> float:
    """When a run can go at the soonest. Nobody is warned of a run while it is protected."""
    pinned = max((pin.until or 0 for pin in run.pins), default=0)
    return max(now, pinned, run.newest + policy.min_age) + (policy.warn_before or 0)


def needs_warning(verdict: Verdict) -> bool:
    return verdict.goes_at is not None and not verdict.is_warned and not verdict.deletes


def now_warned(verdict: Verdict, warned: Warned) -> Verdict:
    """Once the warning is delivered and recorded."""
    reason = "warned" if verdict.reason == "unwarned" else verdict.reason
    detail = f"its owner is now warned, and has until {format_time(warned.until)}"
    return Verdict(verdict.run, verdict.state, reason, verdict.rule, detail, warned.until, True)


def still_unwarned(verdict: Verdict, why: str) -> Verdict:
    return verdict.because("unwarned", why) if verdict.reason == "unwarned" else verdict


def voids(verdict: Verdict, warned: Warned) -> bool:
    """Whether a sweep that comes to this verdict must end the run's warning."""
    if verdict.reason == "unreadable":
        return False
    if verdict.reason in _VOIDING or verdict.reason == "gone":
        return True
    run = verdict.run
    return not warned.is_for(run) if run.measured else run.newest > warned.newest


def deadline_of(verdict: Verdict, warned: Warned | None) -> Deadline | None:
    """Of a run that stays for now. `warned` is its warning from an earlier sweep."""
    until = verdict.goes_at if verdict.is_warned else None
    if warned and warned.is_for(verdict.run):
        until = warned.until
    is_due = verdict.deletes or verdict.reason in ("warned", "deferred")
    return None if until is None else Deadline(until, is_due)


def as_published(verdict: Verdict, deadline: Deadline, policy: Policy, now: float) -> Verdict:
    """A verdict that was reached without the records of warnings, as the sweep has it."""
    if verdict.reason not in ("unwarned", "not_expired", "keep_last"):
        return verdict
    run, goes_at = verdict.run, deadline.until
    reason: Reason = verdict.reason
    if reason != "unwarned" and not deadline.is_due:
        goes_at = max(goes_at, _expiry(verdict) or 0)
    elif goes_at > now:
        reason = "warned"
    else:
        reason = "expired" if judge(run, policy, now).deletes else "over_budget"
    detail = f"its owner was warned, and has until {format_time(goes_at)}"
    return Verdict(run, verdict.state, reason, verdict.rule, detail, goes_at, True)


def reason_to_go(verdict: Verdict, policy: Policy, now: float) -> Reason | None:
    """Why a run goes, be it now or once its owner has had time to answer."""
    if verdict.reason in ("warned", "unwarned"):
        return "expired" if judge(verdict.run, policy, now).deletes else "over_budget"
    return verdict.reason if verdict.deletes else None
