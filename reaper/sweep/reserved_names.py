"""Under `max_hold`: users' directories under names that a scan takes for Reaper's own."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial

from reaper.deleter.fallback_notices import list_notices, read_own_notice
from reaper.errors import Doubt
from reaper.kinds.catalog import IDLE
from reaper.markers.notice import current_notices
from reaper.model.names import (
    EMPTYING,
    HIDDEN,
    OWN_FOLDERS,
    TEMPORARY,
    TRASH,
    TRASHED,
    is_pin_or_pause,
)
from reaper.model.runs import Run
from reaper.scanner.outline import list_loose
from reaper.scanner.scan import Scanner
from reaper.scanner.summary import ScanSummary
from reaper.scanner.tally import Tally
from reaper.stores import open_store
from reaper.stores.base import Store
from reaper.stores.parts import IsFilesystem
from reaper.trash.records import Record, read_records
from reaper.trash.renames.names import read_name
from reaper.trash.stores import trash_of
from reaper.util.paths import folders_above
from reaper.util.tasks import each

AT_ONCE = 32


async def runs_with_reserved_names(
    scanner: Scanner, summary: ScanSummary, is_wanted: Callable[[str], bool], known: list[Record]
) -> list[Run]:
    """Those of `summary.reserved` that are runs. Call it after the scan, with the records of the
    trash that were `known` before it.

    They leave `summary.hidden` and `summary.trash`, where they would pass for Reaper's own.
    """
    folders = set(filter(is_wanted, summary.reserved)).difference(OWN_FOLDERS)
    protections = scanner.protections()
    assert protections.max_hold
    user_of = partial(protections.max_hold.user_of, scanner.store)
    # The record of a run that moved with its parent may be gone by now, until it is written anew.
    folders -= _recorded(folders, known)
    try:
        folders -= await _hidden_by_sweeps(scanner.store, folders)
        users = await each(user_of, found := sorted(folders), AT_ONCE)
    except Doubt as error:
        summary.problems.append(f"cannot tell which hidden directories are Reaper's own: {error}")
        return []
    theirs = [folder for folder, user in zip(found, users, strict=True) if user is not None]
    summary.hidden = sorted(set(summary.hidden).difference(theirs))
    summary.trash = sorted(set(summary.trash).difference(theirs))
    kind = IDLE if IDLE in scanner.layout.kinds.named else None
    if scanner.layout.recognises and not kind:
        return []
    found_at = filter(None, (scanner.layout.place(f.split("/")[:-1]) for f in theirs))
    places = [replace(place, kind=kind) for place in found_at]
    above = {outer: Tally() for folder in theirs for outer in folders_above(folder[:-1])}
    look = partial(list_loose, scanner.store, scanner.layout.kinds)
    await each(lambda outer: look(outer, above[outer]), above, AT_ONCE)
    runs = []
    for run in await scanner.rescan(places, above=above):
        is_bare_pin = is_pin_or_pause(run.path.rpartition("/")[2]) and not run.objects
        if run.newest and not is_bare_pin:
            flaw = await protections.of_flaw("its name is reserved", run.place.folder)
            protections.put_on(run, [flaw])
            runs.append(run)
    return runs


async def _hidden_by_sweeps(store: Store, folders: Collection[str]) -> set[str]:
    """A sweep's notice or record is there before the folder that it names, and goes after it."""
    names: set[str] = set()
    if any(HIDDEN in folder for folder in folders):
        aside = [e.key for e in (await list_notices(store))[0] if TEMPORARY not in e.key]
        notices = await each(lambda key: read_own_notice(store, key), aside, AT_ONCE)
        for notice in filter(None, notices + await current_notices(store)):
            names.update(notice.hidden(run.path) for run in notice.runs)
    if any(TRASHED in folder or EMPTYING in folder for folder in folders):
        records, problems = await trash_of(store).records()
        if problems:
            raise Doubt(problems[0])
        names |= _recorded(folders, records + await _trashed_by_anyone(store))
    return names


def _recorded(folders: Collection[str], records: list[Record]) -> set[str]:
    ids = {run.id for record in records for run in record.runs}
    return {folder for folder in folders if (run := read_name(folder)) and run.id in ids}


async def _trashed_by_anyone(store: Store) -> list[Record]:
    """This store hides users' records, and another account's sweep looks like a user."""
    if isinstance(store, IsFilesystem):
        async with open_store(store.url) as plain:
            if TRASH in (await plain.level(TRASH[:-1])).folders:
                return (await read_records(plain))[0]
    return []
