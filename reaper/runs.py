"""Runs and the files that describe them: plain data, no I/O."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from reaper.units import parse_time

RESERVED = ".reaper-"
MANIFEST = ".reaper-run.json"
HEARTBEAT = ".reaper-heartbeat"
PIN = ".reaper-keep"
PAUSE = ".reaper-pause"
TEMPORARY = ".reaper-tmp."  # a marker on disk, between its write and its rename
ZARR_METADATA = ("zarr.json", ".zarray", ".zgroup", ".zmetadata")

MAX_MARKER_BYTES = 64 * 1024
HEARTBEAT_SECONDS = 60
MISSED_HEARTBEATS = 5

State = Literal["running", "succeeded", "failed", "abandoned", "unknown"]


def is_pin(name: str) -> bool:
    return name == PIN or name.startswith(PIN + ".")


def is_claim(name: str) -> bool:
    """Whether a file only asks for a run to be kept, so that it is no data of the run."""
    return is_pin(name) or name == HEARTBEAT or name.startswith(TEMPORARY)


def is_clean(path: str) -> bool:
    """Whether a relative path means the same to every store, and stays below its start."""
    return not {"", ".", ".."} & set(path.split("/")) and "\0" not in path


def folders_above(path: str) -> list[str]:
    """`a/b/c` gives the root, `a/` and `a/b/`. A folder is a key prefix; the root is ``""``."""
    folders = [""]
    for name in path.split("/")[:-1]:
        folders.append(f"{folders[-1]}{name}/")
    return folders


class OtherFormat(ValueError):
    """A file that may be sound, and written by a later Reaper."""


def remedy_for(error: ValueError) -> str:
    """What to do about a manifest that cannot be used."""
    return "Upgrade Reaper to read it" if isinstance(error, OtherFormat) else "Mend or remove it"


def parse_object(data: bytes) -> dict[str, Any]:
    """A JSON object of format 1, in any Unicode encoding. Raises ValueError."""
    try:
        document = json.loads(data, object_pairs_hook=_without_conflicts)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except (json.JSONDecodeError, UnicodeError) as error:
        raise ValueError(f"it is not JSON ({error})") from None
    if not isinstance(document, dict):
        raise ValueError("it is not a JSON object")
    if (version := document.get("format", 1)) not in (1, "1") or version is True:
        raise OtherFormat(f"its format is {version!r:.20}, and this Reaper reads only format 1")
    return document


def _without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    document: dict[str, Any] = {}
    for key, value in pairs:
        if document.setdefault(key, value) is not value and document[key] != value:
            raise ValueError(f'it gives two values for "{key:.40}"')
    return document


@dataclass(frozen=True, slots=True)
class Manifest:
    state: State
    heartbeat_seconds: float | None = None
    owner: str | None = None
    host: str | None = None
    slurm_job_id: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, data: bytes) -> "Manifest":
        """Raises ValueError for anything that leaves the run's state in doubt."""
        document = parse_object(data)
        state: Any = str(document.get("state") or "").strip().lower()
        if state not in ("running", "succeeded", "failed"):
            given = f'"{state:.40}"' if state else "missing"
            raise ValueError(f'its "state" is {given}, and must be running, succeeded or failed')
        labels = document.get("labels") or {}
        if not isinstance(labels, dict):
            raise ValueError('its "labels" is not an object')
        return cls(
            state=state,
            heartbeat_seconds=_seconds(document.get("heartbeat_seconds")),
            owner=_word(document, "owner"),
            host=_word(document, "host"),
            slurm_job_id=_word(document, "slurm_job_id"),
            labels={name: label_text(value) for name, value in labels.items()},
        )


def label_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)


def _word(document: Mapping[str, Any], key: str) -> str | None:
    value = document.get(key)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if value is not None and type(value) not in (str, int):
        raise ValueError(f'its "{key}" is neither text nor a whole number')
    return None if value is None else str(value).strip() or None


def _seconds(value: Any) -> float | None:
    if value is None:
        return None
    try:
        if type(value) is not bool and 0 < float(value) < 1e10:
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError('its "heartbeat_seconds" is not a positive number')


@dataclass(frozen=True, slots=True)
class Pin:
    key: str  # relative to the root, or a URL for a pin above it
    until: float | None = None
    reason: str | None = None
    flaw: str | None = field(default=None, compare=False)  # why an `until` was not understood

    @classmethod
    def parse(cls, key: str, data: bytes) -> "Pin":
        """Never fails: a pin that is not understood holds for ever."""
        reason = None
        try:
            document = parse_object(data)
            reason = label_text(document["reason"]) if document.get("reason") else None
            return cls(key, parse_time(document.get("until")), reason)
        except ValueError as error:
            meant_to_lapse = b"until" in data.lower() and b'"until": null' not in data
            return cls(key, None, reason, str(error) if meant_to_lapse else None)

    def holds(self, now: float) -> bool:
        return self.until is None or now < self.until


@dataclass(frozen=True, slots=True)
class Place:
    """Where a run is, and what the layout reads from its path."""

    path: str  # relative to the root, without a final slash
    context: str = ""  # the path of the context above the run, if there is one
    context_id: str = ""
    compute_id: str = ""
    labels: tuple[tuple[str, str], ...] = ()

    @property
    def folder(self) -> str:
        return self.path + "/"


@dataclass(frozen=True, slots=True)
class Run:
    """All the evidence about one run. Times are seconds since the epoch."""

    place: Place
    newest: float
    objects: int = 0
    bytes: int = 0
    data_objects: int | None = None  # with uploads, and without pins and heartbeats
    # False where the listing jumped past the run: the figures above are then lower bounds.
    measured: bool = True
    newest_mtime: float | None = None  # only on disk, and only if ctime made `newest` later
    manifest: Manifest | None = None
    heartbeat: float | None = None
    pins: tuple[Pin, ...] = ()
    job_alive: bool | None = None  # None: no Slurm job is named, or Slurm is not asked
    referenced_by: str | None = None
    doubt: str | None = None
    directory_owner: str | None = None
    paused: bool = False
    # Whether the context holds something, such as a directory entry, that outlives its runs.
    context_lingers: bool = False

    @property
    def path(self) -> str:
        return self.place.path

    @property
    def owner(self) -> str | None:
        return (self.manifest and self.manifest.owner) or self.directory_owner

    @property
    def labels(self) -> dict[str, str]:
        return {**(self.manifest.labels if self.manifest else {}), **dict(self.place.labels)}

    @property
    def job_ids(self) -> list[str]:
        named = self.manifest and self.manifest.slurm_job_id
        in_path = [value for name, value in self.place.labels if name == "slurm_job_id"]
        return [named, *in_path] if named else in_path

    def is_alive(self, now: float) -> bool:
        if self.job_alive or self.heartbeat is None:
            return bool(self.job_alive)
        interval = (self.manifest and self.manifest.heartbeat_seconds) or HEARTBEAT_SECONDS
        return now - self.heartbeat < MISSED_HEARTBEATS * interval

    def state(self, now: float) -> State:
        if self.manifest is None:
            return "unknown"
        if self.manifest.state != "running" or self.doubt or self.is_alive(now):
            return self.manifest.state
        had_heartbeat = self.manifest.heartbeat_seconds or self.heartbeat is not None
        return "abandoned" if had_heartbeat or self.job_alive is False else "running"

    def is_unchanged_from(self, earlier: "Run") -> bool:
        return (self.objects, self.bytes, self.newest, self.manifest) == (
            earlier.objects,
            earlier.bytes,
            earlier.newest,
            earlier.manifest,
        )
