"""A sweep's result for people, a screenful however many runs there are, or as JSON."""

import json
import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from reaper.cli.render.lines import Whole, complain, say
from reaper.cli.render.tables import table
from reaper.model.reasons import Outcome
from reaper.model.reports import Report, RootReport
from reaper.model.results import RunResult
from reaper.model.totals import Totals, Volume
from reaper.sweep.notes import lookalike_warning
from reaper.util.logs import log
from reaper.util.shell import command
from reaper.util.tasks import in_parts
from reaper.util.text import printable
from reaper.util.units import format_duration, format_minute, format_size, format_time, plural
from reaper.views.du import losses_by_owner

ALIGNED_ROWS = 10_000  # of a table, which then starts afresh
MOST_RUNS_OF_OWNER = 3
MOST_PROBLEMS = 5
MOST_DAYS = 5
MOST_NAMES = 3
_HEADINGS: dict[Outcome, str] = {
    "deleted": "Deleted",
    "trashed": "Moved to the trash",
    "would_delete": "Would delete",
    "failed": "Failed to delete",
    "damaged": "Damaged",
}


def print_report(report: Report, *, as_json: bool = False, every_run: bool = False) -> None:
    if as_json:
        owners = {"owners": [t.record() for t in losses_by_owner(report)]} if report.as_of else {}
        print_json(report.header() | owners, report.records())
    elif report.as_of:
        say(_forecast_lines(report, report.as_of, every_run))
    else:
        for index, root in enumerate(r for r in report.roots if r.now or r.stopped):
            sys.stdout.write("\n" * bool(index))
            say(_root_lines(root, every_run), paths=named_paths(root))
    for root in report.roots:
        print_problems(root, None if every_run else MOST_PROBLEMS)


def print_next_step(count: int, plan_file: str, config_file: str | None) -> None:
    """Once a plan of `count` runs is saved."""
    words = ["apply", plan_file, *(["--config", config_file] if config_file else [])]
    say(f"\nSaved a plan of {plural(count, 'run')}. Remove any that must stay from it, then:")
    say(Whole("  " + command(*words)))


def print_json(
    header: dict[str, Any], records: Iterable[dict[str, Any]], name: str = "runs"
) -> None:
    """One document, written a record at a time."""
    sys.stdout.write(json.dumps(header)[:-1] + f', "{name}": [')
    for index, record in enumerate(records):
        sys.stdout.write(f"{',' if index else ''}\n{json.dumps(record)}")
    print("\n]}", flush=True)


def print_problems(root: RootReport, most: int | None = MOST_PROBLEMS) -> None:
    messages = root.troubles()
    if most is not None and len(messages) > most:
        messages[most:] = [f"and {len(messages) - most:,} more. --json or --verbose lists all"]
    paths = named_paths(root)
    for message in messages:
        if sys.stderr.isatty():
            complain(f"{root.url}: {message}", paths)
        else:
            log.error("problem", root=root.url, message=message)


def named_paths(root: RootReport) -> list[str]:
    """Those that its notes and problems may name."""
    return [root.url, *root.totals.named_paths(), *root.passed_over_names[:MOST_NAMES]]


def doomed_lines(roots: Sequence[RootReport]) -> Iterator[str]:
    """What is about to be deleted."""
    for root in roots:
        if root.totals.sizes:
            yield Whole(printable(root.url))
            yield from _run_table(root, every_run=False)
            if warning := lookalike_warning(root.totals):
                yield printable(warning)
            yield f"About to delete {root.totals.size()}."


def _root_lines(root: RootReport, every_run: bool) -> Iterator[str]:
    totals = root.totals
    url = printable(root.url)
    yield f"{url} (dry run: nothing was deleted)" if root.dry_run else Whole(url)
    yield from _run_table(root, every_run)
    lines = [f"{text} {totals.size(o)}." for o, text in _HEADINGS.items() if totals.size(o).runs]
    if lines or not root.stopped:
        is_pending = totals.upcoming() or any(p.excess and p.reliefs() for p in root.pressure)
        nothing = "Nothing goes yet." if is_pending else "Nothing to delete."
        yield from lines or [nothing if totals.sizes else "Found no runs."]
    yield from _upcoming_lines(totals, every_run)
    if removed := totals.contexts_removed.count:
        yield printable(f"Removed {plural(removed, 'emptied context')}: {totals.contexts_removed}.")
    kept = totals.reasons("kept")
    if gone := kept.pop("gone", 0):
        yield f"Already gone: {plural(gone, 'run')}."
    if kept:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in kept.most_common())
        yield f"Kept {plural(kept.total(), 'run')}: {reasons}."
    for pressure in (one for one in root.pressure if one.excess or one.in_emergency):
        yield f"The root is {pressure.headline()}."
        yield from pressure.outlook()
    if totals.aged_by_ctime:
        yield (
            f"Age counts from ctime for {plural(totals.aged_by_ctime, 'run')} with an older mtime; "
            "--age-from mtime leaves ctime out."
        )
    yield from passed_over_lines(root, every_run)
    yield from map(printable, root.notes)


