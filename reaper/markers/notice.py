"""Notices: how a sweep announces a deletion to `pin`, to producers and to later sweeps."""

import hashlib
import json
from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Literal

from reaper.errors import Doubt
from reaper.markers.documents import parse_object
from reaper.markers.published import forgers
from reaper.model.names import HIDDEN, NOTICES, OWN_FOLDERS, TEMPORARY
from reaper.stores.base import Store
from reaper.util.paths import folders_above, is_clean
from reaper.util.units import format_time, parse_time
from reaper.util.urls import join

MAX_NOTICE_BYTES = 16 * 2**20
LEASE_SECONDS = 5 * 60  # the owner sends no delete this long after its last write
LAPSE_SECONDS = 15 * 60  # others take over this long after it
_FLAGS = ("ended", "unseen", "trash")


@dataclass(slots=True, unsafe_hash=True)
class NoticeEntry:
    """A run as a notice names it."""

    path: str
    context: str = ""
    # Once the notice says `deleting`: its newest write, and its objects less pins and heartbeats.
    newest: float | None = None
    objects: int | None = None


@dataclass(frozen=True)
class Notice:
    name: str
    state: Literal["checking", "deleting"]
    runs: tuple[NoticeEntry, ...]
    ended: bool = False  # its sweep has given up on these runs
    # It was kept outside a full root, where no pin could see it. So a run that it hid, and that
    # has lost nothing, may be pinned.
    unseen: bool = False
    trash: bool = False  # they go to the trash

    @property
    def key(self) -> str:
        return NOTICES + self.name

    @property
    def stem(self) -> str:
        """The part of its name that its successors share."""
        return self.name.partition(".")[0]

    def deleting(self, paths: Container[str]) -> "Notice":
        """The notice in its second state, for these of its runs."""
        runs = tuple(run for run in self.runs if run.path in paths)
        return replace(self, state="deleting", runs=runs)

    def successor(self, sweep_id: str) -> str:
        """The name under which a later sweep finishes this one. It never grows a third part."""
        return f"{self.stem}.{sweep_id}"

    def hidden(self, path: str) -> str:
        """The folder that a run on disk is renamed to, the same under every successor."""
        seed = f"{self.stem}/{path}".encode(errors="surrogateescape")
        return f"{path[: path.rfind('/') + 1]}{HIDDEN}{hashlib.sha256(seed).hexdigest()[:24]}/"

    def encode(self) -> bytes:
        runs = [
            {"path": run.path, "context": run.context, "objects": run.objects}
            | {"newest": None if run.newest is None else format_time(run.newest, "microseconds")}
            for run in self.runs
        ]
        flags = {name: True for name in _FLAGS if getattr(self, name)}
        return json.dumps({"format": 1, "state": self.state, **flags, "runs": runs}).encode()

    @classmethod
    def parse(cls, name: str, data: bytes) -> "Notice":
        """Raises ValueError."""
        if len(data) > MAX_NOTICE_BYTES:
            raise ValueError(f"it is larger than {MAX_NOTICE_BYTES // 2**20} MiB")
        document = parse_object(data)
        state, rows = document.get("state"), document.get("runs")
        if state not in ("checking", "deleting") or not isinstance(rows, list):
            raise ValueError('it lacks a "state" or its "runs"')
        # Release 0.1 listed runs with names like Reaper's own apart.
        if not isinstance(more := document.get("reserved_runs", []), list):
            raise ValueError('its "reserved_runs" is not a list')
        runs = parse_entries(rows + more, timed=state == "deleting")
        return cls(name, state, runs, *(document.get(flag) is True for flag in _FLAGS))


def parse_entries(rows: list[object], *, timed: bool) -> tuple[NoticeEntry, ...]:
    """Raises ValueError."""
    runs = tuple(_entry(row, timed=timed) for row in rows)
    paths = {run.path for run in runs}
    if len(paths) < len(runs) or any(
        folder[:-1] in paths for path in paths for folder in folders_above(path)
    ):
        raise ValueError("its runs overlap")
    return runs


def _entry(row: object, *, timed: bool) -> NoticeEntry:
    if not isinstance(row, dict):
        raise ValueError("a run in it is not an object")
    path, context = row.get("path"), row.get("context", "")
    if not isinstance(path, str) or not is_clean(path) or f"{path}/".startswith(OWN_FOLDERS):
        raise ValueError("it names a path that cannot be a run")
    path.encode(errors="surrogateescape")
    if not isinstance(context, str) or (context and not path.startswith(context + "/")):
        raise ValueError("it names a context that is not above its run")
    if not timed:
        return NoticeEntry(path, context)
    if (objects := row.get("objects")) is not None and type(objects) is not int:
        raise ValueError('its "objects" is not a whole number')
    return NoticeEntry(path, context, parse_time(row.get("newest")), objects)


async def read_notice(store: Store, key: str) -> Notice | None:
    """None if it has gone. Raises Doubt."""
    if (data := await store.read(key, MAX_NOTICE_BYTES)) is None:
        return None
    try:
        return Notice.parse(key.removeprefix(NOTICES), data)
    except ValueError as error:
        raise Doubt(f"cannot use the notice {join(store.url, key)}: {error}") from None


async def current_notices(store: Store, but_of: str = "") -> list[Notice]:
    """Every notice in the store's own directory, but those of one sweep. Raises Doubt."""
    notices: dict[str, Notice | None] = {}
    folder = store.inside(NOTICES)  # which needs no right to list the directory around it
    for listings in range(1, 100):
        files = (await folder.level("")).files
        authors = dict(zip(files.keys, files.uids or (), strict=False))
        ignored = await forgers(store, authors.values())
        keys = [key for key in files.keys if authors.get(key) not in ignored]
        keys = [k for k in keys if not (but_of and k.rpartition(".")[2].startswith(but_of))]
        new = [k for k in keys if k not in notices and not k.startswith(TEMPORARY)]
        notices |= {key: await read_notice(folder, key) for key in new if key}
        # A listing is no snapshot. A notice that goes during it, or before it is read, may have
        # handed its runs to one that only the next listing shows.
        if listings > 1 and all(notices.get(key, True) for key in new):
            return [notice for notice in notices.values() if notice]
    raise Doubt(f"the notices in {store.url} keep changing. Try again")
