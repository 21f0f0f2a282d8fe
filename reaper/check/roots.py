"""Everything that a sweep of one root depends on."""

import shutil
from datetime import UTC, datetime
from itertools import islice

from reaper.audit import AuditLog, open_audit_log
from reaper.check.findings import Status, Subject
from reaper.check.lifecycle import check_lifecycle
from reaper.check.probe import probe_root
from reaper.config import Config, Root
from reaper.daemon.schedule import parse_schedule, parse_timezone
from reaper.errors import AuditError, StoreError
from reaper.planner import Memory, Scope, open_scanner, require_root
from reaper.runs import PAUSE
from reaper.scanner.scan import Scanner
from reaper.scanner.slurm import visibility_problem
from reaper.stores.base import Store
from reaper.stores.urls import scheme_of
from reaper.units import format_duration

TOLERATED_SKEW = 5  # seconds; stamps come rounded and late


def next_sweeps(root: Root, timezone: str) -> list[str]:
    """The first three of a daemon that starts now, in the configured time zone."""
    times = islice(parse_schedule(root.schedule, timezone).times(datetime.now(UTC)), 3)
    return [t.astimezone(parse_timezone(timezone)).isoformat(timespec="seconds") for t in times]


async def check_root(config: Config, root: Root, subject: Subject, *, write: bool) -> None:
    memory = Memory(root)
    for warning in root.warnings():
        subject.add("rules", "warning", warning)
    with subject.trying("list"):
        async with open_scanner(root, memory, Scope()) as scanner:
            await _check_listing(config, root, scanner, memory, subject)
            await _check_store(root, scanner.store, subject, write=write)
    if root.references:
        with subject.trying("references"):
            await memory.evidence.look().referenced_by("any")
            subject.add("references", "ok", "every reference set can be read")
    await _check_slurm(root, subject)


async def _check_listing(
    config: Config, root: Root, scanner: Scanner, memory: Memory, subject: Subject
) -> None:
    """Raises StoreError if no other check of the store could work."""

    async def held_runs(location: str) -> bool:
        if not scheme_of(config.audit_log):  # opening it would create it
            return await AuditLog(config.audit_log, None, "").mentions(location)
        try:
            async with open_audit_log(config.audit_log, config.audit_options, "") as audit:
                return await audit.mentions(location)
        except AuditError:
            return False

    store = scanner.store
    markers = await store.level(PAUSE)
    try:
        await require_root(root, scanner, memory, held_runs)
        await store.uploads()
    except StoreError as error:
        if not scheme_of(root.url):  # a probe would make the missing directory
            raise
        subject.add("list", "failed", str(error))
    else:
        subject.add("list", "ok", "listed the root")
    if PAUSE in markers.files.keys or PAUSE + "/" in markers.folders:
        subject.add("pause", "warning", f"nothing is deleted until {PAUSE} is removed")


async def _check_store(root: Root, store: Store, subject: Subject, *, write: bool) -> None:
    skew = None
    if write:
        skew = await probe_root(store, subject)
    else:
        subject.add("write", "skipped", "--no-probe was given")
    if scheme_of(root.url) not in ("s3", "gs"):
        return _judge_clock(skew, subject)
    _judge_clock(store.skew if skew is None else skew, subject)
    with subject.trying("retention", "warning", "cannot tell whether the bucket keeps versions: "):
        await _check_retention(root, store, subject)
    with subject.trying("lifecycle", "warning", "cannot read the bucket's lifecycle rules: "):
        await check_lifecycle(root, store, subject)


def _judge_clock(skew: float | None, subject: Subject) -> None:
    if skew is None:
        subject.add("clock", "skipped", "only a probe object shows this store's clock")
    elif abs(skew) <= TOLERATED_SKEW:
        subject.add("clock", "ok", f"within {TOLERATED_SKEW} s of this host's")
    else:
        side = "ahead of" if skew > 0 else "behind"
        detail = f"the store's clock is {format_duration(abs(skew))} {side} this host's"
        subject.add("clock", "warning", f"{detail}, which delays expiry. Set both by NTP")


async def _check_retention(root: Root, store: Store, subject: Subject) -> None:
    retention = await store.retention()
    if retention.versioned and not root.purge_versions:
        detail = "the bucket is versioned, so deleting frees no space. Set purge_versions = true"
        subject.add("retention", "warning", detail)
    if retention.soft_delete_seconds:
        period = format_duration(retention.soft_delete_seconds)
        detail = f"soft delete bills deleted objects for {period}. Turn it off for scratch data"
        subject.add("retention", "warning", detail)
    if not subject.has("warning", "retention"):
        detail = "old versions are purged" if retention.versioned else "no versions or soft delete"
        subject.add("retention", "ok", detail)


async def _check_slurm(root: Root, subject: Subject) -> None:
    # Slurm is asked only about runs that name a job, and only the layout makes that certain.
    needed = "{slurm_job_id}" in root.layout
    if not root.slurm:
        subject.add("slurm", "skipped", "slurm = false")
    elif not shutil.which("squeue") and not needed:
        subject.add("slurm", "skipped", "squeue is not on PATH; a run that names a job is kept")
    elif problem := await visibility_problem():
        status: Status = "failed" if needed else "warning"
        subject.add("slurm", status, f"runs that name a job would be kept: {problem}")
    else:
        subject.add("slurm", "ok", "this user sees every job")
