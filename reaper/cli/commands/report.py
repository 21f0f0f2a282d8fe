"""`reaper report`."""

from typing import Annotated

import typer

from reaper.cli import options
from reaper.cli.policy_flags import POLICY, Flags, with_flags
from reaper.cli.render.lines import say

Html = Annotated[str, typer.Option("--html", metavar="FILE", help="The page to write.")]
PriceText = Annotated[
    str | None,
    typer.Option(
        "--price", metavar="PRICE", help="Of storage for a month: 0.023 (per GB), or '€20/TB'."
    ),
]


@with_flags(POLICY)
def report(
    html: Html,
    roots: options.Roots = None,
    price: PriceText = None,
    *,
    flags: Flags,
    config: options.ConfigFile = None,
) -> None:
    """Write a page that shows who holds the space and what will go.

    It deletes nothing, and the page loads nothing from the network.

    \b
    Example:
      reaper report --config reaper.toml --html report.html --price 0.023
    """
    from reaper.cli.render.summary import print_problems
    from reaper.cli.sweeping import run_survey
    from reaper.trash.contents import list_trash
    from reaper.util.files import check_output, write_output
    from reaper.util.text import printable
    from reaper.util.threads import run_command
    from reaper.util.units import plural
    from reaper.views.report.page import render
    from reaper.views.report.prices import parse_price

    cost = None if price is None else parse_price(price)
    settings = options.settings(roots, config, **flags)
    check_output(html, [config, settings.audit_log])
    seen = run_survey(settings)
    with_trash = {root.url for root in seen.roots if root.trash and root.trash.runs}
    trash = [run_command(list_trash(r)) for r in settings.roots if r.location in with_trash]
    write_output(html, render(seen, settings.roots, trash, cost))
    count = sum(len(root.results) for root in seen.roots)
    say(f"Wrote a report on {plural(count, 'run')} to {printable(html)}.")
    for root in seen.roots:
        print_problems(root)
    raise typer.Exit(seen.exit_status)
