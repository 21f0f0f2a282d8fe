"""Who uses the space: runs filtered, totalled and sorted."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from reaper.errors import ConfigError
from reaper.model.reasons import Reason
from reaper.model.reports import Report
from reaper.model.results import RunResult
from reaper.model.rules import Match
from reaper.model.runs import Place
from reaper.util.schema import Duration, Settings, Size, suggest
from reaper.util.units import format_time
from reaper.util.urls import join


@dataclass(frozen=True, slots=True)
class Row:
    """A run, and the root that it is in."""

    root: str
    now: float
    result: RunResult
    name: str  # its path, or its URL where several roots are shown
    context: str | None


@dataclass(slots=True)
class Total:
    name: str | None
    rows: list[Row] = field(default_factory=list)
    objects: int = 0
    bytes: int = 0
    newest: float = 0

    def add(self, row: Row) -> None:
        run = row.result.verdict.run
        self.rows.append(row)
        self.objects += run.objects
        self.bytes += run.bytes
        self.newest = max(self.newest, run.newest)

    @property
    def measured(self) -> bool:
        """If not, the sizes are lower bounds."""
        return all(row.result.verdict.run.measured for row in self.rows)

    def record(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "runs": len(self.rows),
            "objects": self.objects,
            "bytes": self.bytes,
            "newest": format_time(self.newest) if self.newest else None,
            "measured": self.measured,
        }


def context_of(place: Place) -> str | None:
    """A stock Cubed context is its own run."""
    return place.context or (place.path if place.context_id else None)


def rows_of(report: Report) -> Iterator[Row]:
    for root in report.roots:
        start = join(root.url, "-")[:-1] if report.roots[1:] else ""
        for result in root.results:
            place = result.verdict.run.place
            context = context_of(place)
            yield Row(root.url, root.now, result, start + place.path, context and start + context)


class Filter(Settings):
    """Every given key must fit, as in a rule's `match`."""

    match: Match = Match()
    older_than: Duration = 0
    larger_than: Size | None = None
    reason: tuple[Reason, ...] | None = None

    def fits(self, row: Row) -> bool:
        verdict = row.result.verdict
        return (
            self.match.fits(verdict.run, verdict.state)
            and (not self.older_than or row.now - verdict.run.newest >= self.older_than)
            and (self.larger_than is None or verdict.run.bytes > self.larger_than)
            and (self.reason is None or verdict.reason in self.reason)
        )


Grouping = Callable[[Row], str | None]
_GROUPINGS: dict[str, Grouping] = {
    "run": lambda row: row.name,
    "context": lambda row: row.context,
    "owner": lambda row: row.result.verdict.run.owner,
    "kind": lambda row: row.result.verdict.run.kind,
    "state": lambda row: row.result.verdict.state,
    "reason": lambda row: row.result.verdict.reason,
    "root": lambda row: row.root,
}
Order = Callable[[Total], tuple[float, str]]
_ORDERS: dict[str, Callable[[Total], float]] = {
    "size": lambda total: -total.bytes,
    "bytes": lambda total: -total.bytes,
    "objects": lambda total: -total.objects,
    "runs": lambda total: -len(total.rows),
    "age": lambda total: total.newest,
    "name": lambda total: 0,
}


def grouping(by: str) -> Grouping:
    """Raises ConfigError."""
    if by.startswith("label:") and (label := by.removeprefix("label:")):
        return lambda row: row.result.verdict.run.labels.get(label)
    if by.lower() not in _GROUPINGS:
        raise ConfigError(f'cannot total by "{by}". {suggest(by, [*_GROUPINGS, "label:NAME"])}')
    return _GROUPINGS[by.lower()]


def order(sort: str) -> Order:
    """The largest or oldest first, then by name. Raises ConfigError."""
    if (first := _ORDERS.get(sort.lower())) is None:
        raise ConfigError(f'cannot sort by "{sort}". {suggest(sort, _ORDERS)}')
    return lambda total: (first(total), total.name or "")


def totals(rows: Iterable[Row], by: Grouping, sort: Order | None = None) -> Sequence[Total]:
    groups: dict[str | None, Total] = {}
    for row in rows:
        name = by(row)
        groups.setdefault(name, Total(name)).add(row)
    return sorted(groups.values(), key=sort or order("size"))


def losses_by_owner(report: Report) -> Sequence[Total]:
    """What each owner would lose."""
    return totals((r for r in rows_of(report) if r.result.verdict.deletes), grouping("owner"))
