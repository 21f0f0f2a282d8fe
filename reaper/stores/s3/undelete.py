"""Lists, revives and removes old versions. `versions.py` reads the replies."""

import math
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from reaper.errors import StoreError
from reaper.stores.base import Guard, Store
from reaper.stores.parts import CanUndelete, Retention, UndeleteTerms, Version
from reaper.stores.s3 import documents
from reaper.stores.s3.base import S3Base
from reaper.stores.s3.refusals import Unsupported
from reaper.stores.s3.versions import Row, copy_version, parse_page, parse_terms, stack
from reaper.util.pile import Pile
from reaper.util.tasks import each, in_parts


class S3Undelete(S3Base, CanUndelete):
    async def retention(self) -> Retention:
        try:
            reply = await self.call("get_bucket_versioning")
        except Unsupported:
            return Retention()
        return Retention(versioned=reply.get("Status") in ("Enabled", "Suspended"))

    async def purge(self, prefix: str, guard: Guard) -> None:
        try:
            await self._purge(prefix, guard)
        except Unsupported:
            if (await self.retention()).versioned:
                raise

    async def _purge(self, prefix: str, guard: Guard) -> None:
        # Markers go only after every old version has, or an old version would come back.
        for markers in (False, True):
            spent: list[tuple[str, str]] = []
            async for rows in self._version_pages(prefix):
                # A page late, since the next one is found by the last version of this one.
                await self._delete_versions(spent, guard)
                spent = [
                    (self.prefix + row.entry.key, row.id)
                    for row in rows
                    if row.is_marker == markers and (markers or not row.is_latest)
                ]
            await self._delete_versions(spent, guard)

    async def undelete_terms(self) -> UndeleteTerms:
        if "SSECustomerKey" in self._client.write_options:
            return UndeleteTerms(math.inf, "under SSE-C no restore can read the trash's records")

        # botocore would drop what MinIO adds to the reply.
        async def attempt() -> UndeleteTerms:
            reply = await self._client.send("GetBucketVersioning", query={"versioning": ""})
            return parse_terms(self._body(reply))

        with suppress(Unsupported):
            terms = await self.limiter.call(attempt)
            headers = (await self.call("get_bucket_versioning"))["ResponseMetadata"]["HTTPHeaders"]
            return replace(terms, needs_version_ids="SeaweedFS" in headers.get("server", ""))
        return UndeleteTerms(0)

    async def _version_pages(self, prefix: str) -> AsyncIterator[list[Row]]:
        query = {"versions": "", "prefix": self.prefix + prefix, "encoding-type": "url"}

        async def attempt(position: dict[str, str]) -> tuple[list[Row], dict[str, str]]:
            reply = await self._client.send(
                "ListObjectVersions", query=query | position, about=query["prefix"]
            )
            return parse_page(self._body(reply), self.prefix)

        position: dict[str, str] = {}
        while True:
            rows, following = await self.limiter.call(partial(attempt, position))
            yield rows
            if not following:
                return
            if following == position:
                raise StoreError("the listing never ends")
            position = following

    async def versions(self, folder: str) -> Sequence[Version]:
        found = Pile[Version](lambda version: version.entry.key)
        rows: list[Row] = []
        async for more in self._version_pages(folder):
            going_on = {row.entry.key for row in more}
            if more:
                found.extend(stack(row for row in rows if row.entry.key not in going_on))
                rows = [row for row in rows if row.entry.key in going_on] + more
        found.extend(stack(rows))
        return found

    async def revive(self, versions: Sequence[Version], guard: Guard) -> None:
        await self.copy_versions([v for v in versions if v.buried], "", self, guard)
        marked = (version for version in versions if not version.buried)
        await self._remove([(v.entry.key, id) for v in marked for id in v.markers], guard)

    async def copy_versions(
        self, versions: Sequence[Version], folder: str, to: Store, guard: Guard
    ) -> None:
        async def copy(version: Version) -> None:
            guard()
            key = version.entry.key
            source = {"Bucket": self.bucket, "Key": self.prefix + key, "VersionId": version.id}
            await copy_version(self.call, source, to.prefix + key.removeprefix(folder))

        await each(copy, versions, 32)

    async def discard(self, versions: Sequence[Version], guard: Guard) -> None:
        await self._remove([(v.entry.key, v.id) for v in versions if v.id], guard)
        await self._remove([(v.entry.key, id) for v in versions for id in v.markers], guard)

    async def _remove(self, versions: list[tuple[str, str]], guard: Guard) -> None:
        batches = in_parts(((self.prefix + key, id) for key, id in versions), self.batch_size)
        await each(partial(self._delete_versions, guard=guard), batches, self.limiter.at_once)

    async def _delete_versions(self, versions: list[tuple[str, str]], guard: Guard) -> None:
        if any(".." in key.split("/") for key, _ in versions):
            raise StoreError('an old version has ".." in its name. Remove it by hand')
        batch = [version for version in versions if documents.batch_safe(version[:1])]

        async def attempt() -> None:
            guard()
            body = documents.delete_versions_request(batch)
            failed = await self._delete_batch(body, "DeleteObjectVersion", batch[0][0])
            for error in failed.values():
                raise error

        if batch and self._client.takes_batches:
            with suppress(Unsupported):
                await self.limiter.call(attempt, "delete", [key for key, _ in batch])
                versions = sorted(set(versions) - set(batch))
        await each(
            lambda one: self._destroy("DeleteObjectVersion", one[0], {"versionId": one[1]}, guard),
            versions,
            self.limiter.at_once,
        )
