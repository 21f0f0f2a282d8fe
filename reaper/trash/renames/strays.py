"""Folders of the trash that a scan meets where no record has them."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from reaper.model.names import EMPTYING, TRASHED
from reaper.model.totals import Examples
from reaper.scanner.recount import count
from reaper.stores.base import Store
from reaper.trash.records import Record, TrashedRun
from reaper.trash.renames.names import hidden, read_name
from reaper.trash.renames.privacy import write_record
from reaper.util.units import format_size, plural


def unrecorded(folders: Sequence[str], records: list[Record]) -> list[str]:
    runs = [run for record in records for run in record.runs]
    recorded = {hidden(run, start) for run in runs for start in (TRASHED, EMPTYING)}
    private = {run.id for run in runs if not run.name}
    rest = sorted(set(folders) - recorded)
    return [folder for folder in rest if not (seen := read_name(folder)) or seen.id not in private]


async def follow(
    root: Store, folders: list[str], left: list[TrashedRun], *, mend: bool
) -> list[str]:
    """Record anew the runs that have moved with a directory above them. Returns notes."""
    rows = {run.id: run for run in left}
    tallies = await count(root, folders)
    moved: dict[str, list[TrashedRun]] = defaultdict(list)
    lost, size = Examples(), 0
    for folder in folders:
        tally, seen = tallies[folder], read_name(folder)
        if seen and (row := rows.pop(seen.id, None)):
            run = replace(row, path=seen.parent + row.name, context="")
            # Neither a copy of the run, nor something else that was given its name.
            is_same = (tally.objects, tally.bytes) == (row.objects, row.bytes)
            if is_same and folder == hidden(run) and not await root.inside(row.parent).exists():
                moved[row.record].append(run)
                continue
        if tally.exists or tally.doubt:
            lost.add(folder.removesuffix("/"))
            size += tally.bytes
    for runs in moved.values() if mend else ():
        name = f"{runs[0].record.partition('-moved')[0]}-moved{uuid.uuid4().hex[:10]}"
        await write_record(root, [replace(run, record=name) for run in runs], lambda: None)
    notes = []
    if moved and not mend:
        some = plural(sum(map(len, moved.values())), "run")
        notes.append(f"{some} in the trash moved with a directory. The next sweep records where.")
    if lost.count:
        notes.append(
            f"No record of this root names {plural(lost.count, 'trashed run')} "
            f"({format_size(size)}), which its sweeps therefore never empty: {lost}. "
            "Use `reaper restore RUN` or `reaper trash RUN --empty`, or remove it by hand."
        )
    return notes
