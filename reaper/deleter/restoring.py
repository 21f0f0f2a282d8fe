"""Brings one run back from the trash.

Like `pin`, it writes a marker and only then looks for notices, so that it never works on a run at
the same time as a sweep. Then it checks that every object is still there.
"""

import json
import time
import uuid
from collections.abc import Callable
from contextlib import suppress

from reaper.deleter.erase import prune
from reaper.deleter.old_versions import match_versions
from reaper.errors import Denied, Doubt, NoRoom, RestoreError, StoreError
from reaper.kinds.wholes import METADATA_FILES
from reaper.markers.documents import MAX_MARKER_BYTES, parse_object
from reaper.markers.inventory import Inventory, is_content, read_inventory
from reaper.markers.notice import current_notices
from reaper.markers.pin import write_pin
from reaper.markers.trash import TrashedRun
from reaper.model.names import MANIFEST, RESTORED, RESTORING
from reaper.model.runs import Pin
from reaper.stores.base import Store
from reaper.stores.entries import Entries, Entry
from reaper.stores.parts import CanRename, CanUndelete, Version
from reaper.util.units import format_time, plural
from reaper.util.users import user_name

_LAST = tuple("/" + name for name in (*METADATA_FILES, MANIFEST))
TAKEN = "something else has taken its name. Move that away, then restore again"


async def restore_run(store: Store, run: TrashedRun) -> None:
    """`store` is the root's. If this returns, the run is whole. Raises RestoreError or Doubt."""
    if await is_back(store, run):  # an earlier restore may have been cut off at its very end
        await _require_no_notice(store, run)
    elif isinstance(store, CanRename):
        await _rename_back(store, run)
    elif isinstance(store, CanUndelete):
        await _undelete(store, run)
    else:
        raise RestoreError("this store has no trash")


async def is_back(store: Store, run: TrashedRun) -> bool:
    """Whether a restore from this record has brought all of the run back."""
    if isinstance(store, CanRename) and await store.inside(run.hidden()).exists():
        return False
    home = store.inside(run.path + "/")
    with suppress(ValueError):
        if (
            parse_object(await home.read(RESTORED, MAX_MARKER_BYTES) or b"").get("record")
            == run.record
        ):
            return not (await home.level(RESTORING)).files.keys
    return False


async def _require_no_notice(store: Store, run: TrashedRun) -> None:
    for notice in await current_notices(store):
        if any(named.path == run.path for named in notice.runs):
            raise RestoreError(
                "a sweep is at work on it. Try again shortly. If that sweep was cut off, "
                "try again after one that comes at least 15 minutes later"
            )


def _require_all(run: TrashedRun, found: int, cause: str) -> None:
    if found < run.files:
        total = plural(run.files, "object")
        raise RestoreError(f"it is no longer whole, with {found:,} of its {total} left. {cause}")


def _stamp(run: TrashedRun) -> bytes:
    """A write in the run, from which its age counts."""
    fields = {"record": run.record, "time": format_time(time.time()), "user": user_name()}
    return json.dumps({"format": 1, **fields}).encode() + b"\n"


class _Everything:
    """A sink that hands on all of a store."""

    def __init__(self, take: Callable[[str, Entries], None]) -> None:
        self._take, self.problems = take, list[str]()

    def add(self, entries: Entries) -> None:
        self._take("", entries)

    async def wants(self, folder: str) -> bool:
        return True

    def fail(self, prefix: str, problem: str) -> None:
        self.problems.append(problem)


async def _walk(store: Store, take: Callable[[str, Entries], None]) -> None:
    await store.walk([""], sink := _Everything(take))
    if sink.problems:
        raise Doubt(sink.problems[0])


async def _count_files(store: Store) -> int:
    inventory = Inventory(only_counts=True)
    if await store.exists():
        await _walk(store, inventory.add)
    return inventory.files[""]


