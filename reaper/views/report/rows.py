"""The rows of the page: each run with its verdict in words, and when it goes."""

from collections.abc import Iterator
from typing import NamedTuple

from reaper.model.reports import RootReport
from reaper.model.rules import Policy
from reaper.model.runs import Run
from reaper.policy.forecast import forecast
from reaper.sweep.trash import Contents
from reaper.util.shell import quoted
from reaper.util.text import printable, redact
from reaper.util.units import format_minute
from reaper.util.urls import join
from reaper.views.du import context_of
from reaper.views.words import when_it_goes


class PageRow(NamedTuple):
    age: int | None
    objects: int
    bytes: int
    goes_at: int | None  # in seconds from now
    path: str
    context: str
    owner: str
    state: str
    reason: str
    goes: str
    notes: str


def rows_in_place(root: RootReport, policy: Policy) -> Iterator[PageRow]:
    for result in root.results:
        verdict, run = result.verdict, result.verdict.run
        labels = [f"{name}={value}" for name, value in run.labels.items()]
        notes = filter(None, [verdict.rule.title if verdict.rule else "", verdict.detail, *labels])
        when = forecast(verdict, policy, root.now)
        time, goes = when.time, when_it_goes(when, root.now, is_read_later=True)
        about = verdict.state, verdict.reason, goes, redact("; ".join(notes))
        yield _row(run, root.now, time, *about)


def rows_in_trash(trash: Contents, now: float) -> Iterator[PageRow]:
    for run in trash.runs():
        until = trash.until(run)
        goes = f"for good after {format_minute(until)} UTC" if until else "not until it is restored"
        notes = f"reaper restore {quoted(join(trash.root.location, run.path))}"
        yield _row(run.as_run(), now, until, run.state, "trashed", goes, notes)


def _row(
    run: Run, now: float, time: float | None, state: str, reason: str, goes: str, notes: str
) -> PageRow:
    context = context_of(run.place) or ""
    age = max(0, round(now - run.newest)) if run.newest else None
    texts = run.path, context, run.owner or "", state, reason, goes, notes
    goes_at = None if time is None else round(time - now)
    return PageRow(age, run.objects, run.bytes, goes_at, *map(printable, texts))
