"""What a message needs to know of any number of runs."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from reaper.model.runs import Run
from reaper.util.paths import common_start
from reaper.util.units import format_size, plural

MOST_RUNS = 10  # that one part of a message names


class Line(NamedTuple):
    bytes: int
    path: str
    owner: str
    until: float  # when it goes, or leaves the trash
    newest: float = 0
    lifetime: float | None = None  # the age at which it goes; None if a budget takes it


@dataclass
class Summary:
    """Their totals, and the largest."""

    runs: int = 0
    bytes: int = 0
    largest: list[Line] = field(default_factory=list)
    soonest: float = math.inf  # of their `until`
    newest: float = 0
    folder: str = ""  # the innermost that all lie in

    def add(self, run: Run, until: float = 0, lifetime: float | None = None) -> None:
        line = Line(run.bytes, run.path, run.owner or "", until, run.newest, lifetime)
        self.absorb(Summary(1, run.bytes, [line], until, run.newest, _folder_of(run.path)))

    def absorb(self, other: "Summary") -> None:
        folders = [one.folder for one in (self, other) if one.runs] or [""]
        self.folder = _folder_of(common_start(min(folders), max(folders)))
        self.runs, self.bytes = self.runs + other.runs, self.bytes + other.bytes
        self.soonest, self.newest = min(self.soonest, other.soonest), max(self.newest, other.newest)
        self.largest = sorted(self.largest + other.largest, key=lambda x: (-x.bytes, x.path))
        del self.largest[MOST_RUNS:]

    def not_before(self, moment: float) -> "Summary":
        largest = [line._replace(until=max(line.until, moment)) for line in self.largest]
        return replace(self, largest=largest, soonest=max(self.soonest, moment))

    def __str__(self) -> str:
        return f"{plural(self.runs, 'run')} ({format_size(self.bytes)})"

    def as_stored(self) -> list[Any]:
        return [self.runs, self.bytes, [list(line[:4]) for line in self.largest]]

    @classmethod
    def from_stored(cls, runs: Any, size: Any, largest: Any) -> "Summary":
        lines = [Line(int(b), str(path), str(owner), float(at)) for b, path, owner, at in largest]
        if not lines:
            raise ValueError("it names no run")
        return cls(int(runs), int(size), lines)


def _folder_of(path: str) -> str:
    return path[: path.rfind("/") + 1]
