"""Finds where a run can be restored from, and has it restored."""

from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any

from reaper.audit.log import AuditLog, new_sweep_id, open_audit_log
from reaper.config.settings import Config, default_audit_log
from reaper.deleter.restoring import is_back, restore_run
from reaper.errors import AuditError, Denied, Doubt, RestoreError
from reaper.markers.trash import TrashedRun
from reaper.model.names import RESTORING, TRASH
from reaper.model.totals import Examples
from reaper.producer.checks import holds_data
from reaper.stores import open_store
from reaper.stores.base import Store
from reaper.stores.parts import CanRename, CanUndelete
from reaper.trash.contents import Trash, read_records
from reaper.trash.from_audit import record_from_audit
from reaper.util.shell import quoted
from reaper.util.text import redact
from reaper.util.urls import canonical, contains, expand, join


@dataclass(frozen=True)
class Restoration:
    url: str
    root: str | None = None
    run: TrashedRun | None = None
    error: str | None = None

    def record(self) -> dict[str, Any]:
        """As `--json` and the audit log give it."""
        about = self.run.describe() if self.run else {"path": None}
        outcome = "failed" if self.error else "restored"
        return {"root": self.root, **about, "reason": "restore", "outcome": outcome} | {
            "url": self.url,
            "error": self.error,
        }


async def restore(
    urls: Sequence[str],
    config: Config | None = None,
    audit_log: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> list[Restoration]:
    """One run that fails stops no other. Raises ConfigError or AuditError."""
    log = config.audit_log if config else canonical(expand(audit_log or default_audit_log()))
    log_options = config.audit_options if config else storage_options or {}
    async with AsyncExitStack() as stack:
        audit = None
        try:
            audit = await stack.enter_async_context(
                open_audit_log(log, log_options, new_sweep_id())
            )
        except AuditError:
            # An owner needs no log of their own: the marker in the run says who restored it.
            if config or audit_log:
                raise
        restorer, done = _Restorer(audit, log, log_options), []
        for url in urls:
            roots = [r for r in config.roots if contains(r.location, url)] if config else []
            options = roots[0].storage_options if roots else storage_options
            done.append(await restorer.restore(url, options))
        return done


class _Restorer:
    def __init__(self, audit: AuditLog | None, log: str, log_options: Mapping[str, Any]) -> None:
        self._audit, self._log, self._log_options = audit, log, log_options
        self._trashes: dict[str, Trash] = {}  # by root
        self._closed: list[str] = []

    async def restore(self, url: str, options: Mapping[str, Any] | None) -> Restoration:
        try:
            async with open_store(url, options) as store:
                return await self._restore(canonical(url), *await self._find(store))
        except (RestoreError, Doubt) as error:
            return Restoration(canonical(url), error=redact(str(error)))

    async def _restore(self, url: str, root: Store, run: TrashedRun) -> Restoration:
        result = Restoration(url, root.url, run)
        if self._audit:
            intent = {k: v for k, v in result.record().items() if k not in ("outcome", "error")}
            await self._audit.write("intent", [intent])
        try:
            await restore_run(root, run)
        except (RestoreError, Doubt) as error:
            result = Restoration(url, root.url, run, redact(str(error)))
        if self._audit:
            await self._audit.write("outcome", [result.record()])
        return result

    async def _find(self, store: Store) -> tuple[Store, TrashedRun]:
        """The latest run of this name in the trash of any directory above it."""
        named: list[tuple[Store, TrashedRun, bool]] = []
        problems, below, around = list[str](), Examples(), None
        for view in [store, *store.above()]:
            trash, path = await self._trash_of(view), store.prefix[len(view.prefix) :]
            problems += trash.problems
            for record in trash.records:
                for run in record.runs:
                    restored = run.restored_key in record.companions
                    if run.path + "/" == path:
                        named.append((view, run, restored))
                    elif run.path.startswith(path) and await _is_hidden(view, run) is not False:
                        below.add(run.path[len(path) :])
                    elif path.startswith(run.path + "/") and not restored:
                        is_there = await _is_hidden(view, run) is not False
                        around = join(view.url, run.path) if is_there else around
        named.sort(key=lambda one: -one[1].trashed_at)
        # On a bucket all runs of one name share their keys, and the latest lies on the others.
        for view, run, restored in named if isinstance(store, CanRename) else named[:1]:
            is_in_trash = not restored and await _is_hidden(view, run) is not False
            if is_in_trash or await is_back(view, run) or (restored and await _is_half_back(store)):
                return view, run
        if problems:
            raise RestoreError(f"it was not found in the trash, but {problems[0]}")
        if below.count:
            raise RestoreError(
                f"it is no run. Name the runs below it that are in the trash: {below}"
            )
        if await holds_data(store):
            raise RestoreError("it is not in the trash: it is there now")
        if around:
            raise RestoreError(
                f"it lies in a run, which comes back only whole: reaper restore {quoted(around)}"
            )
        closed = f". You may not list {', '.join(self._closed)}" if self._closed else ""
        if isinstance(store, CanUndelete):
            if found := await record_from_audit(store, self._log, self._log_options):
                return found
            raise RestoreError(
                f"it is not in the trash, and the audit log {self._log} has no deletion of it. "
                f"Check the URL, or name the sweep's log with --audit-log or --config{closed}"
            )
        raise RestoreError(
            "it is not in the trash. It was never there, or has been emptied. "
            f"`reaper trash ROOT` lists what is there{closed}"
        )

    async def _trash_of(self, view: Store) -> Trash:
        if view.url not in self._trashes:
            self._trashes[view.url] = Trash()
            try:
                self._trashes[view.url] = await read_records(view)
            except Denied:  # it may only lie above the caller's own prefix
                self._closed.append(join(view.url, TRASH))
            except Doubt as error:  # such as a file of that name, which anyone may put in /tmp
                self._trashes[view.url].problems.append(str(error))
        return self._trashes[view.url]


async def _is_hidden(root: Store, run: TrashedRun) -> bool | None:
    """None where runs are not hidden by a name."""
    return await root.inside(run.hidden()).exists() if isinstance(root, CanRename) else None


async def _is_half_back(home: Store) -> bool:
    return bool((await home.level(RESTORING)).files.keys)
