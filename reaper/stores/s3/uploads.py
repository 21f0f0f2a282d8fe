"""Unfinished multipart uploads, which no listing of objects shows."""

from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from reaper.errors import Denied, StoreError
from reaper.stores.base import Guard
from reaper.stores.entries import Entries, Entry
from reaper.stores.parts import HasUploads
from reaper.stores.s3 import documents
from reaper.stores.s3.base import S3Base
from reaper.stores.s3.refusals import Absent, Unsupported
from reaper.util.tasks import each

_OPT_OUT = ", or set list_uploads = false on this root; an upload under way then keeps no run"


class S3Uploads(S3Base, HasUploads):
    async def uploads(self) -> Entries:
        try:
            try:
                found = await self._uploads("")  # MinIO finds none under a folder's prefix
            except Denied:
                found = await self._uploads(self.prefix)
            dated = await each(lambda one: self._date(*one), found.values(), 32)
        except Unsupported:
            dated = []
        except Denied as error:
            raise StoreError(f"cannot list unfinished uploads: {error}{_OPT_OUT}") from None
        except StoreError as error:
            raise StoreError(f"cannot list unfinished uploads: {error}") from None
        return Entries.of([row for rows in dated for row in rows], "upload")

    async def _uploads(self, prefix: str) -> dict[str, tuple[dict[str, Any], bool]]:
        """By id: the upload, and whether it is surely this bucket's. MinIO names every bucket's."""
        found: dict[str, tuple[dict[str, Any], bool]] = {}
        async for reply in self._pages("list_multipart_uploads", "UploadIdMarker", prefix):
            is_ours = "MinIO" not in reply["ResponseMetadata"]["HTTPHeaders"].get("server", "")
            found |= {upload["UploadId"]: (upload, is_ours) for upload in reply.get("Uploads", [])}
        return found

    async def _pages(self, operation: str, marker: str, prefix: str) -> AsyncIterator[Any]:
        position: dict[str, str] = {}
        while True:
            reply = await self.call(operation, Prefix=prefix, EncodingType="url", **position)
            yield reply
            if not reply.get("IsTruncated"):
                return
            last = reply.get("NextKeyMarker", "")
            # The earliest reading may repeat some rows, but skips none.
            key = _decoded(last, reply) if "EncodingType" in reply else documents.readings(last)[0]
            following = {"KeyMarker": key, marker: reply.get("Next" + marker, "")}
            following = {name: value for name, value in following.items() if value}
            if following == position or not following:
                raise StoreError("the listing never ends")
            position = following

    async def _date(self, upload: dict[str, Any], is_ours: bool) -> list[Entry]:
        """Whether a reply encodes keys cannot be told from what it says, so try each reading."""
        name, readings = upload["UploadId"], documents.readings(upload["Key"])
        keys = [key for key in readings if key.startswith(self.prefix)]
        times = {}
        for key in keys:
            with suppress(Absent):
                times[key] = max(upload["Initiated"].timestamp(), await self._last_part(key, name))
        if is_ours and keys == readings and not times:
            # It has just ended. AWS dates the object from the upload's start, which hides that.
            times = dict.fromkeys(keys, self.clock.time())
        return [Entry(key[len(self.prefix) :], 0, time, name) for key, time in times.items()]

    async def _last_part(self, key: str, name: str) -> float:
        latest, after = 0.0, 0
        while True:
            try:
                reply = await self.call(
                    "list_parts", Key=key, UploadId=name, PartNumberMarker=after
                )
            except Unsupported:  # so a part may have come this moment
                return self.clock.time()
            parts = reply.get("Parts", [])
            latest = max([latest, *(part["LastModified"].timestamp() for part in parts)])
            if not reply.get("IsTruncated"):
                return latest
            if reply.get("NextPartNumberMarker", 0) <= after:
                raise StoreError("the listing never ends")
            after = reply["NextPartNumberMarker"]

    async def abort(self, upload: Entry, guard: Guard) -> None:
        key = self.prefix + upload.key
        await self._destroy("AbortMultipartUpload", key, {"uploadId": upload.tag}, guard)


def _decoded(key: str, reply: dict[str, Any]) -> str:
    return documents.relative([key], "", reply)[0]
