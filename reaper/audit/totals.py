"""How much the records of a search freed, and how much they moved to the trash."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from reaper.audit.findings import Record
from reaper.errors import ConfigError
from reaper.model.totals import Volume
from reaper.util.schema import suggest
from reaper.util.units import format_time

# The name of the group that a record of some time belongs to.
_GROUPINGS: dict[str, Callable[[float, Record], object]] = {
    "owner": lambda time, record: record.get("owner"),
    "root": lambda time, record: record["root"],
    "reason": lambda time, record: record.get("reason"),
    "day": lambda time, record: format_time(time)[:10],
    "month": lambda time, record: format_time(time)[:7],
}


@dataclass
class Removed:
    """A run counts as `trashed` when it enters the trash, and as `freed` when it is emptied."""

    freed: Volume = field(default_factory=Volume)
    trashed: Volume = field(default_factory=Volume)

    def add(self, record: Record) -> None:
        volume = Volume(1, amount(record, "objects") or 0, amount(record, "bytes") or 0)
        if record["outcome"] == "deleted":
            self.freed += volume
        else:
            self.trashed += volume


class AuditTotals:
    def __init__(self, by: str | None = None) -> None:
        """Raises ConfigError."""
        self.by = by and by.lower()
        if self.by is not None and self.by not in _GROUPINGS:
            raise ConfigError(f'cannot total by "{by}". {suggest(self.by, _GROUPINGS)}')
        self.all = Removed()
        self._groups: dict[str, Removed] = defaultdict(Removed)

    def add(self, time: float, record: Record) -> None:
        if record.get("outcome") in ("deleted", "trashed") and not record.get("dry_run"):
            self.all.add(record)
            if self.by:
                self._groups[str(_GROUPINGS[self.by](time, record) or "")].add(record)

    def groups(self) -> list[tuple[str | None, Removed]]:
        """Periods in their order, and anything else by what it freed, the most first."""
        groups = sorted(self._groups.items())
        if self.by not in ("day", "month"):
            groups.sort(key=lambda group: (-group[1].freed.bytes, -group[1].trashed.bytes))
        return [(name or None, removed) for name, removed in groups]


def amount(record: Record, key: str) -> int | None:
    """None unless it is a count that could be true."""
    value = record.get(key)
    return value if type(value) is int and 0 <= value < 2**100 else None
