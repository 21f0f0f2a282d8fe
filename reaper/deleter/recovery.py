"""Finds the deletions that were cut off, from the notices that their sweeps left."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from reaper.errors import Doubt
from reaper.notices import LAPSE_SECONDS, NOTICES, Named, Notice, read_notice
from reaper.policy import Verdict
from reaper.runs import TEMPORARY, Place, Run
from reaper.scanner.scan import Scanner
from reaper.scanner.tally import Tally

DAMAGED = "it was written to after its deletion began, so it is not whole. It will be judged afresh"


@dataclass
class Unfinished:
    notice: Notice
    verdicts: list[Verdict]
    damaged: set[str]  # paths


@dataclass
class Lapsed:
    unfinished: list[Unfinished] = field(default_factory=list)
    litter: list[str] = field(default_factory=list)  # keys under which nothing was deleted
    problems: list[str] = field(default_factory=list)


async def find_lapsed(
    scanner: Scanner, runs: Mapping[str, Run], is_mine: Callable[[str], bool]
) -> Lapsed:
    """Only reads. `runs` are those of the scan; `is_mine` picks notices by their first run."""
    store, lapsed = scanner.store, Lapsed()
    try:
        files = (await store.level(NOTICES)).files
    except Doubt as error:
        return Lapsed(problems=[f"cannot look for unfinished deletions: {error}"])
    for index, (key, _, written, _) in enumerate(files.rows()):
        # Anyone may be able to write here, so a notice of another user authorises nothing.
        foreign = files.uids is not None and files.uids[index] != os.geteuid()
        if foreign or key == NOTICES or store.clock() - written < LAPSE_SECONDS:
            continue
        try:
            notice = None if TEMPORARY in key else await read_notice(store, key)
        except Doubt as error:
            lapsed.problems.append(f"{error}. Check its runs by hand, then remove it")
            continue
        if notice is None or notice.state == "checking" or not notice.runs:
            lapsed.litter.append(key)
        elif is_mine(notice.runs[0].path):
            lapsed.unfinished.append(await _assess(scanner, notice, runs))
    return lapsed


async def _assess(scanner: Scanner, notice: Notice, runs: Mapping[str, Run]) -> Unfinished:
    tallies = await scanner.count([f for n in notice.runs for f in homes(scanner, notice, n)])
    unfinished = Unfinished(notice, [], set())
    for named in notice.runs:
        left = combined(tallies, homes(scanner, notice, named))
        seen = runs.get(named.path) or Run(Place(named.path, named.context), 0)
        run = Run(
            seen.place,
            newest=named.newest or 0,
            objects=left.objects,
            bytes=left.bytes,
            manifest=seen.manifest,
            directory_owner=seen.directory_owner,
            context_lingers=True,
        )
        unfinished.verdicts.append(Verdict(run, seen.state(scanner.store.now()), "unfinished"))
        if is_damaged(left, named):
            unfinished.damaged.add(named.path)
    return unfinished


def homes(scanner: Scanner, notice: Notice, named: Named) -> list[str]:
    """The folders that may hold what is left of a run."""
    return [named.path + "/", *([notice.hidden(named.path)] if scanner.store.hides else [])]


def combined(tallies: Mapping[str, Tally], folders: list[str]) -> Tally:
    total = Tally()
    for folder in folders:
        total.absorb(tallies[folder])
    return total


def is_damaged(left: Tally, named: Named) -> bool:
    # A notice rounds times to the microsecond.
    return (left.newest_data or 0) > (named.newest or 0) + 1e-5
