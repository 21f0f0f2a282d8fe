"""Checks the audit log and every root side by side, and gives up on any that does not answer."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from reaper.check.findings import Checklist
from reaper.check.probe import probe_audit_log
from reaper.check.roots import check_root
from reaper.config.settings import Config
from reaper.stores import load_store
from reaper.sweep.pipeline import ROOTS_AT_ONCE
from reaper.util.tasks import each
from reaper.util.threads import in_thread
from reaper.util.units import format_duration
from reaper.util.urls import canonical

Job = tuple[str, Callable[[Checklist], Coroutine[Any, Any, None]]]


async def survey(
    config: Config, *, write: bool, timeout: float, trial_owner: str | None = None
) -> list[Checklist]:
    """The audit log, then the roots in order. Only with `write` are probe objects used."""

    async def run(job: Job) -> Checklist:
        url, check = job
        checklist = Checklist(url)
        try:
            await in_thread(asyncio.run, check(checklist), timeout=timeout)
        except TimeoutError:
            checklist = Checklist(
                url, list(checklist.findings)
            )  # its thread may yet add to the old one
            detail = f"no answer within {format_duration(timeout)}"
            checklist.add("answer", "failed", f"{detail}. Check the mount or the endpoint")
        except Exception as error:
            checklist.add("answer", "failed", f"unexpected {error!r}")
        return checklist

    for url in config.urls:
        load_store(url)
    jobs: list[Job] = [(canonical(config.audit_log), partial(probe_audit_log, config, write=write))]
    jobs += [
        (r.location, partial(check_root, config, r, write=write, trial_owner=trial_owner))
        for r in config.roots
    ]
    return await each(run, jobs, ROOTS_AT_ONCE)
