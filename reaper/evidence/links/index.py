"""Answers which links lead into a run."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from reaper.layouts.template import Layout
from reaper.model.links import Link
from reaper.model.people import is_named_after, people_of_context
from reaper.model.runs import Run
from reaper.util.paths import folders_above


class LinkIndex:
    def __init__(self, links: Iterable[Link], layout: Layout) -> None:
        self.links, self._layout = sorted(links, key=lambda link: link.name), layout
        self._by_depth: dict[int, dict[str, list[Link]]] = {}
        self._by_directory: dict[str, list[Link]] = defaultdict(list)
        for link in self.links:
            if link.directory and not link.place.startswith(link.directory + "/"):
                self._by_directory[link.directory].append(link)

    def into(self, run: Run) -> list[Link]:
        """Those that would break without the run, or without a context that goes with it."""
        links = self._at_depth(run.path.count("/") + 1).get(run.path, [])
        to_context = self._by_directory.get(run.place.context)
        if not (to_context and self._layout.may_remove_context(run.place)):
            return links
        is_own = is_named_after(run.place.context, people_of_context(run))
        return links if is_own else links + to_context

    def has_links_in(self, run: Run) -> bool:
        return run.place.folder in self._folders

    @cached_property
    def _folders(self) -> set[str]:
        return {folder for link in self.links for folder in folders_above(link.place)}

    def _at_depth(self, depth: int) -> dict[str, list[Link]]:
        if depth not in self._by_depth:
            found = self._by_depth[depth] = defaultdict(list)
            for link in self.links:
                for path in {"/".join(path.split("/", depth)[:depth]) for path in link.needs}:
                    if not f"{link.place}/".startswith(path + "/"):  # no run keeps itself
                        found[path].append(link)
        return self._by_depth[depth]
