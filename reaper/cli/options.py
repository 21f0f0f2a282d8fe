"""The arguments that several commands share."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from reaper.errors import ConfigError

if TYPE_CHECKING:
    from reaper.config.settings import Config

Roots = Annotated[
    list[str] | None,
    Argument(metavar="[ROOT]...", help="Directories or URLs; with --config, some of its roots."),
]
ConfigFile = Annotated[
    str | None, Option("--config", "-c", metavar="FILE", help="Roots and rules, in TOML.")
]
RequiredConfigFile = Annotated[
    str, Option("--config", "-c", metavar="FILE", help="Roots, rules and schedules, in TOML.")
]
OlderThan = Annotated[
    str | None, Option(metavar="AGE", help="Delete runs last written this long ago, such as 7d.")
]
KeepLast = Annotated[
    int | None, Option(metavar="N", help="Keep the N newest runs of each context.")
]
LayoutText = Annotated[
    str | None,
    Option(
        "--layout",
        metavar="TEMPLATE",
        help="Which directories are runs: auto (default), '**' for any depth, or a template "
        "such as '{context_id}/{compute_id}'.",
    ),
]
Kinds = Annotated[
    list[str] | None,
    Option(
        "--kind",
        metavar="KIND",
        help="What to recognise as a run: tracked and cubed (default), or others such as "
        "dask, spark or nextflow. Repeat it.",
    ),
]
MinAge = Annotated[
    str | None, Option(metavar="AGE", help="Never delete a run younger than this (default 1h).")
]
AgeFrom = Annotated[
    str | None, Option(metavar="mtime", help="On disk, count age from mtime alone, not ctime too.")
]
CountReads = Annotated[
    bool | None,
    Option(
        "--count-reads/--no-count-reads",
        help="Whether a read makes a run on disk young (default: yes, unless --age-from mtime).",
        show_default=False,
    ),
]
WarnBefore = Annotated[
    str | None, Option(metavar="TIME", help="Delete a run only this long after a warning.")
]
Notify = Annotated[
    list[str] | None,
    Option(metavar="URL", help="Where messages go: an Apprise URL, which may hold {owner}."),
]
OwnerFrom = Annotated[
    str | None, Option(metavar="SOURCE", help="Who owns a run: filesystem or label:NAME.")
]
TrashFor = Annotated[
    str | None, Option(metavar="TIME", help="Keep deleted runs this long, for `reaper restore`.")
]
AllowEmpty = Annotated[
    bool, Option("--allow-empty", help="A bucket prefix with no objects is no error.")
]
AuditLogPath = Annotated[
    str | None, Option("--audit-log", metavar="FILE", help="The audit log: a file or a URL prefix.")
]
ShardText = Annotated[
    str | None, Option("--shard", metavar="I/N", help="Take only part I of N, counted from 0.")
]
MetricsFile = Annotated[
    str | None, Option(metavar="FILE", help="Write Prometheus metrics here, for node_exporter.")
]
DryRun = Annotated[bool, Option("--dry-run", "-n", help="Show what would go; delete nothing.")]
AsOf = Annotated[
    str | None,
    Option(metavar="TIME", help="Show by owner what will be gone by then: friday, 3d or a date."),
]
SavePlan = Annotated[
    str | None, Option(metavar="FILE", help="Delete nothing; write a plan for `reaper apply`.")
]
Owners = Annotated[
    list[str] | None, Option("--owner", metavar="GLOB", help="Only runs of this owner.")
]
Csv = Annotated[bool, Option("--csv", help="Print CSV, for a spreadsheet.")]
Emergency = Annotated[
    bool,
    Option(
        "--emergency",
        help="Bring a root above its budget down to low now: no wait, no trash, no way back.",
    ),
]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask on a terminal.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]
Verbose = Annotated[bool, Option("--verbose", "-v", help="Show every run, and debug logs.")]


def exclusive(**flags: object) -> None:
    """Raise ConfigError if more than one of these flags was given."""
    given = [_flag(key) for key, value in flags.items() if value is not None and value is not False]
    if given[1:]:
        raise ConfigError(f"{given[0]} and {given[1]} exclude each other. Give one of them")


def duration(flag: str, text: str) -> float:
    from reaper.util.units import parse_duration

    try:
        return parse_duration(text)
    except ValueError as error:
        raise ConfigError(f"{flag}: {error}") from None


def most_rows(given: int | None, *, for_program: bool) -> int:
    """How many rows a list shows; 0 for all."""
    if given is None:
        return 30 if sys.stdout.isatty() and not for_program else 0
    return given


def _flag(key: str) -> str:
    return "--kind" if key == "kinds" else "--" + key.replace("_", "-")


def settings(
    roots: Sequence[str] | None,
    config_file: str | None,
    *,
    expand: bool = True,
    dry_run: bool = False,
    audit_log: str | None = None,
    **policy: Any,
) -> "Config":
    """The configuration from a file or from flags, never from both. `policy` holds the flags.

    Without `expand`, `roots` are text, as those that come from a run's name.
    """
    from reaper.config.loading import config_from_flags, load_config
    from reaper.util import urls

    policy["allow_empty"] = policy.get("allow_empty") or None  # a switch with no opposite
    policy = {key: value for key, value in policy.items() if value is not None}
    if config_file is None:
        if not roots:
            raise ConfigError("there is no root. Name a directory or a URL, or give --config")
        return config_from_flags(
            roots, expand=expand, dry_run=dry_run, audit_log=audit_log, **policy
        )
    for key in policy:
        raise ConfigError(f"{_flag(key)} cannot be combined with --config. Set {key} in the file")
    config = load_config(config_file, dry_run=dry_run or None, audit_log=audit_log)
    known = {root.location: root for root in config.roots}
    named = (urls.expand(url) if expand else url for url in roots or ())
    chosen = dict.fromkeys(map(urls.canonical, named)) or known
    for url in chosen.keys() - known:
        raise ConfigError(f"{url} is not a root of {config_file}. Its roots: {', '.join(known)}")
    update = {"roots": tuple(known[url] for url in chosen)}
    return config.model_copy(update=update | {"audit_storage_options": config.audit_options})
