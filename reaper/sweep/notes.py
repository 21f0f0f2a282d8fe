"""What a sweep has to say beyond its verdicts."""

from collections.abc import Iterator

from reaper.config.settings import Root
from reaper.errors import StoreError
from reaper.model.names import PAUSE
from reaper.model.reports import RootReport
from reaper.model.totals import Totals
from reaper.stores.base import Store
from reaper.stores.parts import HasVersions, Retention
from reaper.util.units import format_duration

STARVED = "Runs that cannot be deleted used up max_per_sweep. With --yes, a sweep goes on."
FREE_VERSIONS = (
    'Set trash_for = "7d" to free it a week later, and be able to restore runs until then; '
    "or purge_versions = true to free it at once, which ends all recovery"
)


def needless_retention(retention: Retention, root: Root) -> Retention:
    """What a bucket goes on billing after a delete, less what sweeps purge or use as the trash."""
    soft_delete_is_trash = root.trash_for and not retention.versioned
    return Retention(
        versioned=retention.versioned and not (root.purge_versions or root.trash_for),
        soft_delete_seconds=0 if soft_delete_is_trash else retention.soft_delete_seconds,
    )


async def retention_notes(store: Store, root: Root, totals: Totals) -> list[str]:
    """Whether deleting frees space at all."""
    deletes = totals.size("deleted").runs or totals.size("would_delete").runs
    if not deletes or not isinstance(store, HasVersions):
        return []
    try:
        needless = needless_retention(await store.retention(), root)
    except StoreError as error:
        return [f"Cannot tell whether the bucket keeps versions: {error}"]
    notes = []
    if needless.versioned:
        notes.append(
            f"The bucket is versioned, so no space was freed by deleting. {FREE_VERSIONS}."
        )
    if needless.soft_delete_seconds:
        period = format_duration(needless.soft_delete_seconds)
        notes.append(f"Soft delete bills deleted objects for another {period}.")
    return notes


def closing_notes(report: RootReport) -> Iterator[str]:
    if warning := lookalike_warning(report.totals):
        yield warning
    if report.paused:
        yield f"Deletion is paused. To go on, remove {PAUSE} from in or above the runs."
    if report.stopped:
        yield "The sweep was stopped before it was done. The next one goes on with what is left."


def lookalike_warning(totals: Totals) -> str | None:
    if not (found := totals.lookalikes).count:
        return None
    some = (
        "1 run that would go looks"
        if found.count == 1
        else f"{found.count:,} runs that would go look"
    )
    return f"{some} like more than scratch: {found}. Pin what must stay."


def taken_note(folder: str) -> str:
    return f"A user owns {folder} in the root, and can hinder sweeps. Give it to the sweeping user."
