"""Step 5: a run counts as deleted only once a listing shows nothing but markers in it."""

from reaper.deleter.context import DeletionContext
from reaper.deleter.empty_contexts import tidy_up
from reaper.deleter.erase import prune
from reaper.deleter.hiding import give_back
from reaper.deleter.ledger import Ledger
from reaper.deleter.remains import Remains, find_remains
from reaper.deleter.siblings import remove_siblings
from reaper.errors import StoreError
from reaper.markers.notice import Notice
from reaper.model.reasons import Outcome
from reaper.stores.base import Guard, Store
from reaper.stores.parts import CanRename, HasVersions
from reaper.util.tasks import each


async def verify(
    shared: DeletionContext, notice: Notice, failures: dict[str, str], ledger: Ledger, guard: Guard
) -> None:
    """Settle each run of `notice`, then remove the contexts that this has emptied."""
    store, purge = shared.scanner.store, shared.root.purge_versions and not notice.trash
    done: Outcome = "trashed" if notice.trash else "deleted"

    async def settle(left: Remains) -> None:
        why = failures.get(left.path) or left.doubt
        if not why and (pin := _surfaced_marker(left)):
            why = f'an object named like its folder hid "{pin}", so the rest of the run is gone'
            return ledger.settle(left.path, "damaged", why)
        if not why and left.is_damaged:
            return await give_back(store, left, ledger, guard)
        if not why and left.inside.data_objects:
            why = "some of its objects are still there after they were deleted"
        try:
            if not why:
                await _clear_traces(store, left, guard, purge=purge)
        except StoreError as error:
            why = str(error)
        ledger.settle(left.path, "failed" if why else done, why)
        ledger.results[-1].untouched = bool(why) and left.is_untouched

    # An upload that could not be aborted is among the failures.
    await each(settle, await find_remains(shared.scanner, notice, uploads=False), 32)
    try:
        gone = [result.verdict.run for result in ledger.results if result.outcome == "deleted"]
        await remove_siblings(shared, gone, guard)
        await tidy_up(shared, [r for r in ledger.results if r.outcome == done], guard)
    except StoreError as error:
        shared.problems.append(f"cannot remove what a run has left around it: {error}")


def _surfaced_marker(left: Remains) -> str | None:
    """A marker in a sub-folder that is no newer than the run, yet was not listed before."""
    newest = left.entry.newest or 0
    names = (m.key.removeprefix(left.folder) for m in left.inside.markers if m.time <= newest)
    return None if left.namesake else next((name for name in names if "/" in name), None)


async def _clear_traces(store: Store, left: Remains, guard: Guard, *, purge: bool) -> None:
    if purge and isinstance(store, HasVersions):
        await store.purge(left.folder, guard)
    if isinstance(store, CanRename) and (left.inside.is_entry or left.inside.markers):
        # A pin that came too late went along to the hidden name, where nobody would find it.
        late = [entry.key for entry in left.inside.markers if not entry.key.endswith("/")]
        if stuck := await store.delete_all(late, guard) or await prune(store, [left.folder], guard):
            raise StoreError(next(iter(stuck.values())))
