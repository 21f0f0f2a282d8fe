"""`warn_before`: no run goes until its owner has had that long to answer."""

from typing import Protocol

from reaper.model.names import WARNED
from reaper.model.reasons import REASONS, Reason
from reaper.model.rules import Policy
from reaper.model.runs import Run
from reaper.model.verdicts import REFERENCED, UNKNOWN, Deadline, Verdict, Warned
from reaper.policy.judge import horizon, judge, protection
from reaper.util.units import format_time
from reaper.util.users import uid_of_name


class Warnings(Protocol):
    """What a root's owners have been told."""

    @property
    def is_complete(self) -> bool: ...

    def of(self, run: Run) -> Warned | None:
        """If each of its owners was warned of the run as it now is."""

    def promised(self, run: Run) -> float:
        """The latest date that a message gave for any of its data, or 0."""


class Waiting:
    """Makes the runs that are due wait, and marks those whose owners must be warned."""

    def __init__(
        self, policy: Policy, warnings: Warnings | None, now: float, as_of: float | None
    ) -> None:
        self._policy, self._warnings, self._now, self._as_of = policy, warnings, now, as_of

    def apply(
        self, verdict: Verdict, *, is_spared: bool = False, is_pressed: bool = False
    ) -> Verdict:
        """`is_spared` says that `keep_last` will keep the run once it has expired.

        `is_pressed` says that a budget which may take it is not yet down to its `low`.
        """
        if not verdict.deletes and verdict.reason != "not_expired":
            return verdict
        run, policy, then = verdict.run, self._policy, self._as_of or self._now
        promised = self._warnings.promised(run) if self._warnings else 0
        if promised == UNKNOWN:
            why = f"it may be named in an unreadable record in another user's or root's {WARNED}"
            return verdict.because("unreadable", why) if verdict.deletes else verdict
        if policy.warn_before is None:
            if verdict.deletes and self._warnings and not self._warnings.is_complete:
                return verdict.because("unreadable", "its owner may have been promised more time")
            if not promised:
                return verdict
        warned = self._standing(run)
        if is_warned := bool(warned) or policy.warn_before is None:
            earliest = max(promised, warned.until if warned else 0)
            detail: str | None = _warned_detail(warned, earliest if earliest > then else None)
        else:
            earliest, detail = max(promised, earliest_if_unwarned(run, policy, self._now)), None
        if verdict.deletes:
            # Without a warning, only a forecast may count on one that is yet to be sent.
            waits = earliest > then or not (is_warned or self._as_of)
            reason = ("warned" if is_warned else "unwarned") if waits else verdict.reason
            return Verdict(run, verdict.state, reason, verdict.rule, detail, earliest, is_warned)
        if is_spared or run.paused or not run.measured:
            return verdict
        due = _expiry(verdict)
        # A record rounds its times.
        soon = max(horizon(policy, self._now), earliest + 1 if is_warned else 0)
        if due is not None and due <= soon:
            goes_at = max(due, earliest)
        elif is_warned and is_pressed and earliest > self._now:
            goes_at = None  # a level that wavers around `high` does not start the wait anew
        else:
            return verdict
        detail = detail or verdict.detail
        return Verdict(run, verdict.state, verdict.reason, verdict.rule, detail, goes_at, is_warned)

    def _standing(self, run: Run) -> Warned | None:
        warned = self._warnings.of(run) if self._warnings else None
        return warned if warned and not protection(run, self._policy, self._now) else None


def _warned_detail(warned: Warned | None, until: float | None) -> str:
    when = f" at {format_time(warned.at)}" if warned and warned.at else ""
    return f"its owner was warned{when}" + (
        f", and has until {format_time(until)}" if until else ""
    )


def is_nameless(run: Run) -> bool:
    """Whether its owner is a uid without a name: they have left, or the look-up failed."""
    owner = run.owner or ""
    return owner.isdigit() and owner == run.directory_owner and uid_of_name(owner) is None


def _expiry(verdict: Verdict) -> float | None:
    lifetime = verdict.rule.lifetime if verdict.rule else None
    return None if lifetime is None else verdict.run.newest + lifetime


def earliest_if_unwarned(run: Run, policy: Policy, now: float) -> float:
    """When a run can go at the soonest. Nobody is warned of a run while it is protected."""
    pinned = max((pin.until or 0 for pin in run.pins), default=0)
    return max(now, pinned, run.newest + policy.min_age) + (policy.warn_before or 0)


def needs_warning(verdict: Verdict) -> bool:
    return verdict.goes_at is not None and not verdict.is_warned and not verdict.deletes


def now_warned(verdict: Verdict, until: float) -> Verdict:
    """Once the warning is delivered and recorded."""
    reason = "warned" if verdict.reason == "unwarned" else verdict.reason
    detail = f"its owner is now warned, and has until {format_time(until)}"
    return Verdict(verdict.run, verdict.state, reason, verdict.rule, detail, until, True)


def still_unwarned(verdict: Verdict, why: str) -> Verdict:
    return verdict.because("unwarned", why) if verdict.reason == "unwarned" else verdict


def voids(verdict: Verdict, warned: Warned) -> bool:
    """Whether a sweep that comes to this verdict must end the run's warning."""
    run = verdict.run
    if verdict.reason == "unreadable":
        return False
    if REASONS[verdict.reason].voids_warning:
        return True
    if run.owner != warned.owner and is_nameless(run):
        warned = warned._replace(owner=run.owner)  # the user directory may only be down
    elif verdict.reason == "not_expired" and not (verdict.goes_at or verdict.is_warned):
        return not run.paused  # the pressure on a budget has ended, or the rule has changed
    return not warned.is_for(run) if run.measured else run.newest > warned.newest


def deadline_of(verdict: Verdict, warned: Warned | None) -> Deadline | None:
    """Of a run that stays for now, and its warning."""
    if not warned:
        return None
    is_due = verdict.deletes or verdict.reason in ("warned", "deferred")
    return Deadline(warned.until, is_due)


def as_published(verdict: Verdict, deadline: Deadline, policy: Policy, now: float) -> Verdict:
    """A verdict that was reached without the records of warnings, as the sweep has it."""
    if deadline == REFERENCED:
        if verdict.is_protected:
            return verdict
        return verdict.because("referenced", "so the last sweep found")
    if verdict.reason == "expired" and deadline.until <= now:
        return verdict
    if verdict.reason not in ("expired", "unwarned", "not_expired", "keep_last"):
        return verdict
    run, goes_at = verdict.run, deadline.until
    reason: Reason = verdict.reason
    if reason not in ("expired", "unwarned") and not deadline.is_due:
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
