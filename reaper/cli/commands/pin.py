"""`reaper pin` and `reaper unpin`."""

import logging
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from reaper.cli.render.lines import say
from reaper.errors import ConfigError
from reaper.util.text import printable

if TYPE_CHECKING:
    from reaper.model.runs import Pin

Target = Annotated[
    str, Argument(metavar="RUN", help="A run, a context or a loose file: a path or a URL.")
]
Name = Annotated[
    str | None,
    Option(
        "--name",
        metavar="NAME",
        help="Whose pin it is (default: $REAPER_OWNER, $JUPYTERHUB_USER or your user name).",
    ),
]


class _Folded(logging.Handler):
    """Fits the library's warnings to the screen."""

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage(), err=True)


def pin(
    run: Target,
    duration: Annotated[
        str | None, Option("--for", metavar="AGE", help="Keep it this long, such as 3d.")
    ] = None,
    until: Annotated[
        str | None,
        Option(metavar="TIME", help="Keep it through friday, 2027-01-31 or 2027-01-31T18:00Z."),
    ] = None,
    reason: Annotated[str | None, Option(metavar="TEXT", help="Why, for others to read.")] = None,
    name: Name = None,
) -> None:
    """Keep a run or a context from every sweep, for a time or for ever.

    If this succeeds, the run is whole and stays whole, even against a sweep under way.
    Where the root has max_hold, a pin without an end lasts as long as that allows.

    \b
    Example:
      reaper pin s3://scratch/tmp/ctx/run-1 --for 3d --reason "debugging"
    """
    from reaper.producer import pinning

    logging.getLogger("reaper").addHandler(_Folded(logging.WARNING))
    made = pinning.pin(run, duration=duration, until=until, reason=reason, name=name)
    pinned = made.key.rpartition("/")[0] + (f"/{made.file}" if made.file else "")
    say(printable(f"Pinned {pinned or '/'} {_term(made)}."))


def unpin(run: Target, name: Name = None) -> None:
    """Remove your pin from a run or a context. Other pins stay.

    \b
    Example:
      reaper unpin s3://scratch/tmp/ctx/run-1
    """
    import time

    from reaper.markers.pin import pins_in
    from reaper.producer import pinning
    from reaper.producer.identity import default_pin_name

    removed = pinning.unpin(run, name=name)
    location, file = pinning.place_of_pin(run, None)
    left = [
        one
        for one in location.call(pins_in)
        if one.is_active(time.time()) and one.file in (None, file)
    ]
    others = ", ".join(f"{one.key} {_term(one)}" for one in left)
    url = location.url + (f"/{file}" if file else "")
    if not removed:
        remedy = f"Give --name, or remove by hand one of: {others}" if left else "Check the path"
        raise ConfigError(f'{url} has no pin "{name or default_pin_name()}". {remedy}')
    say(printable(f"Unpinned {url}." + (f" Still held by {others}." if left else "")))


def _term(one: "Pin") -> str:
    from reaper.util.units import format_time

    term = "for ever" if one.until is None else f"until {format_time(one.until)}"
    return f"{term} ({one.reason:.200})" if one.reason else term
