"""Tries a store's rights on an object that belongs to nobody else."""

import os
import tempfile
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress

from reaper.check.findings import Checklist
from reaper.check.listings import PROBES, try_listings
from reaper.config.settings import Config
from reaper.errors import StoreError
from reaper.model.names import NOTICES, RESERVED
from reaper.stores import open_store
from reaper.stores.base import Store
from reaper.stores.bucket import BucketStore
from reaper.stores.parts import HasFolders, HasVersions
from reaper.util.tasks import each
from reaper.util.urls import join, scheme_of


def _new_key() -> str:
    return f"{RESERVED}check.{uuid.uuid4().hex}"


async def probe_root(store: Store, checklist: Checklist, folder: str) -> float | None:
    """Write, read and delete a probe. Returns the store's clock minus the host's, if it shows."""
    key, skew = folder + _new_key(), None
    with checklist.trying("write"):
        if isinstance(store, HasVersions):
            await store.refuse_if_locked()
        before = time.time()
        await store.write(key, b"probe")
        after = time.time()
        checklist.add("write", "ok", "wrote a probe object")
    if checklist.has("failed", "write"):
        checklist.add("delete", "skipped", "there is no probe object to delete")
        return None
    with checklist.trying("read"):
        stamps = (await store.level(key)).files.times
        if not stamps or await store.read(key, 100) != b"probe":
            raise StoreError("the probe object does not show after it was written. Check the store")
        skew = stamps[0] - min(max(stamps[0], before), after)
        checklist.add("read", "ok", "read it back")
    with checklist.trying("delete"):
        await _remove(store, key)
        if folder and isinstance(store, HasFolders):
            await store.prune([folder], lambda: None)
        checklist.add("delete", "ok", "deleted it")
    if isinstance(store, BucketStore) and checklist.has("ok", "delete"):
        with checklist.trying("paging"):
            checklist.add("paging", "ok", await _probe_listings(store))
    return skew


async def probe_copies(store: Store, checklist: Checklist) -> None:
    """Under `**`, a sweep copies its notice to folders below the root."""
    # Not named like the other probes, since the right to write those would cover it.
    folder = f"{RESERVED}copy.{uuid.uuid4().hex}/"
    lead = f"under the layout **, a sweep must write {join(store.url, '*/' + NOTICES)}: "
    with checklist.trying("copies", lead=lead):
        await store.write(key := f"{folder}{NOTICES}probe", b"probe")
        await _remove(store, key)
        if isinstance(store, HasFolders):
            await store.prune([folder], lambda: None)
        checklist.add("copies", "ok", "notices can be copied below the root")


async def _probe_listings(store: BucketStore) -> str:
    folder = _new_key() + "/"
    try:
        await each(lambda name: store.write(folder + name, b"probe"), PROBES, len(PROBES))
        return await try_listings(store, folder)
    finally:
        await _remove(store, folder, PROBES)
        if isinstance(store, HasFolders):
            await store.prune([folder], lambda: None)


async def _remove(store: Store, key: str, inside: Sequence[str] = ("",)) -> None:
    for why in (await store.delete_all([key + name for name in inside], lambda: None)).values():
        raise StoreError(f"{why}. The probe {join(store.url, key)} is left; remove it")
    with suppress(StoreError):  # sweeps need no right to versions unless they purge
        if isinstance(store, HasVersions) and (await store.retention()).versioned:
            await store.purge(key, lambda: None)


async def probe_audit_log(config: Config, checklist: Checklist, *, write: bool) -> None:
    if not scheme_of(config.audit_log):
        if obstacle := _file_obstacle(config.audit_log):
            checklist.add("write", "failed", f"{obstacle}. Mend that, or set audit_log")
        else:
            checklist.add("write", "ok", "this user may append to it")
    elif not write:
        checklist.add("write", "skipped", "--no-probe was given")
    else:
        with checklist.trying("write"):
            async with open_store(config.audit_log, config.audit_options) as store:
                await store.write(key := _new_key(), b"")
                checklist.add("write", "ok", "wrote a probe object")
                with checklist.trying("delete", "skipped", "sweeps need no such right here: "):
                    await _remove(store, key)


def _file_obstacle(path: str) -> str | None:
    """Leaves no file: a log that root made by checking would be closed to the service."""
    nearest = path
    while not os.path.exists(nearest):
        nearest = os.path.dirname(nearest)
    if nearest == path and not os.path.isfile(path):
        return "it is not a regular file"
    if nearest != path and not os.path.isdir(nearest):
        return f"{nearest} is not a directory"
    try:
        if nearest == path:
            os.close(os.open(path, os.O_RDWR | os.O_APPEND))
        else:
            with tempfile.TemporaryFile(dir=nearest):
                pass
    except OSError as error:
        return f"cannot write to {nearest}: {error.strerror}"
    return None
