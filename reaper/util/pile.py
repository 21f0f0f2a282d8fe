"""A sorted sequence that takes a few dozen bytes for each item, however large the items are."""

import heapq
import pickle
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

T = TypeVar("T")

LOOSE = 5000  # items, which are then sorted and packed
BLOCK = 100  # items that are unpacked together


class Pile(Sequence[T]):
    """Items come in any order, and are read in that of `key`. Indexing is slow; iterate."""

    def __init__(self, key: Callable[[T], Any]) -> None:
        self._key = key
        self._loose: list[T] = []
        self._packed: list[list[bytes]] = []  # sorted stretches, each in blocks
        self._length = 0

    def add(self, item: T) -> None:
        self._loose.append(item)
        self._length += 1
        if len(self._loose) == LOOSE:
            items, self._loose = sorted(self._loose, key=self._key), []
            blocks = (items[start : start + BLOCK] for start in range(0, LOOSE, BLOCK))
            self._packed.append([zlib.compress(pickle.dumps(block), 1) for block in blocks])

    def extend(self, items: Iterable[T]) -> None:
        for item in items:
            self.add(item)

    def __iter__(self) -> Iterator[T]:
        stretches = (_unpack(blocks) for blocks in self._packed)
        return iter(heapq.merge(*stretches, sorted(self._loose, key=self._key), key=self._key))

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))


def _unpack(blocks: list[bytes]) -> Iterator[Any]:
    for block in blocks:
        yield from pickle.loads(zlib.decompress(block))
