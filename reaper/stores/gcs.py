"""Google Cloud Storage through its JSON API."""

import json
import math
import re
import uuid
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any
from urllib.parse import quote

from reaper.errors import Denied, StoreError
from reaper.model.names import NOTICES
from reaper.stores.base import PIECE, Guard, Store, StoreSettings
from reaper.stores.bucket import BucketStore
from reaper.stores.entries import Entries, Entry
from reaper.stores.gcs_client import Absent, Client, Conflict, refusal
from reaper.stores.gcs_versions import FIELDS, version_of
from reaper.stores.limiter import Transient
from reaper.stores.listing import PAGE_SIZE, Page
from reaper.stores.parts import CanUndelete, HasFolders, Retention, UndeleteTerms, Version
from reaper.util.paths import folders_above
from reaper.util.pile import Pile
from reaper.util.tasks import each, in_parts

# Not `updated`, which also moves when a lifecycle rule changes the storage class.
_FIELDS = "nextPageToken,prefixes,items(name,size,timeCreated,generation)"


class GCSStore(BucketStore, HasFolders, CanUndelete):
    batch_size = 100
    revives_by_copy = True

    def __init__(self, url: str, options: dict[str, Any], settings: StoreSettings) -> None:
        super().__init__(url, settings)
        self._options, self._client = options, Client()
        self._bucket_path = f"/storage/v1/b/{quote(self.bucket)}"
        self._description: dict[str, Any] | None = None
        self._locked: bool | None = None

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

    async def _destroy_all(self, targets: Iterable[str], guard: Guard) -> None:
        await each(partial(self._destroy, guard=guard), in_parts(targets, self.batch_size), 10)

    async def _destroy(self, targets: Sequence[str], guard: Guard) -> None:
        async def attempt() -> None:
            guard()
            for error in (await self._batch(targets)).values():
                raise error

        self.limiter.charge(len(targets) - 1)
        await self.limiter.call(attempt, kind="delete")

    async def _items(self, path: str, **query: str) -> AsyncIterator[list[dict[str, Any]]]:
        token = ""
        while True:
            reply = await self.get(path, pageToken=token, **query)
            yield reply.get("items", [])
            if not (token := reply.get("nextPageToken", "")):
                return

    async def purge(self, prefix: str, guard: Guard) -> None:
        async for items in self._items("/o", prefix=self.prefix + prefix, versions="true"):
            old = [
                self._object(item["name"][len(self.prefix) :], generation=str(item["generation"]))
                for item in items
                if item.get("timeDeleted") and item["name"].startswith(self.prefix + prefix)
            ]
            await self._destroy_all(old, guard)

    async def undelete_terms(self) -> UndeleteTerms:
        self._description = None  # it may have changed
        retention = await self.retention()
        return UndeleteTerms(math.inf if retention.versioned else retention.soft_delete_seconds)

    async def versions(self, folder: str) -> Sequence[Version]:
        found = Pile[Version](lambda version: version.entry.key)

        async def add(**which: str) -> None:
            prefix = self.prefix + folder
            async for items in self._items("/o", prefix=prefix, fields=FIELDS, **which):
                found.extend(version_of(item, self.prefix) for item in items)

        await add(versions="true")
        try:
            has_soft = (await self.retention()).soft_delete_seconds > 0
        except Denied:  # as a bucket's users often are. Without soft delete its listing fails
            with suppress(StoreError):
                await add(softDeleted="true")
            return found
        if has_soft:
            await add(softDeleted="true")
        return found

    async def revive(self, versions: Sequence[Version], guard: Guard) -> None:
        await self.copy_versions(versions, "", self, guard)

    async def copy_versions(
        self, versions: Sequence[Version], folder: str, to: Store, guard: Guard
    ) -> None:
        async def copy(version: Version) -> None:
            await self._revive(version, to.prefix + version.entry.key.removeprefix(folder), guard)

        await each(copy, versions, self.limiter.at_once)

    async def _revive(self, version: Version, key: str, guard: Guard) -> None:
        name = f"/o/{quote(self.prefix + version.entry.key, safe='')}"
        if version.is_soft:
            path, query = f"{name}/restore", {"generation": version.id}
        else:
            path = f"{name}/rewriteTo/b/{quote(self.bucket)}/o/{quote(key, safe='')}"
            query = {"sourceGeneration": version.id}

        async def attempt() -> str:
            """Returns the token with which a long copy goes on."""
            guard()
            target = self._client.target(self._bucket_path + path, ifGenerationMatch="0", **query)
            try:
                return str(json.loads(await self._request("POST", target)).get("rewriteToken", ""))
            except Conflict:  # something is current: an earlier attempt's, or another's
                return ""
            except ValueError:
                raise Transient("the reply is cut off or malformed") from None

        while token := await self.limiter.call(attempt, kind="write"):
            query["rewriteToken"] = token

    async def discard(self, versions: Sequence[Version], guard: Guard) -> None:
        old = (self._object(v.entry.key, generation=v.id) for v in versions if not v.is_soft)
        await self._destroy_all(old, guard)

    async def prune(self, folders: Sequence[str], guard: Guard) -> dict[str, str]:
        """With a hierarchical namespace, folders outlive their objects."""
        try:
            namespace = (await self.describe()).get("hierarchicalNamespace", {})
            self.hides_empty_folders = bool(namespace.get("enabled"))
            if not (self.hides_empty_folders and folders):
                return {}
            managed = await self._managed()
        except Denied:
            return {}
        problems = await each(partial(self._prune, spared=managed, guard=guard), folders, 32)
        return {folder: why for folder, why in zip(folders, problems, strict=True) if why}

    async def irreplaceable(self, folders: Sequence[str]) -> set[str]:
        try:
            managed = await self._managed() if self.hides_empty_folders else set()
        except Denied:
            return set(folders)
        return {folder for folder in folders if self.prefix + folder in managed}

    async def _managed(self) -> set[str]:
        """Managed folders, whose IAM policies would go with them, and the folders above them."""
        pages = self._items("/managedFolders", prefix=self.prefix)
        names = [item["name"].removesuffix("/") + "/" async for items in pages for item in items]
        return {folder for name in names for folder in folders_above(name)}

    async def _prune(self, folder: str, spared: set[str], guard: Guard) -> str | None:
        async def attempt(name: str) -> None:
            guard()
            with suppress(Absent, Conflict):
                path = f"{self._bucket_path}/folders/{quote(name, safe='')}"
                await self._request("DELETE", self._client.target(path))

        names = {top := self.prefix + folder}
        try:
            async for items in self._items("/folders", prefix=top):
                names.update(item["name"] for item in items if item["name"].startswith(top))
            for name in sorted(names - spared, reverse=True):
                await self.limiter.call(partial(attempt, name), kind="delete")
        except StoreError as error:
            return str(error)
        return None

    async def describe(self) -> dict[str, Any]:
        """The bucket's settings."""
        if self._description is None:
            self._description = await self.get("")
        return self._description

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

    async def retention(self) -> Retention:
        bucket = await self.describe()
        return Retention(
            versioned=bool(bucket.get("versioning", {}).get("enabled")),
            soft_delete_seconds=float(
                bucket.get("softDeletePolicy", {}).get("retentionDurationSeconds", 0)
            ),
        )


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