def _upcoming_lines(totals: Totals, every_day: bool) -> Iterator[str]:
    if not (days := totals.upcoming()):
        return
    total = sum((day.volume for day in days), Volume())
    size = format_size(total.bytes)
    yield f"{plural(total.runs, 'run')} ({size}) will go, unless pinned or used:"
    rows = []
    for day in days if every_day else days[:MOST_DAYS]:
        if day.first == math.inf:
            when, condition = "no date", "until a warning is delivered"
        else:
            when = f"after {format_minute(day.first)} UTC"
            condition = "warned" if day.is_warned else "if warned now"
        rows.append(
            (when, plural(day.volume.runs, "run"), format_size(day.volume.bytes), condition)
        )
    yield from table(rows, right={1, 2}, indent=2)
    if later := days[len(rows) :]:
        yield f"  and later {sum((day.volume for day in later), Volume())}"


def _forecast_lines(report: Report, as_of: float, every_run: bool) -> Iterator[str]:
    """What will be gone by then, under each owner."""
    owners = losses_by_owner(report)
    yield f"Gone by {format_time(as_of)}, if nothing changes (nothing was deleted):"
    for owner in owners:
        loss = Volume.of(row.result.verdict.run for row in owner.rows)
        yield f"\n{printable(owner.name or 'No known owner')}: {loss}"
        largest = sorted(owner.rows, key=lambda row: -row.result.verdict.run.bytes)
        rows = []
        for row in largest if every_run else largest[:MOST_RUNS_OF_OWNER]:
            verdict = row.result.verdict
            rows.append((row.name, verdict.state, format_size(verdict.run.bytes), verdict.reason))
        yield from table(rows, right={2}, indent=2)
        if more := len(largest) - len(rows):
            yield f"  and {more:,} more; --verbose or --json lists all"
    going = Volume.of(row.result.verdict.run for owner in owners for row in owner.rows)
    staying = report.size().runs - going.runs
    yield f"\nIn all {going}. Still there by then: {plural(staying, 'run')}."
    yield from (printable(note) for root in report.roots for note in root.notes)


def _run_table(root: RootReport, every_run: bool) -> Iterator[str]:
    shown = root.results if every_run else root.totals.examples()
    if not shown:
        return
    upcoming = sum(day.volume.runs for day in root.totals.upcoming())
    heading = ("RUN", "STATE", "AGE", "OBJECTS", "SIZE", "OUTCOME", "REASON", "GOES IN")
    for some in in_parts(shown, ALIGNED_ROWS):
        cells = [heading, *(_cells(result, root.now) for result in some)]
        rows = cells if upcoming else [row[:-1] for row in cells]
        yield from table(
            rows, right={2, 3, 4, 7}, indent=2, spare=(3, 1, 2) if upcoming else (3, 1)
        )
    if left_out := root.totals.size().runs - len(shown):
        # The runs that stay are counted apart, lest they be read as more of those that go.
        kept = root.totals.size("kept").runs - upcoming
        kept -= sum(one.outcome == "kept" and not one.is_upcoming for one in shown)
        rest = [f"{left_out - kept:,} more"] * (left_out > kept) + [f"{kept:,} kept"] * bool(kept)
        yield f"  and {', and '.join(rest)}; --verbose or --json lists all"


def _cells(result: RunResult, now: float) -> tuple[str, ...]:
    verdict, run = result.verdict, result.verdict.run
    age = format_duration(now - run.newest) if run.newest else "-"
    sizes = (f"{run.objects:,}", format_size(run.bytes)) if run.measured else ("-", "-")
    wait = verdict.goes_at - now if result.is_upcoming and verdict.goes_at else 0
    goes = format_duration(max(wait, 1)) if wait > 0 else "-"
    return run.path, verdict.state, age, *sizes, result.outcome, verdict.reason, goes


def passed_over_lines(root: RootReport, every_name: bool = False) -> Iterator[str]:
    if not (count := root.passed_over):
        return
    some = f"{count:,} directories are not recognised as runs, and were left alone"
    some = "1 directory is not recognised as a run, and was left alone" if count == 1 else some
    names = root.passed_over_names
    if every_name:
        yield some + ":"
        yield from (Whole(f"  {printable(name)}") for name in sorted(names))
        if count > len(names):
            yield f"  and {count - len(names):,} more, which the log names"
    elif names := sorted(names[:MOST_NAMES]):
        more = f" and {count - len(names):,} more. `sweep -v` names all" * (count > len(names))
        yield printable(f"{some}: {', '.join(names)}{more}.")
    else:
        yield some + "."
