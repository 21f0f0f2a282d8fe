"""Lists, reads, writes and deletes current objects."""

import json
import uuid
from collections.abc import AsyncIterator, Sequence
from datetime import datetime
from functools import partial
from typing import Any

from reaper.errors import Denied, StoreError
from reaper.model.names import NOTICES
from reaper.stores.base import PIECE, Guard
from reaper.stores.entries import Entries, Entry
from reaper.stores.gcs.client import Absent
from reaper.stores.gcs.folders import GCSFolders
from reaper.stores.gcs.versions import GCSVersions
from reaper.stores.listing import PAGE_SIZE, Page

# Not `updated`, which also moves when a lifecycle rule changes the storage class.
_FIELDS = "nextPageToken,prefixes,items(name,size,timeCreated,generation)"


class GCSStore(GCSFolders, GCSVersions):
    _locked: bool | None = None

    async def page(
        self, prefix: str, after: str, token: str, one_level: bool, limit: int = PAGE_SIZE
    ) -> Page:
        reply = await self.get(
            "/o",
            prefix=self.prefix + prefix,
            startOffset=after and self.prefix + after,
            pageToken=token,
            delimiter="/" if one_level else "",
            maxResults=str(limit),
            fields=_FIELDS,
        )
        cut = len(self.prefix)
        try:
            items = reply.get("items", [])
            rows = [
                Entry(
                    item["name"][cut:],
                    int(item["size"]),
                    datetime.fromisoformat(item["timeCreated"]).timestamp(),
                    str(item.get("generation", "")),
                )
                for item in items
                if item["name"].startswith(self.prefix + prefix)
            ]
        except (ValueError, LookupError, TypeError) as error:
            raise StoreError(f"the listing is malformed ({error})") from None
        files = Entries.of(rows)
        folders = sorted(folder[cut:] for folder in reply.get("prefixes", []))
        came_sorted = files.keys == [row.key for row in rows]
        return Page(files, folders, reply.get("nextPageToken", ""), came_sorted)

    async def read(self, key: str, limit: int) -> bytes | None:
        try:
            return await self._download(key, limit + 1)
        except Absent:
            return None

    async def pieces(self, key: str, size: int) -> AsyncIterator[bytes]:
        start = 0
        while start < size:
            span = f"bytes={start}-{start + PIECE - 1}"
            if not (piece := await self._download(key, size, range=span)):
                raise StoreError(f"{key} is shorter than its listing says")
            start += len(piece)
            yield piece

    async def _download(self, key: str, limit: int, **headers: Any) -> bytes:
        """The bytes as stored. Unless gzip is accepted, GCS unpacks an object in that encoding."""
        target = "/download" + self._object(key, alt="media")
        return await self.limiter.call(
            partial(self._request, "GET", target, limit=limit, accept_encoding="gzip", **headers)
        )

    async def write(
        self, key: str, data: bytes, guard: Guard = lambda: None, *, private: bool = False
    ) -> None:
        if key.startswith(NOTICES):
            await self.refuse_if_locked()
        await super().write(key, data, guard, private=private)

    async def _write(self, key: str, data: bytes) -> None:
        path, name = f"/upload{self._bucket_path}/o", self.prefix + key
        target = self._client.target(path, uploadType="multipart")
        boundary = uuid.uuid4().hex
        head = (
            f"--{boundary}\r\nContent-Type: application/json; charset=UTF-8\r\n\r\n"
            f"{json.dumps({'name': name})}\r\n"
            f"--{boundary}\r\nContent-Type: application/octet-stream\r\n\r\n"
        )
        body = head.encode() + data + f"\r\n--{boundary}--".encode()
        content_type = f'multipart/related; boundary="{boundary}"'
        await self._request("POST", target, body, content_type=content_type)

    async def _delete(self, keys: Sequence[str]) -> dict[str, StoreError]:
        failed = await self._batch([self._object(key) for key in keys])
        return {keys[index]: error for index, error in failed.items()}

    async def refuse_if_locked(self) -> None:
        if self._locked is None:
            try:
                bucket = await self.describe()
                self._locked = bool(
                    bucket.get("retentionPolicy") or bucket.get("defaultEventBasedHold")
                )
            except Denied:  # a notice that an earlier sweep could not remove shows it too
                notices = (await self.get("/o", prefix=self.prefix + NOTICES)).get("items", [])
                self._locked = any(
                    item.get("retentionExpirationTime") or item.get("eventBasedHold")
                    for item in notices
                )
        if self._locked:
            raise StoreError(
                "the bucket has a retention policy or a default hold, so a sweep could never "
                "update or remove its own notice. Remove that setting, or use another bucket"
            )
