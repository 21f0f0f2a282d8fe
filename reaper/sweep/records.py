"""What earlier sweeps left in a root: deletions that were cut off, the trash, and warnings."""

from dataclasses import dataclass, field
from functools import partial

from reaper.config.settings import Root
from reaper.deleter.recovery import LapsedNotices, find_lapsed
from reaper.model.runs import Run
from reaper.model.verdicts import Terms, Verdict
from reaper.scanner.scan import Scanner
from reaper.sweep.emergency import require_own_trash, skipping_trash
from reaper.sweep.scope import Mode, Scope
from reaper.trash.stage import TrashStage
from reaper.util.tasks import task_group
from reaper.warnings.known import KnownWarnings


@dataclass
class Records:
    lapsed: LapsedNotices  # those that this sweep is to finish
    remains: dict[str, Verdict]  # by path: every run whose deletion was cut off
    waiting: list[Verdict]  # on those of them that this sweep leaves
    problems: list[str] = field(default_factory=list)
    trash: TrashStage | None = None  # None if it is not looked into
    warnings: KnownWarnings | None = None

    def unfinished(self) -> list[Verdict]:
        """On the runs of the deletions that this sweep is to finish."""
        return list(
            {v.run.path: v for old in self.lapsed.unfinished for v in old.verdicts}.values()
        )

    def hidden_runs(self) -> list[Run]:
        """Those that still take room, but are partly deleted or in the trash."""
        trashed = [run.as_run() for run in self.trash.runs()] if self.trash else []
        return [verdict.run for verdict in self.remains.values() if verdict.deletes] + trashed


async def read_records(
    root: Root, scanner: Scanner, scope: Scope, mode: Mode, sweep_id: str | None = None
) -> Records:
    """Given a `sweep_id`, it may write a probe among the notices."""
    store, looks = scanner.store, mode is Mode.LOOK
    records = await read_notices(root, scanner, scope, sweep_id)
    terms = Terms(root.warn_before, root.trash_for or 0, root.max_hold is not None)
    async with task_group() as tasks:
        warnings = tasks.create_task(KnownWarnings.read(store, terms, looks=looks))
        if root.trash_for or root.purge_versions or not (looks and scope.under):
            records.trash = TrashStage(skipping_trash(root) if scope.emergency else root, scanner)
            records.problems += await records.trash.read(partial(scope.includes, scanner.layout))
            if scope.emergency:
                require_own_trash(records.trash)
    records.warnings = warnings.result()
    return records


async def read_notices(
    root: Root, scanner: Scanner, scope: Scope, sweep_id: str | None = None
) -> Records:
    """Only the deletions that were cut off."""
    lapsed = await find_lapsed(scanner, partial(scope.includes, scanner.layout), sweep_id)
    olds, lapsed.unfinished = lapsed.unfinished, []
    remains = {verdict.run.path: verdict for old in olds for verdict in old.verdicts}
    waiting: list[Verdict] = []
    if only := scope.filters.get(root.location):
        olds, waiting = only.deletions(olds)
        lapsed.litter = []
    for old in olds:
        if any(verdict.deletes for verdict in old.verdicts):
            lapsed.unfinished.append(old)
        else:
            waiting += old.verdicts
    return Records(lapsed, remains, waiting, list(lapsed.problems))
