"""One user's runs under a published policy: when each goes, their trash and their budgets."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from reaper.config.published import PublishedRoot
from reaper.errors import ConfigError
from reaper.markers.published import Search, find_policy
from reaper.model.budgets import Amount, Budget
from reaper.model.names import POLICY
from reaper.model.runs import Run
from reaper.model.space import Disk, PathUsage
from reaper.model.verdicts import Verdict
from reaper.policy.forecast import Forecast, forecast
from reaper.stores import open_store
from reaper.stores.parts import IsFilesystem
from reaper.trash.contents import Contents, look_into
from reaper.trash.records import TrashedRun
from reaper.util.units import plural
from reaper.util.urls import join
from reaper.util.users import name_of_uid
from reaper.views.own_part import OwnPart
from reaper.views.published import PublishedView


class Fate(NamedTuple):
    verdict: Verdict
    goes: Forecast


class BudgetUse(NamedTuple):
    """What the user has under one budget."""

    budget: Budget
    holder: str
    used: Amount
    high: Amount


@dataclass(frozen=True)
class Status:
    root: PublishedRoot
    owner: str
    now: float
    fates: list[Fate]  # the first to go first
    trash: Contents
    budgets: list[BudgetUse]
    notes: list[str]


async def status(url: str, owner: str) -> Status:
    """Of the root at or above `url`. Raises ConfigError or Doubt."""
    async with open_store(url) as store:
        if not (search := await find_policy(store)).found:
            raise ConfigError(_why_not_found(search, store.url))
        view = await PublishedView.of(search.found)
        root, part = view.root, OwnPart(view.root, owner)
        folders = await part.folders(search.found.root)
    own = tuple(b for b in root.budgets if b.per in ("owner", root.owner_from or "owner"))

    def is_own(run: TrashedRun) -> bool:
        return run.owner == owner or part.is_named_in(run.path)

    async with view.open(folders) as scanner:
        verdicts, assessment = await view.judge(scanner, folders, part.has, own)
        store, notes = scanner.store, list(assessment.summary.problems)
        trash = await look_into(root, store, only=is_own)
        disk = store.disk_usage() if isinstance(store, IsFilesystem) else None
    fates = [Fate(verdict, forecast(verdict, root, assessment.now)) for verdict in verdicts]
    fates.sort(key=lambda fate: (fate.goes.time or math.inf, fate.verdict.run.path))
    notes += trash.problems if root.trash_for else []
    loose = assessment.loose.loose_by_owner.get(owner, PathUsage())
    budgets = list(_budget_uses(root, owner, [verdict.run for verdict in verdicts], loose, disk))
    notes += _caveats(root, verdicts)
    return Status(root, owner, assessment.now, fates, trash, budgets, notes)


def _budget_uses(
    root: PublishedRoot, owner: str, runs: list[Run], loose: PathUsage, disk: Disk | None
) -> Iterator[BudgetUse]:
    for budget in root.budgets:
        holders = {owner} if budget.per == "owner" else set(map(budget.holder, runs))
        for holder in sorted(holder for holder in holders if holder is not None):
            weight = sum(budget.charges(run).get(holder, 0) for run in runs)
            weight += budget.weight(loose) if budget.per == "owner" else 0
            yield BudgetUse(
                budget, holder, budget.amount(weight, disk), budget.allowance(holder).high
            )


def _caveats(root: PublishedRoot, verdicts: list[Verdict]) -> Iterator[str]:
    if unread := [verdict for verdict in verdicts if verdict.reason == "unreadable"]:
        yield (
            f"You cannot read all of {plural(len(unread), 'run')}. A sweep may be able to, and "
            f"then goes by the rules. For {unread[0].run.path}: {unread[0].detail}"
        )
    if root.keeps_referenced:
        yield "A run that a link or a reference set needs may stay longer than shown"
    if root.unknown_keys:
        keys = ", ".join(root.unknown_keys)
        yield f"The dates may be wrong, since this Reaper is too old to know {keys}. Upgrade it"


def _why_not_found(search: Search, url: str) -> str:
    if forged := search.distrusted:
        author = name_of_uid(forged.author or 0)
        return (
            f"{join(forged.root.url, POLICY)} was written by {author}, who is not in charge of "
            "that directory, so it is ignored. Ask its administrator for the rules"
        )
    if search.closed:
        return (
            f"no rules that you may read are published at or above {url}. Check the path, or ask "
            f"for the right to list and read {POLICY} in the root"
        )
    return (
        f"no rules are published at or above {url}. Name the root, as in `reaper status /scratch`. "
        "If this is the root, its administrator can set publish = true"
    )
