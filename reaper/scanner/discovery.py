"""Finds runs in a listing by a layout, and declines what no verdict needs."""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from reaper.runs import MANIFEST, RESERVED, Place, folders_above, is_pin
from reaper.scanner.layouts import COMPUTE, CUBED_ARRAY, CUBED_CONTEXT, Layout
from reaper.scanner.tally import Census, Tally

# A run smaller than this is listed to its end, which costs no more than judging it early.
WORTH_SKIPPING = 500


@dataclass
class Found:
    runs: list[tuple[Place, Tally]] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)  # folders that lead to no run
    problems: list[str] = field(default_factory=list)  # places where runs may have been missed


class Discovery(Census):
    is_kept: Callable[[Place, Tally], Awaitable[bool]] | None = None

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self._layout = layout
        self._kept: set[str] = set()
        self._judged: dict[str, tuple[float, int]] = {}

    def locate(self, key: str) -> tuple[str, str | None]:
        *names, _ = key.split("/", self._layout.depth)
        folder = ""
        for depth, name in enumerate(names):
            inner = folder + name + "/"
            if is_pin(name) or (folder and self._is_whole(folder)):
                return folder, inner
            if (
                folder
                and CUBED_ARRAY.fullmatch(name)
                and self._layout.may_hold_arrays(names[:depth])
            ):
                self.tally(folder).holds_arrays = True
                return folder, inner
            folder = inner
        return folder, folder if len(names) == self._layout.depth else None

    def _is_whole(self, folder: str) -> bool:
        """Whether a directory above the run level is known to be one run."""
        tally = self.tallies.get(folder)
        return tally is not None and (
            tally.holds_arrays
            or (self._layout.auto and tally.marker(folder + MANIFEST) is not None)
        )

    def _place(self, folder: str, tally: Tally) -> Place | None:
        names = folder.split("/")[:-1]
        recognised = (
            not self._layout.auto
            or len(names) < self._layout.depth
            or tally.marker(folder + MANIFEST)
            # Cubed's diagnostics are saved as history/compute-<timestamp>, and are no scratch.
            or (COMPUTE.fullmatch(names[-1]) and names[0] != "history")
            or CUBED_CONTEXT.fullmatch(names[-1])
        )
        return self._layout.place(names) if recognised else None

    async def wants(self, folder: str) -> bool:
        home = self.locate(folder)[0]
        names = home.split("/")[:-1]
        tally = self.tallies.get(home)
        if not self._layout.fits(names):
            wanted = False
        elif tally is None or not (len(names) == self._layout.depth or self._is_whole(home)):
            wanted = True
        else:
            place = self._place(home, tally)
            wanted = place is not None and not await self._known_kept(place, tally)
        if not wanted:
            self.tally(home).partial = True
        return wanted

    async def _known_kept(self, place: Place, tally: Tally) -> bool:
        evidence = tally.newest, len(tally.markers)
        news = tally.objects >= WORTH_SKIPPING and self._judged.get(place.path) != evidence
        if self.is_kept and news and place.path not in self._kept:
            self._judged[place.path] = evidence
            if await self.is_kept(place, tally):
                self._kept.add(place.path)
        return place.path in self._kept

    def finish(self) -> Found:
        """Once the listing is done: the runs, each with a tally of all that is in it."""
        children: dict[str, list[str]] = defaultdict(list)
        for folder in list(self.tallies):
            while folder:
                parent = folders_above(folder[:-1])[-1]
                known = parent in children
                children[parent].append(folder)
                if known or parent in self.tallies:
                    break
                folder = parent
        found = Found()
        self._collect("", children, found)
        return found

    def _collect(self, folder: str, children: dict[str, list[str]], found: Found) -> None:
        names = folder.split("/")[:-1]
        tally = self.tallies.get(folder) or Tally()
        inner = children.get(folder, [])
        before = len(found.runs), len(found.passed_over)
        if not self._layout.fits(names):
            if not names[-1].startswith(RESERVED):
                found.passed_over.append(folder)
            return
        if len(names) == self._layout.depth or (folder and self._is_one_run(folder, tally, inner)):
            if place := self._place(folder, tally):
                below = list(inner)
                for descendant in below:
                    below += children.get(descendant, [])
                    tally.absorb(self.tallies.get(descendant) or Tally())
                found.runs.append((place, tally))
                return
            found.passed_over.append(folder)
            # Only where the directory itself was unreadable could its manifest have been missed.
            if tally.exists:
                return
        for child in inner:
            self._collect(child, children, found)
        if folder and tally.data_objects and before == (len(found.runs), len(found.passed_over)):
            found.passed_over.append(folder)
        if tally.doubt:
            found.problems.append(f"runs under {folder or 'the root'} may be missed: {tally.doubt}")

    def _is_one_run(self, folder: str, tally: Tally, children: list[str]) -> bool:
        """Whether a directory above the run level holds a computation's data directly."""
        names = folder.split("/")[:-1]
        if self._is_whole(folder):
            return True
        tracked = any(
            COMPUTE.fullmatch(child[len(folder) : -1])
            or (child in self.tallies and self.tallies[child].marker(child + MANIFEST))
            for child in children
        )
        cubed = self._layout.auto and CUBED_CONTEXT.fullmatch(names[-1])
        return not tracked and bool(
            cubed or (tally.is_zarr and self._layout.may_hold_arrays(names))
        )
