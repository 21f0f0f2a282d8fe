"""The pipeline: configuration, scan, verdicts, deletion, audit log."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from reaper.audit import new_sweep_id, open_audit_log
from reaper.config import Config
from reaper.errors import ConfigError
from reaper.planner import Memory, Plan, Scope
from reaper.results import Report
from reaper.root_sweep import RootSweep
from reaper.tasks import each, until_stopped

ROOTS_AT_ONCE = 8
GRACE_SECONDS = 4  # for the waves under way when a sweep is told to stop


@dataclass(frozen=True)
class Hooks:
    """How a caller follows and steers a sweep."""

    # Sees the plans before anything is deleted, and may narrow them. False makes it a dry run.
    review: Callable[[list[Plan]], Awaitable[bool]] | None = None
    advance: Callable[[int], None] = lambda objects_deleted: None
    stop: asyncio.Event = field(default_factory=asyncio.Event)


async def sweep(
    config: Config,
    scope: Scope | None = None,
    hooks: Hooks | None = None,
    memories: Mapping[str, Memory] | None = None,
) -> Report:
    """Sweep every root. One that fails says so in the report, and stops no other.

    Raises ConfigError or AuditError, and then nothing was touched.
    """
    scope, hooks, memories = scope or Scope(), hooks or Hooks(), memories or {}
    _check(config, scope)
    sweep_id = new_sweep_id()
    async with AsyncExitStack() as stack:
        audit = await stack.enter_async_context(
            open_audit_log(config.audit_log, config.audit_options, sweep_id)
        )
        roots = [RootSweep(root, audit, memories.get(root.location)) for root in config.roots]
        planning = each(lambda root: root.make_plan(stack, scope), roots, ROOTS_AT_ONCE)
        await until_stopped(planning, hooks.stop, grace=0)

        plans = [root.plan for root in roots if root.plan]
        approved = not hooks.review or hooks.stop.is_set() or await hooks.review(plans)
        dry_run = config.dry_run or scope.as_of is not None or not approved
        if dry_run:
            acting = each(lambda root: root.pretend(), roots, ROOTS_AT_ONCE)
        else:
            acting = each(lambda root: root.delete(hooks.stop, hooks.advance), roots, ROOTS_AT_ONCE)
        await until_stopped(acting, hooks.stop, GRACE_SECONDS)
    return Report(sweep_id, [root.report(dry_run) for root in roots], scope.as_of)


def _check(config: Config, scope: Scope) -> None:
    config.require_rules()
    if scope.as_of is not None and scope.as_of < time.time() - 60:
        raise ConfigError("--as-of is in the past. Give a time to come")
    if scope.shard and scope.shard.count > 1 and any(root.budget for root in config.roots):
        raise ConfigError(
            "a budget looks across shards. Plan once with --save-plan, then `reaper apply --shard`"
        )
