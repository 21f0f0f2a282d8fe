"""`reaper status`."""

from typing import Annotated

from typer import Argument, Option

from reaper.cli import options

Place = Annotated[
    str,
    Argument(
        metavar="[ROOT]",
        help="The root, or any place in it (default: the working directory).",
        show_default=False,
    ),
]
Owner = Annotated[
    str | None,
    Option(
        "--owner",
        metavar="NAME",
        help="Whose runs (default: $REAPER_OWNER, $JUPYTERHUB_USER or your user name).",
    ),
]
Everything = Annotated[bool, Option("--all", "-a", help="List every run, not only the next.")]


def status(
    root: Place = ".",
    owner: Owner = None,
    everything: Everything = False,
    json: options.Json = False,
) -> None:
    """Show which of your runs go next, and how to keep or restore them.

    It needs no configuration, only a root whose sweeps publish their rules.

    \b
    Example:
      reaper status /scratch
    """
    from reaper.cli.render.status import print_status
    from reaper.producer import identity
    from reaper.util.threads import run_command
    from reaper.views.status import status as find_out

    found = run_command(find_out(root, (owner or "").strip() or identity.owner()))
    print_status(found, everything=everything, as_json=json)
