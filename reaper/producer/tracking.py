"""`reaper.track`."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache

from reaper.errors import ConfigError
from reaper.markers.heartbeat import beat
from reaper.markers.manifest import Document
from reaper.model.names import RESERVED, has_name_like
from reaper.model.runs import HEARTBEAT_SECONDS
from reaper.producer import lifecycle
from reaper.producer.checks import enclosing_run, has_data, is_run, require_run
from reaper.producer.identity import new_id
from reaper.producer.location import Location, Options
from reaper.producer.renewer import Renewer, warn
from reaper.producer.usage import Usage, measure
from reaper.stores.base import Store
from reaper.util.paths import is_clean
from reaper.util.urls import canonical, contains, scheme_of


@dataclass(frozen=True)
class TrackedRun:
    """A run that this process produces. It can be pickled."""

    url: str
    context_id: str
    compute_id: str
    resumed: bool
    _location: Location = field(repr=False, compare=False)
    _written: tuple[str, ...] = field(default=("",), repr=False)  # folders of `_location`

    def __str__(self) -> str:
        return self.url

    def usage(self) -> Usage:
        """The objects and bytes that the computation wrote, by a listing made now."""
        return self._location.call(lambda store: measure(store, self._written))


@contextmanager
def track(
    root: str | os.PathLike[str],
    *,
    context_id: str | None = None,
    compute_id: str | None = None,
    resume: str | os.PathLike[str] | None = None,
    labels: Mapping[str, object] | None = None,
    heartbeat_seconds: float = HEARTBEAT_SECONDS,
    storage_options: Options = None,
) -> Iterator[TrackedRun]:
    """Make `<root>/<context_id>/<compute_id>/`, keep it alive, and record how the block ends.

    If the ids name a run that exists, it is reopened. `resume` is the URL of a run that must
    exist, or its path below the root. A reopened run is whole; otherwise this raises RunGone.
    """
    lifecycle.check_settings(labels, heartbeat_seconds)
    top = Location.of(root, storage_options)
    if resume is None:
        path = _new_path(context_id, compute_id)
        _check_root(top.url)
    elif context_id is None and compute_id is None:
        path = _path_below(top.url, os.fspath(resume))
    else:
        raise ConfigError("a run to resume already has its ids. Give either the run or the ids")

    async def begin(store: Store) -> tuple[Document, bool]:
        if outer := await enclosing_run(store):
            raise ConfigError(f"{outer} is a run, and runs cannot nest. Write into it directly")
        if resume is not None:
            await require_run(store)
            if path.count("/") != 1 and not await is_run(store):
                raise ConfigError(f"{store.url} is not a run. Name <context_id>/<compute_id>")
        elif compute_id is None or not await has_data(store):
            manifest = await lifecycle.start(
                store, labels=labels, heartbeat_seconds=heartbeat_seconds, unique=compute_id is None
            )
            return manifest, False
        manifest = await lifecycle.reopen(store, labels=labels, heartbeat_seconds=heartbeat_seconds)
        return manifest, True

    location = top.below(path)
    heartbeat = Heartbeat(location, heartbeat_seconds)
    manifest, resumed = location.call(begin)
    with heartbeat.during(manifest):
        context, _, compute = path.rpartition("/")
        yield TrackedRun(location.url, context.rpartition("/")[2], compute, resumed, location)


class Heartbeat(Renewer):
    def __init__(self, location: Location, interval: float) -> None:
        super().__init__(location, "heartbeat", beat, interval)

    @contextmanager
    def during(self, manifest: Document) -> Iterator[None]:
        """Beat while the block runs, then record its end. Raises only what the block does."""
        state: lifecycle.Ending = "failed"
        self.start()
        try:
            yield
            state = "succeeded"
        except SystemExit as exit:
            state = "succeeded" if exit.code in (None, 0) else "failed"
            raise
        finally:
            self.stop(
                f"record that {self._location.url} {state}",
                lambda s: lifecycle.finish(s, state, None if self.ever_lapsed else manifest),
            )


def _new_path(context_id: str | None, compute_id: str | None) -> str:
    names = (
        _own_context(os.getpid()) if context_id is None else context_id,
        new_id("compute") if compute_id is None else compute_id,
    )
    for name in names:
        # A sweep takes the last two for no run, or for part of one.
        if not isinstance(name, str) or not re.fullmatch(
            r"(?!\.|lost\+found$|array-\d{3,}$)[\w.,:=@+ -]{1,120}", name
        ):
            raise ConfigError(
                f"{name!r:.130} cannot be a context id or a compute id. "
                'Use one plain name of letters, digits, "-" and "_", such as "nightly-42"'
            )
    return "/".join(names)


@cache
def _own_context(pid: int) -> str:
    return new_id("reaper")


def _check_root(url: str) -> None:
    """No sweep looks under a mistyped root, so making one must not go unnoticed."""
    if not scheme_of(url) and not os.path.isdir(url):
        if not os.path.isdir(parent := os.path.dirname(url)):
            raise ConfigError(f"{parent} does not exist. Check the root's path, or create it")
        warn(f"creating the root {url}, which does not exist yet")


def _path_below(root: str, run: str) -> str:
    path = run.rstrip("/")
    if "://" in run or os.path.isabs(run):
        if not contains(root, url := canonical(run)):
            raise ConfigError(f"{url} is not below the root {root}. Give the root that holds it")
        path = url[len(root) :].lstrip("/")
    if not is_clean(path) or has_name_like(RESERVED, path):
        raise ConfigError(f'"{path}" cannot be a run. Give its URL, or its path below the root')
    return path
