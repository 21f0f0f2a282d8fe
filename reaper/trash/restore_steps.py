"""The steps that a restore takes on every store. `renames/` and `versions/` put them together.

Like `pin`, a restore writes a marker and only then looks for notices, so that it never works on a
run at the same time as a sweep. Then it checks that every object is still there.
"""

import json
import time
from contextlib import suppress

from reaper.errors import RestoreError
from reaper.markers.documents import MAX_MARKER_BYTES, parse_object
from reaper.markers.notice import current_notices
from reaper.model.names import RESTORED, RESTORING, is_claim, may_hold_marker
from reaper.stores.base import Store
from reaper.trash.records import TrashedRun
from reaper.util.units import format_time, plural
from reaper.util.users import user_name

TAKEN = (
    "something else has taken its name. Move that away, then restore again; or give the run "
    "another name with --to"
)
TO_TAKEN = "something is already at the place that --to names. Give a new name"


def is_content(key: str) -> bool:
    """Whether a restore must bring this back. Pins and heartbeats are spent by then."""
    name = key.rpartition("/")[2]
    return not may_hold_marker(name) or not (is_claim(name) or name == RESTORED)


async def require_no_notice(root: Store, run: TrashedRun, home: Store | None = None) -> None:
    """Neither for the run, nor for one in which its new `home` would lie."""
    places = (root.prefix + run.folder, (home or root).prefix)
    # Without a record, any directory above may be the root.
    for view in [root] if run.record else [root, *root.above()]:
        for notice in await current_notices(view):
            folders = tuple(f"{view.prefix}{named.path}/" for named in notice.runs)
            if any(place.startswith(folders) for place in places):
                raise RestoreError(
                    "a sweep is at work on it. Try again shortly. If that sweep was cut off, "
                    "try again after one that comes at least 15 minutes later"
                )


def require_all(run: TrashedRun, found: int, cause: str) -> None:
    if found < run.files:
        total = plural(run.files, "object")
        raise RestoreError(f"it is no longer whole, with {found:,} of its {total} left. {cause}")


def stamp(run: TrashedRun) -> bytes:
    """A write in the run, from which its age counts."""
    fields = {"record": run.record, "time": format_time(time.time()), "user": user_name()}
    return json.dumps({"format": 1, **fields}).encode() + b"\n"


async def is_stamped(home: Store, run: TrashedRun) -> bool:
    """Whether a restore from the run's record has ended in `home`."""
    with suppress(ValueError):
        stamped = parse_object(await home.read(RESTORED, MAX_MARKER_BYTES) or b"")
        return stamped.get("record") == run.record and not await restoring_pins(home)
    return False


async def restoring_pins(home: Store) -> list[str]:
    """Of restores that are under way, or were cut off."""
    return (await home.level(RESTORING)).files.keys
