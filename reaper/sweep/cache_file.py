"""Keeps a root's cache between processes: beside an audit log on a store, or else on this host."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from reaper.config.settings import Config, Root, default_audit_log
from reaper.errors import ReaperError
from reaper.layouts.shards import Shard
from reaper.scanner.cache import Cache
from reaper.stores import open_store
from reaper.stores.disk.mounts import read_mounts
from reaper.stores.disk.presence import is_remote
from reaper.util.logs import log
from reaper.util.urls import canonical, contains, join, scheme_of

MAX_CACHE_BYTES = 256 * 2**20
WORTH_KEEPING = 100  # entries


class CacheFile:
    """No failure here is an error: without the file, a sweep only takes longer."""

    def __init__(self, config: Config, root: Root, shard: Shard | None) -> None:
        on_store = bool(scheme_of(config.audit_log))
        home = config.audit_log if on_store else os.path.dirname(default_audit_log())
        self._url = config.cache or join(home.rstrip("/"), "cache")
        self._options = config.audit_options if scheme_of(self._url) else {}
        name = f"{root.location} {shard}".encode(errors="surrogateescape")
        self._key = hashlib.sha256(name).hexdigest()[:32] + ".gz"
        # Nothing is written under a root by a dry run.
        self._usable = not any(contains(r.location, canonical(self._url)) for r in config.roots)
        self._exists = False
        # There one hint can spare a million round trips.
        self._is_remote = is_remote(root.location.rstrip("/") + "/", read_mounts())

    async def load(self, cache: Cache) -> None:
        if self._usable:
            with _only_logged():
                async with open_store(self._url, self._options) as store:
                    if data := await store.read(self._key, MAX_CACHE_BYTES):
                        self._exists = True
                        cache.load(data)

    async def save(self, cache: Cache, *, however_small: bool) -> None:
        worth_it = however_small or self._exists or self._is_remote or len(cache) >= WORTH_KEEPING
        if self._usable and cache.changed and worth_it:
            with _only_logged():
                async with open_store(self._url, self._options) as store:
                    await store.write(self._key, cache.dump())
                cache.changed = False


@contextmanager
def _only_logged() -> Iterator[None]:
    try:
        yield
    except (ReaperError, OSError, sqlite3.Error) as error:
        log.debug("cache_unusable", message=str(error))
