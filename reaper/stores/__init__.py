"""Stores: everything that touches a disk or a bucket."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from pkgutil import resolve_name
from typing import Any
from urllib.parse import urlsplit

from reaper.errors import StoreError
from reaper.stores.base import Store, StoreSettings
from reaper.util.text import remember_environment_secrets, remember_secrets
from reaper.util.urls import scheme_of

# By scheme. A store is imported only when its URL appears, since that can take a second.
STORES = {
    "": "reaper.stores.disk.store:DiskStore",
    "s3": "reaper.stores.s3.store:S3Store",
    "gs": "reaper.stores.gcs.store:GCSStore",
}
ANY_OTHER = "reaper.stores.plain:FsspecStore"
WITHOUT_LINKS = ("abfs", "abfss", "az", "hdfs", "webhdfs")


def refuse_unsafe_root(url: str) -> None:
    """Raise unless deleting a run there can reach nothing outside it.

    FTP, SFTP, SMB and wrappers such as `dir://` delete by a path, and the server follows any link
    or mount on it. Reading from them does no harm.
    """
    scheme = scheme_of(url)
    if scheme not in STORES and scheme not in WITHOUT_LINKS:
        raise StoreError(
            f"Reaper does not sweep {scheme}://, where a link or a mount could lead a delete out "
            "of its run. Sweep it on the host that has it, or through s3:// if it is a bucket"
        )
    # Hadoop's default filesystem can be the local disk.
    if scheme.endswith("hdfs") and urlsplit(url).hostname in (None, "default"):
        raise StoreError(f"the URL names no NameNode. Write {scheme}://HOST/PATH")


def load_store(url: str) -> Callable[[str, dict[str, Any], StoreSettings], Store]:
    """The class for this URL. Threads that import one package at once can find it half made, so
    call this before any of them starts."""
    return resolve_name(STORES.get(scheme_of(url), ANY_OTHER))  # type: ignore[no-any-return]


@asynccontextmanager
async def open_store(
    url: str, options: Mapping[str, Any] | None = None, settings: StoreSettings | None = None
) -> AsyncIterator[Store]:
    """The store whose keys are relative to `url`, which need not exist yet.

    Credentials are looked up anew each time. Raises ConfigError or StoreError.
    """
    options = dict(options or {})
    remember_secrets(options)
    remember_environment_secrets()
    store = load_store(url)(url, options, settings or StoreSettings())
    await store.connect()
    try:
        yield store
    finally:
        await store.close()
