"""`reaper sweep`."""

import typer

from reaper.cli import options


def sweep(
    roots: options.Roots = None,
    older_than: options.OlderThan = None,
    keep_last: options.KeepLast = None,
    layout: options.LayoutText = None,
    min_age: options.MinAge = None,
    age_from: options.AgeFrom = None,
    allow_empty: options.AllowEmpty = False,
    config: options.ConfigFile = None,
    dry_run: options.DryRun = False,
    audit_log: options.AuditLogPath = None,
    shard: options.ShardText = None,
    metrics_file: options.MetricsFile = None,
    yes: options.Yes = False,
    json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Delete the expired runs under each root.

    \b
    Example:
      reaper sweep s3://scratch/tmp --older-than 7d --dry-run
    """
    from reaper.cli.attend import run_sweep
    from reaper.cli.summary import print_report
    from reaper.daemon.textfile import Textfile
    from reaper.planner import Scope
    from reaper.scanner.layouts import Shard

    settings = options.settings(
        roots,
        config,
        dry_run=dry_run,
        audit_log=audit_log,
        older_than=older_than,
        keep_last=keep_last,
        layout=layout,
        min_age=min_age,
        age_from=age_from,
        allow_empty=allow_empty,
    )
    scope = Scope(shard=None if shard is None else Shard.parse(shard))
    textfile = None if metrics_file is None else Textfile(metrics_file, settings, scope.shard)
    report, interrupted = run_sweep(settings, scope, ask=not yes, verbose=verbose)
    print_report(report, as_json=json, every_run=verbose)
    if textfile:
        textfile.write(report, stopped=interrupted)
    raise typer.Exit(1 if interrupted else report.exit_status)
