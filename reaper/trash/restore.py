"""`reaper restore`: finds the trash that holds a run, and has that bring it back."""

from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, replace
from typing import Any

from reaper.audit.log import AuditLog, new_sweep_id, open_audit_log
from reaper.config.settings import Config, default_audit_log
from reaper.errors import AuditError, ConfigError, Doubt, RestoreError
from reaper.layouts.template import is_reserved
from reaper.model.totals import Examples
from reaper.producer.checks import has_data
from reaper.stores.base import Store
from reaper.trash.base import Trash
from reaper.trash.finder import Finder, root_around
from reaper.trash.records import TrashedRun
from reaper.trash.restore_steps import require_no_notice
from reaper.trash.stores import trash_of
from reaper.util.shell import command
from reaper.util.text import redact
from reaper.util.urls import canonical, contains, expand


@dataclass(frozen=True)
class Restoration:
    url: str
    root: str | None = None
    run: TrashedRun | None = None
    error: str | None = None
    to: str | None = None  # where it came back, if not under its own name

    def record(self) -> dict[str, Any]:
        """As `--json` and the audit log give it."""
        about = self.run.describe() if self.run else {"path": None}
        outcome = "failed" if self.error else "restored"
        return {"root": self.root, **about, "reason": "restore", "outcome": outcome} | {
            "url": self.url,
            "error": self.error,
            **({"to": self.to} if self.to else {}),
        }


async def restore(
    urls: Sequence[str],
    config: Config | None = None,
    audit_log: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
    to: str | None = None,
) -> list[Restoration]:
    """One run that fails stops no other. Raises ConfigError or AuditError."""
    if to is not None and len(urls) != 1:
        raise ConfigError("--to gives one run a new name. Name exactly one")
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
        finder, done = await stack.enter_async_context(Finder()), []
        restorer = _Restorer(finder, audit, log, log_options)
        for url in urls:
            root = root_around(url, config.roots if config else ())
            options = root.storage_options if root else storage_options
            done.append(await restorer.restore(canonical(url), options, to))
        return done


@dataclass
class _Restorer:
    finder: Finder
    audit: AuditLog | None
    log: str
    log_options: Mapping[str, Any]

    async def restore(
        self, url: str, options: Mapping[str, Any] | None, to: str | None
    ) -> Restoration:
        to = None if to is None or canonical(to) == url else canonical(to)
        try:
            place = await self.finder.place(url, options)
            home = await self._new_home(place, to, options) if to else place
            trash, run = await self._find(place, home)
        except (RestoreError, Doubt) as error:
            return Restoration(url, error=redact(str(error)), to=to)
        result = Restoration(url, trash.store.url, run, to=to)
        if self.audit:
            intent = {k: v for k, v in result.record().items() if k not in ("outcome", "error")}
            await self.audit.write("intent", [intent])
        try:
            if not to and await trash.is_back(run):  # a restore may be cut off at its very end
                await require_no_notice(trash.store, run)
            else:
                await trash.restore(run, home)
        except (RestoreError, Doubt) as error:
            result = replace(result, error=redact(str(error)))
        if self.audit:
            await self.audit.write("outcome", [result.record()])
        return result

    async def _new_home(self, place: Store, to: str, options: Mapping[str, Any] | None) -> Store:
        top = [place, *place.above()][-1].url
        if to == top or not contains(top, to):
            raise ConfigError(f"--to must name a place in the run's own store, below {top}")
        if contains(place.url, to) or any(map(is_reserved, to.removeprefix(top).split("/"))):
            raise ConfigError(
                f"--to names {to}, which lies in the run or is a name of Reaper's own"
            )
        return await self.finder.place(to, options)

    async def _find(self, place: Store, home: Store) -> tuple[Trash, TrashedRun]:
        """The latest run of this name in the trash of any directory above it."""
        finder = self.finder
        for trash, record, run in await finder.named(place):
            if await trash.contains(run, record.companions) or (
                home is place and await trash.is_back(run)
            ):
                return trash, run
        if home is place and await _is_a_file(place):
            raise RestoreError("it is not in the trash: it is there now")
        below = Examples()
        for one in await finder.below(place):
            below.add(one.url.removeprefix(place.url).lstrip("/"))
        if problems := finder.problems(place):
            raise RestoreError(f"it was not found in the trash, but {problems[0]}")
        if below.count:
            raise RestoreError(
                f"it is no run. Name the runs below it that are in the trash: {below}"
            )
        if home is place and await has_data(place):
            raise RestoreError("it is not in the trash: it is there now")
        if around := await finder.around(place):
            whole = command("restore", around.url)
            raise RestoreError(f"it lies in a run, which comes back only whole: {whole}")
        try:
            root, run = await trash_of(place).without_record(self.log, self.log_options)
        except RestoreError as error:
            closed = ", ".join(finder.closed(place))
            raise RestoreError(f"{error}{closed and '. You may not list '}{closed}") from None
        return trash_of(root), run


async def _is_a_file(place: Store) -> bool:
    with suppress(Doubt):
        for parent in place.above()[:1]:
            return bool((await parent.files([place.prefix[len(parent.prefix) : -1]])).keys)
    return False
