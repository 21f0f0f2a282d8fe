"""A root as an ordinary user sees it: through what its sweeps publish, and with few rights."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Self

from reaper.config.published import PublishedRoot, parse_policy
from reaper.config.settings import Root
from reaper.deleter.recovery import UnfinishedDeletion
from reaper.markers.published import Publication, find_policy
from reaper.model.budgets import Budget
from reaper.model.runs import Run
from reaper.model.verdicts import Deadline, Verdict
from reaper.policy.waiting import as_published
from reaper.scanner.scan import Scanner
from reaper.stores import open_store
from reaper.sweep.assessment import Assessment
from reaper.sweep.opening import RootCache, open_scanner
from reaper.sweep.records import read_notices
from reaper.sweep.scope import Scope
from reaper.warnings.deadlines import fingerprint, read_deadlines


@dataclass
class PublishedView:
    root: PublishedRoot
    sweeper: int | None  # on disk, the uid
    deadlines: Mapping[str, Deadline] = field(default_factory=dict)

    @classmethod
    async def of(cls, found: Publication) -> Self:
        """Raises ConfigError or Doubt."""
        root = parse_policy(found.text, found.root.url)
        return cls(root, found.author, await read_deadlines(found.root, found.author))

    @asynccontextmanager
    async def open(self, folders: Sequence[str]) -> AsyncIterator[Scanner]:
        """A scanner for these folders."""
        async with open_scanner(self.root, RootCache(self.root), Scope(), self.sweeper) as scanner:
            if not self.root.is_on_disk:
                scanner.store.overlook_above(folders)
            scanner.links.search_only(folders)  # the sweep publishes what other links keep
            yield scanner

    async def judge(
        self,
        scanner: Scanner,
        folders: Sequence[str],
        is_wanted: Callable[[Run], bool] = lambda run: True,
        budgets: tuple[Budget, ...] = (),
    ) -> tuple[list[Verdict], Assessment]:
        """The wanted runs in `folders`, measured, as if the root held no others.

        Only the given `budgets` are weighed. What others chose is among the deadlines.
        """
        unseen = {"budget": budgets or None, "max_per_sweep": None, "trash_for": None}
        root = self.root.model_copy(update=unseen)
        scope = Scope(measure=True, filters={root.location: _Part(tuple(folders), is_wanted)})
        # The records of warnings are the sweeper's own, so the published deadlines stand in.
        assessment = Assessment(root, scanner, scope, await read_notices(root, scanner, scope))
        found = await assessment.judge_all(is_wanted)
        return [self._as_warned(verdict, root, assessment.now) for verdict in found], assessment

    def _as_warned(self, verdict: Verdict, root: Root, now: float) -> Verdict:
        deadline = self.deadlines.get(fingerprint(verdict.run))
        return as_published(verdict, deadline, root, now) if deadline else verdict


async def find_published(url: str) -> PublishedView | None:
    """The root at or above `url`, if it publishes its rules. Raises ConfigError or Doubt."""
    async with open_store(url) as store:
        found = (await find_policy(store)).found
        return found and await PublishedView.of(found)


@dataclass
class _Part:
    """A RunFilter."""

    under: tuple[str, ...]
    is_wanted: Callable[[Run], bool]

    def folders(self) -> tuple[str, ...]:
        return self.under

    def deletions(
        self, unfinished: list[UnfinishedDeletion]
    ) -> tuple[list[UnfinishedDeletion], list[Verdict]]:
        named = (verdict for old in unfinished for verdict in old.verdicts)
        return [], self.verdicts([v for v in named if v.run.place.folder.startswith(self.under)], 0)

    def verdicts(self, verdicts: list[Verdict], now: float) -> list[Verdict]:
        return [verdict for verdict in verdicts if self.is_wanted(verdict.run)]

    def missing(self, *, listed_whole: bool) -> list[Verdict]:
        return []
