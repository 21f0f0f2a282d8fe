"""How a caller follows and steers a sweep, and what all of its roots share."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from reaper.audit.log import AuditLog
from reaper.config.settings import Config
from reaper.model.reports import RootReport
from reaper.sweep.scope import Mode, Scope


@dataclass(frozen=True)
class Hooks:
    # With this, all roots are scanned first, and it sees what would go. False makes it a dry run.
    review: Callable[[list[RootReport]], Awaitable[bool]] | None = None
    advance: Callable[[int], None] = lambda objects_deleted: None
    stop: asyncio.Event = field(default_factory=asyncio.Event)
    scanned: Callable[[int], None] = lambda runs_judged: None


@dataclass(frozen=True)
class Sweep:
    config: Config
    scope: Scope
    hooks: Hooks
    audit: AuditLog
    mode: Mode
