"""Keeps a directory that is only a part of a whole, be that in the root or above it."""

import os
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress

from reaper.errors import Denied, Doubt
from reaper.kinds.signs import first_level, start_of
from reaper.kinds.wholes import WHOLES, Whole, wholes_in
from reaper.layouts.template import Layout
from reaper.model.runs import Pin, Protection
from reaper.scanner.protections import Protections, doubt
from reaper.scanner.repositories import Repositories
from reaper.scanner.signs import ask_for, confirm, deeper_signs
from reaper.scanner.tally import Tally
from reaper.stores.base import Store
from reaper.util.tasks import Once, each
from reaper.util.urls import join

_NO_PLACE_FOR_A_ROOT = [whole for whole in WHOLES if not (whole.is_project or whole.only_signs)]


class Wholes:
    """As of one scan. It looks above the root only when it is first asked."""

    def __init__(self, layout: Layout, protections: Protections) -> None:
        self._layout, self._protections = layout, protections
        self.repositories = Repositories(protections.store)
        self._above_root = Once(self._look_above_root)

    async def around(self, path: str, above: Sequence[tuple[str, Tally]]) -> list[Protection]:
        """`above` has the tallies of the folders above `path`."""
        found = list(await self._above_root.get())
        for folder, tally in above:
            for whole in wholes_in(tally.signs):
                name = path[len(folder) :].partition("/")[0]
                is_asked_for = whole.only_signs and self._layout.spells_key(folder.count("/"))
                if whole.has_part(name) and not is_asked_for:
                    files = [name + "/"] if whole.only_signs else whole.files(tally.signs)
                    why = f'it is part of the {whole.title} "{folder or "."}"'
                    found.append(await self._keep(whole, why, [folder + f for f in files]))
        return found

    async def _keep(
        self, whole: Whole, why: str, keys: list[str], view: Store | None = None
    ) -> Protection:
        """`max_hold` does not end this. It only keeps a user's whole from failing the sweep."""
        store = view or self._protections.store
        pin = Pin(join(view.url, keys[0]) if view else keys[0], reason=why)
        found = await self._protections.signed(Protection("whole", pin), keys, view)
        if found.user is not None and (whole.only_signs or not found.is_at_top):
            return found._replace(is_at_top=False)
        if found.user is not None and _is_stray(store, found.user):
            return found._replace(kind="doubt")
        return doubt(f"{why}. Check the root and layout")

    async def _look_above_root(self) -> list[Protection]:
        store = self._protections.store
        views = [view for view in store.above() if view.url != "/"]
        try:
            seen = await each(self._look_into, views, 8)
        except Doubt as error:
            return [doubt(f"cannot tell whether the root lies in a dataset: {error}")]
        return [found for some in seen for found in some]

    async def _look_into(self, view: Store) -> list[Protection]:
        """It asks for names one by one, since a directory up there may be of any size."""
        kinds, tally = self._layout.kinds, Tally()
        towards_root = self._protections.store.prefix[len(view.prefix) :]
        tally.saw(first_level(towards_root), kinds.signs)
        firsts = _starts(whole.first_sign for whole in _NO_PLACE_FOR_A_ROOT) - {""}
        with suppress(Denied):
            await ask_for(view, kinds, "", tally, firsts)
            begun = (w for w in _NO_PLACE_FOR_A_ROOT if tally.signs.keys() & _first_levels(w))
            missing = {sign for whole in begun for sign in _first_levels(whole)} - {*tally.signs}
            await ask_for(view, kinds, "", tally, _starts(missing) - firsts)
            await confirm(view, "", tally, deeper_signs(kinds, "", tally, of_wholes=True))
        found = []
        for whole in filter(_NO_PLACE_FOR_A_ROOT.__contains__, wholes_in(tally.signs)):
            why = f"the root lies inside the {whole.title} {view.url}"
            found.append(await self._keep(whole, why, whole.files(tally.signs), view))
        return found


def _first_levels(whole: Whole) -> set[str]:
    return set(map(first_level, whole.signs))


def _starts(signs: Iterable[str]) -> set[str]:
    """One request serves the many signs that start with `_` or `.z`."""
    starts = map(start_of, signs)
    return {next(filter(start.startswith, ("_", ".z")), start) for start in starts}


def _is_stray(store: Store, uid: int) -> bool:
    """Whether a user has dropped a file into a directory such as /scratch, which is no whole."""
    try:
        is_public = os.stat(store.url).st_mode & stat.S_ISVTX
        return bool(is_public) and not store.owners.is_in_charge(uid, store.url)
    except OSError:
        return False
