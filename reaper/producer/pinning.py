"""`reaper.pin` and `reaper.unpin`."""

import math
import os
import time
from dataclasses import replace
from datetime import datetime, timedelta

from reaper.config.moments import parse_moment
from reaper.errors import ConfigError
from reaper.markers.pin import pin_key
from reaper.markers.published import find_policy
from reaper.model.names import RESERVED, has_name_like
from reaper.model.runs import Pin
from reaper.producer import pins
from reaper.producer.identity import default_pin_name
from reaper.producer.location import Location, Options
from reaper.producer.renewer import warn
from reaper.stores.base import Store
from reaper.util.units import format_duration, format_time, parse_duration, plural
from reaper.util.urls import canonical, join


def _checked_name(name: str | None) -> str:
    pin_key(own := default_pin_name() if name is None else name)
    return own


def pin(
    run: str | os.PathLike[str],
    *,
    duration: str | timedelta | None = None,
    until: str | datetime | None = None,
    reason: str | None = None,
    name: str | None = None,
    storage_options: Options = None,
) -> Pin:
    """Keep a run, a loose file or all in a context: for `duration`, until `until`, or for ever.

    If this returns, the run is whole and stays whole. Otherwise it raises RunGone, or another
    ReaperError where the store cannot be used. The pin is named after its owner unless `name` is
    given, and an earlier one of that name is never shortened.

    Where the root has `max_hold`, a later end than that allows raises ConfigError, and a pin
    without an end gets the latest that it allows.
    """
    end, name = _end_of_pin(duration, until), _checked_name(name)
    location, file = place_of_pin(run, storage_options)
    if (max_hold := location.call(_published_max_hold)) is None:
        return _write(location, file, name, end, reason, None)
    latest = math.ceil(time.time() + max_hold)
    rule = f"here a pin lasts at most {format_duration(max_hold)}"
    if end is None:
        warn(f"this pin cannot last for ever: {rule}")
    elif end > latest:
        raise ConfigError(
            f"a pin can keep {location.url} until {format_time(latest)} at the latest: {rule}. "
            "Give that time, or none, or copy the run elsewhere"
        )
    return _write(location, file, name, end or latest, reason, latest)


def place_of_pin(run: str | os.PathLike[str], options: Options) -> tuple[Location, str | None]:
    """The directory in which a run's pin lies, and the run's name if that is one file."""
    if isinstance(run, str | os.PathLike) and os.path.isfile(
        path := canonical(os.path.expanduser(run))
    ):
        return Location.of(os.path.dirname(path)), os.path.basename(path)
    return Location.of(run, options), None


async def _published_max_hold(store: Store) -> float | None:
    """None where nothing limits this user's pins."""
    if not (found := (await find_policy(store)).found):
        return None
    is_in_root = store.prefix == found.root.prefix
    if is_in_root if found.author is None else not found.is_for_caller:
        return None
    from reaper.config.published import parse_policy  # it is slow to import

    try:
        max_hold = parse_policy(found.text, found.root.url).max_hold
    except ConfigError as error:
        warn(f"max_hold may end this pin early: {error}")
        return None
    if is_in_root and max_hold is not None:
        raise ConfigError(f"only its administrator can pin {store.url}. Name a run in it")
    return max_hold


def _write(
    location: Location,
    file: str | None,
    name: str,
    end: float | None,
    reason: str | None,
    latest: float | None,
) -> Pin:
    """Returns the pin as it counts, which is not beyond `latest`."""
    if has_name_like(RESERVED, location.url):
        raise ConfigError(f"{location.url} is one of Reaper's own names. Give a run or a context")
    pinned = location.call(
        lambda store: pins.pin(store, name=name, until=end, reason=reason, file=file)
    )
    until = min(filter(None, (pinned.pin.until, latest)), default=None)
    if until != end:
        warn(
            f'the pin "{name}" already holds for longer, and still does. To shorten it, unpin first'
        )
    if doomed := pinned.caveats.doomed:
        warn(f"too late for {plural(len(doomed), 'run')} that a sweep has named, as {doomed[0]}")
    if unseen := pinned.caveats.unseen:
        warn(f"may not look into {unseen[0]}: a sweep of that root, if under way, goes unnoticed")
    return replace(pinned.pin, key=join(location.url, pinned.pin.key), until=until)


def unpin(
    run: str | os.PathLike[str], *, name: str | None = None, storage_options: Options = None
) -> bool:
    """Remove the caller's pin, or the one called `name`, and no other. False if there was none."""
    own, (location, file) = _checked_name(name), place_of_pin(run, storage_options)
    return location.call(lambda store: pins.unpin(store, name=own, file=file))


def _end_of_pin(duration: str | timedelta | None, until: str | datetime | None) -> float | None:
    if duration is not None and until is not None:
        raise ConfigError("a pin has one end. Give either a duration or a time")
    now = time.time()
    try:
        if isinstance(duration, timedelta):
            end = now + duration.total_seconds()
        elif duration is not None:
            end = now + parse_duration(duration)
        elif until is not None:
            end = parse_moment(str(until), now, ahead=True, whole_day=True)
        else:
            return None
    except ValueError as error:
        raise ConfigError(str(error)) from None
    if end <= now:
        raise ConfigError(f"a pin until {format_time(end)} would keep nothing. Give a later end")
    return math.ceil(end)
