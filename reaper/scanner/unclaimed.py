"""Measures what lies in a root and in no run. A scan itself lists no more of that than it must."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence

from reaper.errors import StoreError
from reaper.model.names import RESERVED
from reaper.model.runs import Run
from reaper.model.space import OutsideRuns, PathUsage
from reaper.scanner.selection import Leftovers
from reaper.scanner.tally import Tally
from reaper.stores.base import Store
from reaper.util.paths import folders_above
from reaper.util.pile import Pile
from reaper.util.tasks import each, in_parts
from reaper.util.users import name_of_uid

Count = Callable[[Sequence[str]], Awaitable[Mapping[str, Tally]]]
AT_ONCE = 32
AT_A_TIME = 1000  # directories whose tallies are held together


class Unclaimed:
    """The places in which a scan met something other than runs."""

    def __init__(self) -> None:
        self._directories: Pile[str] = Pile(str)
        self._with_files: Pile[str] = Pile(str)
        self.depth = 0  # from which `charge` is given every directory, if it is
        self._homes: list[str] = []  # those above that depth that have files
        self._by_uid: dict[int, PathUsage] = defaultdict(PathUsage)
        self._runs: set[str] = set()  # folders
        self._runs_in: dict[str, PathUsage] = defaultdict(lambda: PathUsage("", None))

    def leave_out(self, run: Run) -> None:
        """A run that no kind had claimed when the walk passed it."""
        self._runs.add(run.place.folder)
        for folder in folders_above(run.path):
            self._runs_in[folder].add(run)

    def _is_outside(self, folder: str) -> bool:
        return self._runs.isdisjoint(folders_above(folder))

    def note(self, leftovers: Leftovers) -> None:
        passed_over = set(leftovers.passed_over)
        for folder in passed_over:
            self._directories.add(folder)
        self._homes += (folder for folder in leftovers.with_files if folder.count("/") < self.depth)
        for folder in leftovers.with_files:
            if passed_over.isdisjoint(folders_above(folder)):
                self._with_files.add(folder)

    async def measure(
        self, store: Store, count: Count, hidden: Iterable[Run], outside: OutsideRuns
    ) -> None:
        """Fill `outside`. The runs in `hidden` are still there under other names, and not its."""
        hidden_in = defaultdict(list)
        for run in hidden:
            for folder in folders_above(run.path):
                hidden_in[folder].append(run)
        for folders in in_parts(filter(self._is_outside, _outermost(self._directories)), AT_A_TIME):
            tallies = await count(folders)
            for folder in folders:
                usage = _directory(folder, tallies[folder])
                for run in hidden_in.get(folder, ()):
                    usage.add(run, -1)
                if inner := self._runs_in.get(folder):
                    usage.add(inner, -1)
                if usage.objects or not inner:
                    outside.add(usage)
        await self._measure_files(store, self._with_files, outside)

    async def measure_files(self, store: Store, outside: OutsideRuns) -> None:
        """Only the files that lie in the directories above runs, and what `charge` was given."""
        await self._measure_files(store, self._homes if self.depth else self._with_files, outside)
        for uid, files in self._by_uid.items():
            if files.objects > 0:
                outside.loose_by_owner.setdefault(name_of_uid(uid), PathUsage()).add(files)

    def charge(self, by_uid: Iterable[tuple[int, int, int]], sign: int = 1) -> None:
        """Under `idle`, most of what people have is in use and so in no run. The walk counts it."""
        for uid, space, files in by_uid:
            self._by_uid[uid].add(PathUsage("", None, files, space, space, files), sign)

    async def _measure_files(
        self, store: Store, where: Iterable[str], outside: OutsideRuns
    ) -> None:
        for folders in in_parts(filter(self._is_outside, where), AT_A_TIME):
            await each(
                lambda folder: _add_files(store, folder, self._runs, outside), folders, AT_ONCE
            )


def _outermost(in_order: Iterable[str]) -> Iterator[str]:
    last = None
    for folder in in_order:
        if last is None or not folder.startswith(last):
            yield (last := folder)


def _directory(folder: str, tally: Tally) -> PathUsage:
    owner = None if tally.uid is None else name_of_uid(tally.uid)
    weight = tally.bytes if tally.space is None else tally.space
    inodes = tally.objects + tally.directories
    return PathUsage(folder, owner, tally.objects, tally.bytes, weight, inodes, not tally.doubt)


async def _add_files(store: Store, folder: str, runs: set[str], outside: OutsideRuns) -> None:
    """Each owner's files count as one, since a million small ones matter only together."""
    try:
        files = (await store.level(folder)).files
    except StoreError:
        outside.loose.measured = False
        return
    by_owner: dict[str | None, PathUsage] = {}
    for index, (key, size) in enumerate(zip(files.keys, files.sizes, strict=True)):
        if key != folder and not key.startswith(RESERVED, len(folder)) and key + "/" not in runs:
            owner = name_of_uid(files.uids[index]) if files.uids else None
            weight = files.spaces[index] if files.spaces else size
            usage = by_owner.setdefault(owner, PathUsage(key, owner))
            usage.path = folder + "*" if usage.objects else key
            usage.add(PathUsage(key, owner, 1, size, weight, 1))
    for usage in by_owner.values():
        outside.add(usage)
