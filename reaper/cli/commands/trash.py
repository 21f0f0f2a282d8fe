"""`reaper trash` and `reaper restore`."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from reaper.cli import options
from reaper.cli.render.lines import Whole, complain, say
from reaper.errors import ConfigError
from reaper.util.text import printable

if TYPE_CHECKING:
    from reaper.config.settings import Config
    from reaper.model.reports import Report
    from reaper.trash.listing import Listed

Empty = Annotated[bool, Option("--empty", help="Delete what is listed for good, now.")]
Places = Annotated[
    list[str] | None,
    Argument(metavar="[ROOT or RUN]...", help="A root, a directory in it, or where a run was."),
]
To = Annotated[
    str | None,
    Option("--to", metavar="PLACE", help="Bring one run back under this name, in the same store."),
]
Runs = Annotated[
    list[str], Argument(metavar="RUN...", help="Where each run was: a directory or a URL.")
]


def trash(
    places: Places = None,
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
      reaper trash /scratch/ana/run-1 --empty
      reaper trash --config reaper.toml --empty
    """
    from reaper.audit.log import new_sweep_id
    from reaper.cli.asking import can_ask, confirm
    from reaper.cli.render.summary import print_json, print_problems, print_report
    from reaper.model.reports import RootReport
    from reaper.trash.listing import list_places
    from reaper.util.threads import run_command

    settings = options.settings(
        None if config else places, config, expand=False, dry_run=dry_run, audit_log=audit_log
    )
    sweep_id = new_sweep_id() if empty and not settings.dry_run else None
    urls = _spellings(places or (), settings if config else None)
    found = run_command(list_places(urls, settings.roots if config else ()))
    for one in (one for one in found if empty and one.is_part):
        raise ConfigError(
            f"--empty takes a root or runs, and no directory between. Name each run, or the root "
            f"{one.root.location}"
        )
    if sweep_id:
        asks = not yes and can_ask() and any(one.runs() for one in found)
        if asks and not run_command(confirm(_lines(found), "Delete them for good?")):
            return print("Nothing was deleted.", file=sys.stderr)
        report = run_command(_empty(settings, found, sweep_id))
        print_report(report, as_json=json)
        raise typer.Exit(report.exit_status)
    if json:
        listed = [{"url": one.root.location, "problems": one.problems} for one in found]
        print_json({"format": 1, "roots": listed}, (c.record(r) for c in found for r in c.runs()))
    else:
        say(_lines(found))
    if empty:
        print("This is a dry run: nothing was deleted.", file=sys.stderr)
    for one in found:
        print_problems(RootReport(one.root.location, problems=one.problems))
    raise typer.Exit(1 if any(one.problems for one in found) else 0)


def _spellings(places: Sequence[str], config: "Config | None") -> dict[str, str]:
    """Each place as a run, whose name is text, and as a root, which may have variables."""
    from reaper.util.urls import canonical, expand
    from reaper.views.locate import full_url

    urls, roots = {}, [root.location for root in config.roots] if config else []
    for place in places or roots:
        as_root = place
        with suppress(ConfigError):
            as_root = place if place in roots else expand(place)
        as_root = canonical(as_root)
        url = as_root if as_root in roots else full_url(config, place)
        urls[url] = url if config else as_root
    return urls


async def _empty(settings: "Config", found: Sequence["Listed"], sweep_id: str) -> "Report":
    from reaper.audit.log import open_audit_log
    from reaper.model.reports import Report
    from reaper.sweep.emptying import empty_trash

    async with open_audit_log(settings.audit_log, settings.audit_options, sweep_id) as audit:
        return Report(audit.sweep_id, [await empty_trash(one, audit) for one in found])


def _lines(found: Sequence["Listed"]) -> Iterator[str]:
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
        elif not one.problems:
            yield "The trash is empty."


def restore(
    runs: Runs,
    to: To = None,
    config: options.ConfigFile = None,
    audit_log: options.AuditLogPath = None,
    json: options.Json = False,
) -> None:
    """Bring runs back from the trash, whole. Their age then counts from now.

    On a bucket that keeps versions, it also brings back a run that the audit log shows as deleted.

    \b
    Examples:
      reaper restore /scratch/ana/run-1
      reaper restore /scratch/ana/run-1 --to /scratch/ana/run-1-old
    """
    from reaper.cli.render.summary import print_json
    from reaper.trash.restore import restore as restore_runs
    from reaper.util.threads import run_command
    from reaper.util.units import format_size, plural
    from reaper.views.locate import full_url

    settings = None if config is None else options.settings(None, config, audit_log=audit_log)
    urls = [full_url(settings, run) for run in runs]
    done = run_command(restore_runs(urls, settings, audit_log, to=to))
    if json:
        print_json({"format": 1}, (one.record() for one in done))
    for one in done:
        if one.error:
            complain(f"cannot restore {one.url}: {one.error}")
        elif one.run and not json:
            size = f"{plural(one.run.objects, 'object')}, {format_size(one.run.bytes)}"
            where = f"{one.url} as {one.to}" if one.to else one.url
            say(printable(f"Restored {where}: {size}. Its age counts from now."))
    raise typer.Exit(1 if any(one.error for one in done) else 0)
