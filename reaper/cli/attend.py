"""Runs a sweep for someone who may be watching: progress, the question, and Ctrl-C."""

import asyncio
import gc
import logging
import signal
import sys
from collections.abc import Callable

from rich import progress
from rich.console import Console

from reaper.cli.summary import plan_lines
from reaper.config import Config
from reaper.logs import log
from reaper.planner import Plan, Scope
from reaper.results import Report
from reaper.sweep import Hooks, sweep
from reaper.tasks import LooseThreads, until_stopped

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def run_sweep(
    config: Config,
    scope: Scope,
    *,
    ask: bool,
    verbose: bool = False,
    narrow: Callable[[list[Plan]], None] = lambda plans: None,
) -> tuple[Report, bool]:
    """The report, and whether a signal cut the sweep short. `narrow` sees the plans first."""
    terminal = sys.stderr.isatty()
    # On a terminal the summary says all that the log would.
    log.set_level(logging.DEBUG if verbose else logging.ERROR if terminal else logging.INFO)
    # A sweep makes millions of short-lived objects and hardly a cycle.
    gc.set_threshold(50_000, 20, 100)
    stop = asyncio.Event()
    bar = progress.Progress(
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        disable=not terminal,
    )
    task = bar.add_task("Scanning", total=None)

    async def review(plans: list[Plan]) -> bool:
        narrow(plans)
        doomed = [verdict.run for plan in plans for verdict in plan.verdicts if verdict.deletes]
        if config.dry_run or scope.as_of is not None or not doomed:
            return True
        if ask and sys.stdin is not None and sys.stdin.isatty():
            bar.stop()
            if not await _confirm(plans, stop):
                return False
            bar.start()
        bar.update(task, description="Deleting", total=sum(run.objects for run in doomed))
        return True

    async def main() -> Report:
        asyncio.get_running_loop().set_default_executor(LooseThreads())
        for number in _SIGNALS:
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        return await sweep(config, scope, Hooks(review, lambda n: bar.advance(task, n), stop))

    if not terminal:
        return asyncio.run(main()), stop.is_set()
    with bar:
        return asyncio.run(main()), stop.is_set()


async def _confirm(plans: list[Plan], stop: asyncio.Event) -> bool:
    print("\n".join(plan_lines(plans)), file=sys.stderr)
    print("Delete them? [y/N] ", end="", file=sys.stderr, flush=True)
    loop, typed = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin, typed.set)
    try:
        answered = await until_stopped(typed.wait(), stop, grace=0)
    finally:
        loop.remove_reader(sys.stdin)
    agreed = answered and sys.stdin.readline().strip().lower() in ("y", "yes")
    print(file=sys.stderr)
    return agreed
