"""Checks the audit log and every root side by side, and gives up on any that does not answer."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from reaper.check.findings import Subject
from reaper.check.probe import probe_audit_log
from reaper.check.roots import check_root
from reaper.config import Config
from reaper.daemon.apart import Apart, import_stores
from reaper.stores.urls import canonical
from reaper.sweep import ROOTS_AT_ONCE
from reaper.tasks import each
from reaper.units import format_duration

Job = tuple[str, Callable[[Subject], Coroutine[Any, Any, None]]]


async def survey(config: Config, *, write: bool, timeout: float) -> list[Subject]:
    """The audit log, then the roots in order. Only with `write` are probe objects used."""

    async def run(job: Job) -> Subject:
        url, check = job
        subject = Subject(url)
        try:
            await asyncio.wait_for(Apart(lambda _: check(subject)).result, timeout)
        except TimeoutError:
            subject = Subject(url, list(subject.findings))  # its thread may yet add to the old one
            detail = f"no answer within {format_duration(timeout)}"
            subject.add("answer", "failed", f"{detail}. Check the mount or the endpoint")
        except Exception as error:
            subject.add("answer", "failed", f"unexpected {error!r}")
        return subject

    import_stores(config)
    jobs: list[Job] = [(canonical(config.audit_log), partial(probe_audit_log, config, write=write))]
    jobs += [(r.location, partial(check_root, config, r, write=write)) for r in config.roots]
    return await each(run, jobs, ROOTS_AT_ONCE)
