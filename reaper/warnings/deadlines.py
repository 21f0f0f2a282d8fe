"""What only a sweep knows of when runs go: the times that warnings gave, and what links keep.

Everyone may read the file, which names no run.
"""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress

from reaper.markers.documents import parse_object
from reaper.markers.published import authors, read_own, withdraw
from reaper.model.names import PUBLISHED
from reaper.model.runs import Run
from reaper.model.verdicts import REFERENCED, Deadline
from reaper.stores.base import Store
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
        for key, one in sorted(deadlines.items())
        if one != REFERENCED
    }
    referenced = sorted(deadlines.keys() - runs.keys())
    return json.dumps({"format": 1, "runs": runs, "referenced": referenced}).encode() + b"\n"


def parse_deadlines(data: bytes | None) -> dict[str, Deadline]:
    """By fingerprint. Empty for a damaged file, which the next sweep replaces."""
    with suppress(ValueError, TypeError, KeyError, AttributeError):
        document = parse_object(data or b"")
        rows = document["runs"].items()
        found = {key: Deadline(parse_time(row["until"]), bool(row["due"])) for key, row in rows}
        return found | dict.fromkeys(document.get("referenced", ()), REFERENCED)
    return {}


async def read_deadlines(root: Store, author: int | None = None) -> dict[str, Deadline]:
    """Those of every shard, by this author or else by anyone. Raises Doubt."""
    found: dict[str, Deadline] = {}
    for key, uid in (await authors(root)).items():
        if key.startswith(DEADLINES) and author in (None, uid):
            found |= parse_deadlines(await root.read(key, MAX_DEADLINES_BYTES))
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
