"""`reaper init`."""

import os
from typing import Annotated

import typer
from typer import Argument, Option

from reaper.cli import options
from reaper.cli.render.lines import complain, say
from reaper.errors import ConfigError

RootUrl = Annotated[str, Argument(metavar="ROOT", help="A directory or a URL.")]
Output = Annotated[str, Option("--output", "-o", metavar="FILE", help="The file to write.")]
Force = Annotated[bool, Option("--force", help="Replace the file if it exists.")]
OlderThan = Annotated[
    str | None,
    Option(metavar="AGE", help="The age in its rule (default 7d, or 30d for users' directories)."),
]


def init(
    root: RootUrl,
    output: Output = "reaper.toml",
    force: Force = False,
    older_than: OlderThan = None,
    min_age: options.MinAge = None,
    allow_empty: options.AllowEmpty = False,
) -> None:
    """Look at a root, and write a configuration that fits it.

    On a tree of users' directories it proposes a whole site policy. It changes nothing in the
    root. The configuration has dry_run = true.

    \b
    Examples:
      reaper init s3://scratch
      reaper init /scratch --older-than 30d --output scratch.toml
    """
    from reaper.cli.render.discoveries import discovery_lines
    from reaper.cli.render.summary import print_problems
    from reaper.cli.sweeping import run_survey
    from reaper.util.files import check_output, write_output
    from reaper.util.shell import command
    from reaper.util.text import printable
    from reaper.util.threads import run_command
    from reaper.views.init.configuration import Given, configuration
    from reaper.views.init.findings import WIDEST, complete, is_site
    from reaper.views.kinds import BY_USER, SITE_AGE, with_every_kind

    def refuse_to_replace() -> None:
        if not force and os.path.isfile(os.path.expanduser(output)):
            raise ConfigError(f"{output} exists. Name another with --output, or give --force")

    given = Given(older_than or "7d", min_age, allow_empty)
    config = options.settings([root], None, **WIDEST, **given._asdict())
    check_output(output)
    refuse_to_replace()
    survey = run_survey(config, outside=True).roots[0]
    print_problems(survey)
    if not survey.now:
        raise typer.Exit(1)
    found = run_command(complete(config.roots[0], survey))
    if is_site(config.roots[0], found.runs):
        given = given._replace(older_than=older_than or SITE_AGE)
        site = with_every_kind(config.roots[0], BY_USER, given.older_than)
        again = run_survey(config.model_copy(update={"roots": (site,)}), outside=True)
        found.take_site(site, again.roots[0])
    text = configuration(found, given)
    refuse_to_replace()  # the look may have taken long
    write_output(output, text)
    say(discovery_lines(found))
    for problem in found.problems:
        complain(problem)
    sweep = command("sweep", "--config", output)
    say(
        printable(f"Wrote {output}, with dry_run = true. To see what would go: {sweep}"),
        paths=[sweep],
    )
    raise typer.Exit(0 if survey.ok and not found.problems else 1)
