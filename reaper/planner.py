"""Scans one root and judges its runs. It only reads."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from reaper.config import Root
from reaper.deleter.recovery import Lapsed, find_lapsed
from reaper.errors import StoreError
from reaper.policy import Verdict, decide, may_stop_listing, rivals
from reaper.runs import Run
from reaper.scanner.describe import ManifestCache
from reaper.scanner.evidence import Evidence
from reaper.scanner.layouts import Layout, Shard
from reaper.scanner.scan import Scanner
from reaper.stores import open_store
from reaper.stores.base import Tuning
from reaper.stores.urls import scheme_of


class Memory:
    """What a daemon keeps about a root between sweeps, so that it fetches nothing unchanged."""

    def __init__(self, root: Root) -> None:
        self.manifests = ManifestCache()
        self.existed = False
        self.evidence = Evidence(
            root.location,
            slurm=root.slurm,
            references=root.references,
            storage_options=root.storage_options,
            reference_storage_options=root.reference_storage_options,
        )


@dataclass(frozen=True)
class Scope:
    """Which runs to judge, and how closely."""

    shard: Shard | None = None
    as_of: float | None = None
    measure: bool = False  # list kept runs to their end too
    # For a root's location, the only folders to list. None lies inside another, or inside a run.
    under: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


@dataclass
class Plan:
    """A verdict for every run of one root."""

    root: Root
    now: float
    verdicts: list[Verdict]
    lapsed: Lapsed = field(default_factory=Lapsed)
    problems: list[str] = field(default_factory=list)
    passed_over: int = 0
    paused: bool = False


@asynccontextmanager
async def open_scanner(root: Root, memory: Memory, scope: Scope) -> AsyncIterator[Scanner]:
    sharded = scope.shard is not None and scope.shard.count > 1
    tuning = Tuning(root.max_requests_per_second, root.age_from == "ctime", sharded)
    async with open_store(root.url, root.storage_options, tuning) as store:
        memory.manifests.start_sweep()
        yield Scanner(store, Layout(root.layout), memory.evidence, memory.manifests)


async def require_root(
    root: Root, scanner: Scanner, memory: Memory, held_runs: Callable[[str], Awaitable[bool]]
) -> None:
    """Raise unless the root exists. A prefix vanishes with its last run, which is no fault."""
    if await scanner.store.exists():
        memory.existed = True
    elif not scheme_of(root.url):
        raise StoreError("the directory does not exist. Check the path, and that it is mounted")
    elif not (root.allow_empty or memory.existed or await held_runs(root.location)):
        raise StoreError(
            "nothing exists under this URL. Check it; if it may be empty, set allow_empty = true "
            "or give --allow-empty"
        )


async def make_plan(root: Root, scanner: Scanner, scope: Scope) -> Plan:
    store, shard = scanner.store, scope.shard

    def is_kept(run: Run) -> bool:
        return may_stop_listing(run, root, store.now(), scope.as_of)

    # Fixed before the listing, so that a heartbeat is not stale only because the scan was long.
    now = store.now()
    under = scope.under.get(root.location, ("",))
    scan = await scanner.scan(None if scope.measure else is_kept, shard=shard, under=under)
    lapsed = await find_lapsed(
        scanner,
        {run.path: run for run in scan.runs},
        lambda path: not shard or shard.owns(scanner.layout, path),
    )
    unfinished = {v.run.path: v for old in lapsed.unfinished for v in old.verdicts}
    runs = [run for run in scan.runs if run.path not in unfinished]
    disk = store.disk_usage() if root.budget else None
    if disk:
        disk = disk[0] - sum(verdict.run.bytes for verdict in unfinished.values()), disk[1]
    while True:
        decision = decide(runs, root, now, as_of=scope.as_of, disk=disk)
        unsure = rivals(decision.verdicts)
        unsure += [v.run for v in decision.verdicts if v.deletes and not v.run.measured]
        if not unsure:
            break
        runs = await scanner.measure(runs, unsure)
    verdicts = [*unfinished.values(), *decision.verdicts]
    problems = scan.problems + lapsed.problems + decision.problems
    verdicts = [
        v.because("paused") if v.deletes and (scan.paused or v.run.paused) else v for v in verdicts
    ]
    if scan.paused:
        lapsed = Lapsed()
    return Plan(root, now, verdicts, lapsed, problems, scan.passed_over, scan.paused)
