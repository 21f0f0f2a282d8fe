"""`reaper trash` and `reaper restore`."""

import gc
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from reaper.cli import options
from reaper.cli.render.lines import Whole, complain, say
from reaper.util.text import printable

if TYPE_CHECKING:
    from reaper.config.settings import Config
    from reaper.model.reports import Report
    from reaper.sweep.trash import Contents

Empty = Annotated[bool, Option("--empty", help="Delete all of it for good, now.")]
Runs = Annotated[
    list[str], Argument(metavar="RUN...", help="Where each run was: a directory or a URL.")
]


def trash(
    roots: options.Roots = None,
    config: options.ConfigFile = None,
    empty: Empty = False,
    dry_run: options.DryRun = False,
    audit_log: options.AuditLogPath = None,
    yes: options.Yes = False,
    json: options.Json = False,
) -> None:
    """List the runs that are in the trash, or empty it.

    \b
    Examples:
      reaper trash /scratch
      reaper trash --config reaper.toml --empty
    """
    import asyncio

    from reaper.audit.log import new_sweep_id
    from reaper.cli.asking import can_ask, confirm
    from reaper.cli.render.summary import print_json, print_problems, print_report
    from reaper.model.reports import RootReport
    from reaper.sweep.trash import list_trash

    settings = options.settings(roots, config, dry_run=dry_run, audit_log=audit_log)
    sweep_id = new_sweep_id() if empty and not settings.dry_run else None
    found = [asyncio.run(list_trash(root, sweep_id)) for root in settings.roots]
    for one in found if config is None else ():
        asyncio.run(_point_to_root(one))
    if sweep_id:
        asks = not yes and can_ask() and any(one.runs() for one in found)
        if asks and not asyncio.run(confirm(_lines(found), "Delete them for good?")):
            return print("Nothing was deleted.", file=sys.stderr)
        report = asyncio.run(_empty(settings, found, sweep_id))
        print_report(report, as_json=json)
        raise typer.Exit(report.exit_status)
    if json:
        listed = [{"url": one.root.location, "problems": one.trash.problems} for one in found]
        print_json({"format": 1, "roots": listed}, (c.record(r) for c in found for r in c.runs()))
    else:
        say(_lines(found))
    if empty:
        print("This is a dry run: nothing was deleted.", file=sys.stderr)
    for one in found:
        print_problems(RootReport(one.root.location, problems=one.trash.problems))
    raise typer.Exit(1 if any(one.trash.problems for one in found) else 0)


async def _point_to_root(found: "Contents") -> None:
    """A user may well name their own directory, whose trash is that of the root."""
    from reaper.stores import open_store
    from reaper.trash.contents import holder_above
    from reaper.util.shell import quoted

    if not found.runs() and not found.trash.problems:
        async with open_store(found.root.location, found.root.storage_options) as store:
            if root := await holder_above(store):
                found.trash.problems.append(
                    f"its runs are in the trash of a root above. Run: reaper trash {quoted(root)}"
                )


async def _empty(settings: "Config", found: Sequence["Contents"], sweep_id: str) -> "Report":
    from reaper.audit.log import open_audit_log
    from reaper.model.reports import Report
    from reaper.sweep.trash import empty_trash

    async with open_audit_log(settings.audit_log, settings.audit_options, sweep_id) as audit:
        return Report(audit.sweep_id, [await empty_trash(one, audit) for one in found])


def _lines(found: Sequence["Contents"]) -> Iterator[str]:
    from reaper.cli.render.tables import table
    from reaper.model.totals import Volume
    from reaper.util.units import format_minute, format_size

    for one in found:
        yield Whole(printable(one.root.location))
        rows = [("RUN", "OWNER", "OBJECTS", "SIZE", "TRASHED", "UNTIL (UTC)")]
        for run in (runs := one.runs()):
            until = one.until(run)
            times = format_minute(run.trashed_at), format_minute(until) if until else "-"
            rows.append(
                (run.path, run.owner or "-", f"{run.objects:,}", format_size(run.bytes), *times)
            )
        if runs:
            yield from table(rows, right={2, 3}, indent=2, spare=(2, 4))
            yield f"The trash holds {Volume.of(run.as_run() for run in runs)}."
        elif not one.trash.problems:
            yield "The trash is empty."


def restore(
    runs: Runs,
    config: options.ConfigFile = None,
    audit_log: options.AuditLogPath = None,
    json: options.Json = False,
) -> None:
    """Bring runs back from the trash, whole. Their age then counts from now.

    On a bucket that keeps versions, it also brings back a run that the audit log shows as deleted.

    \b
    Example:
      reaper restore /scratch/ana/run-1
    """
    import asyncio

    from reaper.cli.render.summary import print_json
    from reaper.trash.restore import restore as restore_runs
    from reaper.util.units import format_size, plural
    from reaper.views.locate import full_url

    gc.set_threshold(50_000, 20, 100)  # listings make many short-lived objects, and no cycle
    settings = None if config is None else options.settings(None, config, audit_log=audit_log)
    done = asyncio.run(restore_runs([full_url(settings, run) for run in runs], settings, audit_log))
    if json:
        print_json({"format": 1}, (one.record() for one in done))
    for one in done:
        if one.error:
            complain(f"cannot restore {one.url}: {one.error}")
        elif one.run and not json:
            size = f"{plural(one.run.objects, 'object')}, {format_size(one.run.bytes)}"
            say(printable(f"Restored {one.url}: {size}. Its age counts from now."))
    raise typer.Exit(1 if any(one.error for one in done) else 0)
