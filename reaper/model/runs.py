"""A run, and all the evidence about it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

HEARTBEAT_SECONDS = 60
MISSED_HEARTBEATS = 5

State = Literal["running", "succeeded", "failed", "abandoned", "unknown"]


class Share(NamedTuple):
    """The files in a run that belong to another user than its directory does."""

    owner: str
    weight: int  # as for a run
    objects: int


class Origin(NamedTuple):
    """The directory in which a manifest was written."""

    url: str
    inodes: tuple[int, ...] = ()  # on disk: its own, and those above it up to its mount point


@dataclass(frozen=True, slots=True)
class Manifest:
    state: State
    heartbeat_seconds: float | None = None
    owner: str | None = None
    host: str | None = None
    slurm_job_id: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    produced: float | None = None  # when the run ended, or else when it began
    origin: Origin | None = None


def label_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)


@dataclass(frozen=True, slots=True)
class Pin:
    key: str  # relative to the root, or a URL for a pin above it
    until: float | None = None
    reason: str | None = None
    flaw: str | None = field(default=None, compare=False)  # why an `until` was not understood
    is_cut_short: bool = False  # `max_hold` has given it this `until`
    is_explicit: bool = True  # False where it stands for a whole, software, a pause or a flaw
    file: str | None = None  # the one file beside it that it is for

    def covers(self, path: str) -> bool:
        """Whether it is for a run that it lies in or above."""
        if self.file is None or self.key.startswith(path + "/"):
            return True
        return path == self.key[: self.key.rfind("/") + 1] + self.file

    def is_active(self, now: float) -> bool:
        return self.until is None or now < self.until

    holds = is_active  # its name in the Python API


class Protection(NamedTuple):
    """Something in a root that keeps the runs at or below it."""

    kind: Literal["pin", "pause", "doubt", "moved", "whole"]
    pin: Pin  # it names the file. Unless that is a real pin, its reason is the cause
    written: float = 0
    user: int | None = None  # under `max_hold`: the uid of the ordinary user who wrote it
    is_at_top: bool = False  # it lies in or above the root


# These two are never changed once the scanner has handed them on.
# A frozen class takes five times as long to make.
@dataclass(slots=True, unsafe_hash=True)
class Place:
    """Where a run is, and what the layout reads from its path."""

    path: str  # relative to the root, without a final slash
    context: str = ""  # the path of the context above the run, if there is one
    context_id: str = ""
    compute_id: str = ""
    labels: tuple[tuple[str, str], ...] = ()
    # In a context that is one run only because its data must not be split: the fields of the layout
    # that its parts would have had.
    lacks: tuple[str, ...] = ()
    kind: str | None = None  # None where only a template makes it a run
    is_file: bool = False
    inner: tuple["Place", ...] = ()  # in an idle directory: the runs of other kinds that go with it

    @property
    def is_whole_context(self) -> bool:
        return bool(self.lacks)

    @property
    def group(self) -> str:
        """The path of the context among whose runs `keep_last` ranks it; empty for the root."""
        return self.path if self.lacks else self.context

    @property
    def folder(self) -> str:
        return self.path + "/"


@dataclass(slots=True, unsafe_hash=True)
class Run:
    """All the evidence about one run. Times are seconds since the epoch."""

    place: Place
    newest: float
    objects: int = 0
    bytes: int = 0
    space: int | None = None  # on disk: the bytes that it really takes there
    data_objects: int | None = None  # with uploads, and without pins and heartbeats
    # False where the listing jumped past the run: the figures above are then lower bounds.
    measured: bool = True
    newest_mtime: float | None = None  # only on disk, and only if ctime made `newest` later
    manifest: Manifest | None = None
    heartbeat: float | None = None
    pins: tuple[Pin, ...] = ()
    job_alive: bool | None = None  # None: no witness knows of a job that writes it
    sign_of_life: str | None = None  # what a witness saw, if the job is alive
    used_by: str | None = None  # what has it open or works in it, as a sentence
    referenced_by: str | None = None
    linkers: tuple[str, ...] = ()  # the paths of due runs that link into it, and so must go first
    doubt: str | None = None
    directory_owner: str | None = None
    shares: tuple[Share, ...] = ()
    owner_from: str | None = None  # "filesystem" or "label:NAME", if not the manifest first
    paused: bool = False
    hold_ends: float | None = None  # `max_hold` after its newest write
    # Whether the context holds something, such as a directory entry, that outlives its runs.
    context_lingers: bool = False
    has_folder_marker: bool = False  # whether Hadoop's `_$folder$` may lie beside it or its context
    looks_like: str | None = None  # such as "Git repository", where no kind claims it as a run
    directories: int = 0  # on disk, with its own
    newest_write: float | None = None  # only if `newest` is that of a read, or of a sibling
    moved_from: str | None = None  # where a tracked run was written, if that is elsewhere
    ended_as: State | None = None  # by the files that its kind names
    holds_results: bool = False  # by its kind
    data_mtime: float | None = None  # the newest among its data
    is_restored_copy: bool = False  # whether a restore may have given its data new times

    @property
    def path(self) -> str:
        return self.place.path

    @property
    def kind(self) -> str | None:
        return self.place.kind

    @property
    def weight(self) -> int:
        """The bytes that its deletion frees. A sparse file is long, but frees little."""
        return self.bytes if self.space is None else self.space

    @property
    def written(self) -> float:
        """The newest write, whatever was read since."""
        return self.newest if self.newest_write is None else self.newest_write

    @property
    def stated_time(self) -> float | None:
        """When its manifest says that it was produced."""
        return self.manifest.produced if self.manifest else None

    @property
    def produced(self) -> float:
        """When it was made, whatever was restored, touched or read since."""
        return min(self.stated_time or self.data_mtime or self.written, self.written)

    @property
    def inodes(self) -> int:
        return self.objects + self.directories

    @property
    def owner(self) -> str | None:
        if self.owner_from is None:
            return (self.manifest and self.manifest.owner) or self.directory_owner
        if self.owner_from == "filesystem":
            return self.directory_owner
        return self.labels.get(self.owner_from.removeprefix("label:")) or None

    @property
    def owners(self) -> tuple[str, ...]:
        """Its owner, who has no name if unknown, and the others who have files in it."""
        return tuple(dict.fromkeys([self.owner or "", *(share.owner for share in self.shares)]))

    @property
    def labels(self) -> dict[str, str]:
        labels = dict(self.manifest.labels) if self.manifest else {}
        labels.update(self.place.labels)
        return labels

    @property
    def job_ids(self) -> list[str]:
        named = self.manifest and self.manifest.slurm_job_id
        in_path = [value for name, value in self.place.labels if name == "slurm_job_id"]
        return [named, *in_path] if named else in_path

    def is_overdue(self, now: float) -> bool:
        return self.hold_ends is not None and now >= self.hold_ends

    def is_alive(self, now: float) -> bool:
        if self.job_alive or self.heartbeat is None:
            return bool(self.job_alive)
        interval = (self.manifest and self.manifest.heartbeat_seconds) or HEARTBEAT_SECONDS
        if self.is_overdue(now):  # its manifest may say that one heartbeat lasts a century
            interval = min(interval, HEARTBEAT_SECONDS)
        return now - self.heartbeat < MISSED_HEARTBEATS * interval

    def state(self, now: float, as_of: float | None = None) -> State:
        if self.manifest is None:
            return self.ended_as or "unknown"
        if self.manifest.state != "running" or self.doubt or self.is_alive(now):
            return self.manifest.state
        had_heartbeat = self.manifest.heartbeat_seconds or self.heartbeat is not None
        is_over = had_heartbeat or self.job_alive is False or self.is_overdue(as_of or now)
        return "abandoned" if is_over else "running"

    def is_unchanged_from(self, earlier: "Run") -> bool:
        """It may have become older, since a sibling that dated it has gone."""
        was = earlier.objects, earlier.bytes, earlier.written, earlier.manifest
        is_alike = (self.objects, self.bytes, self.written, self.manifest) == was
        return is_alike and self.newest <= earlier.newest
