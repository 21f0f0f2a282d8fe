"""On MinIO an object `a/b` hides every key under `a/b/` from listings, but for that marker."""

import re
from bisect import bisect_left
from contextlib import suppress

from reaper.errors import Denied, StoreError
from reaper.stores.entries import Entries, Sink
from reaper.stores.listing import Pager, next_page
from reaper.util.tasks import each

_END_OF_MARKER = re.compile("/\0")


class BareMarkers:
    """A sink in front of another. It notes the folders of which a walk shows only the marker."""

    def __init__(self, sink: Sink) -> None:
        self._sink, self._bare = sink, list[str]()

    def add(self, entries: Entries) -> None:
        keys = entries.keys
        for marker in _markers(keys):
            name = marker[:-1]
            following = bisect_left(keys, marker) + 1
            is_bare = following == len(keys) or not keys[following].startswith(marker)
            if is_bare and (keys[0] > name or keys[bisect_left(keys, name)] == name):
                self._bare.append(marker)
        self._sink.add(entries)

    async def wants(self, folder: str) -> bool:
        return await self._sink.wants(folder)

    def fail(self, prefix: str, problem: str) -> None:
        self._sink.fail(prefix, problem)

    async def report_hidden(self, pager: Pager) -> None:
        """Fail each of those folders that has the name of an object."""

        async def look(folder: str) -> None:
            try:
                with suppress(Denied):  # rights may end at the folder
                    if await _is_hidden(pager, folder):
                        problem = f'the object "{folder[:-1]}" may hide what is in "{folder}"'
                        self.fail(folder, f"{problem}. Rename or remove that object")
            except StoreError as error:
                self.fail(folder, str(error))

        await each(look, self._bare if pager.ordered else (), 32)


def _markers(keys: list[str]) -> list[str]:
    if not _END_OF_MARKER.search("\0".join(keys) + "\0"):  # faster than looking at each key
        return []
    return [key for key in keys if key[-1:] == "/"]


async def _is_hidden(pager: Pager, folder: str) -> bool:
    if folder[:-1] not in (await next_page(pager, folder[:-1], one_level=True)).files.keys:
        return False
    inside = await next_page(pager, folder, one_level=True)
    return inside.last == folder and not inside.token
