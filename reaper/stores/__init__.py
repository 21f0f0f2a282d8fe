"""Stores: everything that touches a disk or a bucket. A store loads when its URL appears."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

from reaper.stores.base import Store, Tuning
from reaper.stores.urls import canonical, scheme_of
from reaper.text import remember_environment_secrets, remember_secrets


@asynccontextmanager
async def open_store(
    url: str, options: Mapping[str, Any] | None = None, tuning: Tuning | None = None
) -> AsyncIterator[Store]:
    """The store whose keys are relative to `url`, which need not exist yet.

    Credentials are looked up anew each time. Raises ConfigError or StoreError.
    """
    options, tuning = dict(options or {}), tuning or Tuning()
    remember_secrets(options)
    remember_environment_secrets()
    store: Store
    match scheme_of(root := canonical(url)):
        case "":
            from reaper.stores.local import LocalStore

            store = LocalStore(root, tuning)
        case "s3":
            from reaper.stores.s3 import S3Store

            store = S3Store(root, options, tuning)
        case "gs":
            from reaper.stores.gcs import GCSStore

            store = GCSStore(root, options, tuning)
        case _:
            from reaper.stores.plain import PlainStore

            store = PlainStore(url, options, tuning)
    await store.connect()
    try:
        yield store
    finally:
        await store.close()
