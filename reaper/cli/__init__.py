"""The `reaper` command. A command imports what it needs when it runs, so that --help is quick."""

import gc
import io
import sys
from typing import Any

import typer

from reaper.cli.commands import (
    apply,
    audit,
    check,
    daemon,
    demo,
    du,
    explain,
    init,
    pin,
    report,
    run,
    status,
    sweep,
    trash,
    version,
)
from reaper.cli.render.lines import complain, say
from reaper.cli.streams import protect
from reaper.errors import AuditError, ConfigError, ReaperError

_UsageError: Any = typer.BadParameter.__base__  # Typer does not export it

app = typer.Typer(
    help="Deletes stale intermediate data, whole runs at a time, on disk, S3 and GCS.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.callback()(version.version)
app.command()(init.init)
app.command()(status.status)
app.command()(du.du)
app.command()(sweep.sweep)
app.command()(apply.apply)
app.command()(explain.explain)
app.command()(audit.audit)
app.command()(report.report)
app.command()(daemon.daemon)
app.command()(check.check)
app.command()(pin.pin)
app.command()(pin.unpin)
app.command()(trash.trash)
app.command()(trash.restore)
app.command()(run.run)
app.command()(demo.demo)


def main() -> None:
    gc.set_threshold(50_000, 5, 5)  # imports and listings make many objects, and hardly a cycle
    output = protect("stdout", 1)
    protect("stderr", 2)
    code: str | int | None = 0
    try:
        code = app(prog_name="reaper", standalone_mode=False)
    except _UsageError as error:  # Typer would print it on one line, however long
        error.show(text := io.StringIO())
        say(text.getvalue().splitlines(), err=True)
        code = error.exit_code
    except SystemExit as end:
        code = end.code
    except ReaperError as error:
        complain(str(error))
        code = 2 if isinstance(error, ConfigError | AuditError) else 1
    finally:
        gc.freeze()  # so that the exit does not search a large report for cycles
    sys.stdout.flush()
    if output.error and not isinstance(output.error, BrokenPipeError):
        complain(f"cannot write to standard output: {output.error.strerror}. Send it elsewhere")
    sys.exit(code or (1 if output.error else 0))
