"""Step 4: delete exactly the keys that the second listing found."""

from collections.abc import Callable, Collection, Mapping, Sequence

from reaper.deleter.spool import DIRECTORIES, MANIFESTS, STAGES, Batch, Spool
from reaper.errors import StoreError
from reaper.stores.base import Guard, Store
from reaper.stores.entries import Entry
from reaper.stores.parts import HasFolders, HasUploads, IsFilesystem
from reaper.util.tasks import each


async def find_obstacles(store: Store, spool: Spool, folders: Collection[str]) -> dict[str, str]:
    """The runs that could be deleted only in part, and why. They are better left untouched."""
    found: dict[str, str] = {}
    if not isinstance(store, IsFilesystem):
        return found
    for batch in spool.batches(DIRECTORIES, 20_000, folders.__contains__):
        blocked = await store.obstacles([key for _, keys in batch for key in keys])
        found |= {run: blocked[key] for run, keys in batch for key in keys if key in blocked}
    return found


async def erase(
    store: Store,
    spool: Spool,
    homes: Mapping[str, str],
    guard: Guard,
    advance: Callable[[int], None],
) -> dict[str, str]:
    """Delete the spooled keys of each folder in `homes`, which maps it to where it is now.

    Returns why for each folder that failed. A failed run loses nothing of a later stage.
    """
    failed: dict[str, str] = {}

    async def delete(batch: Batch) -> None:
        batch = [(folder, _moved(keys, folder, homes[folder])) for folder, keys in batch]
        keys = [key for _, keys in batch for key in keys]
        errors = await store.delete(keys, guard)
        advance(len(keys) - len(errors))
        for folder, keys in batch if errors else ():
            if key := next((key for key in keys if key in errors), None):
                name = key.removeprefix(homes[folder]) or "/"
                failed.setdefault(folder, f'cannot delete "{name}": {errors[key]}')

    async def abort(job: tuple[str, Entry]) -> None:
        assert isinstance(store, HasUploads)
        try:
            await store.abort(job[1], guard)
        except StoreError as error:
            failed.setdefault(job[0], f'cannot abort the upload of "{job[1].key}": {error}')

    def wanted(folder: str) -> bool:
        return folder in homes and folder not in failed

    at_once = store.limiter.at_once
    for stage in STAGES:
        if stage == MANIFESTS:
            uploads = [(f, one) for f, some in spool.uploads.items() if wanted(f) for one in some]
            await each(abort, uploads, at_once)
        await each(delete, spool.batches(stage, store.batch_size, wanted), at_once)
    emptied = {home: folder for folder, home in homes.items() if wanted(folder) and home[-1] == "/"}
    stuck = await prune(store, list(emptied), guard)
    return failed | {emptied[home]: why for home, why in stuck.items()}


async def prune(store: Store, folders: Sequence[str], guard: Guard) -> dict[str, str]:
    """Remove what is left of emptied folders, on a store where anything is."""
    return await store.prune(folders, guard) if isinstance(store, HasFolders) else {}


def _moved(keys: list[str], folder: str, home: str) -> list[str]:
    return keys if home == folder else [home + key[len(folder) :] for key in keys]
