"""The rows of the page: each run with its verdict in words, when it goes, and how to keep it."""

from collections.abc import Iterator
from typing import NamedTuple

from reaper.config.settings import Root
from reaper.model.pin_terms import pin_term
from reaper.model.reasons import REASONS
from reaper.model.reports import RootReport
from reaper.model.runs import Run
from reaper.model.verdicts import Verdict
from reaper.policy.forecast import Forecast, forecast
from reaper.trash.contents import Contents
from reaper.util.text import printable, redact
from reaper.util.units import format_minute
from reaper.views.du import context_of
from reaper.views.report.notes import notes
from reaper.views.words import when_it_goes


class PageRow(NamedTuple):
    run: Run
    goes_at: float | None
    state: str
    reason: str
    goes: str
    notes: str
    command: str  # with {} for the run's URL; empty where none is of use

    def numbers(self, now: float) -> list[int | None]:
        """Its age, objects and bytes, and the seconds until it goes."""
        age = max(0, round(now - self.run.newest)) if self.run.newest else None
        wait = None if self.goes_at is None else round(self.goes_at - now)
        return [age, self.run.objects, self.run.bytes, wait]

    def texts(self) -> Iterator[str]:
        """Those that it may share with other rows."""
        whose = context_of(self.run.place) or "", self.run.owner or ""
        about = self.state, self.reason, self.goes, redact(self.notes), self.command
        return map(printable, whose + about)


def rows_in_place(seen: RootReport, root: Root) -> Iterator[PageRow]:
    for result in seen.results:
        verdict, now = result.verdict, seen.now
        when = forecast(verdict, root, now)
        goes, pin = when_it_goes(when, now, is_read_later=True), _pin(verdict, when, root, now)
        about = verdict.state, verdict.reason, goes, notes(verdict, root, now), pin
        yield PageRow(verdict.run, when.time, *about)


def rows_in_trash(trash: Contents) -> Iterator[PageRow]:
    for run in trash.runs():
        until = trash.until(run)
        goes = f"for good after {format_minute(until)} UTC" if until else "not until it is restored"
        yield PageRow(run.as_run(), until, run.state, "trashed", goes, "", "reaper restore {}")


def _pin(verdict: Verdict, when: Forecast, root: Root, now: float) -> str:
    time = when.time or when.evictable
    will_go = time is not None or REASONS[verdict.reason].group == "due"
    if not will_go or verdict.reason in ("unfinished", "emptied"):  # too late for those
        return ""
    return f"reaper pin {{}} --for {pin_term(root.max_hold, (time or now) - now)}"
