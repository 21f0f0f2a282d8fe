"""A pin, which keeps a run or a context from every sweep, for a time or for ever."""

import hashlib
import json
import os
import re
from dataclasses import replace

from reaper.errors import ConfigError
from reaper.markers.documents import MAX_MARKER_BYTES, check_spelling, parse_object
from reaper.model.names import MARKER_PREFIX, PIN, is_pin
from reaper.model.runs import Pin, label_text
from reaper.stores.base import Store
from reaper.util.units import format_time, parse_time

# In a pin that is not JSON: "until" as a key or before a date, and not as a word of a note.
_NAMES_AN_END = re.compile(rb"until(?:[^\w\s]*\s*[:=](?!\s*null)|\s+\d)", re.IGNORECASE)


def parse_pin(key: str, data: bytes) -> Pin:
    """Never fails: a pin that is not understood holds for ever."""
    try:
        document = parse_object(data)
    except ValueError as error:
        return Pin(key, flaw=str(error) if _NAMES_AN_END.search(data) else None)
    reason = label_text(document["reason"]) if document.get("reason") else None
    file = document["file"] if isinstance(document.get("file"), str) else None
    try:
        check_spelling(document, ["until"])
        until = document.get("until")
        return Pin(key, None if until is None else parse_time(until), reason, file=file)
    except ValueError as error:
        return Pin(key, None, reason, str(error), file=file)


def pin_key(name: str, file: str | None = None) -> str:
    if not re.fullmatch(r"[\w.@+-]{1,100}", name, re.ASCII):
        raise ConfigError(
            f'"{name:.120}" cannot name a pin. Use 1 to 100 letters, digits and . _ - + @'
        )
    suffix = "" if file is None else "+" + hashlib.sha256(os.fsencode(file)).hexdigest()[:16]
    return f"{PIN}.{name}{suffix}"


async def find_pin(store: Store, key: str) -> Pin | None:
    """None if there is no such file."""
    if (data := await store.read(key, MAX_MARKER_BYTES)) is None:
        return None
    return parse_pin(key, data if len(data) <= MAX_MARKER_BYTES else b"")


async def read_pin(store: Store, key: str, name: str = "") -> Pin:
    """A pin that a listing has shown, called `name` if that is given.

    Only a pin that is read and has lapsed does not hold: a folder or a huge file does.
    """
    found = await find_pin(store, key) if is_pin(key.rpartition("/")[2]) else None
    return replace(found or Pin(key), key=name or key)


async def pins_in(store: Store) -> list[Pin]:
    """The pins that lie directly in the store's directory, lapsed or not."""
    files, folders = await store.level(MARKER_PREFIX)
    read = [await find_pin(store, key) for key in files.keys if is_pin(key)]
    return [*filter(None, read), *(Pin(folder) for folder in folders if is_pin(folder[:-1]))]


async def write_pin(store: Store, pin: Pin) -> None:
    """The marker alone, which promises nothing about a deletion that is under way."""
    until = None if pin.until is None else format_time(pin.until, "auto")
    fields = {"format": 1, "until": until, "reason": pin.reason, "file": pin.file}
    document = {key: value for key, value in fields.items() if value}
    await store.write(pin.key, json.dumps(document).encode() + b"\n")
