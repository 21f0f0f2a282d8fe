"""Pins, over a store that is opened at the run or context."""

import json
import re
from dataclasses import dataclass

from reaper.errors import ConfigError
from reaper.producer.checks import Caveats, confirm_whole, require_run
from reaper.runs import MAX_MARKER_BYTES, PIN, Pin, is_pin
from reaper.stores.base import Store
from reaper.units import format_time

MAX_REASON = 2000  # characters; a pin too large to read would hold for ever


@dataclass(frozen=True)
class Pinned:
    pin: Pin  # as written, which may be for longer than was asked
    caveats: Caveats


def pin_key(name: str) -> str:
    if not re.fullmatch(r"[\w.@+-]{1,100}", name, re.ASCII):
        raise ConfigError(
            f'"{name:.120}" cannot name a pin. Use 1 to 100 letters, digits and . _ - + @'
        )
    return f"{PIN}.{name}"


async def pin(
    store: Store, *, name: str, until: float | None = None, reason: str | None = None
) -> Pinned:
    """If this returns, the run is whole and stays so until `until`, or for ever.

    An earlier pin of this name is never shortened. Raises RunGone or Doubt, and then leaves the
    marker: another call under the same name may have succeeded and rely on it.
    """
    key = pin_key(name)
    if reason and len(reason) > MAX_REASON:
        raise ConfigError(f"the reason is too long. Keep it within {MAX_REASON:,} characters")
    await require_run(store)
    earlier = await _read(store, key)
    if earlier and earlier.holds(store.now()):
        until = None if until is None or earlier.until is None else max(until, earlier.until)
        reason = reason or (earlier.reason and earlier.reason[:MAX_REASON])
    await write_pin(store, written := Pin(key, until, reason))
    return Pinned(written, await confirm_whole(store, key))


async def write_pin(store: Store, pin: Pin) -> None:
    """The marker alone, which promises nothing about a deletion that is under way."""
    until = None if pin.until is None else format_time(pin.until, "auto")
    fields = {"format": 1, "until": until, "reason": pin.reason}
    document = {key: value for key, value in fields.items() if value}
    await store.write(pin.key, json.dumps(document).encode() + b"\n")


async def unpin(store: Store, *, name: str) -> bool:
    """Remove the pin of this name and no other. False if there was none."""
    key = pin_key(name)
    if found := key in (await store.level(key)).files.keys:
        await store.remove(key)
    return found


async def pins_in(store: Store) -> list[Pin]:
    """The pins that lie directly in the store's directory, lapsed or not."""
    files, folders = await store.level(PIN)
    read = [await _read(store, key) for key in files.keys if is_pin(key)]
    return [*filter(None, read), *(Pin(folder) for folder in folders if is_pin(folder[:-1]))]


async def _read(store: Store, key: str) -> Pin | None:
    if (data := await store.read(key, MAX_MARKER_BYTES)) is None:
        return None
    return Pin.parse(key, data if len(data) <= MAX_MARKER_BYTES else b"")
