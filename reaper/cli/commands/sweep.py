"""`reaper sweep`."""

import time

import typer

from reaper.cli import options
from reaper.cli.policy_flags import POLICY, Flags, with_flags


@with_flags(POLICY)
def sweep(
    roots: options.Roots = None,
    *,
    flags: Flags,
    config: options.ConfigFile = None,
    dry_run: options.DryRun = False,
    as_of: options.AsOf = None,
    save_plan: options.SavePlan = None,
    audit_log: options.AuditLogPath = None,
    shard: options.ShardText = None,
    metrics_file: options.MetricsFile = None,
    emergency: options.Emergency = False,
    yes: options.Yes = False,
    json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Delete the expired runs under each root.

    \b
    Examples:
      reaper sweep s3://scratch/tmp --older-than 7d --dry-run
      reaper sweep s3://scratch/tmp --older-than 7d --save-plan plan.toml
      reaper sweep --config reaper.toml --as-of friday
    """
    from reaper.cli.render.summary import print_next_step, print_report
    from reaper.cli.sweeping import run_sweep
    from reaper.config.moments import parse_moment
    from reaper.layouts.shards import Shard
    from reaper.sweep.plans.files import write_plan
    from reaper.sweep.plans.saved import plan_document
    from reaper.sweep.scope import Scope
    from reaper.util.files import check_output

    options.exclusive(as_of=as_of, save_plan=save_plan, emergency=emergency)
    options.exclusive(as_of=as_of, metrics_file=metrics_file)
    settings = options.settings(
        roots,
        config,
        dry_run=dry_run or as_of is not None or save_plan is not None,
        audit_log=audit_log,
        **flags,
    )
    then = None if as_of is None else parse_moment(as_of, time.time(), ahead=True, whole_day=True)
    scope = Scope(
        shard=None if shard is None else Shard.parse(shard),
        as_of=then,
        emergency=emergency,
        totals_only=not (json or verbose) and as_of is None and save_plan is None,
    )
    if save_plan is not None:
        check_output(save_plan, [config, settings.audit_log])
    textfile = None
    if metrics_file is not None:
        from reaper.metrics.textfile import Textfile

        textfile = Textfile(metrics_file, settings, scope.shard)
    report, interrupted = run_sweep(settings, scope, ask=not yes, verbose=verbose)
    plan_file = None if interrupted else save_plan
    try:  # the files first, since a reader of the output may go away
        if textfile:
            textfile.write(report)
        if plan_file is not None:
            write_plan(plan_file, plan := plan_document(settings, report))
    finally:
        print_report(report, as_json=json, every_run=verbose)
    if plan_file is not None and not json:
        print_next_step(sum(len(root["runs"]) for root in plan["roots"]), plan_file, config)
    raise typer.Exit(1 if interrupted else report.exit_status)
