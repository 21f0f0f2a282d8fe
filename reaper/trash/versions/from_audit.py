"""Works out from the audit log which old versions make up a run that went without `trash_for`."""

from collections.abc import Iterable, Mapping
from typing import Any

from reaper.audit.findings import Record
from reaper.audit.log import new_sweep_id
from reaper.audit.search import Query, search
from reaper.errors import RestoreError
from reaper.stores.base import Store
from reaper.stores.entries import Entries
from reaper.stores.parts import CanUndelete, Version
from reaper.trash.records import TrashedRun, digest
from reaper.trash.restore_steps import is_content
from reaper.trash.versions.inventory import NewInventory
from reaper.util.units import parse_time, plural
from reaper.util.urls import join

CLOCK_SLACK = 900  # seconds between the sweeper's clock and the bucket's; S3 allows no more
_GONE = ("deleted", "trashed")  # the second, if the record of the trash is lost


async def record_from_audit(
    home: CanUndelete, log: str, options: Mapping[str, Any]
) -> tuple[Store, TrashedRun] | None:
    """Write a record that no sweep empties, so that a restore that is cut off can go on.

    `home` is at the run. Returns its root too, or None if the log has no deletion of the run.
    """
    history = await search(log, options, Query(url=home.url, intents=True))
    records = [
        record
        for record in history.records
        if join(record["root"], record["path"]) == home.url and not record.get("dry_run")
    ]
    ends = [n for n, record in enumerate(records) if record.get("outcome") in _GONE]
    if not ends:
        return None
    end = records[ends[-1]]
    if end.get("reason") == "emptied":
        raise RestoreError(f"it was emptied from the trash at {end['time']}, and is gone for good")
    attempts = _attempts(records[: ends[-1]]) or [end]
    root = next((view for view in home.above() if view.url == end["root"]), None)
    try:
        # A sweep that met the run half deleted counted only what was left.
        start = max(attempts, key=lambda record: int(record["objects"]))
        times = [parse_time(t) for t in (attempts[0]["time"], end["time"], start["newest"])]
        objects, size = int(start["objects"]), int(start["bytes"])
    except (ValueError, LookupError, TypeError):
        root = None
    if root is None or start.get("reason") == "unfinished":
        raise RestoreError(f"the audit log {log} does not say all that its deletion took")
    folder = end["path"] + "/"
    taken = _taken(await root.versions(folder), times[0], times[1], objects, size)
    inventory = NewInventory()
    inventory.add(folder, Entries.of([version.entry for version in taken]))
    run = TrashedRun(
        name := new_sweep_id() + "-audit",
        digest(name, end["path"]),
        end["path"],
        newest=times[2],
        files=sum(is_content(version.entry.key) for version in taken),
        objects=objects,
        bytes=size,
        owner=start["owner"] if isinstance(start.get("owner"), str) else None,
        trashed_at=root.clock.time(),
        until=None,
    )
    await inventory.write(root, [run], lambda: None)
    return root, run


def _attempts(records: list[Record]) -> list[Record]:
    """The intents that may have begun the run's last deletion, oldest first."""
    kept = {record.get("sweep_id") for record in records if record.get("outcome") == "kept"}
    found: list[Record] = []
    for record in reversed(records):
        if found and record.get("outcome") in (*_GONE, "restored"):
            break
        is_first_step = record.get("reason") not in ("unfinished", "restore")
        if record["event"] == "intent" and is_first_step and record.get("sweep_id") not in kept:
            found.append(record)
    return found[::-1]


def _taken(
    versions: Iterable[Version], began: float, ended: float, objects: int, size: int
) -> list[Version]:
    """The last `objects` to be removed, if they add up. The owner removed any others earlier."""
    latest: dict[str, Version] = {}
    for version in sorted(versions, key=lambda version: version.removed or 0):
        if version.id and not version.buried and (version.removed or 0) <= ended + CLOCK_SLACK:
            latest[version.entry.key] = version
    in_time = [v for v in latest.values() if (v.removed or 0) >= began - CLOCK_SLACK]
    in_time.sort(key=lambda version: -(version.removed or 0))
    taken, others = in_time[:objects], in_time[objects:]
    if len(taken) < objects or sum(version.entry.size for version in taken) != size:
        raise RestoreError(
            f"the bucket no longer has the {plural(objects, 'object')} that its deletion took. "
            "It keeps no versions, or purge_versions or a lifecycle rule has removed them"
        )
    if taken and others and others[0].removed == taken[-1].removed:
        raise RestoreError(
            "other objects in it were removed at the same moment, and cannot be told from its own. "
            "Restore its versions by hand"
        )
    return taken
