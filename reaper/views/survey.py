"""A dry run that leaves no record, so that looking needs no right to write anywhere."""

from reaper.audit.log import ReadOnlyLog
from reaper.config.settings import Config
from reaper.model.reports import Report
from reaper.sweep.hooks import Hooks, Sweep
from reaper.sweep.pipeline import ROOTS_AT_ONCE
from reaper.sweep.scope import Mode, Scope
from reaper.sweep.visit import Visit
from reaper.util.tasks import each


async def survey(config: Config, hooks: Hooks, *, outside: bool = False) -> Report:
    """Every run, measured, with the verdict that a sweep would give it. It needs no rules."""
    audit = ReadOnlyLog(config.audit_log, config.audit_options)
    look = Sweep(config, Scope(measure=True, outside=outside), hooks, audit, Mode.LOOK)
    visits = [Visit(look, root) for root in config.roots]
    await each(Visit.stream, visits, ROOTS_AT_ONCE)
    return Report(look.audit.sweep_id, [visit.results.close(Mode.LOOK) for visit in visits])
