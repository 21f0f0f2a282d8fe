"""The records of the trash: which runs a wave put there, and until when.

A record is `<root>/.reaper-trash/<wave>`. The files that belong to it add a suffix to that name.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

from reaper.errors import Denied, Doubt
from reaper.markers.documents import parse_object
from reaper.markers.notice import MAX_NOTICE_BYTES, parse_entries
from reaper.model.names import FILE_SUFFIX, TRASH
from reaper.model.runs import Manifest, Place, Run, State
from reaper.stores.base import Guard, Store
from reaper.util.paths import is_clean
from reaper.util.tasks import each
from reaper.util.units import format_time, parse_time
from reaper.util.urls import join

AT_ONCE = 32
PUBLIC = ".public"  # ends the copy of a private record that leaves out the private names


@dataclass(frozen=True, slots=True)
class TrashedRun:
    record: str  # the name of its record
    id: str
    path: str  # in a public copy, each private name in it is empty
    files: int  # how many objects a restore must find
    trashed_at: float
    until: float | None  # None where `restore` wrote the record, and no sweep empties it
    context: str = ""
    newest: float = 0
    objects: int = 0
    bytes: int = 0
    space: int | None = None
    owner: str | None = None
    state: State = "unknown"
    directories: int = 0
    kind: str | None = None

    @property
    def folder(self) -> str:
        return self.path + "/"

    @property
    def is_file(self) -> bool:
        return self.id.endswith(FILE_SUFFIX)

    @property
    def key(self) -> str:
        """Its folder, or the file that it is."""
        return self.path if self.is_file else self.folder

    @property
    def parent(self) -> str:
        return self.path[: self.path.rfind("/") + 1]

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    def describe(self) -> dict[str, Any]:
        """Under the names that a sweep's JSON uses."""
        plain = ("path", "state", "objects", "bytes", "owner")
        times = {"newest": format_time(self.newest), "trashed_at": format_time(self.trashed_at)}
        return {name: getattr(self, name) for name in plain} | times

    def as_run(self, place: Place | None = None) -> Run:
        return Run(
            place or Place(self.path, self.context, is_file=self.is_file),
            self.newest,
            self.objects,
            self.bytes,
            self.space,
            manifest=Manifest(self.state, owner=self.owner),
            context_lingers=True,
            directories=self.directories,
        )


@dataclass
class Record:
    name: str
    runs: list[TrashedRun]
    companions: list[str] = field(default_factory=list)  # the keys that go when it does
    is_own: bool = True  # that of another user authorises no sweep
    spare: Store | None = None  # where it waits while the root is full

    @property
    def key(self) -> str:
        return TRASH + self.name

    async def write(self, root: Store, guard: Guard) -> None:
        private = self.key + PUBLIC in self.companions
        await (self.spare or root).write(self.key, encode_record(self.runs), guard, private=private)

    async def remove(self, root: Store, guard: Guard) -> None:
        await (self.spare or root).remove(self.key)
        await root.delete_all(self.companions, guard)  # or a later sweep does


def digest(record: str, path: str) -> str:
    """The id of a run whose record gives none."""
    return hashlib.sha256(f"{record}/{path}".encode(errors="surrogateescape")).hexdigest()[:24]


def encode_record(runs: Sequence[TrashedRun]) -> bytes:
    """`runs` are of one wave."""
    plain = (
        "path",
        "id",
        "context",
        "files",
        "objects",
        "bytes",
        "space",
        "owner",
        "state",
        "kind",
    )
    rows = [
        {name: getattr(run, name) for name in plain}
        | {"newest": format_time(run.newest, "microseconds"), "directories": run.directories}
        for run in runs
    ]
    at, until = runs[0].trashed_at, runs[0].until
    times = {
        "trashed_at": format_time(at, "microseconds"),
        "until": until and format_time(until, "microseconds"),
    }
    return json.dumps({"format": 1, **times, "runs": rows}).encode()


def parse_record(name: str, data: bytes) -> list[TrashedRun]:
    """Raises ValueError."""
    if len(data) > MAX_NOTICE_BYTES:
        raise ValueError(f"it is larger than {MAX_NOTICE_BYTES // 2**20} MiB")
    document = parse_object(data)
    if not isinstance(rows := document.get("runs"), list) or "until" not in document:
        raise ValueError('it lacks an "until" or its "runs"')
    at, until = parse_time(document.get("trashed_at")), document["until"]
    until = None if until is None else parse_time(until)
    if not name.endswith(PUBLIC):
        parse_entries(rows, timed=False)
    return [_run(name.removesuffix(PUBLIC), row, at, until) for row in rows]


def _run(record: str, row: Any, at: float, until: float | None) -> TrashedRun:
    if not isinstance(row, dict) or not isinstance(path := row.get("path"), str):
        raise ValueError("a run in it has no path")
    if not is_clean(path.rstrip("/") or "private"):
        raise ValueError("it names a path that cannot be a run")
    id = row.get("id") or digest(record, path)
    if not (isinstance(id, str) and id.isascii() and id.replace("-", "").isalnum()):
        raise ValueError('an "id" in it is not made of letters, digits and dashes')
    return TrashedRun(
        record,
        id,
        path,
        _count(row, "files"),
        at,
        until,
        context=str(row.get("context", "")),
        newest=parse_time(row.get("newest")),
        objects=_count(row, "objects"),
        bytes=_count(row, "bytes"),
        space=None if row.get("space") is None else _count(row, "space"),
        owner=row["owner"] if isinstance(row.get("owner"), str) else None,
        state=row["state"] if row.get("state") in get_args(State) else "unknown",
        directories=_count(row, "directories") if "directories" in row else 0,
        kind=row["kind"] if isinstance(row.get("kind"), str) else None,
    )


def _count(row: dict[str, Any], key: str) -> int:
    if type(value := row.get(key)) is not int or not 0 <= value < 2**63:
        raise ValueError(f'its "{key}" is not a count')
    return value


async def read_record(store: Store, name: str) -> list[TrashedRun]:
    """Empty if it has gone. Raises Doubt."""
    if (data := await store.inside(TRASH).read(name, MAX_NOTICE_BYTES)) is None:
        return []
    try:
        return parse_record(name, data)
    except ValueError as error:
        url = join(store.url, TRASH + name)
        raise Doubt(f"cannot use the record {url}: {error}. Mend it, or remove it") from None


async def read_records(store: Store) -> tuple[list[Record], list[str]]:
    """The records in this store's own directory, and why any cannot be read. Raises Doubt."""
    files = (await store.inside(TRASH).level("")).files
    foreign = {entry.key for entry in store.owners.split(files)[1]}
    keys: dict[str, list[str]] = defaultdict(list)
    for key in files.keys:
        keys[key.partition(".")[0]].append(key)
    keys.pop("", None)  # files that are being written
    problems: list[str] = []

    async def read(name: str) -> Record | None:
        companions = [TRASH + key for key in keys[name] if key != name]
        try:
            try:
                runs = await read_record(store, name)
            except Denied:
                if name + PUBLIC not in keys[name]:
                    raise
                return Record(name, await read_record(store, name + PUBLIC), is_own=False)
        except Doubt as error:
            problems.append(str(error))
            return None
        return Record(name, runs, companions, is_own=keys[name][0] not in foreign)

    return list(filter(None, await each(read, sorted(keys), AT_ONCE))), problems
