"""Holds a wave's keys between its second listing and its deletes, on disk once they are many."""

import marshal
import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, Self

from reaper.kinds.wholes import METADATA_FILES
from reaper.model.names import MANIFEST
from reaper.stores.entries import Entries, Entry

IN_MEMORY = 10_000  # keys
# Array metadata goes first, so that a new reader fails instead of reading fill values. The
# manifest goes last, so that what is left of a run is still recognised and judged as it was.
METADATA, DATA, MANIFESTS = STAGES = range(3)
DIRECTORIES = 3
_METADATA = tuple("/" + name for name in METADATA_FILES)

Batch = list[tuple[str, list[str]]]  # keys, by the folder of their run


class Spool:
    def __init__(self) -> None:
        self.uploads: dict[str, list[Entry]] = defaultdict(list)
        self._stages = [_Records() for _ in range(4)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for stage in self._stages:
            stage.close()

    def add(self, folder: str, entries: Entries) -> None:
        keys = entries.keys
        if entries.kind == "upload":
            self.uploads[folder] += entries.rows()
        elif entries.kind == "directory":
            self._write(DIRECTORIES, folder, keys)
        else:
            text = "".join(keys)
            if any(name in text for name in _METADATA):
                self._write(METADATA, folder, [key for key in keys if key.endswith(_METADATA)])
                keys = [key for key in keys if not key.endswith(_METADATA)]
            if MANIFEST in text and (manifest := folder + MANIFEST) in keys:
                self._write(MANIFESTS, folder, [manifest])
                keys = [key for key in keys if key != manifest]
            self._write(DATA, folder, keys)

    def _write(self, stage: int, folder: str, keys: list[str]) -> None:
        if keys:
            self._stages[stage].add(folder, keys)

    def batches(self, stage: int, size: int, wanted: Callable[[str], bool]) -> Iterator[Batch]:
        """The keys of the wanted runs, in full batches that may span runs."""
        batch: Batch = []
        room = size
        for folder, keys in self._stages[stage]:
            while keys and wanted(folder):
                part, keys = keys[:room], keys[room:]
                batch.append((folder, part))
                if not (room := room - len(part)):
                    yield batch
                    batch, room = [], size
        if batch:
            yield batch


class _Records:
    """In a temporary file once they are many, but in memory while that has no room."""

    def __init__(self) -> None:
        self._held: list[tuple[str, list[str]]] = []
        self._room = IN_MEMORY
        self._file: IO[bytes] | None = None
        self._lengths: list[int] = []  # of the blocks in the file

    def add(self, folder: str, keys: list[str]) -> None:
        self._held.append((folder, keys))
        self._room -= len(keys)
        if self._room <= 0:
            self._room = sys.maxsize  # unless this works
            with suppress(OSError):
                self._file = self._file or tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                block = marshal.dumps(self._held)
                if os.pwrite(self._file.fileno(), block, sum(self._lengths)) == len(block):
                    self._lengths.append(len(block))
                    self._held, self._room = [], IN_MEMORY

    def __iter__(self) -> Iterator[tuple[str, list[str]]]:
        start = 0
        for length in self._lengths:
            assert self._file
            yield from marshal.loads(os.pread(self._file.fileno(), length, start))
            start += length
        yield from self._held

    def close(self) -> None:
        if self._file:
            with suppress(OSError):
                self._file.close()
