"""A run that may still be restored keeps in the trash the runs that its links lead into."""

from collections.abc import Sequence
from dataclasses import replace

from reaper.errors import Doubt
from reaper.model.verdicts import Verdict
from reaper.policy.links import keeping_links, linked_from
from reaper.scanner.scan import Scanner
from reaper.trash.renames.names import hidden
from reaper.trash.waves import Due, unless_protected


async def with_trashed_links(scanner: Scanner, due: Sequence[Due]) -> list[Due]:
    """The same, with `referenced_by` on each run that such a link keeps."""
    if not (due and scanner.links.are_searched):
        return list(due)
    parts = [(one, _by_hidden_path(one)) for one in due]
    runs = {path: verdict.run for _, part in parts for path, verdict in part.items()}
    try:
        index, now = await scanner.links.look(), scanner.store.clock.now()
        found = await scanner.links.into(list(runs.values()), index, now, trashed=True)
    except Doubt:
        return list(due)  # each wave looks too, and says so
    if not any(link.is_trashed for links in found for link in links):
        return list(due)
    going: set[str] = set()
    for one, part in parts:
        fresh = await unless_protected(scanner, one.verdicts, shares_keys=False)
        going.update(path for path, verdict in zip(part, fresh, strict=True) if verdict.deletes)
    trashed = ([link for link in links if link.is_trashed] for links in found)
    kept = keeping_links(dict(zip(runs, trashed, strict=True)), going)
    return [
        replace(one, verdicts=[linked_from(v, kept.get(path)) for path, v in part.items()])
        for one, part in parts
    ]


def _by_hidden_path(due: Due) -> dict[str, Verdict]:
    """Several runs in the trash may have had one path."""
    runs = {run.path: run for run in due.record.runs}
    return {hidden(runs[verdict.run.path]).removesuffix("/"): verdict for verdict in due.verdicts}
