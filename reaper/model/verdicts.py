"""What was decided about a run, and why."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from reaper.model.reasons import DELETING, REASONS, Reason
from reaper.model.rules import Rule
from reaper.model.runs import Run, State


@dataclass(slots=True, unsafe_hash=True)
class Verdict:
    run: Run
    state: State
    reason: Reason
    rule: Rule | None = None
    detail: str | None = None
    # Under `warn_before`, for a run that is due or soon will be:
    goes_at: float | None = None
    is_warned: bool = False

    @property
    def deletes(self) -> bool:
        return self.reason in DELETING

    @property
    def is_protected(self) -> bool:
        return REASONS[self.reason].group in ("protected", "unreadable")

    def is_evictable(self, now: float) -> bool:
        """Whether its rule lets a budget take the run before it expires."""
        after = self.rule.evict_after if self.rule and self.reason == "not_expired" else None
        return after is not None and now - self.run.newest >= after

    def because(self, reason: Reason, detail: str | None = None) -> "Verdict":
        """Only `policy/` calls this, or makes a verdict."""
        return Verdict(self.run, self.state, reason, self.rule, detail)


class Warned(NamedTuple):
    """A warning that was delivered, and the run as it then was."""

    at: float  # 0 if it is not known
    until: float
    newest: float
    objects: int | None
    owner: str | None
    record: str  # the name of the file that says so
    whose: str  # which of the run's owners it is for; empty for one who is unknown

    def is_like(self, other: "Warned") -> bool:
        return (self.newest, self.objects, self.owner) == (other.newest, other.objects, other.owner)

    def is_for(self, run: Run) -> bool:
        return (self.newest, self.objects, self.owner) == (run.newest, run.data_objects, run.owner)


class Deadline(NamedTuple):
    """What is published of a warning that stands."""

    until: float
    is_due: bool  # whether the run waits for nothing else


class Terms(NamedTuple):
    """What a sweep's own settings offer to owners."""

    warn_before: float | None
    trash_for: float = 0
    limits_holds: bool = False  # by `max_hold`

    def honour(self, until: float, trash_for: float) -> float:
        """The date that keeps a message's word. A run stays in its place for as much of the
        promised time as this sweep's trash would not hold it."""
        return until + max(0, trash_for - self.trash_for)


UNKNOWN = math.inf  # the date of a warning that cannot be read, if its name gives none
REFERENCED = Deadline(math.inf, False)  # of a run that a link or a reference set keeps


def oldest_first(verdict: Verdict) -> tuple[float, str]:
    return verdict.run.newest, verdict.run.path


CTIME_DETAIL = "its age counts from ctime, which is later than mtime; see --age-from"
