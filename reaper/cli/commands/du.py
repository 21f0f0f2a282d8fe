"""`reaper du`."""

import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from reaper.cli import options
from reaper.cli.policy_flags import SCANNING, Flags, with_flags
from reaper.cli.render.lines import say
from reaper.errors import ConfigError

if TYPE_CHECKING:
    from reaper.model.reports import Report
    from reaper.views.du import Filter, Row, Total

MOST_ON_A_TERMINAL = 30
_RUN_COLUMNS = ("root", "path", "owner", "state", "objects", "bytes", "newest", "reason", "labels")

By = Annotated[
    str,
    Option(metavar="KEY", help="By context, owner, kind, state, reason, root or label:NAME."),
]
Sort = Annotated[str, Option(metavar="KEY", help="By size, objects, runs, age or name.")]
Reverse = Annotated[bool, Option("--reverse", help="Smallest or newest first.")]
Top = Annotated[
    int | None,
    Option(metavar="N", min=0, help="Only the first N rows; 0 for all (30 on a terminal)."),
]
States = Annotated[list[str] | None, Option(metavar="NAME", help="Only runs in this state.")]
Contexts = Annotated[list[str] | None, Option(metavar="GLOB", help="Only runs of this context.")]
Labels = Annotated[list[str] | None, Option(metavar="NAME=GLOB", help="Only runs with this label.")]
Reasons = Annotated[
    list[str] | None, Option(metavar="NAME", help="Only runs with this reason, such as pinned.")
]
OlderThan = Annotated[str | None, Option(metavar="AGE", help="Only runs this old, such as 7d.")]
LargerThan = Annotated[str | None, Option(metavar="SIZE", help="Only larger runs, such as 1GB.")]


@with_flags(SCANNING)
def du(
    roots: options.Roots = None,
    by: By = "run",
    sort: Sort = "size",
    reverse: Reverse = False,
    top: Top = None,
    owner: options.Owners = None,
    state: States = None,
    context: Contexts = None,
    label: Labels = None,
    reason: Reasons = None,
    older_than: OlderThan = None,
    larger_than: LargerThan = None,
    *,
    flags: Flags,
    config: options.ConfigFile = None,
    json: options.Json = False,
    csv: options.Csv = False,
) -> None:
    """Show the size, age and state of runs, or their totals.

    It needs no rules, and writes nothing.

    \b
    Examples:
      reaper du s3://scratch/tmp --by owner
      reaper du /scratch --state failed --older-than 7d --sort objects --csv
    """
    from reaper.cli.render.spreadsheet import print_csv
    from reaper.cli.render.summary import print_json, print_problems
    from reaper.cli.surveying import run_survey
    from reaper.views.du import grouping, order, rows_of, totals

    options.exclusive(json=json, csv=csv)
    match = {"owner": owner, "state": state, "context_id": context, "labels": _labels(label)}
    wanted = _filter(match, reason=reason, older_than=older_than, larger_than=larger_than)
    key, first = grouping(by), order(sort)
    settings = options.settings(roots, config, **flags)
    report = run_survey(settings, outside=not csv and wanted == _filter({}))
    rows = [row for row in rows_of(report) if wanted.fits(row)]
    groups = totals(rows, key, first)[:: -1 if reverse else 1]
    if top is None and not (json or csv) and sys.stdout.isatty():
        top = MOST_ON_A_TERMINAL
    shown, each_run = groups[: top or None], by.lower() == "run"
    records = (row.result.record(row.root) for group in shown for row in group.rows)
    if json:
        header = {name: report.header()[name] for name in ("format", "roots")}
        for record, root in zip(header["roots"], report.roots, strict=True):
            record["outside"] = root.outside and root.outside.record()
        header["total"] = {k: v for k, v in _sum(rows).record().items() if k != "name"}
        if not each_run:
            header |= {"by": by, "groups": [group.record() for group in shown]}
        print_json(header, records)
    elif csv and each_run:
        print_csv(_RUN_COLUMNS, records)
    elif csv:
        columns = (by, "runs", "objects", "bytes", "newest")
        print_csv(columns, ({by: group.name, **group.record()} for group in shown))
    elif any(root.now for root in report.roots):
        lines = _table(shown, None if each_run else by) if shown else []
        say([*lines, *_footer(report, rows, len(groups) - len(shown))])
    for root in report.roots:
        print_problems(root)
    raise typer.Exit(report.exit_status)


def _labels(pairs: Sequence[str] | None) -> dict[str, list[str]] | None:
    labels: dict[str, list[str]] = {}
    for pair in pairs or ():
        name, equals, glob = pair.partition("=")
        if not equals:
            raise ConfigError(f'--label "{pair}" has no value. Write NAME=VALUE, or NAME=*')
        labels.setdefault(name, []).append(glob)
    return labels or None


def _filter(match: dict[str, Any], **keys: Any) -> "Filter":
    from reaper.model.rules import Match
    from reaper.util.schema import validate
    from reaper.views.du import Filter

    keys["match"] = validate(Match, {key: value for key, value in match.items() if value})
    return validate(Filter, {key: value for key, value in keys.items() if value is not None})


def _sum(rows: Sequence["Row"]) -> "Total":
    from reaper.views.du import Total

    total = Total(None)
    for row in rows:
        total.add(row)
    return total


def _table(groups: Sequence["Total"], by: str | None) -> list[str]:
    from reaper.cli.render.tables import table
    from reaper.util.units import format_duration, format_size

    names = (by.removeprefix("label:").upper(), "RUNS") if by else ("RUN", "OWNER", "STATE")
    rows = [(*names, "AGE", "OBJECTS", "SIZE")]
    for group in groups:
        verdict = group.rows[0].result.verdict
        about = (f"{len(group.rows):,}",) if by else (verdict.run.owner or "-", verdict.state)
        age = format_duration(group.rows[0].now - group.newest) if group.newest else "-"
        least = "" if group.measured else ">="
        sizes = f"{least}{group.objects:,}", least + format_size(group.bytes)
        rows.append((group.name or "-", *about, age, *sizes))
    return table(rows, right={1, 2, 3, 4} if by else {3, 4, 5})


def _footer(report: "Report", rows: Sequence["Row"], hidden: int) -> Iterator[str]:
    from reaper.cli.render.summary import passed_over
    from reaper.cli.render.unclaimed import outside_lines
    from reaper.model.totals import Volume

    if hidden:
        yield f"and {hidden:,} more; --top 0 lists all"
    yield f"In all {Volume.of(row.result.verdict.run for row in rows)}."
    if (trash := sum((root.trash or Volume() for root in report.roots), Volume())).runs:
        yield f"Besides, the trash holds {trash}. `reaper trash` lists them."
    if count := sum(root.passed_over for root in report.roots):
        yield passed_over(count)
    for root in report.roots:
        yield from root.left_out
        yield from outside_lines(root, names_root=len(report.roots) > 1)
