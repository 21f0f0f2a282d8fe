"""`reaper.pin`, which promises no more than a root's published `max_hold` allows."""

import os
from datetime import datetime, timedelta

from reaper.markers.published import find_policy
from reaper.model.runs import Pin
from reaper.producer import pinning
from reaper.producer.location import Location, Options
from reaper.stores.base import Store


def pin(
    run: str | os.PathLike[str],
    *,
    duration: str | timedelta | None = None,
    until: str | datetime | None = None,
    reason: str | None = None,
    name: str | None = None,
    storage_options: Options = None,
) -> Pin:
    """Keep a run, or every run of a context: for `duration`, until `until`, or else for ever.

    If this returns, the run is whole and stays whole. Otherwise it raises RunGone, or another
    ReaperError where the store cannot be used. The pin is named after its owner unless `name` is
    given, and an earlier one of that name is never shortened.

    Where the root has `max_hold`, a later end than that allows raises ConfigError, and a pin
    without an end gets the latest that it allows.
    """
    end, name = pinning.end_of_pin(duration, until), pinning.checked_name(name)
    location = Location.of(run, storage_options)

    async def limit(store: Store) -> float | None:
        if not (found := (await find_policy(store)).found):
            return None
        folder = store.prefix[len(found.root.prefix) :]
        is_administrators = (
            not folder if found.author is None else os.geteuid() in (0, found.author)
        )
        if is_administrators:
            return None
        from reaper.views.holds import latest_end  # most pins need no scanner

        return await latest_end(found, folder, end, storage_options)

    latest = location.call(limit)
    return pinning.write(location, name, end or latest, reason, latest)
