"""Sets aside the runs that links in the root lead into, until it is known which links stay.

All other verdicts pass at once. A wave looks at the links again, so no promise rests on this.
"""

from functools import partial

from reaper.config.settings import Root
from reaper.errors import Doubt
from reaper.evidence.links.in_root import RootLinks
from reaper.evidence.links.index import LinkIndex
from reaper.model.links import Link
from reaper.model.verdicts import Verdict
from reaper.policy import links as policy
from reaper.util.tasks import Once


class LinkedRuns:
    def __init__(self, root: Root, links: RootLinks, now: float, as_of: float | None) -> None:
        self._links, self._look, self._then = links, Once(links.look), as_of or now
        self._is_due = partial(policy.is_due, policy=root, now=now, as_of=as_of)
        self._has_budgets = bool(root.budgets)
        self._is_for_good = not root.trash_for
        self._index: LinkIndex | None = None
        self._aside: list[tuple[Verdict, list[Link]]] = []
        self._last: list[Verdict] = []
        # Of the runs that have links in them:
        self._due: set[str] = set()
        self._going: set[str] = set()
        self.has_set_aside = False

    async def set_aside(self, verdicts: list[Verdict], spared: set[str]) -> list[Verdict]:
        """Before the limits. Returns the verdicts that no link can change."""
        if not self._links.are_searched:
            return verdicts
        asked: list[Verdict] = []
        rest: list[Verdict] = []
        for verdict in verdicts:
            may_go = self._is_due(verdict) or (
                self._has_budgets and verdict.is_evictable(self._then)
            )
            (asked if may_go and verdict.run.path not in spared else rest).append(verdict)
        if not asked:
            return rest
        try:
            index = self._index = await self._look.get()
            found = await self._links.into(
                [v.run for v in asked], index, self._then, trashed=self._is_for_good
            )
        except Doubt as doubt:
            return rest + [policy.unsearched(verdict, str(doubt)) for verdict in asked]
        self._due.update(v.run.path for v in asked if index.has_links_in(v.run) and self._is_due(v))
        for verdict, links in zip(asked, found, strict=True):
            if links:
                self._aside.append((verdict, links))
                self.has_set_aside = True
            else:
                rest.append(verdict)
        return rest

    def settle(self) -> list[Verdict]:
        """Once the scan is done: what `set_aside` has kept, for the limits."""
        aside, self._aside = self._aside, []
        return policy.unless_linked(aside, self._due)

    def pass_on(self, verdicts: list[Verdict]) -> list[Verdict]:
        """After the limits. Returns all but the runs that can go only if others do."""
        if not (index := self._index):
            return verdicts
        self._going.update(v.run.path for v in verdicts if v.deletes and index.has_links_in(v.run))
        self._last += (v for v in verdicts if v.deletes and v.run.linkers)
        return [v for v in verdicts if not (v.deletes and v.run.linkers)]

    def release(self) -> list[Verdict]:
        """Once the limits have no more room: what `pass_on` has kept."""
        verdicts, self._last = policy.after_their_linkers(self._last, self._going), []
        self._going.difference_update(v.run.path for v in verdicts if not v.deletes)
        return verdicts
