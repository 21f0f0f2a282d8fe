"""Asks a store for the signs that a listing has not shown."""

from collections.abc import Iterable, Mapping
from itertools import chain

from reaper.errors import StoreError
from reaper.kinds.catalog import Kinds
from reaper.kinds.signs import Signs, first_level, is_beside, levels_of, start_of, unconfirmed
from reaper.kinds.wholes import WHOLES
from reaper.scanner.tally import Tally
from reaper.stores.base import Store
from reaper.util.paths import parent_of
from reaper.util.tasks import each

AT_ONCE = 16
_DEEP_WHOLES = [whole for whole in WHOLES if any(first_level(s) != s for s in whole.signs)]


async def ask_for(
    store: Store, kinds: Kinds, folder: str, tally: Tally, starts: Iterable[str]
) -> None:
    """Note the names in a folder that start in one of these ways. Raises StoreError."""
    for files, folders in await each(store.level, [folder + s for s in sorted(starts)], AT_ONCE):
        for key in chain(files.keys, folders):
            tally.saw(key[len(folder) :], kinds.signs)


def beside(store: Store, folder: str, file: str) -> tuple[Store, str]:
    """The view and the key of a path from a folder, which may lead above the root."""
    views = store.above()[::-1]
    while file.startswith("../"):
        file = file[3:]
        if folder:
            folder = parent_of(folder)
        elif views:
            store = views.pop()
    return store, folder + file


def deeper_signs(
    kinds: Kinds, folder: str, tally: Tally, outer: Signs | None = None, *, of_wholes: bool
) -> dict[str, str]:
    """Those that are worth a look into or beside a directory, each filled in."""
    wanted = kinds.unconfirmed(folder.split("/")[:-1], tally.signs, outer) if folder else {}
    for whole in _DEEP_WHOLES if of_wholes and len(tally.signs) > 1 else ():
        wanted |= {sign: sign for sign in unconfirmed(whole.signs, tally.signs)}
    return wanted


async def confirm(store: Store, folder: str, tally: Tally, signs: Mapping[str, str]) -> None:
    """Note those of the deeper signs that are there. An error is the tally's doubt."""
    try:
        for sign, filled in sorted(signs.items()):
            if is_beside(sign):
                path = (
                    filled if (await store.files([beside(store, folder, filled)[1]])).keys else None
                )
            else:
                path = await _follow(store, folder, tally.signs[first_level(sign)], sign)
            if path:
                tally.signs = {**tally.signs, sign: path}
    except StoreError as error:
        tally.doubt = tally.doubt or str(error)


async def _follow(store: Store, folder: str, path: str, sign: str) -> str | None:
    """It tries one name at each level, so that a sign costs few requests."""
    for level, pattern in enumerate(levels_of(sign)[1:], 1):
        files, folders = await store.level(folder + path + start_of(sign, level))
        names = (key[len(folder + path) :] for key in chain(files.keys, folders))
        if (name := next(filter(pattern.fullmatch, names), None)) is None:
            return None
        path += name
    return path
