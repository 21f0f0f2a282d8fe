"""Looks through a root for reference sets and repositories that nobody has named yet."""

import os
import re
from collections.abc import Callable, Container
from fnmatch import fnmatchcase
from functools import partial

from reaper.errors import StoreError
from reaper.evidence.on_disk import on_disk
from reaper.evidence.references.compression import decompress, is_compressed
from reaper.evidence.references.icechunk_form import is_repository
from reaper.evidence.references.limits import MAX_BYTES, BadSet
from reaper.evidence.references.parquet_form import METADATA
from reaper.kinds.catalog import Kinds, names_context
from reaper.kinds.wholes import wholes_in
from reaper.layouts.template import MAX_DEPTH
from reaper.model.names import RESERVED
from reaper.model.totals import Examples
from reaper.stores.base import Store
from reaper.stores.disk.mounts import mount_at
from reaper.stores.disk.rights import rights_on
from reaper.stores.parts import IsFilesystem
from reaper.util.paths import is_clean
from reaper.util.tasks import each
from reaper.util.threads import in_thread
from reaper.util.units import plural
from reaper.util.urls import join

MAX_FILES = 20_000  # that are opened
_START_BYTES = 64 * 2**10
_AT_ONCE = 32
_JSON = re.compile(r"\.json(?:\.(?:gz|bz2|xz|zst|zstd))?$", re.IGNORECASE)
# The key of Zarr's metadata, or the head of version 1, whose templates may be long.
_LIKE_A_SET = re.compile(
    rb'["/](?:\.zgroup|\.zarray|zarr\.json)"\s*:|"version"\s*:\s*1\s*,\s*"(?:refs|gen|templates)"'
)


class Finder:
    """It enters working copies, but no run and no dataset. A set in a run is scratch itself."""

    def __init__(self, store: Store, runs: Container[str]) -> None:
        self.patterns: dict[str, str] = {}  # for `references`, and what each names
        self.problems: list[str] = []
        self.may_read_all = True  # whether all that it proposes can be read without a trace
        self._store, self._runs = store, runs
        self._files, self._signs = 0, Kinds().signs
        self._unopened = Examples()
        self._leaves_no_trace = _traceless_reads(store)

    async def search(self) -> None:
        folders = [""]
        for _ in range(MAX_DEPTH):
            folders = [f for below in await each(self._visit, folders, _AT_ONCE) for f in below]
        if self._files > MAX_FILES:
            self.problems.append(f"only {MAX_FILES:,} of {self._files:,} JSON files were opened")
        if count := self._unopened.count:
            self.problems.append(
                f"it did not open {plural(count, 'file')}, such as {self._unopened.first[0]}, "
                "since a read would count as a use. Add any set or repository among them to "
                "references"
            )

    async def _visit(self, folder: str) -> list[str]:
        """Returns the folders to go on to."""
        try:
            files, folders = await self._store.level(folder)
            names = {key.removeprefix(folder) for key in (*files.keys, *folders)}
            signs = self._signs.read(names)
            uids = zip(files.keys, files.uids or (), strict=False)
            closed = {key for key, uid in uids if not self._leaves_no_trace(uid)}
            if is_repository(names):
                self._propose(folder, "", "an Icechunk repository")
                self.may_read_all &= self._leaves_no_trace(await self._owner_of(folder))
            elif (
                METADATA in signs
                and len(wholes_in(signs)) == 1
                and await self._is_parquet_set(folder, closed)
            ):
                self._propose(folder, "", "a Kerchunk set")
            elif not folder or all(w.is_project or w.only_signs for w in wholes_in(signs)):
                await self._look_at_files(folder, sorted(names), closed)
                return [inner for inner in folders if self._may_hold_sets(inner[:-1])]
        except StoreError as error:
            self.problems.append(str(error))
        return []

    def _may_hold_sets(self, path: str) -> bool:
        name = path.rpartition("/")[2]
        is_scratch = path in self._runs or names_context(name) or name.startswith(RESERVED)
        is_a_tools = name == "lost+found" or (
            name.startswith(".") and self._signs.shows_any(name + "/")
        )
        return is_clean(path) and not is_scratch and not is_a_tools

    async def _owner_of(self, folder: str) -> int:
        if not isinstance(self._store, IsFilesystem):
            return 0
        return (await on_disk(partial(os.lstat, join(self._store.url, folder)))).st_uid

    def _may_open(self, key: str, closed: Container[str]) -> bool:
        if key in closed:
            self._unopened.add(key)
        return key not in closed

    async def _is_parquet_set(self, folder: str, closed: Container[str]) -> bool:
        if not self._may_open(folder + METADATA, closed):
            return False
        return b'"record_size"' in (await self._store.read(folder + METADATA, MAX_BYTES) or b"")

    async def _look_at_files(self, folder: str, names: list[str], closed: Container[str]) -> None:
        candidates = [n for n in names if _JSON.search(n) and not n.startswith(RESERVED)]
        candidates = [name for name in candidates if self._may_open(folder + name, closed)]
        room = max(MAX_FILES - self._files, 0)
        self._files += len(candidates)
        answers = await each(self._is_set, [folder + n for n in candidates[:room]], _AT_ONCE)
        sets = {name for name, is_set in zip(candidates, answers, strict=False) if is_set}
        alike = {name for name in names if fnmatchcase(name.rstrip("/"), "*.json")}
        if len(alike) > 1 and alike <= sets:
            self._propose(folder, "*.json", plural(len(alike), "Kerchunk set"))
            sets -= alike
        for name in sets:
            self._propose(folder + name, "", "a Kerchunk set")

    async def _is_set(self, key: str) -> bool:
        try:
            data = await self._store.read(key, _START_BYTES) or b""
            if is_compressed(data):
                whole = await self._store.read(key, MAX_BYTES) or b""
                data = await in_thread(decompress, whole)
        except StoreError as error:
            self.problems.append(str(error))
        except BadSet as problem:
            self.problems.append(f"{join(self._store.url, key)} {problem}".removesuffix("."))
        else:
            return _LIKE_A_SET.search(data, 0, _START_BYTES) is not None
        return False

    def _propose(self, key: str, wildcard: str, what: str) -> None:
        self.patterns[(_literally(join(self._store.url, key)) + wildcard).rstrip("/")] = what


def _traceless_reads(store: Store) -> Callable[[int], bool]:
    """Says of a file's uid whether this process can read it and leave its access time alone."""
    mount = mount_at(store.url) if isinstance(store, IsFilesystem) else None
    if mount and mount.is_nfs:
        return lambda uid: False  # the server notes each read, whatever the client asks for
    if not mount or mount.has_noatime:
        return lambda uid: True
    rights = rights_on(mount.kind, os.geteuid())
    return lambda uid: rights.any_owner or uid == rights.uid


def _literally(url: str) -> str:
    """A pattern in which no character of `url` is a wildcard or starts a variable.

    No configuration can hold a byte that is not UTF-8, so that becomes "any such byte".
    """
    escaped = re.sub(r"[*?[]|\$(?=\{)", r"[\g<0>]", url)
    return re.sub("[\ud800-\udfff]", "[!\x01-\ud7ff\ue000-\U0010ffff]", escaped)
