"""Once a listing is done, walks its directories from the top and picks the runs."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from reaper.layouts.template import Layout, is_reserved
from reaper.layouts.walk import Step, place_of, step
from reaper.model.names import EMPTYING, HIDDEN, NOTICES, RESERVED, TRASH, WARNED
from reaper.model.runs import Place
from reaper.scanner.tally import Tally
from reaper.util.paths import parent_of


@dataclass
class Leftovers:
    """What a scan meets besides runs."""

    passed_over: list[str] = field(default_factory=list)  # folders that lead to no run
    hidden: list[str] = field(default_factory=list)  # folders of runs that are being deleted
    trash: list[str] = field(default_factory=list)  # folders of some root's trash
    reserved: list[str] = field(default_factory=list)  # folders whose names no run may have
    problems: list[str] = field(default_factory=list)  # places where runs may have been missed
    with_notices: list[str] = field(default_factory=list)  # folders below the root that hold some
    with_warnings: list[str] = field(default_factory=list)  # likewise
    with_files: list[str] = field(default_factory=list)  # folders above runs with loose files
    too_deep: list[str] = field(default_factory=list)  # folders where a search gave up
    later: list[str] = field(default_factory=list)  # folders that a search has yet to list

    def does_not_fit(self, folder: str) -> None:
        name = folder[:-1].rpartition("/")[2]
        if name.startswith(HIDDEN):
            self.hidden.append(folder)
        elif name.startswith((TRASH[:-1], EMPTYING)):
            self.trash += [folder] * (folder != TRASH)
        elif folder.endswith("/" + NOTICES):
            self.with_notices.append(folder.removesuffix(NOTICES))
        elif folder.endswith("/" + WARNED):
            self.with_warnings.append(folder.removesuffix(WARNED))
        elif not name.startswith(RESERVED):
            self.passed_over.append(folder)
        if is_reserved(name):
            self.reserved.append(folder)

    def lies_loose(self, folder: str, tally: Tally, *, may_be_run: bool = False) -> None:
        """Note what is directly in a directory above runs."""
        if tally.data_objects:
            self.with_files.append(folder)
        self.trash += tally.trashed_files
        paths = (entry.key[len(folder) :].partition("/") for entry in tally.markers)
        if not may_be_run:  # or else a folder that is named like a pin goes with it
            self.reserved += {f"{folder}{name}/" for name, slash, _ in paths if slash}
        self.unreadable(folder, tally.doubt)

    def unreadable(self, folder: str, doubt: str | None) -> None:
        if doubt:
            self.problems.append(f"runs under {folder or 'the root'} may be missed: {doubt}")


class Visit(NamedTuple):
    """What the walk made of a directory."""

    folder: str
    step: Step | None  # None if a later listing has it
    tally: Tally  # of all below it too, unless it was entered
    inside: Sequence["Visit"] = ()


class Selection:
    """Goes down from each of some folders, and stops at each run."""

    def __init__(
        self,
        layout: Layout,
        tallies: Mapping[str, Tally],
        postponed: Collection[str],
        folders: Iterable[str],
    ) -> None:
        self.runs: list[tuple[Place, Tally]] = []
        self.leftovers = Leftovers()
        self._layout, self._tallies, self._postponed = layout, tallies, postponed
        self._children = _children_by_folder(tallies)
        self._empty = Tally()
        listed = (folder for folder in folders if folder in tallies or folder in self._children)
        self.tops = [self._visit(folder, folder.split("/")[:-1]) for folder in listed]

    def _visit(self, folder: str, names: list[str]) -> Visit:
        """The folders above it fit the layout."""
        tally = self._tallies.get(folder, self._empty)
        children = self._children.get(folder, ())
        inside = ((c[len(folder) : -1], self._tallies.get(c, self._empty).signs) for c in children)
        found = step(self._layout, names, tally.signs, inside)
        if found is Step.MISFIT:
            self.leftovers.does_not_fit(folder)
        elif folder in self._postponed:
            self.leftovers.later.append(folder)
            return Visit(folder, None, tally)
        elif found is Step.TOO_DEEP:
            self.leftovers.too_deep.append(folder)
        elif found is Step.RUN:
            place = place_of(self._layout, names, tally.signs)
            self.runs.append((place, tally := self._with_all_below(folder)))
        elif found is Step.ENTER:
            return Visit(folder, found, tally, self._visit_inside(folder, names, tally))
        elif found is Step.WHOLE:
            later = self._pass_whole(folder, tally)
            return Visit(folder, found, self._with_all_below(folder), later)
        else:
            self.leftovers.passed_over.append(folder)
            # Only where the directory itself was unreadable could its manifest have been missed.
            if not tally.exists:
                self.leftovers.unreadable(folder, tally.doubt)
        return Visit(folder, found, tally)

    def _visit_inside(self, folder: str, names: list[str], tally: Tally) -> list[Visit]:
        passed_over, later = self.leftovers.passed_over, self.leftovers.later
        passed, leads = len(passed_over), len(self.runs) + len(later)
        children = self._children.get(folder, ())
        inside = [self._visit(child, [*names, child[len(folder) : -1]]) for child in children]
        # A search names the top of a tree without runs, and not each of its directories.
        is_named = self._layout.anywhere if len(passed_over) > passed else tally.data_objects
        if is_named and leads == len(self.runs) + len(later):
            passed_over[passed:] = [folder]
        may_be_run = self._layout.anywhere and len(names) >= self._layout.depth
        self.leftovers.lies_loose(folder, tally, may_be_run=may_be_run)
        return inside

    def _pass_whole(self, folder: str, tally: Tally) -> list[Visit]:
        self.leftovers.passed_over.append(folder)
        names = filter(None, (kind.in_datasets for kind in self._layout.kinds.tables))
        later = [folder + name for name in names if tally.partial or name in tally.signs]
        self.leftovers.later += later
        return [Visit(inner, None, self._empty) for inner in later]

    def _with_all_below(self, folder: str) -> Tally:
        tally, below = self._tallies.get(folder) or Tally(), list(self._children.get(folder, ()))
        for descendant in below:
            below += self._children.get(descendant, ())
            tally.absorb(self._tallies.get(descendant, self._empty))
        return tally


def _children_by_folder(folders: Collection[str]) -> dict[str, list[str]]:
    """The tree that `folders` span, with the folders between them that have no tally."""
    children: dict[str, list[str]] = defaultdict(list)
    for folder in folders:
        while folder:
            parent = parent_of(folder)
            is_linked = parent in children or parent in folders
            children[parent].append(folder)
            if is_linked:
                break
            folder = parent
    return children
