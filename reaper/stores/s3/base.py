"""The requests that the objects, uploads and old versions of a bucket share."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from reaper.errors import Denied, StoreError
from reaper.stores.base import Guard, StoreSettings
from reaper.stores.bucket import BucketStore
from reaper.stores.replies import Reply
from reaper.stores.s3 import documents
from reaper.stores.s3.client import Client, content_md5
from reaper.stores.s3.refusals import Absent, Unsupported, refusal


class S3Base(BucketStore):
    batch_size = 1000

    def __init__(self, url: str, options: dict[str, Any], settings: StoreSettings) -> None:
        super().__init__(url, settings)
        # A directory bucket, or an access point to one.
        self._is_directory = self.bucket.endswith(("--x-s3", "--xa-s3"))
        self.ordered = not self._is_directory
        self._options = options
        self._client = Client(self.bucket)

    async def connect(self) -> None:
        await self._client.connect(self._options)

    async def close(self) -> None:
        await self._client.close()

    async def call(self, operation: str, **arguments: Any) -> dict[str, Any]:
        """An operation on the bucket, as botocore names it and parses its reply."""
        return await self.limiter.call(partial(self._call, operation, **arguments))

    async def _call(self, operation: str, **arguments: Any) -> dict[str, Any]:
        reply = await self._client.call(operation, **arguments)
        self.saw_date(reply["ResponseMetadata"].get("HTTPHeaders", {}).get("date"))
        return reply

    def _body(self, reply: Reply) -> bytes:
        self.saw_date(reply.date)
        return reply.body

    async def _delete_batch(self, body: bytes, action: str, first: str) -> dict[str, StoreError]:
        try:
            reply = await self._client.send(
                "DeleteObjects",
                "",
                {"delete": ""},
                {"content-md5": content_md5(body)},
                body,
                about=first,
            )
        except (Unsupported, Denied) as cause:
            # Ceph checks a batch against the bucket, and a single delete against its key.
            self._client.takes_batches = False
            raise Unsupported(str(cause)) from None
        failed = {}
        for said in documents.parse_deletion(self._body(reply)):
            if "Key" not in said:
                raise refusal(said, 500, action, self._client.url_of(first))
            error = refusal(said, 400, action, self._client.url_of(said["Key"]))
            if not isinstance(error, Absent):
                failed[said["Key"].removeprefix(self.prefix)] = error
        return failed

    async def _destroy(
        self, operation: str, key: str, query: Mapping[str, str], guard: Guard
    ) -> None:
        async def attempt() -> None:
            guard()
            with suppress(Absent):
                await self._client.send(operation, key, query)

        await self.limiter.call(attempt, kind="delete")
