"""What keeps a run from the rules: pins, pauses, and whatever cannot be read or understood.

Under `max_hold`, each of these that an ordinary user wrote becomes a pin with an end.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

from reaper.errors import Doubt, Flaw
from reaper.markers.pin import read_pin
from reaper.model.names import RESTORING, is_pin
from reaper.model.runs import Pin, Run
from reaper.scanner.tally import is_hold
from reaper.stores.base import Store
from reaper.stores.entries import Entry
from reaper.stores.parts import IsFilesystem
from reaper.util.tasks import Once, each
from reaper.util.urls import join
from reaper.util.users import name_of_uid

AT_ONCE = 32
ANYONE = -1  # a bucket does not say who wrote an object


class Hold(NamedTuple):
    kind: Literal["pin", "pause", "doubt", "moved"]
    pin: Pin  # it names the file. That of a doubt has the cause as its reason
    user: int | None = None  # under `max_hold`: the uid of the ordinary user who wrote it
    is_at_top: bool = False  # it lies in or above the root


def doubt(why: str) -> Hold:
    """One that no user is to blame for, so that it has no end."""
    return Hold("doubt", Pin("", reason=why))


class Holds:
    """As of one listing. It reads each marker once, however many runs share it."""

    def __init__(self, store: Store, max_hold: float | None) -> None:
        self.store, self.max_hold = store, max_hold
        self._markers: dict[str, Once[Hold]] = {}
        self._users: dict[str, Once[int | None]] = {}

    async def of_markers(self, markers: Iterable[Entry]) -> list[Hold]:
        keys = [entry.key for entry in markers if _holding_parts(entry.key)]
        return await each(self.of_marker, keys, AT_ONCE) if keys else []

    async def of_marker(self, key: str, view: Store | None = None) -> Hold:
        """`view` is the root, or a directory above it, for a marker that lies directly there."""
        name = join(view.url, key) if view else key
        if name not in self._markers:
            self._markers[name] = Once(partial(self._read, key, view, name))
        return await self._markers[name].get()

    async def _read(self, key: str, view: Store | None, name: str) -> Hold:
        parts = _holding_parts(key)
        if not is_pin(parts[0].rpartition("/")[2]):
            return await self._signed(Hold("pause", Pin(name)), parts, view)
        try:
            hold = Hold("pin", await read_pin(view or self.store, key, name))
        except Flaw as error:
            hold = Hold("doubt", Pin(name, reason=str(error)))
        except Doubt as error:
            return doubt(str(error))
        return await self._signed(hold, parts, view)

    async def of_flaw(self, why: str, keys: Sequence[str], view: Store | None = None) -> Hold:
        """The doubt that these files or folders raise. They lie side by side."""
        name = join(view.url, keys[0]) if view else keys[0]
        return await self._signed(Hold("doubt", Pin(name, reason=why)), keys, view)

    async def of_move(self, origin: str, manifest: str) -> Hold:
        """A tracked run lies elsewhere than where it was written."""
        return await self._signed(Hold("moved", Pin(manifest, reason=origin)), [manifest], None)

    async def _signed(self, hold: Hold, keys: Sequence[str], view: Store | None) -> Hold:
        """It is a user's only if none of `keys` is an administrator's."""
        if self.max_hold is None:
            return hold
        try:
            users = [await self.user_of(key, view) for key in keys]
        except Doubt as error:
            return doubt(str(error))
        is_at_top = "/" not in keys[0].removesuffix("/")
        return hold if None in users else hold._replace(user=users[0], is_at_top=is_at_top)

    async def user_of(self, key: str, view: Store | None = None) -> int | None:
        """The ordinary user who wrote a file or folder; None for an administrator. Raises Doubt."""
        store, key = view or self.store, key.removesuffix("/")
        if not isinstance(store, IsFilesystem):
            return ANYONE if "/" in key else None
        if (path := store.prefix + key) not in self._users:
            self._users[path] = Once(partial(store.ordinary_owner, key))
        return await self._users[path].get()

    def end_for(self, newest: float, markers: Iterable[Entry]) -> float | None:
        """When nothing that a user wrote keeps a run any longer."""
        if self.max_hold is None:
            return None
        # These count as pins and not toward age, yet are writes that somebody may be waiting for.
        writes = (e.time for e in markers if RESTORING in e.key or _lies_in_a_hold(e.key))
        return max(newest, max(writes, default=0)) + self.max_hold


def put_on(run: Run, holds: Iterable[Hold]) -> None:
    """Call once the run has its `hold_ends`."""
    pins = list(run.pins)
    for kind, pin, user, is_at_top in holds:
        if user is None:
            run.paused |= kind == "pause"
            run.doubt = run.doubt or (pin.reason if kind == "doubt" else None)
            run.moved_from = pin.reason if kind == "moved" else run.moved_from
            pins += [pin] * (kind == "pin")
        elif not is_at_top or name_of_uid(user) == run.directory_owner:
            assert run.hold_ends is not None
            if pin.holds(run.hold_ends):
                pin = replace(pin, until=run.hold_ends, flaw=None, is_cut_short=True)
            why = {"pause": "it is a pause", "moved": f"it was written at {pin.reason}"}.get(kind)
            why = why or pin.reason
            pins.append(pin if kind == "pin" else replace(pin, reason=why, is_explicit=False))
    run.pins = () if run.doubt else tuple(dict.fromkeys(pins))


def _holding_parts(key: str) -> list[str]:
    """The pins and pauses that a key is or lies in, the outermost first."""
    names = key.split("/")
    return ["/".join(names[:n]) for n, name in enumerate(names, 1) if is_hold(name)]


def _lies_in_a_hold(key: str) -> bool:
    return any(part != key.removesuffix("/") for part in _holding_parts(key))
