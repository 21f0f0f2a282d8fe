"""S3 and compatible stores."""

import math
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from reaper.errors import Denied, StoreError
from reaper.stores.base import PIECE, Guard, Store, StoreSettings
from reaper.stores.bucket import BucketStore
from reaper.stores.entries import Entries, Entry
from reaper.stores.listing import Page
from reaper.stores.parts import CanUndelete, HasUploads, Retention, UndeleteTerms, Version
from reaper.stores.replies import Reply
from reaper.stores.s3 import documents
from reaper.stores.s3.client import Client, content_md5
from reaper.stores.s3.refusals import Absent, Unsupported, refusal
from reaper.stores.s3.versions import Row, copy_version, parse_page, parse_terms, stack
from reaper.util.pile import Pile
from reaper.util.tasks import each, in_parts

_OPT_OUT = ", or set list_uploads = false on this root; an upload under way then keeps no run"


class S3Store(BucketStore, HasUploads, CanUndelete):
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

    async def uploads(self, under: Sequence[str] = ("",)) -> Entries:
        """Each has the time of its latest part. That takes a request, so name what matters."""
        wanted = tuple(self.prefix + prefix for prefix in under)
        try:
            try:
                found = await self._uploads("")  # MinIO finds none under a folder's prefix
            except Denied:
                found = await self._uploads(self.prefix)
            dated = await each(lambda one: self._date(*one, wanted), found.values(), 32)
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

    async def _date(
        self, upload: dict[str, Any], is_ours: bool, wanted: tuple[str, ...]
    ) -> list[Entry]:
        """Whether a reply encodes keys cannot be told from what it says, so try each reading."""
        name, readings = upload["UploadId"], documents.readings(upload["Key"])
        keys = [key for key in readings if key.startswith(wanted)]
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

    async def _destroy(
        self, operation: str, key: str, query: Mapping[str, str], guard: Guard
    ) -> None:
        async def attempt() -> None:
            guard()
            with suppress(Absent):
                await self._client.send(operation, key, query)

        await self.limiter.call(attempt, kind="delete")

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

    async def retention(self) -> Retention:
        try:
            reply = await self.call("get_bucket_versioning")
        except Unsupported:
            return Retention()
        return Retention(versioned=reply.get("Status") in ("Enabled", "Suspended"))


def _decoded(key: str, reply: dict[str, Any]) -> str:
    return documents.relative([key], "", reply)[0]
