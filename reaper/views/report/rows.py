"""The rows of the page: each run with its verdict in words, and when it goes."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from reaper.model.reports import RootReport
from reaper.model.rules import Policy
from reaper.model.runs import Run
from reaper.model.verdicts import Verdict
from reaper.policy.forecast import forecast
from reaper.sweep.trash import Contents
from reaper.util.text import printable, redact
from reaper.util.units import format_time
from reaper.util.urls import join
from reaper.views.du import context_of
from reaper.warnings.messages import quoted

# For each reason: the group that runs.js filters and colours it by, and its words.
REASONS = {
    "expired": ("goes", "Expired"),
    "over_budget": ("goes", "Over budget"),
    "unfinished": ("goes", "Partly deleted"),
    "warned": ("due", "Due, owner warned"),
    "unwarned": ("due", "Due, owner not yet warned"),
    "deferred": ("due", "Due, but deferred"),
    "paused": ("due", "Due, but paused"),
    "no_trash": ("due", "Due, but there is no trash"),
    "not_expired": ("waits", "Not due yet"),
    "too_young": ("waits", "Too young"),
    "keep_last": ("kept", "Among the newest"),
    "kept_by_rule": ("kept", "Kept by a rule"),
    "no_rule": ("kept", "No rule matches"),
    "pinned": ("protected", "Pinned"),
    "held": ("protected", "Held for a time"),
    "alive": ("protected", "Alive"),
    "in_use": ("protected", "In use"),
    "referenced": ("protected", "Referenced"),
    "unreadable": ("unreadable", "Unreadable"),
    "trashed": ("trash", "In the trash"),
}
# The page may be read days later, when "in 5d" would mislead.
_FROM_NOW = re.compile(r"at the first sweep (after \S+), in [\d.]+[dhms]")
_TIME = re.compile(r"(\d{4}-\d\d-\d\d)T(\d\d:\d\d):\d\dZ")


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
        time, goes = _goes(verdict, policy, root.now)
        about = verdict.state, verdict.reason, goes, redact("; ".join(notes))
        yield _row(run, root.now, time, *about)


def rows_in_trash(trash: Contents, now: float) -> Iterator[PageRow]:
    for run in trash.runs():
        until = trash.until(run)
        goes = f"for good after {format_time(until)}" if until else "not until it is restored"
        notes = f"reaper restore {quoted(join(trash.root.location, run.path))}"
        yield _row(run.as_run(), now, until, run.state, "trashed", goes, notes)


def short_times(text: str) -> str:
    return _TIME.sub(r"\1 \2 UTC", text)


def _goes(verdict: Verdict, policy: Policy, now: float) -> tuple[float | None, str]:
    if verdict.reason == "no_trash":
        return None, "not while this store has no trash"
    time, text = forecast(verdict, policy, now)
    if time and verdict.reason == "unwarned":
        text = f"after {format_time(time)}, if its owner is warned now"
    return time, _FROM_NOW.sub(r"\1", text)


def _row(
    run: Run, now: float, time: float | None, state: str, reason: str, goes: str, notes: str
) -> PageRow:
    context = context_of(run.place) or ""
    age = max(0, round(now - run.newest)) if run.newest else None
    texts = run.path, context, run.owner or "", state, reason, short_times(goes), notes
    goes_at = None if time is None else round(time - now)
    return PageRow(age, run.objects, run.bytes, goes_at, *map(printable, texts))
