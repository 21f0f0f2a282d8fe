"""A context goes when its last run has gone and nothing but lapsed pins is in it, unless it is
somebody's own directory."""

from collections.abc import Sequence
from functools import partial

from reaper.deleter.context import DeletionContext
from reaper.deleter.erase import prune
from reaper.errors import NotAFile
from reaper.markers.pin import read_pin
from reaper.model.names import PIN, is_pin
from reaper.model.people import people_of_context
from reaper.model.results import RunResult
from reaper.model.runs import Pin
from reaper.scanner.own_directories import own_directories
from reaper.scanner.tally import FOLDER_MARKER
from reaper.stores.base import Guard, Store
from reaper.stores.entries import Entries
from reaper.stores.parts import HasFolders, HasVersions
from reaper.util.paths import folders_above
from reaper.util.tasks import each


async def tidy_up(shared: DeletionContext, deleted: Sequence[RunResult], guard: Guard) -> None:
    """Remove what deleted runs leave around them. A context that goes is noted in the result of
    its last run. Raises StoreError."""
    store, purge = shared.scanner.store, shared.root.purge_versions
    runs = [result.verdict.run for result in deleted]
    await _remove_folder_markers(store, [run.path for run in runs if run.has_folder_marker], guard)
    always = purge or (isinstance(store, HasFolders) and store.hides_empty_folders)
    last = {
        run.place.context + "/": result
        for run, result in zip(runs, deleted, strict=True)
        if run.place.context
        and (always or run.context_lingers or run.has_folder_marker)
        and shared.scanner.layout.may_remove_context(run.place)
    }
    if not last:
        return
    people: dict[str, set[str | None]] = {folder: set() for folder in last}
    for run in runs:
        people.get(run.place.context + "/", set()).update(people_of_context(run))
    own = await own_directories(store, people)
    removed = await _remove_if_empty(store, [f for f in last if f not in own], guard, purge=purge)
    for folder in removed:
        last[folder].context_removed = folder[:-1]
    marked = [folder[:-1] for folder in removed if last[folder].verdict.run.has_folder_marker]
    await _remove_folder_markers(store, marked, guard)


async def _remove_if_empty(
    store: Store, folders: Sequence[str], guard: Guard, *, purge: bool
) -> list[str]:
    """Returns those that went. A context that cannot be listed just stays."""
    probe = _Probe(folders)
    await store.walk(folders, probe)
    keys = [key for folder, some in probe.spent.items() for key in some if key != folder]
    pins = await each(partial(_pin_at, store), keys, 32)
    held = {folders_above(pin.key)[-1] for pin in pins if pin.is_active(store.clock.now())}
    empty = [folder for folder in probe.spent if folder not in held]
    await store.remove_all([key for f in empty for key in probe.spent[f]], guard)
    # A context may be out of a sweeper's reach, as under a sticky root, and holds no space.
    stuck = await prune(store, empty, guard)
    if purge and isinstance(store, HasVersions):
        # Only of pins: other old versions here may be of runs that no sweep has judged.
        await each(lambda folder: store.purge(folder + PIN, guard), empty, 32)
    return [folder for folder in empty if folder not in stuck]


async def _pin_at(store: Store, key: str) -> Pin:
    try:
        return await read_pin(store, key)
    except NotAFile:
        return Pin(key)


async def _remove_folder_markers(store: Store, paths: Sequence[str], guard: Guard) -> None:
    async def find(key: str) -> list[str]:
        rows = (await store.level(key)).files.rows()
        return [row.key for row in rows if row.key == key and row.size == 0]

    found = await each(find, [path + FOLDER_MARKER for path in paths], 32)
    await store.remove_all([key for keys in found for key in keys], guard)


class _Probe:
    """A sink that finds which contexts hold only a folder marker and pins."""

    def __init__(self, folders: Sequence[str]) -> None:
        self.spent: dict[str, list[str]] = {folder: [] for folder in folders}

    def _context(self, key: str) -> str | None:
        return next((folder for folder in folders_above(key) if folder in self.spent), None)

    def add(self, entries: Entries) -> None:
        for key in entries.keys:
            if folder := self._context(key):
                name = key[len(folder) :]
                if name and ("/" in name or not is_pin(name)):
                    del self.spent[folder]
                elif entries.kind == "object":
                    self.spent[folder].append(key)

    async def wants(self, folder: str) -> bool:
        if folder not in self.spent:
            self.fail(folder, "")
        return folder in self.spent

    def fail(self, prefix: str, problem: str) -> None:
        self.spent.pop(self._context(prefix) or "", None)
