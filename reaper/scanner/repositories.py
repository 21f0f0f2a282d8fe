"""Tells whether Git tracks something in a directory, which then is no run."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, partial

from reaper.errors import Denied, Flaw
from reaper.kinds.git import MAX_INDEX_BYTES, tracked_folders
from reaper.scanner.tally import Tally
from reaper.stores.base import Store
from reaper.stores.parts import IsFilesystem
from reaper.util.paths import parent_of
from reaper.util.tasks import Once, each
from reaper.util.threads import in_thread
from reaper.util.urls import join

GIT = ".git"
# Reaper reads these, so that no read of them shows use. Git itself also reads HEAD.
READ_FILES = r"(?:.*/)?\.git(?:/(?:.*/)?(?:index|sharedindex\.\w+))?"


class Repositories:
    """As of one scan. It remembers the indexes that were last asked about."""

    def __init__(self, store: Store) -> None:
        self._store, self._above_root = store, Once(self._find_above_root)
        self._top = store.above()[-1] if store.prefix else store
        self._index = lru_cache(64)(lambda git: Once(partial(self._read, git)))

    async def track(self, path: str, above: Sequence[tuple[str, Tally]]) -> bool:
        """`above` has the tallies of the folders above `path`. Raises Doubt."""
        prefix = self._store.prefix
        inside = (prefix + folder + t.signs[GIT] for folder, t in above if GIT in t.signs)
        for git in (*await self._above_root.get(), *inside):
            folder = f"{prefix}{path}/"[len(git.rstrip("/")) - len(GIT) :]
            if folder in await self._index(git).get():
                return True
        return False

    async def _find_above_root(self) -> list[str]:
        async def look(view: Store) -> list[str]:
            with suppress(Denied):
                files, folders = await view.level(GIT)
                return [view.prefix + k for k in (*files.keys, *folders) if k.rstrip("/") == GIT]
            return []

        views = self._store.above() if isinstance(self._store, IsFilesystem) else []
        return [git for found in await each(look, views, 8) for git in found]

    async def _read(self, git: str) -> set[str]:
        """`git` is the key of a `.git` from the top of the store."""
        try:
            if (found := await self._directory_of(git)) is None:
                return set()
            view, folders = self._top.inside(found), set[str]()
            if not (git.endswith("/") or await view.exists()):
                raise Flaw(f"{view.url} has gone")
            # A split index keeps most of its entries in a shared one.
            for key in ("index", *(await view.level("sharedindex.")).files.keys):
                if (index := await view.read(key, MAX_INDEX_BYTES)) is not None:
                    if len(index) > MAX_INDEX_BYTES:
                        raise Flaw("it is too large")
                    folders |= await in_thread(tracked_folders, index)
        except Flaw as error:
            url = join(self._top.url, git.rstrip("/"))
            raise Flaw(f"cannot tell from the index of {url} what Git tracks: {error}") from None
        return folders

    async def _directory_of(self, git: str) -> str | None:
        """A worktree or a submodule has a file that names it."""
        if git.endswith("/"):
            return git
        if isinstance(self._store, IsFilesystem) and os.path.islink("/" + git):
            named = GIT
        elif (text := await self._top.read(git, 8192) or b"").startswith(b"gitdir:"):
            named = os.fsdecode(text.removeprefix(b"gitdir:").partition(b"\0")[0].strip())
        else:
            return None
        path = os.path.join("/" + parent_of(git), named)
        resolve = os.path.realpath if isinstance(self._store, IsFilesystem) else os.path.normpath
        return str(await in_thread(resolve, path)).strip("/") + "/"
