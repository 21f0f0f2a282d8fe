"""Sweeps that are interrupted, and the later ones that find their notices."""

import asyncio
import json
from unittest.mock import patch

from reaper.config.settings import Config
from reaper.deleter import recovery
from reaper.model.names import NOTICES
from reaper.sweep.hooks import Hooks
from reaper.sweep.pipeline import sweep
from reaper.util.schema import validate
from tests.support.runs import root_table, sweep_site


def sweep_later(site, older_than="1000d", **keys):
    """A sweep for which every notice has lapsed. By default no rule expires anything."""
    with patch.object(recovery, "LAPSE_SECONDS", -60):
        return sweep_site(site, older_than, **keys)


def sweep_midway(site, action, top=(), **keys):
    """A sweep that calls `action` once, when its first delete has been answered."""
    pending = [action]
    config = validate(Config, {"roots": [root_table(site, **keys)], **dict(top)})
    hooks = Hooks(advance=lambda _: pending and pending.pop()())
    return asyncio.run(sweep(config, hooks=hooks)).roots[0]


def cut_off(site, **keys):
    """A sweep that gets no further than its first delete, which takes array metadata."""

    def fail():
        raise OSError("cut off")

    assert not sweep_midway(site, fail, **keys).ok
    assert noticed(site)


def noticed(site) -> list[str]:
    """The runs that notices name."""
    notices = map(json.loads, under(site.snapshot(), NOTICES).values())
    return sorted(run["path"] for n in notices for run in n["runs"])


def under(objects, *runs):
    return {key: data for key, data in objects.items() if key.startswith(runs)}
