"""What only a sweep knows of when runs go: the times that warnings gave, and what links keep.

Everyone may read the file, which names no run.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress

from reaper.markers.documents import parse_object
from reaper.markers.published import Publication, authors, read_own, withdraw
from reaper.model.names import PUBLISHED, WARNED
from reaper.model.runs import Run
from reaper.model.verdicts import REFERENCED, Deadline
from reaper.stores.base import Store
from reaper.stores.entries import Entries, Entry
from reaper.util.units import format_time, parse_time

DEADLINES = PUBLISHED + "warned"  # starts the name of each shard's file
MAX_DEADLINES_BYTES = 256 * 2**20


def fingerprint(run: Run) -> str:
    """Stands for a run as it now is. Only someone who can list the run can work it out."""
    seed = f"{run.path}\n{run.newest:.6f}\n{run.data_objects}"
    return hashlib.sha256(seed.encode(errors="surrogateescape")).hexdigest()[:24]


def encode_deadlines(deadlines: Mapping[str, Deadline]) -> bytes:
    runs = {
        key: {"until": format_time(one.until, "microseconds"), "due": one.is_due}
        | ({"trash_seconds": one.trash_for} if one.trash_for else {})
        for key, one in sorted(deadlines.items())
        if one != REFERENCED
    }
    referenced = sorted(deadlines.keys() - runs.keys())
    return json.dumps({"format": 1, "runs": runs, "referenced": referenced}).encode() + b"\n"


def parse_deadlines(data: bytes | None) -> dict[str, Deadline]:
    """By fingerprint. Empty for a damaged file, which the next sweep replaces."""
    with suppress(ValueError, TypeError, KeyError, AttributeError):
        document = parse_object(data or b"")
        found = {
            key: Deadline(
                parse_time(row["until"]), bool(row["due"]), float(row.get("trash_seconds", 0))
            )
            for key, row in document["runs"].items()
        }
        return found | dict.fromkeys(document.get("referenced", ()), REFERENCED)
    return {}


async def read_deadlines(publication: Publication) -> dict[str, Deadline]:
    """Those of every shard, if they are by the author of the rules. Raises Doubt."""
    found = (await authors(publication.root)).items()
    keys = [k for k, author in found if k.startswith(DEADLINES) and author == publication.author]
    return await _read(publication.root, keys)


async def deadlines_for(store: Store, records: Collection[str]) -> dict[str, Deadline] | None:
    """Those that stand in for these records. None unless each record's author has written some
    since. Raises Doubt."""
    sent = _by_author((await store.level(WARNED + "sent-")).files)
    published, keys = _by_author((await store.level(DEADLINES)).files), list[str]()
    for author, files in sent.items():
        if times := [file.time for file in files if file.key.removeprefix(WARNED) in records]:
            if not any(file.time >= max(times) for file in published[author]):
                return None
            keys += (file.key for file in published[author])
    return await _read(store, keys)


def _by_author(files: Entries) -> dict[int | None, list[Entry]]:
    found: dict[int | None, list[Entry]] = defaultdict(list)
    for index, file in enumerate(files.rows()):
        found[files.uids[index] if files.uids else None].append(file)
    return found


async def _read(store: Store, keys: list[str]) -> dict[str, Deadline]:
    found: dict[str, Deadline] = {}
    for key in keys:
        found |= parse_deadlines(await store.read(key, MAX_DEADLINES_BYTES))
    return found


async def write_deadlines(
    store: Store, shard: str, deadlines: dict[str, Deadline] | None, *, are_all: bool
) -> None:
    """None removes the file. Unless they `are_all`, the earlier ones stay. Raises StoreError."""
    key = f"{DEADLINES}{shard and '-' + shard}.json"
    if deadlines is None:
        await withdraw(store, key)
        return
    old = await read_own(store, key, MAX_DEADLINES_BYTES)
    if (data := encode_deadlines(({} if are_all else parse_deadlines(old)) | deadlines)) != old:
        await store.write(key, data)
