"""Reads the top of a root, and divides it into folders that can be judged apart.

Each holds whole contexts. The markers and signs above them are known before any is listed.
"""

from collections import defaultdict
from collections.abc import Awaitable, Sequence
from itertools import chain

from reaper.errors import StoreError
from reaper.kinds.catalog import Kinds, names_context
from reaper.kinds.signs import NO_SIGNS
from reaper.layouts.shards import Shard
from reaper.layouts.template import Layout
from reaper.layouts.walk import Step, step
from reaper.model.names import POLICY, WARNED, is_pin_or_pause
from reaper.scanner.selection import Leftovers
from reaper.scanner.signs import confirm, deeper_signs
from reaper.scanner.tally import Tally
from reaper.stores.base import Store
from reaper.stores.entries import Entries, Entry, Listing
from reaper.util.tasks import each

ENOUGH_FOLDERS = 16  # in one directory, for listings side by side
AT_ONCE = 32


async def list_loose(store: Store, kinds: Kinds, folder: str, tally: Tally) -> Listing:
    """Tally what lies directly in a directory above runs. An error is the tally's doubt."""
    try:
        files, folders = listing = await store.level(folder)
    except StoreError as error:
        tally.doubt = str(error)
        return Listing(Entries(), [])
    if files.keys:
        tally.add(folder, files)
    for key in chain(files.keys, folders):
        tally.saw(name := key[len(folder) :], kinds.signs)
        if name.endswith("/") and is_pin_or_pause(name[:-1]):
            tally.markers += (Entry(key, 0, 0, ""),)
    deeper = deeper_signs(kinds, folder, tally, of_wholes=True)
    await confirm(store, folder, tally, deeper)
    return listing


class Outline:
    def __init__(
        self, store: Store, layout: Layout, shard: Shard | None, leftovers: Leftovers
    ) -> None:
        self.folders: list[str] = []
        self.tallies: dict[str, Tally] = {}  # of what lies loose in the directories above them
        self.has_policy = False
        self._store, self._layout, self._shard, self._leftovers = store, layout, shard, leftovers

    async def read(self, under: Sequence[str], uploads: Awaitable[Entries]) -> None:
        """Only the folders `under`, and the way to them. None of them lies in another."""
        self._uploads = uploads
        await self._visit("", [] if "" in under else sorted(under))
        self.folders.sort()

    async def _visit(self, folder: str, targets: list[str]) -> None:
        """Without `targets`, all of the folder is wanted."""
        names, tally = folder.split("/")[:-1], Tally()
        children = await self._list(folder, tally)
        if names and self._goes_whole(names, tally, children):
            return self.folders.append(folder)
        self.tallies[folder] = tally
        self._leftovers.lies_loose(folder, tally)
        if targets:
            if folder + WARNED in children:
                self._leftovers.does_not_fit(folder + WARNED)
            return await self._follow(folder, targets)
        if folder and tally.data_objects and not children:
            self._leftovers.passed_over.append(folder)
        # Listing many small folders together takes fewer requests than looking into each.
        divide = self._shard is not None or len(children) < ENOUGH_FOLDERS
        deeper = [child for child in children if self._needs_visit(child, divide)]
        await each(lambda child: self._visit(child, []), deeper, AT_ONCE)

    async def _list(self, folder: str, tally: Tally) -> list[str]:
        """Tally a directory's own files, and return its folders."""
        files, folders = await list_loose(self._store, self._layout.kinds, folder, tally)
        self.has_policy |= POLICY in files.keys
        if tally.doubt and not files.keys:
            return []
        # A run that has nothing but an upload under way shows in no listing.
        begun = (key[len(folder) :] for key in (await self._uploads).keys if key.startswith(folder))
        if more := {f"{folder}{path.partition('/')[0]}/" for path in begun if "/" in path}:
            folders = sorted(more.union(folders))
        return [inner for inner in folders if not is_pin_or_pause(inner[len(folder) : -1])]

    def _goes_whole(self, names: list[str], tally: Tally, children: list[str]) -> bool:
        """Whether a directory may be one run, or is something that a search must not enter."""
        if self._layout.anywhere and names_context(names[-1]):
            return True
        inside = ((child.split("/")[-2], NO_SIGNS) for child in children)
        return step(self._layout, names, tally.signs, inside) is not Step.ENTER

    def _needs_visit(self, folder: str, divide: bool) -> bool:
        """If not, the folder is dealt with here."""
        names = folder.split("/")[:-1]
        fits = self._layout.admits(len(names) - 1, names[-1])
        if fits and divide and self._layout.unit(names) is None:
            return True
        is_for_all = self._shard is None or folder.endswith("/" + WARNED)
        if is_for_all or (self._shard and self._shard.owns(self._layout, folder[:-1])):
            (self.folders.append if fits else self._leftovers.does_not_fit)(folder)
        return False

    async def _follow(self, folder: str, targets: list[str]) -> None:
        deeper: dict[str, list[str]] = defaultdict(list)
        for target in targets:
            child = target[: target.index("/", len(folder)) + 1]
            names = child.split("/")[:-1]
            if child != target and step(self._layout, names, NO_SIGNS) is Step.ENTER:
                deeper[child].append(target)
            elif self.folders[-1:] != [child]:
                self.folders.append(child)
        await each(lambda child: self._visit(child, deeper[child]), deeper, AT_ONCE)
