"""What a saved plan holds: each root with its policy, and the runs that may go."""

import os
import socket
import time
from collections.abc import Container, Iterator
from typing import Annotated, Any, ClassVar, Literal, Self
from urllib.parse import quote, unquote

from pydantic import BeforeValidator, Field, field_validator, model_validator

from reaper.config.settings import Config, Root
from reaper.model.reports import Report, RootReport
from reaper.model.runs import State
from reaper.model.verdicts import Verdict
from reaper.policy.waiting import reason_to_go
from reaper.util.paths import is_clean
from reaper.util.schema import Settings, fold
from reaper.util.text import printable, redact
from reaper.util.units import format_time, parse_time
from reaper.util.urls import canonical, scheme_of
from reaper.util.users import user_name

NonNegative = Annotated[int, Field(ge=0)]


class PlannedRun(Settings):
    """A run, and enough about it to tell whether it has changed."""

    path: str
    percent_encoded: bool = False  # for a path that is not valid UTF-8
    owner: str | None = None
    state: Annotated[State, BeforeValidator(fold)]
    reason: Annotated[Literal["expired", "over_budget", "unfinished"], BeforeValidator(fold)]
    objects: NonNegative
    bytes: NonNegative
    newest: Annotated[float, BeforeValidator(parse_time)]

    @property
    def run_path(self) -> str:
        return _decoded(self.path, self.percent_encoded)

    @model_validator(mode="after")
    def _stays_in_its_root(self) -> Self:
        if not is_clean(self.run_path):
            raise ValueError(f'"{self.path}" is not a path below the root. Remove its line')
        return self

    def has_newest_of(self, verdict: Verdict) -> bool:
        return _stamp(self.newest) == _stamp(verdict.run.newest)

    def describes(self, verdict: Verdict) -> bool:
        now = verdict.run.objects, verdict.run.bytes, verdict.state
        return self.has_newest_of(verdict) and now == (self.objects, self.bytes, self.state)


class PlannedRoot(Root):
    has_secrets: ClassVar[bool] = False

    needs_config: bool = False  # storage options or a password were left out
    runs: tuple[PlannedRun, ...]

    @field_validator("url", mode="before")
    @classmethod
    def _absolute(cls, url: Any) -> Any:
        if isinstance(url, str) and not scheme_of(url) and not os.path.isabs(url):
            raise ValueError("it must be a URL or an absolute path")
        return url


class SavedPlan(Settings):
    format: Literal[1]
    created: Annotated[str, BeforeValidator(str)] = ""
    created_by: str = ""
    sweep_id: str = ""
    audit_log: str | None = None
    roots: tuple[PlannedRoot, ...]


def plan_document(config: Config, report: Report) -> dict[str, Any]:
    """What a dry run would delete, as the plain data of a SavedPlan."""
    document: dict[str, Any] = {
        "format": 1,
        "created": format_time(time.time()),
        "created_by": printable(f"{user_name()}@{socket.gethostname()}"),
        "sweep_id": report.sweep_id,
    }
    # The default log is that of whoever applies the plan, perhaps on another machine.
    if "audit_log" in config.model_fields_set:
        document["audit_log"] = canonical(config.audit_log)
    document["roots"] = [
        _root_table(root) | {"runs": list(_entries(root, seen))}
        for root, seen in zip(config.roots, report.roots, strict=True)
    ]
    return document


def only_runs(document: dict[str, Any], wanted: Container[tuple[str, str]]) -> dict[str, Any]:
    """The document, less the runs whose root and path are not `wanted`."""

    def is_wanted(url: str, entry: dict[str, Any]) -> bool:
        return (url, _decoded(entry["path"], "percent_encoded" in entry)) in wanted

    roots = [
        root | {"runs": [entry for entry in root["runs"] if is_wanted(root["url"], entry)]}
        for root in document["roots"]
    ]
    return document | {"roots": roots}


def _decoded(path: str, percent_encoded: bool) -> str:
    return unquote(path, errors="surrogateescape") if percent_encoded else path


def _root_table(root: Root) -> dict[str, Any]:
    table = {"url": root.location, "layout": root.layout}
    table |= root.model_dump(mode="json", exclude={"references"}, exclude_defaults=True)
    references = [
        redact(url) if scheme_of(url) else os.path.abspath(url) for url in root.references
    ]
    left_out = (
        root.storage_options
        or root.reference_storage_options
        or root.url.rstrip("/") != root.location.rstrip("/")
        or any(redact(url) != url for url in root.references if scheme_of(url))
    )
    extras = {"references": references, "needs_config": bool(left_out)}
    return table | {key: value for key, value in extras.items() if value}


def _entries(root: Root, seen: RootReport) -> Iterator[dict[str, Any]]:
    """With the runs that wait for a warning, so that `apply` can give it."""
    for result in seen.results:
        if (reason := reason_to_go(result.verdict, root, seen.now)) and reason != "emptied":
            yield _entry(result.verdict, reason)


def _entry(verdict: Verdict, reason: str) -> dict[str, Any]:
    run = verdict.run
    entry: dict[str, Any] = {"path": run.path}
    try:
        run.path.encode()
    except UnicodeEncodeError:
        entry = {"path": quote(run.path, errors="surrogateescape"), "percent_encoded": True}
    if run.owner:
        entry["owner"] = printable(run.owner)
    return entry | {
        "state": verdict.state,
        "reason": reason,
        "objects": run.objects,
        "bytes": run.bytes,
        "newest": _stamp(run.newest),
    }


def _stamp(seconds: float) -> str:
    return format_time(seconds, "microseconds")
