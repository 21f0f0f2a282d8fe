"""S3 and compatible stores: lists, reads, writes and deletes current objects."""

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from functools import partial

from reaper.errors import Denied, StoreError
from reaper.stores.base import PIECE, Guard
from reaper.stores.listing import Page
from reaper.stores.s3 import documents
from reaper.stores.s3.client import content_md5
from reaper.stores.s3.refusals import Absent
from reaper.stores.s3.undelete import S3Undelete
from reaper.stores.s3.uploads import S3Uploads
from reaper.util.tasks import each


class S3Store(S3Uploads, S3Undelete):
    async def page(
        self, prefix: str, after: str, token: str, one_level: bool, limit: int = 1000
    ) -> Page:
        query = {"list-type": "2", "prefix": self.prefix + prefix, "encoding-type": "url"}
        if token:
            query["continuation-token"] = token
        elif after and after >= prefix:
            query["start-after"] = self.prefix + after
        if one_level:
            query["delimiter"] = "/"
        if limit < 1000:
            query["max-keys"] = str(limit)

        async def attempt() -> Page:
            reply = await self._client.send("ListObjectsV2", query=query, about=query["prefix"])
            return documents.parse_listing(self._body(reply), self.prefix)

        return await self.limiter.call(attempt)

    async def read(self, key: str, limit: int) -> bytes | None:
        get = partial(self._client.send, "GetObject", self.prefix + key, limit=limit + 1)
        try:
            return self._body(await self.limiter.call(get))
        except Absent:
            return None
        except Denied:
            # A store says the same of a missing key to whoever may list only some prefixes.
            with suppress(Denied):
                if key not in (await self._level(key)).files.keys:
                    return None
            raise

    async def pieces(self, key: str, size: int) -> AsyncIterator[bytes]:
        for start in range(0, size, PIECE):
            span = {"range": f"bytes={start}-{start + PIECE - 1}"}
            get = partial(self._client.send, "GetObject", self.prefix + key, limit=PIECE, more=span)
            try:
                reply = await self.limiter.call(get)
            except Absent:
                return
            if start and reply.status != 206:
                raise StoreError("the store cannot read part of an object")
            yield self._body(reply)

    async def _write(self, key: str, data: bytes) -> None:
        # Object Lock demands a checksum. A directory bucket has no locks, and refuses this one.
        checksum = {} if self._is_directory else {"ContentMD5": content_md5(data)}
        options = checksum | self._client.write_options
        await self._call("put_object", Key=self.prefix + key, Body=data, **options)

    async def delete(self, keys: Sequence[str], guard: Guard = lambda: None) -> dict[str, str]:
        delete = partial(super().delete, guard=guard)
        batch, alone = keys, []
        if not documents.batch_safe([self.prefix, *keys]):
            batch = [key for key in keys if documents.batch_safe([self.prefix + key])]
            alone = sorted(set(keys) - set(batch))
        failed = await delete(batch) if self._client.takes_batches else dict.fromkeys(batch, "")
        if not self._client.takes_batches:
            alone, failed = [*alone, *failed], {}
        if alone:
            for one in await each(lambda key: delete([key]), alone, self.limiter.at_once):
                failed |= one
        return failed

    async def _delete(self, keys: Sequence[str]) -> dict[str, StoreError]:
        if len(keys) == 1:
            with suppress(Absent):
                self._body(await self._client.send("DeleteObject", self.prefix + keys[0]))
            return {}
        body = documents.delete_request(keys, self.prefix)
        return await self._delete_batch(body, "DeleteObject", self.prefix + keys[0])
