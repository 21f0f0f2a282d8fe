"""Looks at a root of which nothing is known yet."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from reaper.config.settings import Root
from reaper.errors import Doubt, StoreError
from reaper.evidence.links.in_root import RootSearch
from reaper.evidence.references.finder import Finder
from reaper.evidence.references.sets import ReferenceSets
from reaper.kinds.catalog import DEFAULT_KINDS, SHIPPED, names_context
from reaper.model.reports import RootReport
from reaper.model.runs import Run
from reaper.model.space import OutsideRuns
from reaper.model.verdicts import Verdict
from reaper.policy.links import unless_linked
from reaper.scanner.reads import why_reads_are_unseen
from reaper.stores import open_store
from reaper.stores.disk.workers import Workers
from reaper.stores.parts import HasVersions, Retention
from reaper.views.kinds import has_users_directories

# The widest search that takes nothing unrecognised.
WIDEST: dict[str, Any] = {"layout": "**", "kinds": list(SHIPPED), "linked_from": []}


@dataclass
class Findings:
    url: str
    runs: list[Run]
    by_user: bool  # whether each directory at the top is named after its user
    references: dict[str, str] = field(default_factory=dict)  # patterns, and what each names
    referenced: int | None = None  # runs, if every set can be read
    linked: int = 0  # runs that links in the root keep, however old all runs get
    retention: Retention | None = None  # None where the store has no versions, or does not say
    problems: list[str] = field(default_factory=list)
    misses_reads: bool = False
    outside: OutsideRuns | None = None
    site: Root | None = None  # with the kinds for a site policy, if it is to get one

    def take_site(self, root: Root, survey: RootReport) -> None:
        self.site, self.by_user, self.outside = root, True, survey.outside
        self.runs = [result.verdict.run for result in survey.results]

    @property
    def kinds(self) -> list[str]:
        if self.site:  # its users may start any program tomorrow
            return list(self.site.kinds)
        found = {run.kind for run in self.runs}
        return [kind for kind in SHIPPED if kind in found or kind in DEFAULT_KINDS]

    @property
    def owner_from_path(self) -> bool:
        """Stock Cubed, for one, leaves no owner's name on a bucket."""
        return self.by_user and not all(run.owner for run in self.runs)

    def owner_of(self, run: Run) -> str | None:
        if self.site:
            return run.directory_owner
        return _top(run) if self.owner_from_path else run.owner


async def complete(root: Root, survey: RootReport) -> Findings:
    """`survey` is of the root under `WIDEST`. Raises StoreError."""
    runs = [result.verdict.run for result in survey.results]
    found = Findings(root.location, runs, _is_by_user(runs), outside=survey.outside)
    async with open_store(root.url, root.storage_options) as store:
        await (finder := Finder(store, {run.path for run in runs})).search()
        found.references = dict(sorted(finder.patterns.items()))
        if missed := sorted(finder.problems):
            more = f" (and {len(missed) - 1:,} more)" if missed[1:] else ""
            found.problems.append(f"some reference sets may not have been found: {missed[0]}{more}")
        try:
            found.retention = await store.retention() if isinstance(store, HasVersions) else None
        except StoreError as error:
            found.problems.append(f"cannot tell whether the bucket keeps versions: {error}")
    try:
        sets = ReferenceSets(root.location, list(found.references), root.storage_options, None)
        if finder.may_read_all:
            referenced = await sets.read()
            found.referenced = sum(referenced.set_for(run.path) is not None for run in runs)
    except Doubt as doubt:
        found.problems.append(f"no run can go while {doubt}")
    found.misses_reads = bool(why_reads_are_unseen(root))
    if root.is_on_disk:
        await _follow_links(root, [result.verdict for result in survey.results], found)
    return found


async def _follow_links(root: Root, verdicts: list[Verdict], found: Findings) -> None:
    try:
        async with Workers() as workers:
            index = await RootSearch(root).look(workers)
        linked = [
            (v, [link for link in index.into(v.run) if not link.is_trashed]) for v in verdicts
        ]
        settled = unless_linked(linked, {run.path for run in found.runs})
        found.linked = sum(verdict.reason == "referenced" for verdict in settled)
    except Doubt as doubt:
        found.problems.append(f"no run can go until this is mended: {doubt}")


def _top(run: Run) -> str:
    return run.path.partition("/")[0]


def _leave_room_for_users(runs: list[Run]) -> bool:
    """Whether none is lost if the directories at the top are taken for users'."""
    return not any(_top(run) == run.path or names_context(_top(run)) for run in runs)


def is_site(root: Root, runs: list[Run]) -> bool:
    return _leave_room_for_users(runs) and has_users_directories(root)


def _is_by_user(runs: list[Run]) -> bool:
    """Only if most of the known owners bear it out."""
    agrees = Counter(run.owner == _top(run) for run in runs if run.owner)
    return agrees[True] > agrees[False] and _leave_room_for_users(runs)
