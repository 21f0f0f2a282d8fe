"""Lists every object under some folders, for a caller that needs all of them or an error."""

from collections.abc import Callable, Sequence

from reaper.errors import StoreError
from reaper.stores.base import Store
from reaper.stores.entries import Entries


async def walk_objects(
    store: Store, take: Callable[[Entries], None], folders: Sequence[str] = ("",)
) -> None:
    """Raises StoreError."""
    await store.walk(folders, sink := _Objects(take))
    if sink.problems:
        raise StoreError(sink.problems[0])


class _Objects:
    def __init__(self, take: Callable[[Entries], None]) -> None:
        self._take, self.problems = take, list[str]()

    def add(self, entries: Entries) -> None:
        if entries.kind == "object":
            self._take(entries)

    async def wants(self, folder: str) -> bool:
        return True

    def fail(self, prefix: str, problem: str) -> None:
        self.problems.append(problem)
