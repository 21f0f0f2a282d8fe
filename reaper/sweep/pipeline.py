"""The pipeline: configuration, scan, verdicts, deletion, audit log.

A sweep is a stream. A context is judged once it is listed, and its runs are deleted while the scan
goes on.
"""

import time
from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import replace

from reaper.audit.log import new_sweep_id, open_audit_log
from reaper.config.settings import Config
from reaper.errors import ConfigError
from reaper.model.reports import Report, RootReport
from reaper.sweep.emergency import with_budgets
from reaper.sweep.hooks import Hooks, Sweep
from reaper.sweep.opening import RootCache
from reaper.sweep.scope import Mode, Scope
from reaper.sweep.visit import Visit
from reaper.util.tasks import each, until_stopped

ROOTS_AT_ONCE = 8
GRACE_SECONDS = 4  # for the waves under way when a sweep is told to stop
SAVE_SECONDS = 1  # and then for the caches


async def sweep(
    config: Config,
    scope: Scope | None = None,
    hooks: Hooks | None = None,
    memories: Mapping[str, RootCache] | None = None,
) -> Report:
    """Sweep every root. One that fails says so in the report, and stops no other.

    Raises ConfigError or AuditError, and then nothing was touched.
    """
    scope, hooks, sweep_id = scope or Scope(), hooks or Hooks(), new_sweep_id()
    _check(config, scope)
    config = with_budgets(config) if scope.emergency else config
    scope = replace(scope, roots=max(scope.roots, len(config.roots)))
    mode = Mode.of(config, scope)
    async with open_audit_log(
        config.audit_log, config.audit_options, sweep_id, [root.location for root in config.roots]
    ) as audit:
        audit.is_emergency = scope.emergency
        shared = Sweep(config, scope, hooks, audit, mode)
        visits = [Visit(shared, root, (memories or {}).get(root.location)) for root in config.roots]
        if hooks.review or scope.emergency:
            mode = await _scan_then_ask(visits, hooks, mode)
        else:
            streams = each(Visit.stream, visits, ROOTS_AT_ONCE)
            await until_stopped(streams, hooks.stop, GRACE_SECONDS)
        await until_stopped(each(Visit.save_cache, visits, ROOTS_AT_ONCE), hooks.stop, SAVE_SECONDS)
    results = [visit.results for visit in visits]
    if results and all(one.is_refused for one in results):
        raise ConfigError("\n".join(text for one in results for text in one.report.problems))
    return Report(sweep_id, [one.close(mode) for one in results], scope.as_of)


async def _scan_then_ask(visits: list[Visit], hooks: Hooks, mode: Mode) -> Mode:
    """Returns the mode that the answer left."""
    doomed = {visit: RootReport(visit.results.report.url) for visit in visits}
    async with AsyncExitStack() as stack:

        async def scan(visit: Visit) -> None:
            if opened := await visit.open(stack):
                doomed[visit] = await opened.scan_ahead()

        scanned = await until_stopped(each(scan, visits, ROOTS_AT_ONCE), hooks.stop, grace=0)
        if scanned and hooks.review and not await hooks.review(list(doomed.values())):
            mode = Mode.DRY_RUN
        acting = each(lambda visit: visit.act(mode), visits, ROOTS_AT_ONCE)
        await until_stopped(acting, hooks.stop, GRACE_SECONDS)
    return mode


def _check(config: Config, scope: Scope) -> None:
    config.require_rules()
    if scope.as_of is not None and scope.as_of < time.time() - 60:
        raise ConfigError("--as-of is in the past. Give a time to come")
    if scope.shard and scope.shard.count > 1 and any(root.budget for root in config.roots):
        raise ConfigError(
            "a budget looks across shards. Plan once with --save-plan, then `reaper apply --shard`"
        )
