"""Old generations and soft-deleted objects: lists, restores and destroys them."""

import json
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any
from urllib.parse import quote

from reaper.errors import Denied, StoreError
from reaper.stores.base import Guard, Store
from reaper.stores.entries import Entry
from reaper.stores.gcs.base import GCSBase
from reaper.stores.gcs.client import Conflict
from reaper.stores.limiter import Transient
from reaper.stores.parts import CanUndelete, Retention, UndeleteTerms, Version
from reaper.util.pile import Pile
from reaper.util.tasks import each, in_parts

FIELDS = "nextPageToken,items(name,size,timeCreated,generation,timeDeleted,softDeleteTime)"


class GCSVersions(GCSBase, CanUndelete):
    revives_by_copy = True

    async def retention(self) -> Retention:
        bucket = await self.describe()
        return Retention(
            versioned=bool(bucket.get("versioning", {}).get("enabled")),
            soft_delete_seconds=float(
                bucket.get("softDeletePolicy", {}).get("retentionDurationSeconds", 0)
            ),
        )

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

    async def purge(self, prefix: str, guard: Guard) -> None:
        async for items in self._items("/o", prefix=self.prefix + prefix, versions="true"):
            old = [
                self._object(item["name"][len(self.prefix) :], generation=str(item["generation"]))
                for item in items
                if item.get("timeDeleted") and item["name"].startswith(self.prefix + prefix)
            ]
            await self._destroy_all(old, guard)

    async def discard(self, versions: Sequence[Version], guard: Guard) -> None:
        old = (self._object(v.entry.key, generation=v.id) for v in versions if not v.is_soft)
        await self._destroy_all(old, guard)

    async def _destroy_all(self, targets: Iterable[str], guard: Guard) -> None:
        await each(partial(self._destroy, guard=guard), in_parts(targets, self.batch_size), 10)

    async def _destroy(self, targets: Sequence[str], guard: Guard) -> None:
        async def attempt() -> None:
            guard()
            for error in (await self._batch(targets)).values():
                raise error

        self.limiter.charge(len(targets) - 1)
        await self.limiter.call(attempt, kind="delete")


def version_of(item: dict[str, Any], root: str) -> Version:
    try:
        generation = str(item["generation"])
        entry = Entry(
            item["name"][len(root) :], int(item["size"]), _time(item["timeCreated"]), generation
        )
        removed = item.get("timeDeleted") or item.get("softDeleteTime")
        return Version(
            entry, generation, _time(removed) if removed else None, is_soft="softDeleteTime" in item
        )
    except (ValueError, LookupError, TypeError) as error:
        raise StoreError(f"the listing is malformed ({error})") from None


def _time(stamp: str) -> float:
    return datetime.fromisoformat(stamp).timestamp()
