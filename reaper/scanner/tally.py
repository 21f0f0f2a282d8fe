"""Folds streamed listings into one small summary for each directory."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from operator import attrgetter

from reaper.kinds.signs import NO_SIGNS, SignReader, Signs
from reaper.model.names import (
    EMPTYING,
    FILE_SUFFIX,
    MANIFEST,
    POLICY,
    RESTORED,
    TEMPORARY,
    TRASH,
    TRASHED,
    WARNED,
    is_claim,
    is_pause,
    is_pin,
    may_hold_marker,
)
from reaper.stores.base import escaping
from reaper.stores.entries import Entries, Entry
from reaper.util.paths import end_of

# Hadoop stands for the folder `run/` by the empty object `run_$folder$`.
FOLDER_MARKER = "_$folder$"

ByUid = tuple[tuple[int, int, int], ...]  # a uid, and its space and files


@dataclass(slots=True)
class Tally:
    """All that is in a run's directory, or what lies loose in a directory above runs."""

    objects: int = 0
    bytes: int = 0
    space: int | None = None  # on disk: the bytes that it really takes there
    directories: int = 0  # on disk, with its own
    newest: float = 0  # pins aside
    newest_mtime: float = 0
    newest_file: float = 0  # of its data alone, and not of directories or the mark of a restore
    newest_read: float = 0  # under `count_reads`
    data_objects: int = 0  # with uploads, and without pins, heartbeats and directories
    # By mtime, since mending rights or removing another link to a file moves its ctime.
    newest_data: float | None = None
    data_mtime: float = 0  # the same, less the mark of a restore and incidental files
    restored: float = 0  # when this directory came back from the trash
    is_restored_copy: bool = False  # whether a restore may have given its data new times
    markers: tuple[Entry, ...] = ()  # manifests, heartbeats, pins and pauses, at any depth
    uploads: tuple[Entry, ...] = ()
    doubt: str | None = None
    trash: str | None = None  # a key in it that lies in the trash of some root
    policy: str | None = None  # the key of rules that are published in it, for a root further down
    warning: str | None = None  # the key of a record of warnings in it, likewise
    trashed_files: list[str] = field(default_factory=list)  # runs that were one file
    partial: bool = False
    uid: int | None = None
    by_uid: ByUid = ()  # on disk
    is_entry: bool = False  # the directory exists by itself, on disk or as a folder marker
    has_folder_markers: bool = False  # Hadoop's, for the folders in it
    signs: Signs = field(default_factory=lambda: NO_SIGNS)

    @property
    def exists(self) -> bool:
        """Whether the listing showed the directory, by itself or through an object in it."""
        return self.is_entry or self.objects > 0

    @property
    def bears_on_runs(self) -> bool:
        """Whether it says anything about the runs below it. Most directories do not."""
        told = self.markers or self.signs or self.doubt or self.policy
        return bool(told or self.restored or self.has_folder_markers)

    def add(self, folder: str, entries: Entries) -> None:
        keys = entries.keys
        if keys[0] == folder:
            self.is_entry = True
            self.uid = entries.uids[0] if entries.uids else None
        if entries.kind == "upload":
            self.uploads += tuple(entries.rows())
        elif entries.kind == "object":
            self.objects += len(keys)
            self.bytes += sum(entries.sizes)
        else:
            self.directories += len(keys)
        if entries.spaces:
            self.space = (self.space or 0) + sum(entries.spaces)
            self.by_uid = add_by_uid(self.by_uid, _by_uid(entries.uids or [], entries.spaces))
        if entries.reads:
            self.newest_read = max(self.newest_read, *entries.reads)
        times = entries.times
        mtimes = data = entries.mtimes or times
        made = data
        if may_hold_marker("".join(keys)) and entries.kind != "upload":
            times, mtimes, data, made = self._add_markers(folder, entries)
        if odd := escaping(keys):
            self.doubt = f'the key "{odd[0]}" could name something outside it. Remove it by hand'
        if not times:
            return
        newest = max(times)  # on a bucket the three lists are one, which is searched once
        newest_mtime = newest if mtimes is times else max(mtimes)
        self.newest = max(self.newest, newest)
        self.newest_mtime = max(self.newest_mtime, newest_mtime)
        if data and entries.kind != "directory":
            self.data_objects += len(data)
            if times is entries.times:
                self.newest_file = max(self.newest_file, newest)
            newest_data = newest_mtime if data is mtimes else max(data)
            self.newest_data = max(self.newest_data or 0, newest_data)
            if made is data and _is_incidental(keys[data.index(newest_data)]):
                made = [t for key, t in zip(keys, data, strict=True) if not _is_incidental(key)]
            newest_made = newest_data if made is data else max(made, default=0)
            self.data_mtime = max(self.data_mtime, newest_made)

    def _add_markers(self, folder: str, entries: Entries) -> tuple[list[float], ...]:
        """Note the markers. Return the times and mtimes that count, and the mtimes of data, with
        and without the mark of a restore."""
        ageless, no_data, unmade, markers = set(), set(), set(), []
        all_mtimes = entries.mtimes or entries.times
        for index, key in enumerate(entries.keys):
            if not may_hold_marker(path := key[len(folder) :]):
                continue
            if path == MANIFEST:  # as nearly always
                markers.append(entries.row(index))
                self.signs = {**self.signs, MANIFEST: MANIFEST}
                continue
            names = path.split("/")
            pinning = any(map(is_pin, names))
            if pinning or is_claim(names[-1]):
                no_data.add(index)
            if pinning or names[-1].startswith(TEMPORARY):
                ageless.add(index)
            if index in no_data or names[-1] == MANIFEST or any(map(is_pause, names)):
                markers.append(entries.row(index))
            if any(name.startswith(TRASH[:-1]) for name in names[:-1]):
                self.trash = key
            elif names[-1].startswith((TRASHED, EMPTYING)) and names[-1].endswith(FILE_SUFFIX):
                self.trash = key
                self.trashed_files.append(key)
            if names[-1] == POLICY != key:
                self.policy = key
            if f"/{WARNED}sent-" in key:
                self.warning = key
            if path == RESTORED:
                unmade.add(index)
                self.restored = all_mtimes[index]
                self.is_restored_copy = not entries.mtimes  # a bucket may have copied it back
        self.markers += tuple(markers)
        if not (unmade := unmade | no_data):
            return entries.times, all_mtimes, all_mtimes, all_mtimes
        if entries.kind == "object":
            self.newest_file = max([self.newest_file, *_without(entries.times, unmade)])
        unmade.update(n for n, key in enumerate(entries.keys) if _is_incidental(key))
        return (
            _without(entries.times, ageless),
            *(_without(all_mtimes, some) for some in (ageless, no_data, unmade)),
        )

    def saw(self, name: str, reader: SignReader) -> None:
        """Note a name that lies directly in the directory. That of a folder ends in a slash."""
        if reader.shows_any(name):
            self.signs = reader.add(self.signs, name)
        if name.endswith(FOLDER_MARKER):
            self.has_folder_markers = True

    def absorb(self, other: "Tally") -> None:
        self.objects += other.objects
        self.bytes += other.bytes
        self.directories += other.directories
        if other.space is not None:
            self.space = (self.space or 0) + other.space
            self.by_uid = add_by_uid(self.by_uid, other.by_uid)
        self.data_objects += other.data_objects
        self.newest = max(self.newest, other.newest)
        self.newest_mtime = max(self.newest_mtime, other.newest_mtime)
        self.newest_read = max(self.newest_read, other.newest_read)
        self.newest_file = max(self.newest_file, other.newest_file)
        if other.newest_data is not None:
            self.newest_data = max(self.newest_data or 0, other.newest_data)
        self.data_mtime = max(self.data_mtime, other.data_mtime)
        self.markers += other.markers
        self.uploads += other.uploads
        self.doubt = self.doubt or other.doubt
        self.trash = self.trash or other.trash
        self.policy = self.policy or other.policy
        self.warning = self.warning or other.warning
        self.partial |= other.partial

    def copy(self) -> "Tally":
        """Several times as fast as `copy.copy`, which shows in a scan of many directories."""
        return Tally(*_values_of(self))

    def marker(self, key: str) -> Entry | None:
        return next((entry for entry in self.markers if entry.key == key), None)


