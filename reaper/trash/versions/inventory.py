"""The objects that a wave deleted from a bucket, so that a restore brings back exactly those."""

import gzip
import io
import json
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator

from reaper.errors import Doubt, StoreError
from reaper.model.names import TRASH
from reaper.stores.base import Guard, Store
from reaper.stores.entries import Entries, Entry
from reaper.trash.records import Record, TrashedRun, read_record
from reaper.trash.restore_steps import is_content
from reaper.util.pile import Pile
from reaper.util.tasks import in_parts
from reaper.util.urls import join

MAX_INVENTORY_BYTES = 2**30
MAX_LINE_BYTES = 2**24
ROWS_IN_A_LINE = 1000


def inventory_key(record: str) -> str:
    return f"{TRASH}{record}.objects.gz"


def restored_key(run: TrashedRun) -> str:
    """The file which says that the run has left the trash."""
    return f"{TRASH}{run.record}.restored-{run.id}"


class NewInventory:
    """Takes a listing as it comes, and holds it compressed."""

    def __init__(self) -> None:
        self._packer, self._packed = zlib.compressobj(1, wbits=31), bytearray()

    def add(self, folder: str, entries: Entries) -> None:
        rows = ((row.key[len(folder) :], *row[1:]) for row in entries.rows() if is_content(row.key))
        for some in in_parts(rows, ROWS_IN_A_LINE):
            line = {"path": folder[:-1], "objects": some}
            self._packed += self._packer.compress(json.dumps(line).encode() + b"\n")

    async def write(self, root: Store, runs: list[TrashedRun], guard: Guard) -> None:
        """With the record of these runs. Raises Doubt unless a restore could read them."""
        record = Record(runs[0].record, runs, [inventory_key(runs[0].record)])
        if len(objects := bytes(self._packed) + self._packer.flush()) > MAX_INVENTORY_BYTES:
            raise StoreError("it has too many objects for the trash. Delete it by hand")
        await root.write(record.companions[0], objects, guard)
        await record.write(root, guard)
        try:
            await read_record(root, record.name)
        except Doubt as error:
            await record.remove(root, guard)
            raise StoreError(
                f"no restore could read the record of the trash, so it is untouched: {error}"
            ) from None


class Inventory:
    """That of one record. It stays compressed, but for the run that is asked for."""

    def __init__(self, url: str, data: bytes) -> None:
        self._url = url
        self._lines: dict[str, list[bytes]] = defaultdict(list)  # by path
        self._files: Counter[str] = Counter()
        try:
            with gzip.open(io.BytesIO(data)) as file:
                while line := file.readline(MAX_LINE_BYTES):
                    path = (document := json.loads(line))["path"]
                    self._files[path] += len(document["objects"])
                    self._lines[path].append(zlib.compress(line, 1))
        except (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError) as error:
            raise self._doubt(error) from None

    def objects(self, run: TrashedRun) -> Pile[Entry]:
        """In the order of their keys. Raises Doubt."""
        if self._files[run.path] != run.files:
            raise self._doubt("it does not agree with its record")
        objects = Pile[Entry](lambda entry: entry.key)
        try:
            for name, size, time, tag in self._rows(run.path):
                objects.add(Entry(f"{run.path}/{name}", int(size), float(time), str(tag)))
        except (ValueError, TypeError) as error:
            raise self._doubt(error) from None
        return objects

    def _rows(self, path: str) -> Iterator[tuple[str, int, float, str]]:
        for line in self._lines.get(path, ()):
            yield from json.loads(zlib.decompress(line))["objects"]

    def _doubt(self, cause: object) -> Doubt:
        return Doubt(f"cannot use {self._url}: {cause}. Mend it, or remove it")


async def read_inventory(root: Store, record: str) -> Inventory | None:
    """None if it has gone. Raises Doubt."""
    data = await root.read(key := inventory_key(record), MAX_INVENTORY_BYTES)
    return None if data is None else Inventory(join(root.url, key), data)
