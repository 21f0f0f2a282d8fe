"""On a store that can rename, a run is hidden before it loses anything."""

import uuid
from dataclasses import replace

from reaper.deleter.context import DeletionContext
from reaper.deleter.ledger import Ledger
from reaper.deleter.remains import DAMAGED, Remains
from reaper.markers.notice import Notice
from reaper.model.names import RESERVED
from reaper.model.verdicts import Verdict
from reaper.policy.reconfirm import reconfirm_hidden
from reaper.scanner.recount import count
from reaper.scanner.scan import Scanner
from reaper.stores.base import Guard, Store
from reaper.stores.parts import CanRename


async def hide(
    scanner: Scanner, homes: dict[str, str], ledger: Ledger, guard: Guard
) -> dict[str, str]:
    """Rename the runs' folders. Returns where each is now, less those that kept their name."""
    if not isinstance(scanner.store, CanRename):
        return {folder: folder for folder in homes}
    refused = await scanner.store.rename(homes, guard)
    # A rename that is sent twice, as NFS may do, can fail although the first took effect.
    tallies = await count(scanner.store, [homes[folder] for folder in refused])
    for folder, why in refused.items():
        hidden = tallies[homes[folder]]
        if hidden.doubt:
            ledger.settle(folder.removesuffix("/"), "failed", why)
        elif hidden.exists:
            continue
        else:
            ledger.fail_untouched(folder.removesuffix("/"), why)
        del homes[folder]
    return homes


async def give_back(store: Store, left: Remains, ledger: Ledger, guard: Guard) -> None:
    """Stop deleting a run that has new data, and leave none of it under a hidden name."""
    if isinstance(store, CanRename):
        for name in (left.path + "/", f"{left.path}.damaged-{left.folder[-9:]}"):
            if not (stuck := await store.rename({left.folder: name}, guard)):
                break
        else:
            return ledger.settle(left.path, "failed", stuck[left.folder])
    ledger.settle(left.path, "damaged", DAMAGED)


async def check_hidden(
    shared: DeletionContext, notice: Notice, homes: dict[str, str], ledger: Ledger, guard: Guard
) -> dict[str, str]:
    """Where no pin could see the notice, look at the runs once more, now that none can reach them.

    Returns `homes`, less the runs that must stay.
    """
    scanner, counts = shared.scanner, {entry.path: entry.objects for entry in notice.runs}
    verdicts = [ledger.pending[folder[:-1]] for folder in homes]
    places = [replace(v.run.place, path=homes[v.run.place.folder][:-1]) for v in verdicts]
    tallies = await scanner.count(list(homes.values()))
    for verdict, run in zip(verdicts, await scanner.rescan(places), strict=True):
        is_as_listed = tallies[run.place.folder].data_objects == counts[verdict.run.path]
        fresh = reconfirm_hidden(verdict, run, is_as_listed, shared.root, scanner.store.clock.now())
        if not fresh.deletes:
            await put_back(scanner, run.place.folder, fresh, ledger, guard)
    return {folder: home for folder, home in homes.items() if folder[:-1] in ledger.pending}


async def put_back(
    scanner: Scanner, hidden: str, kept: Verdict, ledger: Ledger, guard: Guard
) -> None:
    """Give its name back to a run that has lost nothing."""
    store, place = scanner.store, kept.run.place
    folder = place.path if place.is_file else place.folder
    assert isinstance(store, CanRename)
    if (stuck := await store.rename({hidden: folder}, guard)) and not place.is_file:
        namesake = (await scanner.count([folder]))[folder]
        if namesake.markers and not (namesake.data_objects or namesake.doubt):
            # A pin that came meanwhile has made the directory anew. It holds inside the run too.
            await store.rename({folder: f"{hidden}{RESERVED}late.{uuid.uuid4().hex}/"}, guard)
            stuck = await store.rename({hidden: folder}, guard)
    if stuck:
        why = f'it is whole, but lies at "{hidden}": {stuck[hidden]}'
        ledger.settle(kept.run.path, "failed", why)
    else:
        ledger.keep(kept)
