"""The verdicts on runs that are in the trash, or cannot be put there."""

from reaper.model.rules import Policy
from reaper.model.runs import Run
from reaper.model.verdicts import Verdict
from reaper.policy.judge import protection, unless_paused
from reaper.util.units import format_time


def without_trash(verdict: Verdict) -> Verdict:
    """Under `trash_for`, nothing goes from a store that could not give it back."""
    return verdict.because("no_trash") if verdict.reason in ("expired", "over_budget") else verdict


def over_trash(verdict: Verdict) -> Verdict:
    """Purging a run's versions would also destroy an earlier run in the trash."""
    if verdict.reason == "unfinished":
        return verdict
    return verdict.because("deferred", "purge_versions waits until a run in the trash here is gone")


def due_time(trashed_at: float, until: float | None, trash_for: float | None) -> float | None:
    """A longer `trash_for` holds at once. A shorter one breaks no promise that was made."""
    return None if until is None else max(until, trashed_at + (trash_for or 0))


def emptied(run: Run) -> Verdict:
    """On a run whose time in the trash is over."""
    return Verdict(run, run.manifest.state if run.manifest else "unknown", "emptied")


def still_emptied(verdict: Verdict, place: Run, now: float, *, shares_keys: bool) -> Verdict:
    """`place` is what is now at the run's path, with the markers above it.

    A pin at that path is of a new run, unless the two share their keys, as on a bucket: there it
    may be that of a restore.
    """
    if place.doubt:
        return verdict.because("unreadable", place.doubt)
    for pin in place.pins:
        if pin.is_active(now) and (shares_keys or not pin.key.startswith(place.place.folder)):
            return verdict.because("pinned", f"it stays in the trash because of {pin.key}")
    if source := place.referenced_by or verdict.run.referenced_by:
        return verdict.because("referenced", source)
    return verdict.because("paused") if place.paused else verdict


def unless_used(verdict: Verdict, hidden: Run) -> Verdict:
    """`hidden` is the run under its name in the trash, where someone may have found it."""
    if hidden.doubt:
        return verdict.because("unreadable", hidden.doubt)
    if hidden.used_by:
        return verdict.because("in_use", hidden.used_by)
    return verdict.because("referenced", hidden.referenced_by) if hidden.referenced_by else verdict


def sibling(file: Run, gone: Run, policy: Policy, now: float) -> Verdict:
    """On a file that went with a run, once that has gone for good."""
    if not file.objects or file.newest > gone.newest + 0.001:
        return Verdict(file, "unknown", "changed")
    if found := protection(file, policy, now):
        return Verdict(file, "unknown", found[0], None, found[1])
    return unless_paused(Verdict(file, "unknown", "expired"))


def unless_rewritten(verdict: Verdict, size: int, mtime: float | None) -> Verdict:
    """On a run that is one file, once it has been renamed."""
    is_same = size == verdict.run.bytes and (mtime or 0) <= verdict.run.newest
    return verdict if is_same else verdict.because("changed", "it changed after the scan")


def not_yet_due(verdict: Verdict, until: float) -> Verdict:
    return verdict.because("not_expired", f"it stays in the trash until {format_time(until)}")


def left_trash(verdict: Verdict) -> Verdict:
    return verdict.because("gone", "it is no longer in the trash")
