"""Which runs a sweep is about, and what it does with them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Protocol

from reaper.config.settings import Config
from reaper.deleter.recovery import UnfinishedDeletion
from reaper.layouts.shards import Shard
from reaper.layouts.template import Layout
from reaper.model.verdicts import Verdict


class Mode(Enum):
    DELETE = auto()
    DRY_RUN = auto()  # writes nothing under the root
    LOOK = auto()  # nothing follows from its verdicts, so any user's records count

    @classmethod
    def of(cls, config: Config, scope: "Scope") -> "Mode":
        return cls.DRY_RUN if config.dry_run or scope.as_of is not None else cls.DELETE


class RunFilter(Protocol):
    """Narrows one root's sweep to the runs that a saved plan names."""

    def folders(self) -> tuple[str, ...]:
        """The only ones to list. None lies inside another."""

    def deletions(
        self, unfinished: list[UnfinishedDeletion]
    ) -> tuple[list[UnfinishedDeletion], list[Verdict]]:
        """The cut-off deletions to finish, and the verdicts on named runs in the others."""

    def verdicts(self, verdicts: list[Verdict], now: float) -> list[Verdict]: ...

    def missing(self, *, listed_whole: bool) -> list[Verdict]:
        """Once the scan is done: the verdicts on the runs that it did not find."""


@dataclass(frozen=True)
class Scope:
    """Which runs to judge, and how closely."""

    shard: Shard | None = None
    as_of: float | None = None
    measure: bool = False  # list kept runs to their end too
    outside: bool = False  # measure what is in no run too
    under: str = ""  # the only folder to list
    filters: Mapping[str, RunFilter] = field(default_factory=dict)  # by root
    emergency: bool = False  # free what the root's budget needs, with no wait and no trash
    totals_only: bool = False  # whether the report can do without each run's result
    roots: int = 1  # that this process sweeps, and that share its descriptors

    def includes(self, layout: Layout, path: str) -> bool:
        """Whether a run is this shard's."""
        return not self.shard or self.shard.owns(layout, path)

    @property
    def shard_name(self) -> str:
        """As part of a file's name. Empty if the root is swept whole."""
        shard = self.shard
        return f"shard{shard.index}of{shard.count}" if shard and shard.count > 1 else ""
