"""The manifest, in which a producer says whose run it is and how it ended."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from reaper.errors import Doubt, Flaw
from reaper.markers.documents import MAX_MARKER_BYTES, OtherFormat, check_spelling, parse_object
from reaper.model.names import MANIFEST
from reaper.model.runs import Manifest, Origin, label_text
from reaper.stores.base import Store
from reaper.util.units import parse_time
from reaper.util.urls import join

Document = dict[str, Any]  # a manifest as it is stored, with any keys that others added
_KEYS = ("state", "owner", "labels", "heartbeat_seconds", "slurm_job_id", "written_to")


def parse_manifest(data: bytes) -> Manifest:
    """Raises ValueError for anything that leaves the run's state in doubt."""
    document = parse_object(data)
    check_spelling(document, _KEYS)
    state: Any = str(document.get("state") or "").strip().lower()
    if state not in ("running", "succeeded", "failed"):
        given = f'"{state:.40}"' if state else "missing"
        raise ValueError(f'its "state" is {given}, and must be running, succeeded or failed')
    labels = document.get("labels") or {}
    if not isinstance(labels, dict):
        raise ValueError('its "labels" is not an object')
    return Manifest(
        state=state,
        heartbeat_seconds=_seconds(document.get("heartbeat_seconds")),
        owner=_word(document, "owner"),
        host=_word(document, "host"),
        slurm_job_id=_word(document, "slurm_job_id"),
        labels={name: label_text(value) for name, value in labels.items()},
        produced=_time(document.get("finished_at")) or _time(document.get("started_at")),
        origin=_origin(document.get("written_to")),
    )


def _time(value: object) -> float | None:
    """One that is unclear is none, since the data's times can stand in for it."""
    with suppress(ValueError):
        return parse_time(value) if value else None
    return None


def _origin(value: object) -> Origin | None:
    if value is None:
        return None
    fields = value if isinstance(value, dict) else {}
    url, inodes = fields.get("url"), fields.get("inodes") or []
    if url and type(url) is str and type(inodes) is list and all(type(n) is int for n in inodes):
        return Origin(url.rstrip("/"), tuple(inodes))
    raise ValueError('its "written_to" is not like {"url": "/scratch/run", "inodes": [12, 2]}')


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


def remedy_for(error: ValueError) -> str:
    """What to do about a manifest that cannot be used."""
    return "Upgrade Reaper to read it" if isinstance(error, OtherFormat) else "Mend or remove it"


def encode_manifest(manifest: Document) -> bytes:
    return json.dumps(manifest).encode() + b"\n"


async def read_document(store: Store) -> Document | None:
    """The manifest in the store's own directory, with all of its keys. Raises Doubt."""
    if (data := await store.read(MANIFEST, MAX_MARKER_BYTES)) is None:
        return None
    try:
        parse_manifest(data)
    except ValueError as error:
        url = join(store.url, MANIFEST)
        raise Doubt(f"cannot use {url}: {error}. {remedy_for(error)}") from None
    return parse_object(data)


def load_manifest(data: bytes) -> Manifest:
    """A manifest as a sweep reads it. Raises Flaw."""
    try:
        if len(data) > MAX_MARKER_BYTES:
            raise ValueError(f"it is larger than {MAX_MARKER_BYTES // 1024} KiB")
        return parse_manifest(data)
    except ValueError as error:
        raise Flaw(f"cannot use {MANIFEST}: {error}. {remedy_for(error)}") from None
