"""`reaper du`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from reaper.cli import options
from reaper.cli.policy_flags import SCANNING, Flags, with_flags
from reaper.errors import ConfigError

if TYPE_CHECKING:
    from reaper.views.du import Filter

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
    from reaper.cli.render.du import print_usage
    from reaper.cli.render.summary import print_problems
    from reaper.cli.sweeping import run_survey
    from reaper.views.du import grouping, order, rows_of, totals
    from reaper.views.kinds import kinds_seen

    options.exclusive(json=json, csv=csv)
    match = {"owner": owner, "state": state, "context_id": context, "labels": _labels(label)}
    wanted = _filter(match, reason=reason, older_than=older_than, larger_than=larger_than)
    key, first = grouping(by), order(sort)
    settings = options.settings(roots, config, **flags)
    is_whole = not csv and wanted == _filter({})
    report = run_survey(settings, outside=is_whole)
    groups = totals(filter(wanted.fits, rows_of(report)), key, first)[:: -1 if reverse else 1]
    top = options.most_rows(top, for_program=json or csv)
    kinds = kinds_seen(settings, report, run_survey) if is_whole else {}
    print_usage(report, groups, kinds, by, top or len(groups), as_json=json, as_csv=csv)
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
