"""Tallies folders that are already known, whatever the layout."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import takewhile

from reaper.errors import Doubt
from reaper.model.names import MARKER_PREFIX
from reaper.scanner.tally import TallySink, is_pin_or_pause
from reaper.stores.entries import Entries
from reaper.util.paths import folders_above

Collector = Callable[[str, Entries], None]  # takes a run's folder and some of its entries


class Recount(TallySink):
    def __init__(self, folders: Sequence[str], collect: Collector | None) -> None:
        super().__init__()
        self._folders, self._known, self._collect = sorted(folders), set(folders), collect

    def locate(self, key: str) -> tuple[str, str | None]:
        index = bisect_right(self._folders, key)
        if index and key.startswith(folder := self._folders[index - 1]):
            return folder, folder
        # A folder named like a pin or a pause holds for the directory that it is in.
        names = takewhile(lambda name: not is_pin_or_pause(name), key.split("/")[:-1])
        return "".join(name + "/" for name in names), None

    def take(self, folder: str, entries: Entries) -> None:
        self.tally(folder).add(folder, entries)
        if self._collect and folder in self._known:
            self._collect(folder, entries)

    def newest(self) -> float:
        """The last write in all the folders. Raises Doubt."""
        for tally in self.tallies.values():
            if tally.doubt:
                raise Doubt(tally.doubt)
        return max((tally.newest for tally in self.tallies.values()), default=0)

    async def wants(self, folder: str) -> bool:
        return True


def markers_above(folders: Sequence[str]) -> list[str]:
    """The prefixes of the markers between the root and these folders."""
    above = {
        outer + MARKER_PREFIX for folder in folders for outer in folders_above(folder[:-1]) if outer
    }
    return sorted(above)
