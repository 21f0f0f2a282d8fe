"""`reaper run`."""

import signal
from typing import Annotated

import typer
from typer import Argument, Option

from reaper.cli import options
from reaper.errors import ConfigError


def run(
    root: Annotated[str, Argument(metavar="ROOT", help="The directory or URL to make the run in.")],
    command: Annotated[
        list[str], Argument(metavar="COMMAND", help="The program to run, after --.")
    ],
    context_id: Annotated[
        str | None, Option(metavar="NAME", help="Group the run with others (default: a new one).")
    ] = None,
    compute_id: Annotated[
        str | None, Option(metavar="NAME", help="Name the run. If it exists, it is reopened.")
    ] = None,
    resume: Annotated[
        str | None, Option(metavar="RUN", help="Reopen this run, and fail unless it is whole.")
    ] = None,
    label: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="A label for rules to match; repeatable."),
    ] = None,
    heartbeat: Annotated[
        str, Option(metavar="TIME", help="How often to show life. Five missed beats end it.")
    ] = "60s",
) -> None:
    """Run a command in a new run, and keep that alive until it ends.

    The command finds the run in $REAPER_RUN_DIR. Signals and the exit status are passed on.

    \b
    Example:
      reaper run /scratch/tmp -- sh -c 'sort -T "$REAPER_RUN_DIR" big.csv'
    """
    from reaper.producer.command import find_program, run_program
    from reaper.producer.tracking import track

    interval = options.duration("--heartbeat", heartbeat)
    program = find_program(command[0])
    status = 0
    try:
        with track(
            root,
            context_id=context_id,
            compute_id=compute_id,
            resume=resume,
            labels=dict(map(_label, label or ())),
            heartbeat_seconds=interval,
        ) as tracked:
            if status := run_program(program, command, {"REAPER_RUN_DIR": tracked.url}):
                raise typer.Exit(status if status > 0 else 128 - status)
    finally:
        if status == -signal.SIGINT:  # a shell leaves its loop only if its child dies of Ctrl-C
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.raise_signal(signal.SIGINT)


def _label(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not key or not equals:
        raise ConfigError(f'"{text}" is not a label. Write KEY=VALUE, as --label team=ocean')
    return key, value
