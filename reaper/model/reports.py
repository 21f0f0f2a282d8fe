"""What a sweep did."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, get_args

from reaper.model.pressure import Pressure
from reaper.model.reasons import Outcome
from reaper.model.results import RunResult
from reaper.model.space import OutsideRuns
from reaper.model.totals import Totals, Volume
from reaper.util.units import format_time


@dataclass
class RootReport:
    url: str
    dry_run: bool = False
    now: float = 0  # the time that ages count to; 0 if the root could not be opened
    # By path. Empty if the sweep was told that its totals will do.
    results: Sequence[RunResult] = ()
    totals: Totals = field(default_factory=Totals)
    problems: list[str] = field(default_factory=list)  # beyond those of single runs
    notes: list[str] = field(default_factory=list)
    passed_over: int = 0  # directories that lead to no run
    passed_over_names: list[str] = field(default_factory=list)  # the first of them
    left_out: list[str] = field(
        default_factory=list
    )  # notes on what takes space and is not counted
    paused: bool = False
    stopped: bool = False  # it was told to stop before it was done
    seconds: float = 0
    trash: Volume | None = None  # what it holds afterwards; None if it was not looked into
    outside: OutsideRuns | None = None  # None if it was not measured
    pressure: list[Pressure] = field(default_factory=list)  # afterwards, if all was scanned

    @property
    def errors(self) -> int:
        return len(self.problems) + self.totals.errors

    @property
    def ok(self) -> bool:
        return not self.errors

    def troubles(self) -> list[str]:
        """Every problem as a message."""
        return self.problems + self.totals.troubles()


@dataclass
class Report:
    sweep_id: str
    roots: list[RootReport]
    as_of: float | None = None

    @property
    def exit_status(self) -> int:
        return 0 if all(root.ok and not root.stopped for root in self.roots) else 1

    def records(self) -> Iterator[dict[str, Any]]:
        for root in self.roots:
            for result in root.results:
                record = result.record(root.url)
                if result.is_upcoming and (time := result.verdict.goes_at):
                    record["goes_at"] = format_time(time)
                yield record

    def size(self, outcome: Outcome | None = None) -> Volume:
        return sum((root.totals.size(outcome) for root in self.roots), Volume())

    def summary(self) -> dict[str, int]:
        return {outcome: self.size(outcome).runs for outcome in get_args(Outcome)} | {
            f"{unit}_{outcome}": getattr(self.size(outcome), unit)
            for unit in ("bytes", "objects")
            for outcome in ("deleted", "trashed", "would_delete")
        }

    def header(self) -> dict[str, Any]:
        """The JSON document, less its `runs`."""
        shown = ("url", "dry_run", "paused", "stopped", "passed_over", "problems", "notes")
        return {
            "format": 1,
            "sweep_id": self.sweep_id,
            "dry_run": all(root.dry_run for root in self.roots),
            "as_of": self.as_of and format_time(self.as_of),
            "summary": self.summary(),
            "roots": [
                {name: getattr(root, name) for name in shown}
                | {"trash": root.trash and asdict(root.trash)}
                | {"budgets": [one.record() for one in root.pressure]}
                for root in self.roots
            ],
        }
