"""What the root, and the directories above it, say about every run."""

import itertools
from functools import partial

from reaper.errors import Denied, Doubt
from reaper.model.names import MANIFEST, MARKER_PREFIX, MARKER_PREFIXES, is_pause, is_pin_or_pause
from reaper.model.runs import Protection
from reaper.scanner.protections import AT_ONCE, Protections, doubt
from reaper.stores.base import Store
from reaper.stores.entries import Entry, Listing
from reaper.util.paths import folders_above
from reaper.util.tasks import Once, each


async def read_surroundings(protections: Protections) -> list[Protection]:
    store = protections.store

    async def look(job: tuple[Store, str]) -> list[Protection]:
        view, prefix = job
        try:
            names = _by_name(await view.level(prefix))
        except Denied:
            if view is store and prefix == MARKER_PREFIX:
                raise
            return []
        markers = [entry for name, entry in names.items() if is_pin_or_pause(name)]
        found = await each(lambda entry: protections.of_marker(entry, view), markers, AT_ONCE)
        if MANIFEST in names:
            why = f"the root is or lies inside the run {view.url}. Sweep a directory above it"
            found.append(await protections.of_flaw(why, MANIFEST, view, names[MANIFEST].time))
        return found

    try:
        seen = await each(look, itertools.product([store, *store.above()], MARKER_PREFIXES), 16)
    except Doubt as error:
        return [doubt(f"cannot look for pins in and above the root: {error}")]
    return list(itertools.chain(*seen))


class Pauses:
    """Finds a pause of any spelling above a path, as a scan does. It lists each directory once."""

    def __init__(self, protections: Protections) -> None:
        self._protections = protections
        self._folders: dict[str, Once[bool]] = {}

    async def above(self, path: str) -> bool:
        for folder in folders_above(path):
            if await self._folders.setdefault(folder, Once(partial(self._is_in, folder))).get():
                return True
        return False

    async def _is_in(self, folder: str) -> bool:
        try:
            names = _by_name(await self._protections.store.level(folder))
        except Doubt:
            return False  # the scan reports it
        pauses = [entry for name, entry in names.items() if is_pause(name)]
        found = await each(self._protections.of_marker, pauses, AT_ONCE)
        return any(pause.user is None for pause in found)


def _by_name(level: Listing) -> dict[str, Entry]:
    entries = [*level.files.rows(), *(Entry(folder, 0, 0, "") for folder in level.folders)]
    return {entry.key.removesuffix("/").rpartition("/")[2]: entry for entry in entries}
