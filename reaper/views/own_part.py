"""Finds one user's part of a root, without looking into anyone else's."""

import os
import re
from contextlib import suppress

from reaper.config.settings import Root
from reaper.errors import Denied
from reaper.layouts.template import Layout
from reaper.model.runs import Run
from reaper.stores.base import Store
from reaper.stores.owners import FIRST_ORDINARY_UID
from reaper.stores.parts import IsFilesystem
from reaper.util.tasks import each
from reaper.util.users import name_of_uid

USER_FIELDS = ("user", "username", "owner")  # in a layout
SHARED_LEVELS = 3  # under `**`, a shared directory that lies deeper is searched whole


class OwnPart:
    def __init__(self, root: Root, owner: str) -> None:
        self._owner, self._layout = owner, Layout(root.layout)
        self._levels = ["", ""] if self._layout.auto else root.layout.split("/")
        if self._layout.anywhere:
            self._levels += ["**"] * SHARED_LEVELS
        source, _, label = (root.owner_from or "").partition(":")
        self._fields = (label,) if source == "label" else USER_FIELDS

    def has(self, run: Run) -> bool:
        return self._owner in (*run.owners, run.directory_owner) or self.is_named_in(run.path)

    def is_named_in(self, path: str) -> bool:
        names = path.split("/")
        if self._layout.auto:
            return names[0] == self._owner
        return any(map(self._is_named, self._levels, names))

    async def folders(self, store: Store) -> list[str]:
        """None lies in another. Raises Doubt."""
        if isinstance(store, IsFilesystem):
            return await self._on_disk(store, "", 0)
        if any(map(self._field_in, self._levels)):
            return await self._by_name(store, "", 0)
        try:
            await store.level("")
        except Denied:
            return [self._owner + "/"]
        return [""]  # only manifests say whose a run is

    def _field_in(self, level: str) -> str | None:
        return next((field for name in self._fields if (field := f"{{{name}}}") in level), None)

    def _is_named(self, level: str, name: str) -> bool:
        if not (field := self._field_in(level)):
            return False
        pieces = (piece.replace(field, self._owner) for piece in re.split(_other(field), level))
        return re.fullmatch(".+".join(map(re.escape, pieces)), name, re.DOTALL) is not None

    async def _by_name(self, store: Store, folder: str, depth: int) -> list[str]:
        level = self._levels[depth]
        field = self._field_in(level)
        if not re.search(_other(field), level):  # its name is known, so no listing is needed
            names = [level.replace(field, self._owner) if field else level]
        else:
            names = await self._names_in(store, folder, depth)
            names = [name for name in names if not field or self._is_named(level, name)]
        inner = [f"{folder}{name}/" for name in names]
        if field:
            return inner
        found = await each(lambda one: self._by_name(store, one, depth + 1), inner, 16)
        return [one for some in found for one in some]

    async def _on_disk(self, store: Store, folder: str, depth: int) -> list[str]:
        """Directories that the user owns or is named by, also within those that are shared."""
        found, level = [], self._levels[depth]
        for name in await self._names_in(store, folder, depth):
            inner = f"{folder}{name}/"
            with suppress(OSError, Denied):
                status = os.lstat(path := os.path.join(store.url, inner[:-1]))
                is_shared = status.st_uid < FIRST_ORDINARY_UID or status.st_mode & 0o022
                if name_of_uid(status.st_uid) == self._owner or self.is_named_in(inner[:-1]):
                    found.append(inner)
                elif self._field_in(level):
                    continue
                elif status.st_uid == os.geteuid():  # an account that several owners may share
                    found.append(inner)
                elif not (is_shared and os.access(path, os.R_OK)):
                    continue
                elif depth + 1 < len(self._levels):
                    found += await self._on_disk(store, inner, depth + 1)
                elif level == "**":
                    found.append(inner)
        return found

    async def _names_in(self, store: Store, folder: str, depth: int) -> list[str]:
        names = (inner[len(folder) : -1] for inner in (await store.level(folder)).folders)
        return [name for name in names if self._layout.admits(depth, name)]


def _other(field: str | None) -> str:
    """A pattern for every field of a layout but this one."""
    return (f"(?!{re.escape(field)})" if field else "") + r"\{\w+\}"
