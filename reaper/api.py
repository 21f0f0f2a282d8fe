"""Plan and sweep from Python. docs/python.md is the manual.

    from reaper import api

    plan = api.plan("s3://scratch/tmp", older_than="7d")
    result = api.apply(plan.without(lambda run: run.owner == "alice"))

Every call blocks until it is done, and works whether or not an event loop is running.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, Self, TypedDict, Unpack

from reaper.config.loading import config_from_flags, config_from_mapping, load_config
from reaper.config.settings import Config
from reaper.errors import AuditError, ConfigError, ReaperError, RestoreError
from reaper.layouts.shards import Shard
from reaper.model.reports import Report
from reaper.sweep.blocking import block_on, sweep_in_thread
from reaper.sweep.plans.apply import PlanApplication
from reaper.sweep.plans.files import read_plan, write_plan
from reaper.sweep.plans.saved import SavedPlan, only_runs, plan_document
from reaper.sweep.scope import Scope
from reaper.trash.restore import restore as restore_runs
from reaper.util.schema import validate
from reaper.util.text import redact
from reaper.util.urls import join
from reaper.views.locate import full_url

__all__ = [
    "AuditError",
    "ConfigError",
    "Options",
    "Plan",
    "ReaperError",
    "RestoreError",
    "Result",
    "Run",
    "apply",
    "plan",
    "restore",
    "sweep",
]

_Path = str | os.PathLike[str]
_Configuration = _Path | Mapping[str, Any]


class Options(TypedDict, total=False):
    """The policy for a root that is given without a configuration."""

    older_than: str | timedelta
    keep_last: int
    layout: str
    kinds: Sequence[str]
    min_age: str | timedelta
    age_from: Literal["ctime", "mtime"]
    count_reads: bool
    allow_empty: bool
    warn_before: str | timedelta
    notify: Sequence[str]
    owner_from: str
    trash_for: str | timedelta
    storage_options: Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class Run:
    """A run and what became of it, under the names that `--json` uses."""

    root: str
    path: str
    state: str
    reason: str
    outcome: str
    objects: int | None  # None where a kept run was not measured
    bytes: int | None
    newest: datetime | None
    owner: str | None
    labels: dict[str, str] = field(hash=False)
    rule: str | None
    detail: str | None
    error: str | None
    kind: str | None = None  # None where only a template makes it a run

    @property
    def url(self) -> str:
        return join(self.root, self.path)


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
    """Every run that was judged. What could not be read or deleted is in `problems`."""

    sweep_id: str
    dry_run: bool
    runs: tuple[Run, ...]
    problems: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def ok(self) -> bool:
        """Whether the command line would exit with status 0."""
        return not self.problems

    @property
    def deleted(self) -> tuple[Run, ...]:
        return tuple(run for run in self.runs if run.outcome == "deleted")

    @property
    def trashed(self) -> tuple[Run, ...]:
        return tuple(run for run in self.runs if run.outcome == "trashed")

    @property
    def would_delete(self) -> tuple[Run, ...]:
        return tuple(run for run in self.runs if run.outcome == "would_delete")

    def __repr__(self) -> str:
        counts = f"{len(self.deleted)} deleted, {len(self.would_delete)} would_delete"
        counts += f", {len(self.trashed)} trashed" if self.trashed else ""
        problems = f"{len(self.problems)} problems"
        return f"<{type(self).__name__} of {len(self.runs)} runs: {counts}, {problems}>"


@dataclass(frozen=True, kw_only=True, repr=False)
class Plan(Result):
    """A dry run that can be narrowed, saved and applied."""

    _config: Config
    _document: dict[str, Any] | None  # None for a forecast

    def without(self, spare: Callable[[Run], object]) -> Self:
        """A copy that lacks the runs for which `spare` is true."""
        runs = tuple(run for run in self.runs if not spare(run))
        return replace(self, runs=runs)

    def save(self, path: _Path) -> None:
        """Write a file for `reaper apply` or `apply`."""
        write_plan(os.fspath(path), self._narrowed())

    def _narrowed(self) -> dict[str, Any]:
        if self._document is None:
            raise ConfigError("a plan with as_of is only a forecast. Make one without it")
        return only_runs(self._document, {(run.root, run.path) for run in self.runs})


def plan(
    root: _Path | Sequence[_Path] | None = None,
    *,
    config: _Configuration | None = None,
    as_of: datetime | timedelta | None = None,
    audit_log: _Path | None = None,
    **options: Unpack[Options],
) -> Plan:
    """Judge every run, and delete nothing. Raises ConfigError or AuditError."""
    settings = _settings(root, config, audit_log, options)
    if isinstance(as_of, timedelta):
        as_of = datetime.now(UTC) + as_of
    if not isinstance(as_of, datetime | None):
        raise ConfigError(f"as_of is {as_of!r}. Give a datetime or a timedelta")
    dry = settings.model_copy(update={"dry_run": True})
    report = sweep_in_thread(dry, Scope(as_of=as_of.timestamp() if as_of else None))
    document = None if as_of else plan_document(settings, report)
    return Plan(**_fields(report), _config=settings, _document=document)


def sweep(
    root: _Path | Sequence[_Path] | None = None,
    *,
    config: _Configuration | None = None,
    dry_run: bool = False,
    shard: str | None = None,
    audit_log: _Path | None = None,
    **options: Unpack[Options],
) -> Result:
    """Delete what has expired, without asking. Raises ConfigError or AuditError."""
    settings = _settings(root, config, audit_log, options)
    settings = settings.model_copy(update={"dry_run": dry_run or settings.dry_run})
    return Result(**_fields(sweep_in_thread(settings, Scope(shard=_shard(shard)))))


def apply(
    plan: Plan | _Path,
    *,
    config: _Configuration | None = None,
    dry_run: bool = False,
    shard: str | None = None,
    audit_log: _Path | None = None,
) -> Result:
    """Delete those of a plan's runs that have not changed. Raises ConfigError or AuditError."""
    given = None if config is None else _settings(None, config, None, {})
    if isinstance(plan, Plan):
        saved, given = validate(SavedPlan, plan._narrowed()), given or plan._config
    else:
        saved = read_plan(os.fspath(plan))
    log = None if audit_log is None else os.fspath(audit_log)
    application = PlanApplication(saved, given, shard=_shard(shard), dry_run=dry_run, audit_log=log)
    report = sweep_in_thread(application.config, application.scope)
    application.add_hints(report)
    return Result(**_fields(report))


