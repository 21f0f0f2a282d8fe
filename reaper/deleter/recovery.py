"""Finds the deletions that were cut off, from the notices that their sweeps left."""

import itertools
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace

from reaper.deleter.fallback_notices import list_notices, read_own_notice, spare_notices
from reaper.deleter.remains import find_remains
from reaper.errors import Doubt, NoRoom
from reaper.layouts.template import Layout
from reaper.markers.notice import LAPSE_SECONDS, LEASE_SECONDS, Notice, NoticeEntry
from reaper.model.names import COPIES, TEMPORARY
from reaper.model.runs import Place, Run
from reaper.model.verdicts import Verdict
from reaper.policy.reconfirm import stranded, unfinished
from reaper.scanner.scan import Scanner
from reaper.scanner.surroundings import Pauses
from reaper.stores.base import Store
from reaper.stores.entries import Entry
from reaper.util.tasks import each

AT_ONCE = 32


@dataclass
class UnfinishedDeletion:
    notice: Notice  # less the runs that lost nothing, which are judged like any other
    verdicts: list[Verdict]
    damaged: set[str]  # paths


@dataclass
class LapsedNotices:
    unfinished: list[UnfinishedDeletion] = field(default_factory=list)
    litter: list[str] = field(default_factory=list)  # keys under which nothing was deleted
    problems: list[str] = field(default_factory=list)
    written: dict[str, float] = field(default_factory=dict)  # by key
    listed: float = 0  # the host's time just before the notices were listed


async def find_lapsed(
    scanner: Scanner, is_mine: Callable[[str], bool], sweep_id: str | None
) -> LapsedNotices:
    """`is_mine` picks notices by their first run. Without a `sweep_id` it only reads."""
    store, lapsed = scanner.store, LapsedNotices(listed=time.time())
    try:
        entries, foreign = await list_notices(store)
        if sweep_id and any(_had_lapsed(store, entry.time, lapsed.listed) for entry in foreign):
            with suppress(Doubt):  # on NFS, only a write shows whose files are this user's
                await write_probe(store, sweep_id)
            entries, _ = await list_notices(store)
    except Doubt as error:
        return LapsedNotices(problems=[f"cannot look for unfinished deletions: {error}"])
    # A copy is never renewed, and only a sweep of its own root can tell when it is spent.
    entries = [entry for entry in entries if not entry.key.startswith(COPIES)]
    lapsed.written = {e.key: e.time for e in entries if _had_lapsed(store, e.time, lapsed.listed)}

    pauses = Pauses(scanner.protections())

    async def look(key: str) -> None:
        try:
            notice = None if TEMPORARY in key else await read_own_notice(store, key)
        except Doubt as error:
            return lapsed.problems.append(f"{error}. Check its runs by hand, then remove it")
        if notice is None or notice.state == "checking" or not notice.runs:
            lapsed.litter.append(key)
        elif is_mine(notice.runs[0].path):
            if (old := await _assess(scanner, notice, pauses)).verdicts:
                lapsed.unfinished.append(old)
            else:
                lapsed.litter.append(key)

    await each(look, list(lapsed.written), AT_ONCE)
    lapsed.unfinished.sort(key=lambda old: old.notice.name)
    return lapsed


async def confirm_lapsed(store: Store, lapsed: LapsedNotices, sweep_id: str) -> LapsedNotices:
    """The part of `lapsed` that the store's own clock bears out. Raises StoreError."""
    if not lapsed.unfinished and not lapsed.litter:
        return lapsed
    try:
        await write_probe(store, sweep_id)
    except NoRoom:
        # Finishing what is hidden makes room, and this host's own clock dates what lies aside.
        # The rest can wait until the store's clock can be seen.
        aside = {entry.key for entry in await spare_notices(store)}
        return LapsedNotices(lapsed.unfinished, [key for key in lapsed.litter if key in aside])
    live = {k for k, when in lapsed.written.items() if not _had_lapsed(store, when, lapsed.listed)}
    return LapsedNotices(
        [old for old in lapsed.unfinished if old.notice.key not in live],
        [key for key in lapsed.litter if key not in live],
    )


async def write_probe(store: Store, sweep_id: str) -> None:
    """A network filesystem shows its clock only in the time that it gives a new file."""
    probe = Notice(f"{sweep_id}-clock", "checking", ())
    await store.write(probe.key, probe.encode())
    await store.remove(probe.key)


def is_leased(store: Store, notice: Entry) -> bool:
    """Whether its sweep may still be deleting."""
    return store.clock.time() - notice.time < min(LEASE_SECONDS, LAPSE_SECONDS)


def _had_lapsed(store: Store, written: float, listed: float) -> bool:
    """As of the listing. One that was live then may have been rewritten since it was read."""
    return listed + store.clock.skew - written >= LAPSE_SECONDS


async def _assess(scanner: Scanner, notice: Notice, pauses: Pauses) -> UnfinishedDeletion:
    begun = [left for left in await find_remains(scanner, notice) if not left.is_untouched]
    places = [_place(scanner.layout, left.entry) for left in begun]
    verdicts = []
    for left, seen in zip(begun, await scanner.rescan(places, uploads=False), strict=True):
        run = Run(
            seen.place,
            newest=left.entry.newest or 0,
            objects=left.inside.objects,
            bytes=left.inside.bytes,
            space=left.inside.space,
            manifest=seen.manifest,
            directory_owner=seen.directory_owner,
            owner_from=seen.owner_from,
            paused=seen.paused or await pauses.above(left.path),
            context_lingers=True,
            has_folder_marker=True,
        )
        verdicts.append(unfinished(run, seen.state(scanner.store.clock.now())))
    damaged = {left.path for left in begun if left.is_damaged}
    notice = replace(notice, runs=tuple(left.entry for left in begun))
    return UnfinishedDeletion(notice, verdicts, damaged)


def _place(layout: Layout, entry: NoticeEntry) -> Place:
    """With its labels, unless the notice was written under another layout."""
    place = layout.place(entry.path.split("/"))
    return place if place and place.context == entry.context else Place(entry.path, entry.context)


async def find_stranded(scanner: Scanner, hidden: Collection[str]) -> list[Verdict]:
    """The hidden folders that no sweep by this user will finish, as runs, so that they show."""
    store = scanner.store
    if not hidden:
        return []

    async def hidden_by(entry: Entry) -> list[str]:
        with suppress(Doubt):
            if TEMPORARY not in entry.key and (notice := await read_own_notice(store, entry.key)):
                return [notice.hidden(run.path) for run in notice.runs]
        return []

    try:
        own, foreign = await list_notices(store)
    except Doubt:
        return []  # `find_lapsed` has reported it
    live = [e for e in foreign if not _had_lapsed(store, e.time, time.time())]
    covered = itertools.chain(*await each(hidden_by, own + live, AT_ONCE))
    folders = sorted(set(hidden).difference(covered))
    runs = await scanner.rescan([Place(folder[:-1]) for folder in folders], uploads=False)
    why = (
        "it is what is left of a run that another user's sweep began to delete. "
        "Sweep once as that user, or remove it by hand"
    )
    return [stranded(run, why) for run in runs if run.objects or run.directory_owner]
