"""Opens a root for a sweep."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial

from reaper.config.settings import Root
from reaper.errors import StoreError
from reaper.evidence.witnesses import Evidence
from reaper.layouts.template import Layout
from reaper.scanner.cache import Cache
from reaper.scanner.reads import CountsRead
from reaper.scanner.scan import Scanner
from reaper.stores import open_store, refuse_unsafe_root
from reaper.stores.base import StoreSettings
from reaper.stores.disk.presence import require_mounted
from reaper.sweep.scope import Scope
from reaper.util.threads import allow_many_threads
from reaper.util.users import forget_users
from reaper.warnings.health import Health


class RootCache:
    """What a daemon keeps about a root between sweeps, so that it fetches nothing unchanged."""

    def __init__(self, root: Root) -> None:
        self.entries = Cache()
        self.is_loaded = False
        self.existed = False
        self.health = Health()
        self.evidence = Evidence(root)


@asynccontextmanager
async def open_scanner(
    root: Root, cache: RootCache, scope: Scope, sweeper: int | None = None
) -> AsyncIterator[Scanner]:
    """With a `sweeper`, files count as they do for a sweep of that uid."""
    refuse_unsafe_root(root.url)
    settings = StoreSettings(
        max_requests_per_second=root.max_requests_per_second,
        roots=scope.roots,
        use_ctime=root.age_from == "ctime",
        is_undivided=partial(_is_in_one_shard, Layout(root.layout)) if scope.shard_name else None,
        counts_read=CountsRead(root) if root.counts_reads else None,
        distrusts_users=root.max_hold is not None,
        sweeper=sweeper,
    )
    cache.evidence.begin_sweep()
    forget_users()  # or a daemon would never retry a look-up that failed
    async with open_store(root.url, root.storage_options, settings) as store:
        if store.is_remote:
            allow_many_threads()
        yield Scanner(root, store, cache.evidence, cache.entries)


def _is_in_one_shard(layout: Layout, folder: str) -> bool:
    return layout.unit(folder.split("/")[:-1]) is not None


async def require_root(
    root: Root, scanner: Scanner, cache: RootCache, had_runs: Callable[[str], Awaitable[bool]]
) -> None:
    """Raise unless the root exists. A prefix vanishes with its last run, which is no fault."""
    if await scanner.store.exists():
        if root.is_on_disk:  # only now, since looking at it may have mounted it
            await asyncio.to_thread(require_mounted, root.location, allow_empty=root.allow_empty)
        cache.existed = True
    elif root.is_on_disk:
        raise StoreError("the directory does not exist. Check the path, and that it is mounted")
    elif not (root.allow_empty or cache.existed or await had_runs(root.location)):
        raise StoreError(
            "nothing exists under this URL. Check it; if it may be empty, set allow_empty = true "
            "or give --allow-empty"
        )
