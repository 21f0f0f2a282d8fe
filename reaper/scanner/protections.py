"""What keeps a run from the rules: pins, pauses, and whatever cannot be read or understood."""

from collections.abc import Iterable, Sequence
from functools import partial

from reaper.errors import Doubt, Flaw
from reaper.markers.pin import read_pin
from reaper.model.names import is_pin, is_pin_or_pause
from reaper.model.runs import Pin, Protection, Run
from reaper.scanner.max_hold import MaxHold
from reaper.stores.base import Store
from reaper.stores.entries import Entry
from reaper.util.tasks import Once, each
from reaper.util.urls import join

AT_ONCE = 32


def doubt(why: str) -> Protection:
    """One that no user is to blame for, so that it has no end."""
    return Protection("doubt", Pin("", reason=why))


class Protections:
    """As of one listing. It reads each marker once, however many runs share it."""

    def __init__(self, store: Store, max_hold: float | None) -> None:
        self.store = store
        self.max_hold = None if max_hold is None else MaxHold(max_hold)
        self._markers: dict[str, Once[Protection]] = {}

    async def of_markers(self, markers: Iterable[Entry]) -> list[Protection]:
        entries = [entry for entry in markers if _pins_and_pauses(entry.key)]
        return await each(self.of_marker, entries, AT_ONCE) if entries else []

    async def of_marker(self, marker: Entry, view: Store | None = None) -> Protection:
        """`view` is the root, or a directory above it, for a marker that lies directly there."""
        name = join(view.url, marker.key) if view else marker.key
        if name not in self._markers:
            self._markers[name] = Once(partial(self._read, marker.key, view, name))
        found = await self._markers[name].get()
        return found if marker.key.endswith("/") else found._replace(written=marker.time)

    async def _read(self, key: str, view: Store | None, name: str) -> Protection:
        parts = _pins_and_pauses(key)
        if not is_pin(parts[0].rpartition("/")[2]):
            return await self.signed(Protection("pause", Pin(name)), parts, view)
        try:
            found = Protection("pin", await read_pin(view or self.store, key, name))
        except Flaw as error:
            found = Protection("doubt", Pin(name, reason=str(error)))
        except Doubt as error:
            return doubt(str(error))
        return await self.signed(found, parts, view)

    async def of_flaw(
        self, why: str, key: str, view: Store | None = None, written: float = 0
    ) -> Protection:
        """The doubt that a file or folder raises."""
        pin = Pin(join(view.url, key) if view else key, reason=why)
        return await self.signed(Protection("doubt", pin, written), [key], view)

    async def signed(
        self, found: Protection, keys: Sequence[str], view: Store | None = None
    ) -> Protection:
        """Under `max_hold`, it is a user's if none of `keys` is an administrator's."""
        if not self.max_hold:
            return found
        try:
            users = [await self.max_hold.user_of(view or self.store, key) for key in keys]
        except Doubt as error:
            return doubt(str(error))
        is_at_top = "/" not in keys[0].removesuffix("/")
        return found if None in users else found._replace(user=users[0], is_at_top=is_at_top)

    def put_on(self, run: Run, protections: Iterable[Protection]) -> None:
        pins = list(run.pins)
        for found in protections:
            if not found.pin.covers(run.path):
                continue
            if self.max_hold and found.user is not None:
                pins += filter(None, [self.max_hold.as_pin(found, run)])
            elif found.kind == "pin":
                pins.append(found.pin)
            elif found.kind == "pause":
                run.paused = True
            elif found.kind == "moved":
                run.moved_from = found.pin.reason
            else:
                run.doubt = run.doubt or found.pin.reason
        run.pins = () if run.doubt else tuple(dict.fromkeys(pins))


def _pins_and_pauses(key: str) -> list[str]:
    """Those that a key is or lies in, the outermost first."""
    names = key.split("/")
    return ["/".join(names[:n]) for n, name in enumerate(names, 1) if is_pin_or_pause(name)]
