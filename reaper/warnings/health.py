"""Tells the URLs without `{owner}` when sweeps begin to fail, and when they cease to.

What was last told is kept in the root. When the root is what fails, it is kept beside the audit
log instead.
"""

import hashlib
import os
import time
from contextlib import AsyncExitStack, suppress
from typing import NamedTuple

from reaper.config.settings import Config, Root
from reaper.errors import ReaperError
from reaper.model.names import RESERVED
from reaper.model.reports import RootReport
from reaper.stores import open_store
from reaper.stores.base import Store
from reaper.util.urls import scheme_of
from reaper.warnings import messages, pace
from reaper.warnings.folder import MALFORMED, Folder
from reaper.warnings.notifier import Notifier


class Health(NamedTuple):
    told_at: tuple[float, ...] = ()  # the last few times, the latest first
    is_failing: bool = False


async def tell_health(
    config: Config,
    root: Root,
    store: Store | None,
    shard: str,
    report: RootReport,
    remembered: Health,
) -> Health:
    """Returns what has been told. `store` is the root's, if that could be opened."""
    notifier, problems = Notifier(root.notify), report.troubles()
    if not notifier.has_administrator:
        return remembered
    async with AsyncExitStack() as stack:
        places = [(Folder(store), f"health{shard and '-' + shard}.json")] if store else []
        with suppress(ReaperError):
            log = config.audit_log
            beside = open_store(
                log if scheme_of(log) else os.path.dirname(log), config.audit_options
            )
            name = hashlib.sha256(os.fsencode(f"{root.location} {shard}")).hexdigest()[:16]
            folder = Folder(await stack.enter_async_context(beside), RESERVED)
            places.append((folder, f"health.{name}"))
        known = max([remembered, *[await _read(*place) for place in places]])
        if known.is_failing == bool(problems) or pace.is_too_often(known.told_at, time.time()):
            return known
        place = f"{root.location} {shard}".strip()
        failure = await notifier.send(messages.health(place, problems))
        report.problems += notifier.problems()
        if failure:
            return known
        told = Health((time.time(), *known.told_at)[: pace.MOST_A_DAY], bool(problems))
        for folder, name in places:
            with suppress(ReaperError):
                await folder.write(name, told._asdict())
                break
        return told


async def _read(folder: Folder, name: str) -> Health:
    with suppress(ReaperError, *MALFORMED):
        state = await folder.read_state(name)
        return Health(tuple(map(float, state["told_at"])), state["is_failing"] is True)
    return Health()
