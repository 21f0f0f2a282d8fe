"""Whether this root can show what `count_reads` and its budgets go by."""

from reaper.check.findings import Checklist
from reaper.config.settings import Root
from reaper.model.budgets import Budget
from reaper.model.space import Disk
from reaper.policy.budget import Account
from reaper.scanner.reads import why_reads_are_unseen
from reaper.stores.base import Store
from reaper.stores.disk.mounts import mount_at
from reaper.stores.parts import IsFilesystem
from reaper.util.units import format_duration

RELATIME_SECONDS = 86400
_RELATIME = "with relatime, a file's access time can be up to a day behind its latest read"


def check_reads(root: Root, checklist: Checklist) -> None:
    if not root.counts_reads:
        return
    mount = mount_at(root.location)
    ages = [age for rule in root.rules for age in (rule.older_than, rule.evict_after) if age]
    if mount is None:
        detail = "cannot read the mount's options. With noatime, no read would count"
        checklist.add("reads", "warning", detail)
    elif mount.is_nfs:
        detail = "on NFS the server keeps access times. Make sure that it does not use noatime"
        checklist.add("reads", "warning", detail)
    elif why := why_reads_are_unseen(root):
        checklist.add("reads", "failed", why)
    elif "relatime" not in mount.options:
        checklist.add("reads", "ok", "every read of a file counts")
    elif ages and min(ages) <= RELATIME_SECONDS:
        detail = f"{_RELATIME}, so a rule of {format_duration(min(ages))} can miss reads"
        checklist.add("reads", "warning", f"{detail}. Lengthen it, or mount with strictatime")
    else:
        checklist.add("reads", "ok", _RELATIME)


def check_budgets(root: Root, store: Store, checklist: Checklist) -> None:
    """Raises StoreError."""
    disk = store.disk_usage() if root.budgets and isinstance(store, IsFilesystem) else None
    for budget in root.budgets:
        if flaw := Account(budget, disk).flaw():
            checklist.add("budget", "failed", flaw)
        elif doubt := _doubt(root, budget, disk):
            checklist.add("budget", "warning", f"the budget of {budget.title} {doubt}")
        elif budget.is_of_filesystem:
            used = budget.amount(budget.used_and_size(disk)[0], disk)
            checklist.add("budget", "ok", f"{budget.title}; the filesystem is at {used}")
        else:
            given = (f"{name} has {budget.allowance(name).high}" for name in budget.exceptions)
            checklist.add("budget", "ok", "; ".join([budget.title, *given]))


def _doubt(root: Root, budget: Budget, disk: Disk | None) -> str | None:
    if all(rule.evict_after is None for rule in root.rules):
        return "deletes nothing, since no rule has evict_after"
    source = root.owner_from if budget.per == "owner" else budget.per
    is_in_path = source and f"{{{source.removeprefix('label:')}}}" in root.layout
    if not budget.per or source == "filesystem" or is_in_path:
        return None
    remedy = 'Set owner_from = "filesystem"' if disk and budget.per == "owner" else None
    return (
        "goes by what manifests say, so one user can charge a run to another. "
        f"{remedy or 'Take the name from the layout instead'}"
    )
