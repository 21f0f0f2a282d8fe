"""The folders of a bucket that has a hierarchical namespace."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from urllib.parse import quote

from reaper.errors import Denied, StoreError
from reaper.stores.base import Guard
from reaper.stores.gcs.base import GCSBase
from reaper.stores.gcs.client import Absent, Conflict
from reaper.stores.parts import HasFolders
from reaper.util.paths import folders_above
from reaper.util.tasks import each


class GCSFolders(GCSBase, HasFolders):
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
