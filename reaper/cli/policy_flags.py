"""The flags that stand in for a configuration file, for the commands that share them."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from reaper.cli import options

Flags = dict[str, Any]  # those that were given, by the keys of the configuration
Command = Callable[..., None]

# Which runs there are, and how old and whose they are.
SCANNING: dict[str, Any] = {
    "layout": options.LayoutText,
    "kinds": options.Kinds,
    "age_from": options.AgeFrom,
    "count_reads": options.CountReads,
    "owner_from": options.OwnerFrom,
    "allow_empty": options.AllowEmpty,
}
# The same, and what becomes of them.
POLICY: dict[str, Any] = {
    "older_than": options.OlderThan,
    "keep_last": options.KeepLast,
    "min_age": options.MinAge,
    **SCANNING,
    "warn_before": options.WarnBefore,
    "notify": options.Notify,
    "trash_for": options.TrashFor,
}


def with_flags(flags: dict[str, Any]) -> Callable[[Command], Command]:
    """Show Typer these flags in the place of a command's parameter `flags`, which gets them."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def call(**values: Any) -> None:
            given = {key: value for key in flags if (value := values.pop(key)) not in (None, [])}
            command(flags=given, **values)

        parameters: list[inspect.Parameter] = []
        for one in inspect.signature(command).parameters.values():
            if one.name == "flags":
                parameters += (
                    inspect.Parameter(key, one.kind, default=None, annotation=flag)
                    for key, flag in flags.items()
                )
            else:
                parameters.append(one)
        call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        call.__annotations__ = {one.name: one.annotation for one in parameters}
        return call

    return decorate
