"""The requests that the objects, old versions and folders of a bucket share."""

import json
import re
import uuid
from collections.abc import AsyncIterator, Sequence
from typing import Any
from urllib.parse import quote

from reaper.errors import StoreError
from reaper.stores.base import StoreSettings
from reaper.stores.bucket import BucketStore
from reaper.stores.gcs.client import Client, refusal
from reaper.stores.limiter import Transient


class GCSBase(BucketStore):
    batch_size = 100

    def __init__(self, url: str, options: dict[str, Any], settings: StoreSettings) -> None:
        super().__init__(url, settings)
        self._options, self._client = options, Client()
        self._bucket_path = f"/storage/v1/b/{quote(self.bucket)}"
        self._description: dict[str, Any] | None = None

    async def connect(self) -> None:
        await self._client.connect(self._options)

    async def close(self) -> None:
        await self._client.close()

    def _object(self, key: str, **query: str) -> str:
        return self._client.target(
            f"{self._bucket_path}/o/{quote(self.prefix + key, safe='')}", **query
        )

    async def _request(
        self, method: str, target: str, body: bytes = b"", limit: int = 64 * 2**20, **headers: str
    ) -> bytes:
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        reply = await self._client.send(method, target, body, headers, limit)
        self.saw_date(reply.date)
        if reply.status >= 300:
            raise refusal(reply.status, reply.body.decode(errors="replace"))
        return reply.body

    async def get(self, path: str, **query: str) -> dict[str, Any]:
        """The JSON at `path` below the bucket."""

        async def attempt() -> dict[str, Any]:
            data = await self._request(
                "GET", self._client.target(self._bucket_path + path, **query)
            )
            try:
                return dict(json.loads(data))
            except (ValueError, TypeError):
                raise Transient("the reply is cut off or malformed") from None

        return await self.limiter.call(attempt)

    async def _items(self, path: str, **query: str) -> AsyncIterator[list[dict[str, Any]]]:
        token = ""
        while True:
            reply = await self.get(path, pageToken=token, **query)
            yield reply.get("items", [])
            if not (token := reply.get("nextPageToken", "")):
                return

    async def describe(self) -> dict[str, Any]:
        """The bucket's settings."""
        if self._description is None:
            self._description = await self.get("")
        return self._description

    async def _batch(self, targets: Sequence[str]) -> dict[int, StoreError]:
        """DELETE each target in one request. One reply can mix any statuses, in any order."""
        boundary = uuid.uuid4().hex
        body = "".join(
            f"--{boundary}\r\nContent-Type: application/http\r\n"
            f"Content-Transfer-Encoding: binary\r\nContent-ID: <reaper+{index}>\r\n\r\n"
            f"DELETE {target} HTTP/1.1\r\nContent-Length: 0\r\n\r\n\r\n"
            for index, target in enumerate(targets)
        )
        reply = await self._request(
            "POST",
            "/batch/storage/v1",
            f"{body}--{boundary}--\r\n".encode(),
            content_type=f'multipart/mixed; boundary="{boundary}"',
        )
        return _batch_failures(reply.decode(errors="replace"), len(targets))


def _batch_failures(reply: str, count: int) -> dict[int, StoreError]:
    parts = [part for part in re.split(r"(?m)^--", reply) if "HTTP/" in part]
    unanswered = Transient("the batch's reply leaves this key out")
    failed: dict[int, StoreError] = dict.fromkeys(range(count), unanswered)
    for position, part in enumerate(parts):
        named, status = re.search(r"reaper\+(\d+)>", part), re.search(r"HTTP/\S+ (\d{3})", part)
        # An emulator may echo no ids, and answers in order.
        index = int(named[1]) if named else position if len(parts) == count else -1
        if status and failed.pop(index, None) and status[1] not in ("200", "204", "404"):
            failed[index] = refusal(int(status[1]), part)
    return failed
