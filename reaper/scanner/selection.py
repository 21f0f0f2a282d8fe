"""Once a listing is done, picks the runs from among its directories."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from reaper.layouts.template import Layout, is_reserved
from reaper.markers.notice import HIDDEN
from reaper.model.names import NOTICES, RESERVED, TRASH
from reaper.model.runs import Place
from reaper.scanner.tally import Tally


@dataclass
class Leftovers:
    """What a scan meets besides runs."""

    passed_over: list[str] = field(default_factory=list)  # folders that lead to no run
    hidden: list[str] = field(default_factory=list)  # folders of runs that are being deleted
    trash: list[str] = field(default_factory=list)  # folders of some root's trash
    reserved: list[str] = field(default_factory=list)  # folders whose names no run may have
    problems: list[str] = field(default_factory=list)  # places where runs may have been missed
    with_notices: list[str] = field(default_factory=list)  # folders below the root that hold some
    with_files: list[str] = field(default_factory=list)  # folders above runs with loose files
    too_deep: list[str] = field(default_factory=list)  # folders where a search gave up
    later: list[str] = field(default_factory=list)  # folders that a search has yet to list

    def does_not_fit(self, folder: str) -> None:
        name = folder[:-1].rpartition("/")[2]
        if name.startswith(HIDDEN):
            self.hidden.append(folder)
        elif name.startswith((TRASH[:-1], ".reaper-gone-trash.")):
            self.trash += [folder] * (folder != TRASH)
        elif folder.endswith("/" + NOTICES):
            self.with_notices.append(folder.removesuffix(NOTICES))
        elif not name.startswith(RESERVED):
            self.passed_over.append(folder)
        if is_reserved(name):
            self.reserved.append(folder)

    def lies_loose(self, folder: str, tally: Tally) -> None:
        """Note what is directly in a directory above runs."""
        if tally.data_objects:
            self.with_files.append(folder)
        paths = (entry.key[len(folder) :].partition("/") for entry in tally.markers)
        self.reserved += {f"{folder}{name}/" for name, slash, _ in paths if slash}
        self.unreadable(folder, tally.doubt)

    def unreadable(self, folder: str, doubt: str | None) -> None:
        if doubt:
            self.problems.append(f"runs under {folder or 'the root'} may be missed: {doubt}")


def select_runs(
    layout: Layout,
    tallies: Mapping[str, Tally],
    folders: Iterable[str],
    leftovers: Leftovers,
    postponed: Collection[str] = (),
) -> list[tuple[Place, Tally]]:
    """The runs in `folders`, each with a tally of all that is in it."""
    selector = _Selector(layout, tallies, leftovers, postponed)
    for folder in folders:
        selector.visit_if_listed(folder)
    return selector.runs


def place_of(layout: Layout, names: Sequence[str], tally: Tally) -> Place | None:
    """The run in a directory where one may be. Under `auto` and `**`, it needs a kind."""
    kind = layout.kind_of(tally.as_directory(names))
    if place := layout.place(names) if kind or not layout.recognises else None:
        place.kind = kind
    return place


class _Selector:
    """Goes down from a folder, and stops at each run."""

    def __init__(
        self,
        layout: Layout,
        tallies: Mapping[str, Tally],
        leftovers: Leftovers,
        postponed: Collection[str],
    ) -> None:
        self._postponed = postponed
        self.runs: list[tuple[Place, Tally]] = []
        self._layout, self._tallies, self._leftovers = layout, tallies, leftovers
        self._children = _children_by_folder(tallies)
        self._empty = Tally()

    def visit_if_listed(self, folder: str) -> None:
        if folder in self._tallies or folder in self._children:
            self.visit(folder, folder.split("/")[:-1])

    def visit(self, folder: str, names: list[str]) -> None:
        """The folders above it fit the layout."""
        tally = self._tallies.get(folder, self._empty)
        if not self._layout.admits(len(names) - 1, names[-1]):
            self._leftovers.does_not_fit(folder)
        elif folder in self._postponed:
            self._leftovers.later.append(folder)
        elif self._layout.anywhere and len(names) > self._layout.deepest:
            self._leftovers.too_deep.append(folder)
        elif not self._layout.is_run_level(names) and not self._is_one_run(folder, names, tally):
            if self._layout.is_closed(tally.as_directory(names)):
                self._pass_data(folder, tally)
            else:
                self._visit_inside(folder, names, tally)
        elif place := place_of(self._layout, names, tally):
            self.runs.append((place, self._with_all_below(folder)))
        else:
            self._leftovers.passed_over.append(folder)
            # Only where the directory itself was unreadable could its manifest have been missed.
            if not tally.exists:
                self._leftovers.unreadable(folder, tally.doubt)

    def _visit_inside(self, folder: str, names: list[str], tally: Tally) -> None:
        passed_over, later = self._leftovers.passed_over, self._leftovers.later
        passed, leads = len(passed_over), len(self.runs) + len(later)
        for child in self._children.get(folder, ()):
            self.visit(child, [*names, child[len(folder) : -1]])
        # A search names the top of a tree without runs, and not each of its directories.
        is_named = self._layout.anywhere if len(passed_over) > passed else tally.data_objects
        if is_named and leads == len(self.runs) + len(later):
            passed_over[passed:] = [folder]
        self._leftovers.lies_loose(folder, tally)

    def _pass_data(self, folder: str, tally: Tally) -> None:
        self._leftovers.passed_over.append(folder)
        self._leftovers.later += [
            folder + name
            for kind in self._layout.kinds
            for name in kind.beside_data
            if tally.partial or name in tally.signs
        ]

    def _is_one_run(self, folder: str, names: list[str], tally: Tally) -> bool:
        # Runs inside it can only speak against this, so most directories need no look at them.
        if not self._layout.is_one_run(names, tally.as_directory(names)):
            return False
        children = (
            (c.split("/")[:-1], self._tallies.get(c, self._empty))
            for c in self._children.get(folder, ())
        )
        holds_runs = any(
            self._layout.is_claimed(t.as_directory(path, may_hold_runs=True))
            or (self._layout.recognises and path[-1].startswith((HIDDEN, TRASH[:-1])))
            for path, t in children
        )
        return self._layout.is_one_run(names, tally.as_directory(names, may_hold_runs=holds_runs))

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
            parent = folder[: folder.rfind("/", 0, -1) + 1]
            is_linked = parent in children or parent in folders
            children[parent].append(folder)
            if is_linked:
                break
            folder = parent
    return children
