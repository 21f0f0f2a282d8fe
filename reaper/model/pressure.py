"""How full a root is by one of its budgets, and when how much space comes back."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from reaper.model.budgets import Amount, Budget
from reaper.model.results import RunResult
from reaper.model.runs import Run
from reaper.model.space import Disk
from reaper.util.units import format_minute, format_size, format_time

MOST_DAYS = 6  # that are shown
Cause = Literal["trash", "warned", "unwarned", "due"]
CAUSES: dict[Cause, str] = {
    "trash": "is in the trash",
    "warned": "waits for its owners' time to answer",
    "unwarned": "waits for a warning, and then for that time",
    "due": "goes in a real sweep",
}


class Relief(NamedTuple):
    """What comes back on one day, for one cause."""

    time: float  # by when all of it has
    cause: Cause
    weight: int


@dataclass
class Pressure:
    """Under a budget for the whole root. Weights are in `unit`."""

    budget: Budget
    used: int = 0
    disk: Disk | None = None
    in_emergency: bool = False
    _days: dict[tuple[float, Cause], Relief] = field(default_factory=dict)

    @property
    def unit(self) -> str:
        if self.budget.in_inodes:
            return "inodes"
        return "objects" if self.budget.high.unit == "objects" else "bytes"

    @property
    def high(self) -> int:
        return self._weight(self.budget.high)

    @property
    def low(self) -> int:
        return self._weight(self.budget.low)

    def _weight(self, amount: Amount) -> int:
        size = self.budget.used_and_size(self.disk)[1]
        return int(amount.value * (size / 100 if self.budget.in_percent else 1))

    @property
    def excess(self) -> int:
        return max(0, self.used - self.high)

    def expect(self, run: Run, time: float, cause: Cause) -> None:
        key, weight = (time // 86400, cause), self.budget.weight(run)
        day = self._days.get(key, Relief(time, cause, 0))
        self._days[key] = Relief(max(time, day.time), cause, day.weight + weight)

    def reliefs(self) -> list[Relief]:
        """The soonest first."""
        return sorted(day for day in self._days.values() if day.weight)

    def met_at(self) -> float | None:
        """When the root is back within the budget, if nothing more is written. None: no date."""
        lacking = self.excess
        for day in self.reliefs():
            if (lacking := lacking - day.weight) <= 0:
                return day.time
        return None

    def record(self) -> dict[str, Any]:
        met_at = self.met_at() if self.excess else None
        days = [day._asdict() | {"time": format_time(day.time)} for day in self.reliefs()]
        level = {"unit": self.unit, "used": self.used, "high": self.high, "excess": self.excess}
        return level | {"met_at": met_at and format_time(met_at), "coming_back": days}

    def headline(self) -> str:
        level, high = self.budget.amount(self.used, self.disk), self.budget.high
        over = f"{self._text(self.excess)} over" if self.excess else "within"
        return f"{over} its budget: at {level}, where {high} is allowed"

    def outlook(self) -> Iterator[str]:
        """Lines of text, to follow the headline."""
        if not self.excess:
            return
        if not (days := self.reliefs()):
            yield "No space is on its way back: no run that a budget may take is left."
            return
        yield "Space comes back with the first sweep after:"
        for day in days[:MOST_DAYS]:
            yield f"  {format_minute(day.time)} UTC: {self._text(day.weight)} {CAUSES[day.cause]}"
        if later := sum(day.weight for day in days[MOST_DAYS:]):
            yield f"  later: {self._text(later)} more"
        if met_at := self.met_at():
            yield f"If nothing more is written, that meets it after {format_minute(met_at)} UTC."
        else:
            yield "That is not enough to meet it."
        if not self.in_emergency and any(day.cause != "due" for day in days):
            yield "`reaper sweep --emergency` frees space now, with no wait and no way back."

    def _text(self, weight: int) -> str:
        return format_size(weight) if self.unit == "bytes" else f"{weight:,} {self.unit}"


class PressureGauge:
    """Follows a sweep's results, and then gives the pressure under each budget of the root."""

    def __init__(
        self,
        budgets: Iterable[Budget],
        trash: Iterable[tuple[Run, float | None]],
        trash_for: float | None,
        now: float,
        in_emergency: bool,
    ) -> None:
        """`trash` has each run that is in it before the sweep, and when it is emptied."""
        self._pressures = [Pressure(b, in_emergency=in_emergency) for b in budgets if not b.per]
        self._trash_for, self._now = 0 if in_emergency else trash_for or 0, now
        found = trash if self._pressures else ()
        self._trash = {(run.path, run.newest): (run, until) for run, until in found}

    def see(self, result: RunResult) -> None:
        verdict, run, outcome = result.verdict, result.verdict.run, result.outcome
        if outcome == "deleted" or verdict.reason == "gone":
            self._trash.pop((run.path, run.newest), None)
            return
        if (run.path, run.newest) in self._trash:
            if outcome == "would_delete":
                self._trash[run.path, run.newest] = run, self._now
            return
        for pressure in self._pressures:
            # The trash is charged to no budget, but it fills the filesystem.
            in_trash = self._trash_for * pressure.budget.is_of_filesystem
            pressure.used += pressure.budget.weight(run) * (outcome != "trashed")
            if outcome == "trashed" and in_trash:
                pressure.expect(run, self._now + in_trash, "trash")
            elif outcome == "would_delete":
                pressure.expect(run, self._now + in_trash, "due")
            elif outcome == "kept" and verdict.goes_at:
                cause: Cause = "warned" if verdict.is_warned else "unwarned"
                pressure.expect(run, verdict.goes_at + in_trash, cause)

    def read(self, disk: Disk | None) -> list[Pressure]:
        """Once, with the filesystem as it is after the sweep."""
        for pressure in (one for one in self._pressures if one.budget.is_of_filesystem):
            pressure.disk, pressure.used = disk, pressure.budget.used_and_size(disk)[0]
            for run, until in self._trash.values():
                if until is not None:
                    pressure.expect(run, max(until, self._now), "trash")
        return self._pressures
