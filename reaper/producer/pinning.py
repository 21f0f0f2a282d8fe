"""The writing of `reaper.pin`, and `reaper.unpin`."""

import math
import os
import time
from dataclasses import replace
from datetime import datetime, timedelta

from reaper.config.moments import parse_moment
from reaper.errors import ConfigError
from reaper.markers.pin import pin_key
from reaper.model.names import RESERVED
from reaper.model.runs import Pin
from reaper.producer import pins
from reaper.producer.identity import default_pin_name
from reaper.producer.location import Location, Options
from reaper.producer.renewer import warn
from reaper.util.units import format_time, parse_duration, plural
from reaper.util.urls import join


def checked_name(name: str | None) -> str:
    pin_key(own := default_pin_name() if name is None else name)
    return own


def write(
    location: Location, name: str, end: float | None, reason: str | None, latest: float | None
) -> Pin:
    """Returns the pin as it holds, which is not beyond `latest`."""
    if any(part.startswith(RESERVED) for part in location.url.split("/")):
        raise ConfigError(f"{location.url} is one of Reaper's own names. Give a run or a context")
    pinned = location.call(lambda store: pins.pin(store, name=name, until=end, reason=reason))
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
    own, location = checked_name(name), Location.of(run, storage_options)
    return location.call(lambda store: pins.unpin(store, name=own))


def end_of_pin(duration: str | timedelta | None, until: str | datetime | None) -> float | None:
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
