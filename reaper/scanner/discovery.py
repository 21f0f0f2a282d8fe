"""Sorts a listing into a tally for each directory, and declines what no verdict needs.

A key counts for the run that it lies in. Above the runs, it counts for its own directory.
"""

from bisect import bisect_left
from collections.abc import Awaitable, Callable

from reaper.layouts.kind import Directory
from reaper.layouts.kinds import SIGN
from reaper.layouts.template import MAX_DEPTH, Layout
from reaper.model.runs import Place
from reaper.scanner.selection import place_of
from reaper.scanner.tally import Tally, TallySink, is_pin_or_pause
from reaper.stores.entries import Entries
from reaper.util.paths import end_of

# A run smaller than this is listed to its end, which costs no more than judging it early.
WORTH_SKIPPING = 500


class Discovery(TallySink):
    # Says whether a run is kept, whatever else is in it. Without it, every run is listed whole.
    is_kept: Callable[[Place, Tally], Awaitable[bool]] | None = None

    def __init__(self, layout: Layout, *, looks_into_runs: bool) -> None:
        """Unless it `looks_into_runs`, it notes no sign in a run but the manifest."""
        super().__init__()
        self._layout, self._looks_into_runs = layout, looks_into_runs
        self.postponed: set[str] = set()  # folders that are left to a later listing
        self.too_deep_for_auto: str | None = None  # a run in a directory that is passed over
        self._kept: set[str] = set()
        self._judged: dict[str, tuple[float, int]] = {}

    @property
    def directories(self) -> int:
        return len(self.tallies)

    def locate(self, key: str) -> tuple[str, str | None]:
        names = key.split("/", self._layout.deepest)[:-1]
        folder = ""
        for depth, name in enumerate(names):
            inner = f"{folder}{name}/"
            if SIGN.fullmatch(inner, len(folder)):
                self.tally(folder).saw(name + "/")
            if is_pin_or_pause(name) or (
                folder in self.tallies and self._is_one_run(folder, names[:depth])
            ):
                return folder, inner
            folder = inner
            if depth + 1 >= self._layout.depth and self._layout.is_run_level(names[: depth + 1]):
                return folder, folder
        return folder, None

    def take(self, folder: str, entries: Entries) -> None:
        tally, keys, index = self.tally(folder), entries.keys, 0
        tally.add(folder, entries)
        if not self._looks_into_runs and folder.count("/") == self._layout.deepest:
            return
        while index < len(keys):  # once for each name directly in the folder
            name, slash, _ = keys[index][len(folder) :].partition("/")
            tally.saw(name + slash)
            index = bisect_left(keys, end_of(f"{folder}{name}/"), index) if slash else index + 1
        if self._layout.auto and not self.too_deep_for_auto:
            self._look_further_down(folder, tally, keys)

    def _look_further_down(self, folder: str, tally: Tally, keys: list[str]) -> None:
        """It sees only what happens to be listed of a directory that is no run."""
        names, layout = folder.split("/")[:-1], self._layout
        if not layout.is_run_level(names) or layout.is_claimed(tally.as_directory(names)):
            return
        for key in keys if layout.fits(names) else ():
            path = key.split("/", MAX_DEPTH)
            for n in range(len(names), len(path) - 1):
                sign = path[n + 1] + "/" * (n + 2 < len(path))
                if layout.kind_of(Directory(path[n], path[n - 1], (sign,))):
                    self.too_deep_for_auto = "/".join(path[: n + 1])
                    return

    def _is_one_run(self, folder: str, names: list[str]) -> bool:
        """Whether a directory above the run level is already known to be one run."""
        tally = self.tallies.get(folder)
        if not (names and tally and tally.signs):
            return False
        return self._layout.is_one_run(names, tally.as_directory(names, may_hold_runs=True))

    async def wants(self, folder: str) -> bool:
        home = self.locate(folder)[0]
        if not (wanted := await self._needs_more_of(home)):
            self.tally(home).partial = True
        return wanted

    async def _needs_more_of(self, folder: str) -> bool:
        names, tally = folder.split("/")[:-1], self.tallies.get(folder)
        if not self._layout.fits(names):
            return False
        if tally is None or not (
            self._layout.is_run_level(names) or self._is_one_run(folder, names)
        ):
            return True
        place = place_of(self._layout, names, tally)
        return place is not None and not await self._known_kept(place, tally)

    async def _known_kept(self, place: Place, tally: Tally) -> bool:
        evidence = tally.newest, len(tally.markers)
        # Until data is seen, the run would be dated by its pins.
        is_large = tally.objects >= WORTH_SKIPPING and tally.newest > 0
        news = is_large and self._judged.get(place.path) != evidence
        if self.is_kept and news and place.path not in self._kept:
            self._judged[place.path] = evidence
            if await self.is_kept(place, tally):
                self._kept.add(place.path)
        return place.path in self._kept
