"""Sorts a listing into tallies, and declines what no verdict needs.

A key counts for the directory at which the walk stops, or else for its own. What a directory is
may show only after its content, since a bucket may list metadata after chunks. So each gets a
tally until that is known, and `selection.py` has the last word.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from itertools import dropwhile

from reaper.errors import StoreError
from reaper.kinds.catalog import DEFAULT_KINDS, names_context
from reaper.kinds.signs import NO_SIGNS
from reaper.kinds.wholes import WHOLES
from reaper.layouts.template import MAX_DEPTH, Layout
from reaper.layouts.walk import Step, place_of, step
from reaper.model.names import is_pin_or_pause
from reaper.model.runs import Place
from reaper.scanner.hints import Hints
from reaper.scanner.signs import AT_ONCE, ask_for, confirm, deeper_signs
from reaper.scanner.tally import Tally, TallySink
from reaper.stores.base import Store
from reaper.stores.bucket import BucketStore
from reaper.stores.entries import Entries
from reaper.util.paths import end_of, folders_above, parent_of
from reaper.util.tasks import each

# A directory smaller than this is listed to its end, which costs no more than judging it early.
WORTH_SKIPPING = 500
# Once a listing under `**` has met so many directories, it postpones those that it has not begun.
MOST_DIRECTORIES = 2000
ASKED_FOR = 30  # what a folder counts as that is about to be listed
_NOTHING = Tally()
_LATE_SIGNS = {start for whole in WHOLES for start in whole.late}


class Sorter(TallySink):
    # Says whether a run is kept, whatever else is in it. Without it, every run is listed whole.
    is_kept: Callable[[Place, Tally], Awaitable[bool]] | None = None
    # A directory is listed on until it shows a later write, since those above it need its age.
    recent = -math.inf
    hints: Hints | None = None

    def __init__(
        self, layout: Layout, store: Store, folders: list[str], *, looks_into_runs: bool
    ) -> None:
        """Unless it `looks_into_runs`, it notes no sign in a run but the manifest."""
        super().__init__()
        self.postponed: set[str] = set()  # folders that are left to a later listing
        self.too_deep_for_auto: str | None = None  # a run in a directory that is passed over
        self._layout, self._store, self._tops = layout, store, set(folders)
        self._signs, self._looks_into_runs = layout.kinds.signs, looks_into_runs
        self._steps: dict[str, Step] = {}  # of each folder that is begun, as far as is known
        self._keys_below: Counter[str] = Counter()  # of the folders that are entered
        self._looked_ahead: set[str] = set()
        self._asked_for = 0
        self._kept: set[str] = set()
        self._judged: dict[str, tuple[float, int]] = {}

    @property
    def directories(self) -> int:
        return len(self._steps) if self._layout.anywhere else len(self.tallies)

    def _step(self, folder: str) -> Step:
        """Decide afresh, as signs may have come."""
        if not folder:
            return Step.ENTER
        signs = tally.signs if (tally := self.tallies.get(folder)) else NO_SIGNS
        found = self._steps[folder] = step(self._layout, folder.split("/")[:-1], signs)
        return found

    def locate(self, key: str) -> tuple[str, str | None]:
        folder, steps = "", self._steps
        for name in key.split("/", MAX_DEPTH + 1)[:-1]:
            inner = f"{folder}{name}/"
            if inner not in steps:
                if self._signs.shows_any(inner, len(folder)):
                    before = (tally := self.tally(folder)).signs
                    tally.saw(name + "/", self._signs)
                    if tally.signs is not before and self._step(folder) is not Step.ENTER:
                        return folder, folder
                if is_pin_or_pause(name):
                    return folder, inner
                self._step(inner)
            if steps[inner] is not Step.ENTER:
                return inner, inner
            folder = inner
        return folder, None

    def take(self, folder: str, entries: Entries) -> None:
        tally, keys, index = self.tally(folder), entries.keys, 0
        before, is_entered = tally.signs, self._steps.get(folder, Step.ENTER) is Step.ENTER
        tally.add(folder, entries)
        if self.hints:
            self.hints.see(folder, entries)
        if not self._looks_into_runs and folder.count("/") == self._layout.deepest:
            return
        while index < len(keys):  # once for each name directly in the folder
            name, slash, _ = keys[index][len(folder) :].partition("/")
            tally.saw(name + slash, self._signs)
            index = bisect_left(keys, end_of(f"{folder}{name}/"), index) if slash else index + 1
        if is_entered and self._layout.anywhere:
            self._keys_below.update(dict.fromkeys(folders_above(folder), len(keys)))
        if tally.signs is not before and self._steps.get(folder) is not Step.RUN:
            self._step(folder)
        if self._layout.auto and self._steps.get(folder) is Step.PASS:
            self.too_deep_for_auto = self.too_deep_for_auto or self._further_down(folder, keys)

    def _further_down(self, folder: str, keys: list[str]) -> str | None:
        """It sees only what happens to be listed of a directory that is no run."""
        kinds, names = self._layout.kinds, folder.split("/")[:-1]
        if kinds.claimant(names, self.tallies[folder].signs):
            return None
        # One key of each directory will do, but for those that are signs.
        split = (key.rpartition("/") for key in keys)
        paths = {(head, name if self._signs.shows_any(name) else "") for head, _, name in split}
        for head, last in sorted(paths):
            path = [*head.split("/", MAX_DEPTH), last]
            for n in range(len(names) + 1, len(path)):
                signs = self._signs.read([path[n] + "/" * (n + 1 < len(path))])
                if (kind := kinds.claimant(path[:n], signs)) and kind.name in kinds.named:
                    return "/".join(path[:n])
        return None

    async def wants(self, folder: str) -> bool:
        is_new = folder not in self._steps and folder not in self._tops
        home = self.locate(folder)[0]
        for outer in dropwhile(lambda outer: outer not in self._tops, folders_above(home)):
            if outer in self.postponed or await self._has_enough_of(outer):
                self.tally(outer).partial = True
                return False
            if self._steps[outer] is not Step.ENTER:
                if outer != folder:
                    return True
                break
        if home == folder and folder not in self.tallies and await self._kept_by_hint(folder):
            return False
        # Other layouts judge a context in one batch, and are too shallow to need this.
        may_wait = self._layout.anywhere and is_new and home == folder
        if may_wait and not any(map(names_context, folder.split("/")[:-2])):
            if self.directories + self._asked_for > MOST_DIRECTORIES:
                self.postponed.add(folder)
                self.tally(folder).partial = True  # should it turn out to be part of a run
                return False
            self._asked_for += ASKED_FOR
        return True

    async def _kept_by_hint(self, folder: str) -> bool:
        if not (self.hints and self.is_kept and (tally := await self.hints.recall(folder))):
            return False
        names = folder.split("/")[:-1]
        if (
            tally.newest_file <= self.recent
            or step(self._layout, names, tally.signs) is not Step.RUN
        ):
            return False
        if not await self.is_kept(place_of(self._layout, names, tally.signs), tally):
            return False
        self.tallies[folder], self._steps[folder] = tally, Step.RUN
        return True

    async def _has_enough_of(self, folder: str) -> bool:
        if self._steps[folder] is Step.ENTER and self._keys_below[folder] >= WORTH_SKIPPING:
            await self._look_ahead(folder)
        if (found := self._steps[folder]) in (Step.ENTER, Step.MISFIT, Step.TOO_DEEP):
            return found is not Step.ENTER
        if (tally := self.tallies.get(folder)) is None or tally.newest_file <= self.recent:
            return False
        if found is Step.WHOLE:
            return True
        names = folder.split("/")[:-1]
        if found is Step.RUN:
            return tally.objects >= WORTH_SKIPPING and await self._known_kept(names, tally)
        # Until it is begun it may yet show a manifest, and other signs can come at any time.
        others = (k for k in self._layout.kinds.by_path(names) if k.name not in DEFAULT_KINDS)
        return tally.exists and not any(kind.has for kind in others)

    async def _known_kept(self, names: list[str], tally: Tally) -> bool:
        path, evidence = "/".join(names), (tally.newest, len(tally.markers))
        # Until data is seen, the run would be dated by its pins.
        is_news = tally.newest > 0 and self._judged.get(path) != evidence
        if self.is_kept and is_news and path not in self._kept:
            self._judged[path] = evidence
            if await self.is_kept(place_of(self._layout, names, tally.signs), tally):
                self._kept.add(path)
        return path in self._kept

    async def _look_ahead(self, folder: str) -> None:
        """Ask a bucket for the signs that its listing would give only after many more pages."""
        lists_by_prefix = isinstance(self._store, BucketStore) and self._store.ordered
        if lists_by_prefix and folder not in self._looked_ahead:
            self._looked_ahead.add(folder)
            tally = self.tally(folder)
            with suppress(StoreError):  # it only saves requests
                await ask_for(self._store, self._layout.kinds, folder, tally, _LATE_SIGNS)
            self._step(folder)

    async def confirm_signs(self, outer: Mapping[str, Tally]) -> None:
        """Once the listing is done, look for the signs that it cannot show.

        `outer` has the tallies of the directories above those that were listed.
        """
        jobs, kinds = [], self._layout.kinds
        for folder in self._steps:
            tally, parent = self.tallies.get(folder), parent_of(folder)
            around = outer.get(parent) or self.tallies.get(parent, _NOTHING)
            if not ((tally and tally.signs) or (around.signs and kinds.has_looks)):
                continue
            is_entered = self._steps[folder] is Step.ENTER
            signs = deeper_signs(
                kinds, folder, tally or _NOTHING, around.signs, of_wholes=is_entered
            )
            if signs and not self._tops.isdisjoint(folders_above(folder)):
                jobs.append((folder, self.tally(folder), signs))
        await each(lambda job: confirm(self._store, *job), jobs, AT_ONCE)
        for folder, _, _ in jobs:
            self._step(folder)

    def resume(self) -> list[str]:
        """Take back the postponed folders that have turned out to lie in a run or a whole."""
        ended = {folder for folder, found in self._steps.items() if found is not Step.ENTER}
        inner = [f for f in self.postponed if not ended.isdisjoint(folders_above(f[:-1]))]
        for folder in inner:
            self.postponed.remove(folder)
            self.tally(folder).partial = False
        return inner
