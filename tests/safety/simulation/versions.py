"""A bucket in memory that keeps versions as S3 does, with times to the second."""

import itertools
import math
from collections import defaultdict

from reaper.errors import StoreError
from reaper.stores.entries import Entry
from reaper.stores.parts import CanUndelete, Retention, UndeleteTerms
from reaper.stores.s3.versions import Row, stack
from reaper.util.tasks import in_parts
from tests.safety.simulation.bucket import Blob, Bucket, MemoryStore
from tests.safety.simulation.loop import current_process


class VersionedStore(MemoryStore, CanUndelete):
    async def retention(self):
        return Retention(versioned=True)

    async def undelete_terms(self):
        return UndeleteTerms(math.inf)

    async def purge(self, prefix, guard):
        old = [version for version in await self.versions(prefix) if version.removed is not None]
        await self.discard(old, guard)

    async def versions(self, folder):
        def listing():
            return list(stack(self.memory.rows(self.prefix, folder)))

        return await self.limiter.call(lambda: self._ask(("list versions of", folder), listing))

    async def revive(self, versions, guard):
        await self.copy_versions([v for v in versions if v.buried], "", self, guard)
        marked = (v for v in versions if not v.buried)
        await self._remove([(v.entry.key, id) for v in marked for id in v.markers], guard)

    async def copy_versions(self, versions, folder, to, guard):
        for version in versions:
            key = version.entry.key
            if not (blob := self.memory.history[self.prefix + key].get(version.id)):
                raise StoreError("there is no such version")
            await to.write(key.removeprefix(folder), blob.data, guard)

    async def discard(self, versions, guard):
        await self._remove([(v.entry.key, v.id) for v in versions if v.id], guard)
        await self._remove([(v.entry.key, id) for v in versions for id in v.markers], guard)

    async def _remove(self, versions, guard):
        process = current_process()
        for batch in in_parts(versions, self.batch_size):

            def remove(batch=batch):
                for key, id in batch:
                    self.memory.remove_version(process, self.prefix + key, id)

            async def attempt(batch=batch, remove=remove):
                guard()
                await self._ask(("delete versions", batch), remove, change=True)

            await self.limiter.call(attempt, kind="delete")


class VersionedBucket(Bucket):
    store = VersionedStore

    def __init__(self, random):
        super().__init__(random)
        self.history: dict[str, dict[str, Blob]] = defaultdict(dict)  # by id, oldest first
        self._ids = map(str, itertools.count())

    def fill(self, objects, age):
        super().fill(objects, age)
        for key in objects:
            self.history[key][next(self._ids)] = self.blobs[key]

    def change(self, process, serial, key, data):
        """A delete always adds a marker, which is a blob with no data."""
        if key in self.blobs and self.blobs[key].serial > serial:
            return
        self.history[key][next(self._ids)] = Blob(data, int(self.clock), serial)
        super().change(process, serial, key, data)

    def remove_version(self, process, key, id):
        if blob := self.history[key].pop(id, None):
            self.blobs.pop(key, None)
            top = next(reversed(self.history[key].values()), None)
            if top and top.data is not None:
                self.blobs[key] = top
            self.witness.version_removed(process, key, blob)

    def rows(self, top, prefix):
        for key in [key for key in self.history if key.startswith(top + prefix)]:
            for depth, (id, blob) in enumerate(reversed(self.history[key].items())):
                entry = Entry(key[len(top) :], len(blob.data or b""), blob.time, str(blob.serial))
                yield Row(entry, id, is_latest=not depth, is_marker=blob.data is None)
