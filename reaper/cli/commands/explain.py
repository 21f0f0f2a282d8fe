"""`reaper explain`."""

from typing import Annotated

import typer

from reaper.cli import options
from reaper.cli.policy_flags import POLICY, Flags, with_flags
from reaper.errors import ConfigError

RunName = Annotated[
    str, typer.Argument(metavar="RUN", help="A run's path or URL, or its path below the root.")
]
RootName = Annotated[
    str | None,
    typer.Option("--root", metavar="ROOT", help="The root that is swept; otherwise it is guessed."),
]


@with_flags(POLICY)
def explain(
    run: RunName,
    root: RootName = None,
    *,
    flags: Flags,
    config: options.ConfigFile = None,
    audit_log: options.AuditLogPath = None,
    json: options.Json = False,
) -> None:
    """Say why a run stays or goes, and when, or why it went.

    Give the same rules as to the sweep, unless the root publishes them.

    \b
    Examples:
      reaper explain s3://scratch/tmp/ctx-7/run-3 --older-than 7d
      reaper explain ctx-7/run-3 --config reaper.toml
    """
    from reaper.audit.search import Query
    from reaper.cli.commands.audit import search_log
    from reaper.cli.render.explanation import print_explanation, print_past, print_trashed
    from reaper.trash.listing import latest_at
    from reaper.util.threads import run_command
    from reaper.util.urls import canonical, expand, join
    from reaper.views.explain import explain as find_out
    from reaper.views.explain import explain_published
    from reaper.views.locate import guess_root, locate
    from reaper.views.published import find_published

    has_rules = config is not None or bool(flags)
    view = None if has_rules else run_command(find_published(expand(root) if root else run))
    if root is not None and view and view.root.location != canonical(expand(root)):
        view = None
    if guessed := root is None and config is None:
        root = view.root.url if view else guess_root(run, flags.get("layout", "auto"))
    settings = options.settings(None if root is None else [root], config, **flags)
    home, path = locate(settings, canonical(run) if guessed else run)
    home = view.root if view else home
    if explanation := run_command(explain_published(view, path) if view else find_out(home, path)):
        print_explanation(explanation, guessed=guessed and not view, as_json=json)
        raise typer.Exit(1 if explanation.verdict.reason == "unreadable" else 0)
    url = join(home.location, path)
    if trashed := run_command(latest_at(url, [home])):
        return print_trashed(trashed.record(trashed.runs()[0]), as_json=json)
    location, history = search_log(config, audit_log, Query(url=url))
    if records := [record for record in history.records if not record.get("dry_run")]:
        print_past(url, records, as_json=json)
    elif not history.problems:
        raise ConfigError(
            f"nothing is at {url}, and the audit log {location} records no deletion of it. "
            "Give the run's whole path or URL, or the --root, --config or --audit-log of the sweeps"
        )
    raise typer.Exit(1 if history.problems else 0)
