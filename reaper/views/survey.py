"""A dry run that leaves no record, so that looking needs no right to write anywhere."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from reaper.audit.log import AuditLog, new_sweep_id, open_audit_log
from reaper.config.settings import Config
from reaper.errors import AuditError
from reaper.model.reports import Report
from reaper.sweep.hooks import Hooks, Sweep
from reaper.sweep.pipeline import ROOTS_AT_ONCE
from reaper.sweep.scope import Mode, Scope
from reaper.sweep.visit import Visit
from reaper.util.tasks import each
from reaper.util.urls import scheme_of


class _ReadOnlyLog(AuditLog):
    def __init__(self, config: Config) -> None:
        super().__init__(config.audit_log, None, new_sweep_id())
        self._options = config.audit_options

    async def write(
        self, event: str, records: Iterable[Mapping[str, Any]], *, dry_run: bool = False
    ) -> None:
        pass

    async def mentions(self, root: str) -> bool:
        if not scheme_of(self.location):
            return await super().mentions(root)
        with suppress(AuditError):
            async with open_audit_log(self.location, self._options, self.sweep_id) as log:
                return await log.mentions(root)
        return False


async def survey(config: Config, hooks: Hooks, *, outside: bool = False) -> Report:
    """Every run, measured, with the verdict that a sweep would give it. It needs no rules."""
    look = Sweep(
        config, Scope(measure=True, outside=outside), hooks, _ReadOnlyLog(config), Mode.LOOK
    )
    visits = [Visit(look, root) for root in config.roots]
    await each(Visit.stream, visits, ROOTS_AT_ONCE)
    return Report(look.audit.sweep_id, [visit.results.close(Mode.LOOK) for visit in visits])
