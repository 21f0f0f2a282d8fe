"""Space that is not counted by the run."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from reaper.model.runs import Run

MOST_NAMED = 5  # that are named
_SIZES = "bytes", "weight", "inodes"


class Disk(NamedTuple):
    """A whole filesystem, as `df` and `df -i` show it. Some count no inodes."""

    used_bytes: int
    bytes: int
    used_inodes: int = 0
    inodes: int = 0

    def less(self, gone: "Iterable[Run | PathUsage]") -> "Disk":
        """As it will be once these are gone."""
        space, inodes = self.used_bytes, self.used_inodes
        for each in gone:
            space, inodes = space - each.weight, inodes - each.inodes
        return self._replace(used_bytes=space, used_inodes=inodes)


@dataclass(slots=True)
class PathUsage:
    """A directory or a file that is in no run, or the sum of several."""

    path: str = ""  # that of a directory ends in "/", and that of several files in "*"
    owner: str | None = None
    objects: int = 0
    bytes: int = 0
    weight: int = 0  # as for a run
    inodes: int = 0
    measured: bool = True  # if not, the figures are lower bounds

    def add(self, other: "PathUsage | Run", sign: int = 1) -> None:
        self.objects += sign * other.objects
        self.bytes += sign * other.bytes
        self.weight += sign * other.weight
        self.inodes += sign * other.inodes
        self.measured &= other.measured

    def record(self) -> dict[str, Any]:
        where = {"path": self.path, "owner": self.owner} if self.path else {}
        return where | {"objects": self.objects, "bytes": self.bytes, "measured": self.measured}


@dataclass
class OutsideRuns:
    """What takes space besides a root's runs and its trash."""

    unrecognised: PathUsage = field(default_factory=PathUsage)  # directories that lead to no run
    loose: PathUsage = field(default_factory=PathUsage)  # files in the directories above runs
    loose_by_owner: dict[str, PathUsage] = field(default_factory=dict)
    disk: Disk | None = None
    elsewhere: Disk | None = None  # the filesystem, less all that is known to be in the root
    _contenders: list[PathUsage] = field(default_factory=list)

    def add(self, usage: PathUsage) -> None:
        (self.unrecognised if usage.path.endswith("/") else self.loose).add(usage)
        if usage.owner and not usage.path.endswith("/"):
            self.loose_by_owner.setdefault(usage.owner, PathUsage()).add(usage)
        self.elsewhere = self.elsewhere and self.elsewhere.less([usage])
        self._contenders.append(usage)
        if len(self._contenders) > 100 * MOST_NAMED:
            best = (each for size in _SIZES for each in self.largest(size))
            self._contenders = list({id(each): each for each in best}.values())

    def largest(self, size: str = "bytes") -> list[PathUsage]:
        """`size` is one of `_SIZES`."""
        some = (each for each in self._contenders if getattr(each, size) > 0)
        return sorted(some, key=lambda each: (-getattr(each, size), each.path))[:MOST_NAMED]

    def record(self) -> dict[str, Any]:
        filesystem = None
        if self.disk and self.elsewhere:
            filesystem = self.disk._asdict() | {
                "bytes_elsewhere": max(0, self.elsewhere.used_bytes),
                "inodes_elsewhere": max(0, self.elsewhere.used_inodes),
            }
        return {
            "unrecognised": self.unrecognised.record(),
            "loose": self.loose.record(),
            "largest": [each.record() for each in self.largest()],
            "filesystem": filesystem,
        }