async def _rename_back(store: CanRename, run: TrashedRun) -> None:
    # Seen from its parent, since its owner may have no right to list the root.
    above, slash, name = run.path.rpartition("/")
    parent, hidden = store.inside(above + slash), run.hidden().removeprefix(above + slash)
    files, folders = await parent.level(name)
    if name in files.keys or name + "/" in folders:
        raise RestoreError(TAKEN)
    cause = "Files were removed from the trash"
    _require_all(run, await _count_files(parent.inside(hidden)), cause)
    # A read-only directory or a full quota takes no marker. Then the rename's ctime dates it.
    with suppress(Denied, NoRoom):
        await parent.write(hidden + RESTORED, _stamp(run))
    try:
        await _require_no_notice(store, run)
        if run.files and not await _has_content(parent, hidden):
            raise RestoreError("it has just left the trash")
        if refused := await parent.rename({hidden: name + "/"}, lambda: None):
            raise RestoreError(f"{refused[hidden]}. Its owner or an administrator can restore it")
    except RestoreError:
        await parent.delete([hidden + RESTORED])
        if run.files and not await _has_content(parent, hidden):  # only the marker made it
            await prune(parent, [hidden], lambda: None)
        raise
    home = parent.inside(name + "/")
    # Another restore, which gave up, may have taken the marker away.
    if not await is_back(store, run) and await _count_files(home) >= max(run.files, 1):
        with suppress(Denied, NoRoom):
            await home.write(RESTORED, _stamp(run))
    await _require_no_notice(store, run)
    if not await home.exists() or await _count_files(home) < run.files:
        raise RestoreError("a sweep took it at the same moment. `reaper trash` shows if it is left")


async def _has_content(store: Store, folder: str) -> bool:
    files, folders = await store.level(folder)
    return bool(folders) or any(map(is_content, files.keys))


async def _undelete(store: CanUndelete, run: TrashedRun) -> None:
    folder = run.path + "/"
    if (objects := (await read_inventory(store, [run])).get(run.path)) is None:
        raise RestoreError("the list of its objects is gone from the trash")
    pins = (await store.level(folder + RESTORING)).files.keys  # of restores that were cut off
    copied = bool(pins) and store.revives_by_copy
    await _absent_objects(store, run, objects, copied=copied)
    # A pin, so that no sweep takes a run that is half back, however long it stays so.
    pin = Pin(folder + RESTORING + uuid.uuid4().hex[:12], None, "run `reaper restore` to finish")
    await write_pin(store, pin)
    spent = [pin.key]
    try:
        await _require_no_notice(store, run)
        absent = await _absent_objects(store, run, objects, copied=copied)
        found = await store.versions(folder)
        # If it is past saving and none of it is back, no earlier restore needs its pin either.
        spent += pins if len(absent) == len(objects) else []
        versions = _revivable(run, absent, found)
    except (RestoreError, Doubt):
        await store.delete_all(spent, lambda: None)
        raise
    try:
        await store.write(folder + RESTORED, _stamp(run))
        # Data first, so that no reader opens an array and finds fill values.
        await store.revive([v for v in versions if not v.entry.key.endswith(_LAST)], lambda: None)
        await store.revive([v for v in versions if v.entry.key.endswith(_LAST)], lambda: None)
        absent = await _absent_objects(store, run, objects, copied=store.revives_by_copy)
        _require_all(run, run.files - len(absent), "Some were removed during the restore")
        for key in [*pins, pin.key]:
            await store.remove(key)
    except Doubt as error:
        raise RestoreError(f"{error}. It is partly back; restore it again to finish") from None
    with suppress(StoreError):  # a sweep also finds out by itself
        await store.write(run.restored_key, _stamp(run))


async def _absent_objects(
    store: Store, run: TrashedRun, objects: list[Entry], *, copied: bool
) -> list[Entry]:
    """Those that are not back yet. Raises RestoreError if anything else is in the run's folder."""
    absent = {entry.key: entry for entry in objects}
    foreign: list[Entry] = []

    def take(folder: str, entries: Entries) -> None:
        for row in entries.rows():
            if is_content(row.key) and entries.kind == "object":
                own = absent.pop(f"{run.path}/{row.key}", None)
                if not own or own.size != row.size or not (copied or _is_same(own, row)):
                    foreign.append(row)

    await _walk(store.inside(run.path + "/"), take)
    if foreign:
        raise RestoreError(TAKEN)
    return list(absent.values())


def _is_same(one: Entry, other: Entry) -> bool:
    return one.tag == other.tag and abs(one.time - other.time) < 1


def _revivable(run: TrashedRun, absent: list[Entry], found: list[Version]) -> list[Version]:
    versions = list(match_versions(absent, found).values())
    cause = "A lifecycle rule, a sweep or a person has removed old versions"
    _require_all(run, run.files - len(absent) + len(versions), cause)
    for version in versions:
        if version.buried:
            raise RestoreError(
                f'a later run has used its name, and left a newer version of "{version.entry.key}".'
                " Copy the older versions out by hand"
            )
    return versions