_values_of = attrgetter(*(one.name for one in fields(Tally)))


def add_by_uid(some: ByUid, more: ByUid) -> ByUid:
    if len(both := some + more) < 2:
        return both
    if len(both) == 2 and both[0][0] == both[1][0]:  # as nearly always
        return ((both[0][0], both[0][1] + both[1][1], both[0][2] + both[1][2]),)
    totals: dict[int, tuple[int, int, int]] = {}
    for uid, space, files in both:
        _, earlier_space, earlier_files = totals.get(uid, (uid, 0, 0))
        totals[uid] = uid, earlier_space + space, earlier_files + files
    return tuple(totals.values())


def _by_uid(uids: list[int], spaces: list[int]) -> ByUid:
    if uids and uids.count(uids[0]) == len(uids):  # as nearly always
        return ((uids[0], sum(spaces), len(uids)),)
    return tuple((uid, space, 1) for uid, space in zip(uids, spaces, strict=False))


class TallySink(ABC):
    """A sink that sorts keys into tallies by folder."""

    watch: Callable[[Entries], None] | None = None

    def __init__(self) -> None:
        self.tallies: dict[str, Tally] = {}

    @abstractmethod
    def locate(self, key: str) -> tuple[str, str | None]:
        """The folder that a key counts for, and a prefix whose keys all do, if there is one."""

    def tally(self, folder: str) -> Tally:
        if (tally := self.tallies.get(folder)) is None:
            tally = self.tallies[folder] = Tally()
        return tally

    def add(self, entries: Entries) -> None:
        if self.watch:
            self.watch(entries)
        keys, start = entries.keys, 0
        while start < len(keys):
            folder, prefix = self.locate(keys[start])
            end = (
                bisect_left(keys, end_of(prefix), start)
                if prefix
                else self._end(folder, keys, start)
            )
            self.take(folder, entries.cut(start, end))
            start = end

    def _end(self, folder: str, keys: list[str], start: int) -> int:
        """Where the files end that lie directly in a folder, from that at `start` on."""
        end = bisect_left(keys, end_of(folder), start)
        return next((n for n in range(start + 1, end) if keys[n].find("/", len(folder)) >= 0), end)

    def take(self, folder: str, entries: Entries) -> None:
        self.tally(folder).add(folder, entries)

    def fail(self, prefix: str, problem: str) -> None:
        self.tally(self.locate(prefix)[0]).doubt = problem


def _without(times: list[float], indexes: set[int]) -> list[float]:
    return [time for index, time in enumerate(times) if index not in indexes]


def _is_incidental(key: str) -> bool:
    """By its own name, or that of its folder."""
    if "/." not in key and "__pycache__" not in key:
        return False
    names = key.split("/")[-2:]
    return names[-1] != MANIFEST and any(map(is_incidental_name, names))


def is_incidental_name(name: str) -> bool:
    """Whether merely looking at a run may write to it, as an editor or Python does."""
    return name.startswith(".") or name == "__pycache__"
