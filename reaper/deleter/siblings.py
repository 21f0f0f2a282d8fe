"""The files that a kind names in `with` go after their run, unless anything has a use for them."""

from collections.abc import Sequence

from reaper.deleter.context import DeletionContext
from reaper.deleter.links import unless_linked_now
from reaper.errors import Doubt
from reaper.model.names import TRASHED
from reaper.model.runs import Place, Run
from reaper.policy.trash import sibling
from reaper.stores.base import Guard, Store
from reaper.util.tasks import each


async def remove_siblings(shared: DeletionContext, gone: Sequence[Run], guard: Guard) -> None:
    """Of runs that have gone for good, each with its kind. Raises StoreError."""
    scanner, store = shared.scanner, shared.scanner.store
    keys = {run.path: scanner.layout.kinds.siblings(run.kind, run.path) for run in gone}
    gone = [run for run in gone if keys[run.path]]
    try:
        heirs = await each(lambda run: _has_namesake(store, run.path), gone, 32)
    except Doubt:
        return
    last = {k: r for r, heir in zip(gone, heirs, strict=True) if not heir for k in keys[r.path]}
    files = await scanner.rescan([Place(key, is_file=True) for key in last], uploads=False)
    verdicts = [sibling(file, last[file.path], shared.root, store.clock.now()) for file in files]
    going = [v.run.path for v in await unless_linked_now(scanner, verdicts) if v.deletes]
    await store.remove_all(going, guard)


async def _has_namesake(store: Store, path: str) -> bool:
    """In place or in the trash. The files are then that run's."""
    parent, slash, name = path.rpartition("/")
    trashed = await store.level(f"{parent}{slash}{TRASHED}{name}.")
    return bool(trashed.folders) or await store.inside(path + "/").exists()
