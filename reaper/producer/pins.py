"""Pins, over a store that is opened at the run or context."""

from dataclasses import dataclass

from reaper.errors import ConfigError
from reaper.markers.pin import find_pin, pin_key, write_pin
from reaper.model.runs import Pin
from reaper.producer.checks import (
    Caveats,
    confirm_file,
    confirm_whole,
    require_loose,
    require_rights,
    require_run,
)
from reaper.stores.base import Store

MAX_REASON = 2000  # characters; a pin too large to read would hold for ever


@dataclass(frozen=True)
class Pinned:
    pin: Pin  # as written, which may be for longer than was asked
    caveats: Caveats


async def pin(
    store: Store,
    *,
    name: str,
    until: float | None = None,
    reason: str | None = None,
    file: str | None = None,
) -> Pinned:
    """If this returns, the run is whole and stays so until `until`, or for ever.

    With `file`, the run is that file in the store's directory. An earlier pin of this name is never
    shortened. Raises RunGone or Doubt, and then leaves the marker if it got as far as writing it:
    another call under the same name may rely on it.
    """
    key = pin_key(name, file)
    if reason and len(reason) > MAX_REASON:
        raise ConfigError(f"the reason is too long. Keep it within {MAX_REASON:,} characters")
    await (require_run(store) if file is None else require_loose(store, file))
    await require_rights(store)
    earlier = await find_pin(store, key)
    if earlier and earlier.is_active(store.clock.now()):
        until = None if until is None or earlier.until is None else max(until, earlier.until)
        reason = reason or (earlier.reason and earlier.reason[:MAX_REASON])
    await write_pin(store, written := Pin(key, until, reason, file=file))
    return Pinned(
        written, await (confirm_whole(store, key) if file is None else confirm_file(store, file))
    )


async def unpin(store: Store, *, name: str, file: str | None = None) -> bool:
    """Remove the pin of this name and no other. False if there was none."""
    key = pin_key(name, file)
    if found := key in (await store.level(key)).files.keys:
        await store.remove(key)
    return found
