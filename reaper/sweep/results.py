"""Gathers one root's report. Whatever goes wrong ends up in it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from operator import attrgetter

from reaper.config.settings import Root
from reaper.errors import ConfigError, ReaperError
from reaper.model.reports import RootReport
from reaper.model.results import RunResult
from reaper.model.totals import OwnerTotals
from reaper.model.verdicts import Verdict
from reaper.sweep.hooks import Sweep
from reaper.sweep.notes import closing_notes
from reaper.sweep.scope import Mode
from reaper.util.logs import log
from reaper.util.pile import Pile
from reaper.util.text import redact


class Refused(ConfigError):
    """The root must not be swept with these settings."""


class Results:
    def __init__(self, sweep: Sweep, root: Root) -> None:
        self.root, self._sweep = root, sweep
        rows = Pile[RunResult](attrgetter("path"))
        self.report = RootReport(root.location, results=rows, notes=root.warnings())
        if sweep.config.metrics_owners:
            self.report.totals.owners = OwnerTotals(sweep.config.metrics_owners)
        # Each is called with every run's result.
        self.followers: list[Callable[[RunResult], None]] = [self.report.totals.add]
        if not sweep.scope.totals_only:
            self.followers.append(rows.add)
        self.is_complete = False  # whether the root was scanned and acted on to the end
        self.is_refused = False
        self._started = time.monotonic()

    def add(self, result: RunResult) -> None:
        for follow in self.followers:
            follow(result)

    def keep(self, verdict: Verdict) -> None:
        self.add(RunResult(verdict, "kept"))

    @contextmanager
    def catching(self) -> Iterator[None]:
        """An error ends only this block, so that it stops no other stage or root."""
        try:
            yield
        except ReaperError as error:
            self.is_refused |= isinstance(error, Refused)
            self.report.problems.append(str(error))
        except Exception as error:
            log.debug("unexpected_error", root=self.root.location, exc_info=True)
            self.report.problems.append(redact(f"unexpected {error!r}. --verbose shows where"))

    def close(self, mode: Mode) -> RootReport:
        report, totals = self.report, self.report.totals
        report.dry_run, report.seconds = mode is not Mode.DELETE, time.monotonic() - self._started
        report.paused |= "paused" in totals.reasons()
        cut_off = not self.is_complete or "stopped" in totals.reasons()
        report.stopped = cut_off and self._sweep.hooks.stop.is_set()
        report.notes += closing_notes(report)
        (log.info if report.ok and not report.stopped else log.warning)(
            "swept",
            root=report.url,
            sweep_id=self._sweep.audit.sweep_id,
            dry_run=report.dry_run,
            stopped=report.stopped,
            seconds=round(report.seconds, 2),
            errors=report.errors,
            **{str(outcome): totals.size(outcome).runs for outcome, _ in totals.sizes},
        )
        return report
