"""Stands in for the deleter in a dry run: it only records what would go."""

import json
from collections.abc import Callable

from reaper.audit.log import AuditLog
from reaper.deleter.remains import DAMAGED
from reaper.model.results import RunResult
from reaper.model.verdicts import Verdict
from reaper.scanner.cache import Cache
from reaper.sweep.assessment import Assessment
from reaper.trash.waves import Due


class DryRun:
    def __init__(
        self,
        assessment: Assessment,
        audit: AuditLog,
        record: Callable[[RunResult], None],
        recorded: Cache | None,
    ) -> None:
        """With `recorded`, the audit log gets no verdict that the last sweep wrote there too."""
        self._assessment, self._audit = assessment, audit
        self._record, self._recorded = record, recorded
        olds = assessment.records.lapsed.unfinished
        self._damaged = {path for old in olds for path in old.damaged}

    async def leftovers(self, in_trash: list[Due]) -> list[Verdict]:
        """The verdicts on what no scan finds: deletions that were cut off, and the trash."""
        records = self._assessment.records
        return records.unfinished() + (
            await records.trash.protected(in_trash) if records.trash else []
        )

    async def take(self, verdicts: list[Verdict]) -> None:
        """Raises AuditError."""
        results = [
            RunResult(v, "damaged", DAMAGED)
            if v.run.path in self._damaged
            else RunResult(v, "would_delete")
            for v in verdicts
        ]
        for result in results:
            self._record(result)
        records = [result.record(self._assessment.root.location) for result in results]
        if self._recorded is None:
            return await self._audit.write("outcome", records, dry_run=True)
        keyed = {f"recorded {self._audit.location} {json.dumps(r)}": r for r in records}
        new = {key: record for key, record in keyed.items() if not self._recorded.get(key)}
        await self._audit.write("outcome", new.values(), dry_run=True)
        for key in new:
            self._recorded.put(key, b"")
