"""`reaper audit`."""

import glob
import math
import os
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from reaper.cli import options
from reaper.cli.render.lines import complain
from reaper.errors import ConfigError
from reaper.model.reasons import LOGGED_OUTCOMES

if TYPE_CHECKING:
    from reaper.audit.search import History, Query

SERVICE_CONFIG, SERVICE_LOG = "/etc/reaper/reaper.toml", "/var/lib/reaper/audit.jsonl"  # systemd/
SAMPLES_LOG = "/var/log/reaper/audit.jsonl"  # where the files in config/ put it

Since = Annotated[str | None, Option(metavar="TIME", help="From then on: 7d, monday or a date.")]
Until = Annotated[str | None, Option(metavar="TIME", help="Up to then.")]
Runs = Annotated[
    list[str] | None,
    Option(metavar="GLOB", help="A run's URL, path or name, or a directory above it."),
]
Sweep = Annotated[str | None, Option(metavar="ID", help="A sweep's id, or the start of it.")]
Outcomes = Annotated[
    list[str] | None,
    Option(metavar="NAME", help=f"One of: {', '.join(LOGGED_OUTCOMES)}."),
]
By = Annotated[
    str | None,
    Option(metavar="KEY", help="Total what was freed, by owner, root, reason, day or month."),
]
Intents = Annotated[bool, Option("--intents", help="Also the intents that have an outcome.")]
Last = Annotated[
    int | None,
    Option(metavar="N", min=0, help="Only the last N records; 0 for all (30 on a terminal)."),
]


def audit(
    since: Since = None,
    until: Until = None,
    run: Runs = None,
    owner: options.Owners = None,
    sweep: Sweep = None,
    outcome: Outcomes = None,
    by: By = None,
    intents: Intents = False,
    last: Last = None,
    config: options.ConfigFile = None,
    audit_log: options.AuditLogPath = None,
    json: options.Json = False,
    csv: options.Csv = False,
) -> None:
    """Search the audit log, or total what was freed.

    \b
    Examples:
      reaper audit --since 7d --outcome deleted --owner alice
      reaper audit --since 30d --by owner
      reaper audit --config reaper.toml --run 'ctx-7/*' --json
    """
    from reaper.audit.search import Query
    from reaper.cli.render.audit import print_history
    from reaper.config.moments import parse_moment

    options.exclusive(json=json, csv=csv)
    options.exclusive(by=by, last=last)
    if by is not None and not json:
        last = 1  # no record is shown
    now = time.time()
    query = Query(
        -math.inf if since is None else parse_moment(since, now, ahead=False, whole_day=False),
        math.inf if until is None else parse_moment(until, now, ahead=False, whole_day=True),
        runs=[glob.rstrip("/") or glob for glob in run or ()],
        owners=owner or (),
        sweep=sweep or "",
        outcomes=_outcomes(outcome or ()),
        intents=intents,
        last=options.most_rows(last, for_program=json or csv),
        by=by,
    )
    if query.since > query.until:
        raise ConfigError("--since is later than --until. Swap them")
    location, history = search_log(config, audit_log, query)
    if not history.exists:
        raise ConfigError(
            f"there is no audit log at {location}. Give the --config or --audit-log of the sweeps"
        )
    print_history(history, location, as_json=json, as_csv=csv)
    raise typer.Exit(1 if history.problems else 0)


def search_log(
    config_file: str | None, audit_log: str | None, query: "Query"
) -> tuple[str, "History"]:
    """Where the log is and what it says. What cannot be read goes to standard error."""
    from reaper.audit.search import search
    from reaper.config.loading import load_config
    from reaper.config.settings import default_audit_log
    from reaper.util.threads import run_command
    from reaper.util.urls import canonical, expand, scheme_of

    if config_file is None:
        url, storage = default_audit_log() if audit_log is None else expand(audit_log), {}
    else:
        config = load_config(config_file, audit_log=audit_log)
        url, storage = config.audit_log, config.audit_options
    if audit_log is None and url == default_audit_log():
        url = _own_or_service_log(url, config_file)
    history = run_command(search(url if scheme_of(url) else canonical(url), storage, query))
    for problem in history.problems:
        complain(problem)
    return canonical(url), history


def _own_or_service_log(own: str, config_file: str | None) -> str:
    """The systemd units have a state directory of their own, so their default is not the user's."""
    if not os.path.isdir(os.path.dirname(SERVICE_LOG)):
        return own
    if config_file and os.path.realpath(config_file) == os.path.realpath(SERVICE_CONFIG):
        return SERVICE_LOG
    if os.environ.get("XDG_STATE_HOME"):
        return own
    logs = [log for log in (SERVICE_LOG, SAMPLES_LOG) if glob.glob(log + "*")] or [SERVICE_LOG]
    if not os.path.isfile(own) or not os.path.getsize(own):
        return logs[-1]
    complain(f"this is your own log. For the service's, add --audit-log {logs[-1]}")
    return own


def _outcomes(names: Sequence[str]) -> list[str]:
    from reaper.util.schema import suggest

    for name in names:
        if name.lower() not in LOGGED_OUTCOMES:
            raise ConfigError(f'unknown outcome "{name}". {suggest(name, LOGGED_OUTCOMES)}')
    return [name.lower() for name in names]
