"""`reaper check`."""

from typing import Annotated

from typer import Option

from reaper.cli import options
from reaper.cli.render.lines import say
from reaper.errors import ConfigError


def check(
    config: options.RequiredConfigFile,
    no_probe: Annotated[
        bool, Option("--no-probe", help="Write nothing; skip the checks that need to.")
    ] = False,
    timeout: Annotated[
        str, Option(metavar="TIME", help="Give up on a root after this long.")
    ] = "2m",
    send_trial: Annotated[
        bool, Option("--send-trial", help="Send a trial message through each notify URL.")
    ] = False,
    trial_owner: Annotated[
        str | None, Option(metavar="NAME", help="Send it to this owner, instead of to you.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Check a configuration, and that each root can be swept.

    Run it as the user who will sweep. It deletes nothing but a probe object of its own.

    \b
    Example:
      reaper check --config /etc/reaper/reaper.toml
    """
    import json

    from reaper.check.survey import survey
    from reaper.cli.render.findings import document, lines
    from reaper.config.loading import load_config
    from reaper.producer.identity import owner
    from reaper.util.process import leave
    from reaper.util.threads import run_command

    if not (seconds := options.duration("--timeout", timeout)):
        raise ConfigError('--timeout: it leaves no time to check anything. Give more, as "30s"')
    settings = load_config(config)
    settings.require_rules()
    trial_owner = trial_owner or (owner() if send_trial else None)
    checks = survey(settings, write=not no_probe, timeout=seconds, trial_owner=trial_owner)
    found = document(settings, run_command(checks))
    if as_json:
        print(json.dumps(found))
    else:
        say(lines(found), paths=[one["url"] for one in (found["audit_log"], *found["roots"])])
    leave(0 if found["ok"] else 1)
