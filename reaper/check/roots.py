"""Everything that a sweep of one root depends on."""

import os
from datetime import UTC, datetime
from itertools import islice

from reaper.audit.log import ReadOnlyLog
from reaper.check.findings import Checklist
from reaper.check.lifecycle import check_lifecycle
from reaper.check.notify import check_notify
from reaper.check.probe import probe_copies, probe_root
from reaper.check.usage import check_budgets, check_reads
from reaper.config.schedule import parse_schedule, parse_timezone
from reaper.config.settings import Config, Root
from reaper.errors import StoreError
from reaper.layouts.template import Layout
from reaper.model.names import MARKER_PREFIXES, NOTICES, PAUSE
from reaper.scanner.scan import Scanner
from reaper.scanner.surroundings import read_surroundings
from reaper.stores.base import Store
from reaper.stores.clock import TOLERATED_SKEW
from reaper.stores.parts import CanRename, HasUploads, HasVersions
from reaper.sweep.notes import FREE_VERSIONS, needless_retention
from reaper.sweep.opening import RootCache, open_scanner, require_root
from reaper.sweep.scope import Scope
from reaper.trash.stores import trash_of
from reaper.util.units import format_duration


def next_sweeps(root: Root, timezone: str) -> list[str]:
    """The first three of a daemon that starts now, in the configured time zone."""
    times = islice(parse_schedule(root.schedule, timezone).times(datetime.now(UTC)), 3)
    return [t.astimezone(parse_timezone(timezone)).isoformat(timespec="seconds") for t in times]


async def check_root(
    config: Config, root: Root, checklist: Checklist, *, write: bool, trial_owner: str | None
) -> None:
    cache = RootCache(root)
    for warning in root.warnings():
        checklist.add("rules", "warning", warning)
    with checklist.trying("list"):
        async with open_scanner(root, cache, Scope()) as scanner:
            await _check_listing(config, root, scanner, cache, checklist)
            await _check_store(root, scanner.store, checklist, write=write)
            check_budgets(root, scanner.store, checklist)
            check_reads(root, checklist)
    for witness in cache.evidence.witnesses:
        if finding := await witness.check():
            checklist.add(witness.name, *finding)
    await check_notify(root, checklist, trial_owner)


async def _check_listing(
    config: Config, root: Root, scanner: Scanner, cache: RootCache, checklist: Checklist
) -> None:
    """Raises StoreError if no other check of the store could work."""
    audit = ReadOnlyLog(config.audit_log, config.audit_options)
    store = scanner.store
    for prefix in MARKER_PREFIXES:
        await store.level(prefix)
    try:
        await require_root(root, scanner, cache, audit.mentions)
        if isinstance(store, HasUploads) and root.list_uploads:
            await store.uploads()
    except StoreError as error:
        if root.is_on_disk:  # a probe would make the missing directory
            raise
        checklist.add("list", "failed", str(error))
    else:
        checklist.add("list", "ok", "listed the root")
    around = await read_surroundings(scanner.protections())
    if any(found.kind == "pause" and found.user is None for found in around):
        checklist.add("pause", "warning", f"nothing is deleted until {PAUSE} is removed")


async def _check_store(root: Root, store: Store, checklist: Checklist, *, write: bool) -> None:
    skew = None
    if write:
        await store.identify(may_write=True)
        # A client may refuse a mapped user in a sticky root, where only publishing has to write.
        is_mapped = store.owners.sweeper not in (None, os.geteuid())
        publishes = root.publishes or root.warn_before is not None
        skew = await probe_root(store, checklist, NOTICES if is_mapped and not publishes else "")
        copies = Layout(root.layout).anywhere and checklist.has("ok", "delete")
        if copies and not isinstance(store, CanRename):
            await probe_copies(store, checklist)
    else:
        with checklist.trying("write"):
            if isinstance(store, HasVersions):
                await store.refuse_if_locked()
            checklist.add("write", "skipped", "--no-probe was given")
    if root.trash_for:
        with checklist.trying("trash"):
            lack = await trash_of(store).lack(root.trash_for)
            keeps = f"deleted runs can be restored for {format_duration(root.trash_for)}"
            checklist.add("trash", "failed" if lack else "ok", lack or keeps)
    if not isinstance(store, HasVersions):
        return _judge_clock(skew, checklist)
    _judge_clock(store.clock.skew if skew is None else skew, checklist)
    with checklist.trying(
        "retention", "warning", "cannot tell whether the bucket keeps versions: "
    ):
        await _check_retention(root, store, checklist)
    with checklist.trying("lifecycle", "warning", "cannot read the bucket's lifecycle rules: "):
        await check_lifecycle(root, store, checklist)


def _judge_clock(skew: float | None, checklist: Checklist) -> None:
    if skew is None:
        checklist.add("clock", "skipped", "only a probe object shows this store's clock")
    elif abs(skew) <= TOLERATED_SKEW:
        checklist.add("clock", "ok", f"within {TOLERATED_SKEW} s of this host's")
    else:
        side = "ahead of" if skew > 0 else "behind"
        detail = f"the store's clock is {format_duration(abs(skew))} {side} this host's"
        checklist.add("clock", "warning", f"{detail}, which delays expiry. Set both by NTP")


async def _check_retention(root: Root, store: HasVersions, checklist: Checklist) -> None:
    retention = await store.retention()
    needless = needless_retention(retention, root)
    if needless.versioned:
        detail = f"the bucket is versioned, so deleting frees no space. {FREE_VERSIONS}"
        checklist.add("retention", "warning", detail)
    if needless.soft_delete_seconds:
        period = format_duration(needless.soft_delete_seconds)
        detail = f"soft delete bills deleted objects for {period}. Turn it off for scratch data"
        checklist.add("retention", "warning", detail)
    if not checklist.has("warning", "retention"):
        detail = "old versions are purged" if retention.versioned else "no versions or soft delete"
        checklist.add("retention", "ok", "a sweep empties the trash" if root.trash_for else detail)
