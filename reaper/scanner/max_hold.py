"""`max_hold`: whatever an ordinary user writes to keep a run becomes a pin with an end.

To *hold* a run is to keep it in this way.
"""

from dataclasses import replace
from functools import partial

from reaper.model.runs import Pin, Protection, Run
from reaper.stores.base import Store
from reaper.stores.parts import IsFilesystem
from reaper.util.tasks import Once
from reaper.util.users import name_of_uid

ANYONE = -1  # a bucket does not say who wrote an object


class MaxHold:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._users: dict[str, Once[int | None]] = {}

    async def user_of(self, store: Store, key: str) -> int | None:
        """The ordinary user who wrote a file or folder; None for an administrator. Raises Doubt."""
        key = key.removesuffix("/")
        if not isinstance(store, IsFilesystem):
            return ANYONE if "/" in key else None
        if (path := store.prefix + key) not in self._users:
            self._users[path] = Once(partial(store.ordinary_owner, key))
        return await self._users[path].get()

    def as_pin(self, users: Protection, run: Run) -> Pin | None:
        """What a user's protection comes to for one run."""
        assert users.user is not None
        if users.is_at_top and name_of_uid(users.user) != run.directory_owner:
            return None
        pin, end = users.pin, max(run.written, users.written) + self.seconds
        if users.kind != "whole" and pin.is_active(end):
            pin = replace(pin, until=end, flaw=None, is_cut_short=True)
        if users.kind == "pin":
            return pin
        why = {"pause": "it is a pause", "moved": f"it was written at {pin.reason}"}
        return replace(pin, reason=why.get(users.kind, pin.reason), is_explicit=False)
