"""Sweeps or surveys for someone who may be watching: progress, the question, and Ctrl-C."""

import asyncio
import logging
import signal
import sys

from reaper.cli.asking import can_ask, confirm
from reaper.cli.render.progress import Progress
from reaper.cli.render.summary import doomed_lines
from reaper.config.settings import Config
from reaper.model.reports import Report, RootReport
from reaper.sweep.hooks import Hooks
from reaper.sweep.pipeline import sweep
from reaper.sweep.scope import Mode, Scope
from reaper.util.logs import log
from reaper.util.process import tune_for_one_sweep
from reaper.util.threads import run_command
from reaper.views.survey import survey

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def run_survey(config: Config, *, outside: bool = False) -> Report:
    log.set_level(logging.ERROR)
    with Progress(shown=sys.stderr.isatty()) as progress:
        return run_command(survey(config, Hooks(scanned=progress.scanned), outside=outside))


def run_sweep(
    config: Config, scope: Scope, *, ask: bool, verbose: bool = False
) -> tuple[Report, bool]:
    """The report, and whether a signal came."""
    terminal = sys.stderr.isatty()
    # On a terminal the summary says all that the log would.
    log.set_level(logging.DEBUG if verbose else logging.ERROR if terminal else logging.INFO)
    tune_for_one_sweep()
    stop, progress = asyncio.Event(), Progress(shown=terminal)
    asks = ask and Mode.of(config, scope) is Mode.DELETE and can_ask()

    async def review(doomed: list[RootReport]) -> bool:
        if not (volumes := [root.totals.size() for root in doomed if root.totals.sizes]):
            return True
        with progress.hidden():
            how = " now, with no wait and no trash to restore them from" * scope.emergency
            agreed = await confirm(doomed_lines(doomed), f"Delete them{how}?", stop)
        progress.expect(sum(volume.objects for volume in volumes))
        return agreed

    async def main() -> Report:
        for number in _SIGNALS:
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        hooks = Hooks(review if asks else None, progress.deleted, stop, progress.scanned)
        return await sweep(config, scope, hooks)

    with progress:
        return run_command(main()), stop.is_set()
