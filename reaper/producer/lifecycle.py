"""A run's manifest and heartbeat, over a store that is opened at the run."""

import time
from collections.abc import Mapping
from typing import Literal

from reaper.errors import ConfigError, Doubt
from reaper.markers.documents import MAX_MARKER_BYTES
from reaper.markers.heartbeat import Freshness, beat
from reaper.markers.manifest import Document, encode_manifest, read_document
from reaper.markers.manifest_origin import Origins
from reaper.model.names import HEARTBEAT, MANIFEST
from reaper.model.runs import HEARTBEAT_SECONDS, label_text
from reaper.producer.checks import (
    RunGone,
    check_notices,
    confirm_whole,
    has_data,
    require_rights,
    require_run,
)
from reaper.producer.identity import this_process
from reaper.stores.base import Store
from reaper.util.units import format_time

Ending = Literal["succeeded", "failed"]

SHORTEST_INTERVAL = 1  # seconds; buckets give times no finer
LONGEST_INTERVAL = 86400
ROOM = 4096  # bytes of a manifest, for its place and its end


async def start(
    store: Store,
    *,
    labels: Mapping[str, object] | None = None,
    heartbeat_seconds: float = HEARTBEAT_SECONDS,
    unique: bool = False,
) -> Document:
    """Begin a new run. `unique` says that its name was never used, so no notice can name it."""
    manifest = _running({}, labels, heartbeat_seconds)
    if not unique:
        await check_notices(store)  # so that a refusal leaves no heartbeat behind
        if await has_data(store):
            raise ConfigError(
                f"{store.url} already exists. Resume it, or choose another compute id"
            )
    # First, since a running manifest without its heartbeat reads as abandoned.
    await beat(store)
    if not unique:
        await check_notices(store)
    manifest |= await _written_to(store)
    await store.write(MANIFEST, encode_manifest(manifest))
    return manifest


async def reopen(
    store: Store,
    *,
    labels: Mapping[str, object] | None = None,
    heartbeat_seconds: float = HEARTBEAT_SECONDS,
) -> Document:
    """If this returns, the run is whole, and stays so while `beat` is called in time.

    Raises RunGone or Doubt, and then has written no manifest.
    """
    await require_run(store)
    await require_rights(store)
    earlier = await read_document(store) or {}
    manifest = _running(earlier, labels, heartbeat_seconds)
    # Until the new manifest is written, sweeps judge the heartbeat by the old one's interval.
    interval = min(heartbeat_seconds, float(earlier.get("heartbeat_seconds") or HEARTBEAT_SECONDS))
    heartbeat = Freshness(max(interval, SHORTEST_INTERVAL))

    def guard() -> None:
        if heartbeat.has_lapsed():
            raise Doubt(f"reopening {store.url} took longer than a heartbeat lasts. Try again")

    await beat(store)
    await confirm_whole(store, HEARTBEAT)
    manifest |= await _written_to(store)
    await store.write(MANIFEST, encode_manifest(manifest), guard)
    guard()
    return manifest


async def finish(store: Store, state: Ending, manifest: Document | None = None) -> None:
    """Record how the run ended, and remove its heartbeat.

    Give the `manifest` from `start` or `reopen` only if the heartbeat never lapsed. Without it
    the run is checked first, so that the remains of a deleted one are never called succeeded.
    """
    if manifest is None:
        await beat(store)
        await confirm_whole(store, HEARTBEAT)
        if (manifest := await read_document(store)) is None:
            raise RunGone(f"{store.url} was deleted while its heartbeat had lapsed")
    ended = manifest | {"state": state, "finished_at": _now()}
    await store.write(MANIFEST, encode_manifest(ended))
    await store.remove(HEARTBEAT)


def check_settings(labels: Mapping[str, object] | None, heartbeat_seconds: float) -> None:
    """Raises ConfigError for what `start` would refuse."""
    _running({}, labels, heartbeat_seconds)


async def _written_to(store: Store) -> Document:
    url, inodes = await Origins().of(store.url)
    return {"written_to": {"url": url} | ({"inodes": list(inodes)} if inodes else {})}


def _now() -> str:
    """So fine that `keep_last` can rank runs that end in the same second."""
    return format_time(time.time(), "microseconds")


def _running(earlier: Document, labels: Mapping[str, object] | None, interval: float) -> Document:
    if not (
        isinstance(interval, int | float) and SHORTEST_INTERVAL <= interval <= LONGEST_INTERVAL
    ):
        raise ConfigError(
            f"{interval!r} seconds is no heartbeat interval. Choose one from a second to a day"
        )
    if not isinstance(labels, Mapping | None):
        raise ConfigError('labels are not a mapping. Write them as {"team": "ocean"}')
    given = {str(name): label_text(value) for name, value in (labels or {}).items()}
    manifest = {
        **earlier,
        **this_process(),
        "format": 1,
        "state": "running",
        "started_at": earlier.get("started_at") or _now(),
        "finished_at": None,
        "heartbeat_seconds": interval,
        "labels": (earlier.get("labels") or {}) | given,
    }
    if len(encode_manifest(manifest)) > MAX_MARKER_BYTES - ROOM:
        raise ConfigError("the labels do not fit a manifest. Keep them under 60 KB in all")
    return {key: value for key, value in manifest.items() if value is not None}
