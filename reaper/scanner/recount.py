"""Tallies folders and files that are already known, whatever the layout."""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile

from reaper.errors import StoreError
from reaper.model.names import MARKER_PREFIX, is_pin_or_pause
from reaper.scanner.tally import Tally, TallySink
from reaper.stores.base import Store
from reaper.stores.entries import Entries
from reaper.stores.parts import HasUploads
from reaper.util.paths import folders_above
from reaper.util.tasks import task_group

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

    async def wants(self, folder: str) -> bool:
        return True

    async def add_prefixes(
        self, store: Store, prefixes: Sequence[str], *, uploads: bool = False, afresh: bool = True
    ) -> None:
        walk = store.walk_afresh if afresh else store.walk
        async with task_group() as tasks:
            tasks.create_task(walk(prefixes, self))
            if uploads:
                self.add(await list_uploads(store, self))

    async def add_files(self, store: Store, names: Mapping[str, str]) -> None:
        """See `tally_files`. An error is the doubt of the root's tally."""
        try:
            self.tallies |= await tally_files(store, names, self._collect)
        except StoreError as error:
            self.fail("", str(error))


async def count(
    store: Store,
    keys: Sequence[str],
    collect: Collector | None = None,
    *,
    uploads: bool = False,
    afresh: bool = True,
) -> dict[str, Tally]:
    """What is at each of these folders or files, without reading anything. Errors are doubts."""
    sink = Recount(folders := [key for key in keys if key.endswith("/")], collect)
    if folders:
        await sink.add_prefixes(store, folders, uploads=uploads, afresh=afresh)
    await sink.add_files(store, {key: key for key in sorted(set(keys).difference(folders))})
    for tally in map(sink.tally, keys):
        tally.doubt = tally.doubt or sink.tally("").doubt
    return sink.tallies


async def tally_files(
    store: Store, names: Mapping[str, str], collect: Collector | None = None
) -> dict[str, Tally]:
    """A tally for each key that is a regular file, under its name in `names`. Raises StoreError."""
    files, tallies = await store.files(list(names)) if names else Entries(), {}
    for index, key in enumerate(files.keys):
        tally = tallies[names[key]] = Tally(uid=files.uids[index] if files.uids else None)
        tally.add("", one := files.cut(index, index + 1))
        if collect:
            collect(names[key], one)
    return tallies


async def list_uploads(store: Store, sink: TallySink) -> Entries:
    """Every unfinished upload. An error goes to `sink`."""
    try:
        if isinstance(store, HasUploads):
            return await store.uploads()
    except StoreError as error:
        sink.fail("", str(error))
    return Entries(kind="upload")


def markers_above(folders: Sequence[str]) -> list[str]:
    """The prefixes of the markers between the root and these folders."""
    above = {
        outer + MARKER_PREFIX for folder in folders for outer in folders_above(folder[:-1]) if outer
    }
    return sorted(above)
