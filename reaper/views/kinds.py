"""Which kinds lie in a root, whether or not its settings take them. For `du` and `init`."""

import os
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from reaper.config.settings import Config, Root
from reaper.errors import ConfigError
from reaper.kinds.catalog import BY_AGE, SHIPPED
from reaper.layouts.template import Layout, is_reserved
from reaper.model.reports import Report, RootReport
from reaper.model.rules import Rule
from reaper.model.totals import Volume
from reaper.scanner.reads import why_reads_are_unseen
from reaper.util.paths import folders_above
from reaper.util.schema import validate
from reaper.util.users import name_of_uid

BY_USER = "{user}/**"
SITE_AGE = "30d"  # after which the site policy lets a run go


class Seen(NamedTuple):
    kind: str
    is_taken: bool  # whether these are runs under the root's settings
    volume: Volume

    def record(self) -> dict[str, Any]:
        sizes = {key: getattr(self.volume, key) for key in ("runs", "objects", "bytes")}
        return {"kind": self.kind, "taken": self.is_taken, **sizes}


def has_users_directories(root: Root) -> bool:
    """Whether most directories at the top of a disk each belong to another user."""
    owners = {}
    with suppress(OSError):
        for name in os.listdir(root.location) if root.is_on_disk else ():
            path = os.path.join(root.location, name)
            if not (is_reserved(name) or os.path.islink(path)) and os.path.isdir(path):
                owners[name] = os.lstat(path).st_uid
    named = [name for name, uid in owners.items() if uid and name == name_of_uid(uid)]
    users = set(owners.values()) - {0}
    return max(len(named), len(users) if len(users) > 1 else 0) * 2 > len(owners)


def with_every_kind(root: Root, layout: str, age: str = SITE_AGE) -> Root:
    """For a look that names each kind. `idle` takes what has been unused for `age`, but no run of
    another kind, since no rule lets those go. Witnesses change no size, so few are asked."""
    by_age = [kind for kind in BY_AGE if _may_have(root, layout, kind)]
    rules = [validate(Rule, {"match": {"kind": by_age}, "older_than": age})] if by_age else []
    kinds = (*SHIPPED, *root.declared_kinds, *by_age)
    unset = dict.fromkeys(["budget", "max_per_sweep", "warn_before", "trash_for", "max_hold"])
    unasked = {"references": (), "linked_from": (), "slurm": False}
    return root.model_copy(
        update={"layout": layout, "kinds": kinds, "rules": tuple(rules), **unset, **unasked}
    )


def _may_have(root: Root, layout: str, kind: str) -> bool:
    keys = {"url": root.location, "layout": layout, "count_reads": root.count_reads}
    with suppress(ConfigError):
        return root.is_on_disk and not why_reads_are_unseen(validate(Root, keys | {"kinds": kind}))
    return False


def kinds_seen(
    config: Config, report: Report, survey: Callable[[Config], Report]
) -> dict[str, list[Seen]]:
    """By root, the largest first. `report` is a survey with `outside`. A root that holds something
    besides its runs is surveyed once more, for every kind."""
    seen = {}
    for root, own in zip(config.roots, report.roots, strict=True):
        wider, outside = None, own.outside
        if outside and (outside.unrecognised.objects or outside.loose.objects):
            wide = with_every_kind(root, _widest_layout(root))
            if (wide.layout, wide.kinds) != (root.layout, root.kinds) or not root.rules:
                wider = survey(config.model_copy(update={"roots": (wide,)})).roots[0]
        seen[own.url] = _totals(own, wider)
    return seen


def _widest_layout(root: Root) -> str:
    if Layout(root.layout).names_directories and root.layout.endswith("**"):
        return root.layout
    return BY_USER if has_users_directories(root) else "**"


def _totals(own: RootReport, wider: RootReport | None) -> list[Seen]:
    volumes: dict[tuple[str, bool], Volume] = defaultdict(Volume)
    taken, around = set(), set()
    for run in (result.verdict.run for result in own.results):
        if run.kind:
            volumes[run.kind, True].add(run)
        taken.add(run.place.folder)
        around.update(folders_above(run.path))
    for run in (result.verdict.run for result in (wider.results if wider else ())):
        folder = run.place.folder
        if run.kind and folder not in around and taken.isdisjoint(folders_above(folder)):
            volumes[run.kind, False].add(run)
    found = (Seen(kind, is_taken, volume) for (kind, is_taken), volume in volumes.items())
    return sorted(found, key=lambda seen: (-seen.volume.bytes, seen.kind))
