"""Finds the root that a run belongs to. A run's name is text: no variable in it is filled in."""

import os

from reaper.config.settings import Config, Root
from reaper.errors import ConfigError
from reaper.kinds.catalog import names_context
from reaper.layouts.template import Layout
from reaper.util.paths import is_clean
from reaper.util.urls import canonical, contains, join, scheme_of


def guess_root(run: str, layout_text: str) -> str:
    """The directory as far above `run` as the layout is deep, or as far as there is one."""
    try:
        layout = Layout(layout_text)
    except ValueError as error:
        raise ConfigError(f"layout: {error}") from None
    url = run.rstrip("/") if scheme_of(run) not in ("", "s3", "gs") else canonical(run)
    levels = layout.depth
    if layout.anywhere:
        if layout.text != "**":
            raise ConfigError(f'the layout "{layout.text}" does not show the root. Give --root')
        levels = 2  # a kind may go by the name of the directory around a run
    elif names_context(url.rpartition("/")[2]):
        levels = layout.context_depth or layout.depth
    scheme, separator, path = url.rpartition("://")
    names = path.split("/")
    return scheme + separator + "/".join(names[: max(1, len(names) - levels)]) or "/"


def locate(config: Config, run: str) -> tuple[Root, str]:
    """The root, and the path below it. With one root, `run` may be relative to that."""
    url = canonical(run)
    relative = not scheme_of(run) and not os.path.isabs(run) and is_clean(run.rstrip("/"))
    for root in config.roots:
        if url == root.location:
            raise ConfigError(f"{url} is a root, not a run. `reaper du` lists its runs")
        if contains(root.location, url):
            return root, url[len(join(root.location, "-")) - 1 :]
    if relative and len(config.roots) == 1:
        return config.roots[0], run.rstrip("/")
    roots = ", ".join(root.location for root in config.roots)
    raise ConfigError(f"{url} is not under {roots}. Give the run's whole path or URL")


def full_url(config: Config | None, run: str) -> str:
    """Where a run is. With a configuration it must be under one of its roots."""
    if config is None:
        return canonical(run)
    root, path = locate(config, run)
    return join(root.location, path)