def restore(
    run: _Path | Sequence[_Path],
    *,
    config: _Configuration | None = None,
    audit_log: _Path | None = None,
    storage_options: Mapping[str, Any] | None = None,
    to: _Path | None = None,
) -> tuple[str, ...]:
    """Bring runs back from the trash, whole, and return their URLs.

    Raises RestoreError for those that cannot come back, once the others have.
    """
    if config is not None and storage_options is not None:
        raise ConfigError("give either storage_options, or a config that holds them")
    settings = None if config is None else _settings(None, config, audit_log, {})
    runs = [run] if isinstance(run, str | os.PathLike) else run
    urls = [full_url(settings, os.fspath(each)) for each in runs]
    log = None if audit_log is None else os.fspath(audit_log)
    place = None if to is None else os.fspath(to)
    done = block_on(lambda _: restore_runs(urls, settings, log, storage_options, place))
    if failed := [f"cannot restore {one.url}: {one.error}" for one in done if one.error]:
        raise RestoreError("\n".join(failed))
    return tuple(one.to or one.url for one in done)


def _settings(
    root: _Path | Sequence[_Path] | None,
    config: _Configuration | None,
    audit_log: _Path | None,
    options: Mapping[str, Any],
) -> Config:
    log = {} if audit_log is None else {"audit_log": os.fspath(audit_log)}
    if (root is None) == (config is None) or (config is not None and options):
        raise ConfigError("give either a root with its options, or a config that holds both")
    if isinstance(config, Mapping):
        return config_from_mapping({**config, **log})
    if config is not None:
        return load_config(config, **log)
    roots = [root] if isinstance(root, str | os.PathLike) else root or []
    flags: dict[str, Any] = {
        key: f"{value.total_seconds():f}s" if isinstance(value, timedelta) else value
        for key, value in {**options, **log}.items()
    }
    return config_from_flags([os.fspath(each) for each in roots], **flags)


def _shard(text: str | None) -> Shard | None:
    return None if text is None else Shard.parse(text)


def _fields(report: Report) -> dict[str, Any]:
    roots = report.roots
    return {
        "sweep_id": report.sweep_id,
        "dry_run": all(root.dry_run for root in roots),
        "runs": tuple(map(_run, report.records())),
        "problems": tuple(redact(f"{r.url}: {text}") for r in roots for text in r.troubles()),
        "notes": tuple(f"{root.url}: {text}" for root in roots for text in root.notes),
    }


def _run(record: dict[str, Any]) -> Run:
    values = {name: record[name] for name in Run.__dataclass_fields__}
    values["newest"] = record["newest"] and datetime.fromisoformat(record["newest"])
    return Run(**values)
