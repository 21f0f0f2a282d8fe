"""One pass over a root's reference sets: list them, and read those that changed."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from reaper.errors import ConfigError, Doubt, StoreError
from reaper.evidence.chains import CannotFollow, LocalRoot
from reaper.evidence.on_disk import on_disk
from reaper.evidence.references import icechunk_form, parquet_form, patterns
from reaper.evidence.references.index import Referenced
from reaper.evidence.references.json_form import json_targets
from reaper.evidence.references.limits import MAX_PATHS, BadSet, check_size
from reaper.evidence.references.sources import File, Source, open_source
from reaper.evidence.references.spellings import RemoteRoot, local_paths
from reaper.util.tasks import each, in_parts
from reaper.util.text import redact
from reaper.util.threads import in_thread
from reaper.util.urls import join, scheme_of

_SMALL_BYTES = 2 * 2**20
_SMALL_AT_ONCE = 32
# Threads parse no faster side by side, and each would add its own peak of memory.
_PARSER = ThreadPoolExecutor(1, "reference-parser")

_Found = list[tuple[str, tuple[str, ...]]]  # a set's URL and some of its paths


class _Known(NamedTuple):
    version: object
    paths: tuple[str, ...]
    covers: frozenset[str] = frozenset()  # of a repository's history


class ReferenceSets:
    def __init__(
        self,
        root_url: str,
        references: Sequence[str],
        storage_options: Mapping[str, Any],
        reference_storage_options: Mapping[str, Any] | None,
    ) -> None:
        self._root_url = root_url
        self._remote = RemoteRoot(root_url) if scheme_of(root_url) else None
        self._root_options = storage_options
        self._own_options = reference_storage_options
        # For each pattern, its files as last listed, by URL. Local paths are kept as they are
        # spelled, since a link can change while the set does not.
        self._known: dict[str, dict[str, _Known]] = {pattern: {} for pattern in references}

    async def read(self) -> Referenced:
        """What the sets point at now. Raises Doubt."""
        found: _Found = []
        for pattern in self._known:
            room = MAX_PATHS - sum(len(paths) for _, paths in found)
            found += await self._read_pattern(pattern, room)
        if self._remote is None:
            found = await self._follow_links(found)
        return Referenced(found)

    def _options(self, url: str) -> Mapping[str, Any]:
        if self._own_options is not None:
            return self._own_options
        return self._root_options if scheme_of(url) == scheme_of(self._root_url) else {}

    async def _read_pattern(self, pattern: str, room: int) -> _Found:
        start, names = patterns.split(pattern)
        with _blaming(f"the references pattern {pattern}"):
            async with open_source(start, self._options(start)) as source:
                parts = sorted(await patterns.find(source, names), key=lambda p: p.file.key)
                if not parts:
                    raise BadSet("matches nothing. Correct it, or take it out of references.")
                listed = {join(source.url, part.file.key): part.file for part in parts}
                paths = await self._read_files(source, listed, self._known[pattern], room)
        urls = [(redact(part.set_url), join(source.url, part.file.key)) for part in parts]
        return [(name, paths[url] + self._own_paths(url)) for name, url in urls]

    def _own_paths(self, url: str) -> tuple[str, ...]:
        """A set keeps the run that it lies in, or its targets would be free a sweep later."""
        if scheme_of(url) != scheme_of(self._root_url):
            return ()
        return tuple(self._remote.paths(url) if self._remote else local_paths(url))

    async def _read_files(
        self, source: Source, listed: dict[str, File], known: dict[str, _Known], room: int
    ) -> dict[str, tuple[str, ...]]:
        for url in known.keys() - listed.keys():
            del known[url]
        paths = {}

        async def visit(url: str) -> None:
            nonlocal room
            file, seen = listed[url], known.get(url)
            if seen is None or file.version is None or seen.version != file.version:
                with _blaming(f"the reference set {url}"):
                    if isinstance(file, icechunk_form.Repository):
                        seen = await self._catch_up(source, file, seen or _Known(None, ()))
                    else:
                        seen = _Known(file.version, await self._download(source, file))
            room -= len(seen.paths)
            if room < 0:
                raise BadSet(f"brings the root's targets above {MAX_PATHS:,}. Narrow it.")
            known[url], paths[url] = seen, seen.paths

        small = [url for url, file in listed.items() if file.size <= _SMALL_BYTES]
        await each(visit, small, _SMALL_AT_ONCE)
        await each(visit, [url for url in listed if url not in paths], 2)
        return paths

    async def _catch_up(self, source: Source, repository: File, earlier: _Known) -> _Known:
        history = await icechunk_form.read_history(source, repository.key, earlier.covers)
        paths = await in_thread(self._paths, history.targets)
        if history.is_addition:
            paths = tuple({*earlier.paths, *paths})
        return _Known(repository.version, paths, history.covers)

    async def _download(self, source: Source, file: File) -> tuple[str, ...]:
        check_size(file.size)
        data = await source.read(file.key, file.size)
        if data is None:
            raise BadSet("was listed but is not there. If it is a broken link, mend or remove it.")
        if len(data) != file.size:
            raise BadSet("changed while it was read. The next sweep reads it again.")
        return await asyncio.get_running_loop().run_in_executor(
            _PARSER, self._parse, file.key, data
        )

    def _parse(self, key: str, data: bytes) -> tuple[str, ...]:
        if key.rpartition("/")[2] == parquet_form.METADATA:
            parquet_form.check_metadata(data)
            return ()
        is_parquet = data.startswith(parquet_form.MAGIC)
        return self._paths(parquet_form.parquet_targets(data) if is_parquet else json_targets(data))

    def _paths(self, targets: Iterable[str]) -> tuple[str, ...]:
        readings = self._remote.paths if self._remote else local_paths
        return tuple({path for target in targets for path in readings(target)})

    async def _follow_links(self, found: _Found) -> _Found:
        def follow(paths: Sequence[str]) -> set[str]:
            return {inside for path in paths for inside in root.paths(path)}

        root = LocalRoot(self._root_url)
        followed = []
        for url, paths in found:
            inside: set[str] = set()
            # In batches, so that the timeout is for a mount that hangs and not for a large set.
            for some in in_parts(paths, 1000):
                with _blaming(f"the reference set {url}"):
                    inside |= await on_disk(partial(follow, some))
            followed.append((url, tuple(inside)))
        return followed


@contextmanager
def _blaming(subject: str) -> Iterator[None]:
    try:
        yield
    except (BadSet, CannotFollow) as problem:
        raise Doubt(redact(f"{subject} {problem}")) from problem
    except (StoreError, ConfigError) as error:
        raise Doubt(redact(f"{subject} cannot be read: {error}")) from error
