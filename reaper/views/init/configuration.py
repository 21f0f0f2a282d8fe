"""Writes the configuration that `reaper init` proposes."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from reaper.config.loading import config_from_mapping
from reaper.errors import ConfigError
from reaper.kinds.catalog import IDLE, SHIPPED
from reaper.util.files import parse_toml
from reaper.util.text import printable, redact
from reaper.util.toml import toml_lines, toml_value
from reaper.util.units import format_duration, parse_duration
from reaper.util.urls import scheme_of
from reaper.views.init.findings import Findings
from reaper.views.kinds import BY_USER

MAIL = "mailto://mail.example.org?from=reaper@example.org&to={owner}@example.org"
WEEK = 7 * 86400


class Given(NamedTuple):
    """The flags that the file takes over, as they were typed."""

    older_than: str
    min_age: str | None
    allow_empty: bool


def configuration(found: Findings, given: Given) -> str:
    """Raises ConfigError."""
    text = "".join(line + "\n" for line in _lines(found, given))
    with suppress(ValueError, ConfigError):
        if config_from_mapping(parse_toml(text)).roots[0].location == found.url:
            return text
    raise ConfigError(
        f"no configuration can spell {found.url}, which is not UTF-8 or holds ${{…}}. Rename it"
    )


def _lines(found: Findings, given: Given) -> Iterator[str]:
    yield "# Written by `reaper init`. docs/configuration.md describes every key."
    for problem in found.problems:
        yield f"# Note: {printable(redact(problem))}"
    yield "\n# Nothing is deleted until you set this to false."
    yield "dry_run = true"
    yield "\n[[roots]]"
    yield f"url = {toml_value(found.url)}"
    if given.allow_empty:
        yield "allow_empty = true"
    yield from _site(found) if found.site else _recognition(found)
    if found.misses_reads:
        yield "\n# This mount has noatime, so no read keeps a run, and sweeps refuse it. Mount it"
        yield "# with relatime, or set this to let runs go even if they are still read."
        yield "# count_reads = false"
    yield from _references(found)
    yield from _trash(found)
    yield from _warnings(found, given)
    if given.min_age is not None:
        yield "\n# No rule deletes a younger run."
        yield f"min_age = {toml_value(given.min_age)}"
    yield "\n# When `reaper daemon` sweeps."
    yield 'schedule = "0 3 * * *"' if found.site else 'schedule = "every 1h"'
    yield "\n# The first rule that matches a run decides. This one would spare a person's runs:"
    yield '# [[roots.rules]]\n# match = { owner = "NAME" }\n# keep = true'
    yield "\n# A run goes this long after its last use, unless it is alive, pinned or needed."
    yield "[[roots.rules]]"
    yield f"older_than = {toml_value(given.older_than)}"


def _site(found: Findings) -> Iterator[str]:
    yield "\n# Each directory at the top is a user's, and stays. Runs lie at any depth in it."
    yield f"layout = {toml_value(BY_USER)}"
    yield 'owner_from = "filesystem"'
    if IDLE in found.kinds:
        yield "\n# Besides the leftovers of programs, this takes what nobody has written or read."
    else:
        yield "\n# This mount records no reads. With relatime, you could add idle and loose."
    yield from toml_lines({"kinds": found.kinds})
    yield "\n# No user's pin lasts longer. It also publishes these rules, for `reaper status`."
    yield 'max_hold = "90d"'
    yield "\n# With this and evict_after in the rule, a user who has too much loses runs sooner."
    yield '# budget = { high = "1TB", low = "800GB", per = "owner" }'


def _recognition(found: Findings) -> Iterator[str]:
    yield "\n# ** takes runs of these kinds at any depth, and nothing else."
    yield f"layout = {toml_value(BY_USER if found.by_user else '**')}"
    others = ", ".join(kind for kind in SHIPPED if kind not in found.kinds)
    yield f"kinds = {toml_value(found.kinds)}" + (f"  # not found here: {others}" if others else "")
    if found.owner_from_path:
        yield "\n# Some runs name no owner, so the directory at the top does."
        yield 'owner_from = "label:user"'
    elif not all(run.owner for run in found.runs):
        yield "\n# Some runs name no owner. If each directory at the top is a user's, set"
        yield '# layout = "{user}/**" and owner_from = "label:user".'


def _references(found: Findings) -> Iterator[str]:
    yield "\n# Kerchunk sets and Icechunk repositories keep the runs that they point into."
    yield "# Add those that lie outside the root, and those that are made later."
    yield "references = ["
    for pattern, what in found.references.items():
        yield f"  {toml_value(pattern)},  # {what}"
    yield "]"
    if not scheme_of(found.url):
        yield "\n# So do symbolic links in the root. Name other trees in which people make them."
        yield '# linked_from = ["/projects"]'


def _trash(found: Findings) -> Iterator[str]:
    if found.retention and found.retention.versioned:
        yield "\n# The bucket keeps versions, so deleting alone frees no space. With this, a run"
        yield "# can be restored for a week, and its space is then freed."
        yield 'trash_for = "7d"'
    elif not scheme_of(found.url):
        yield "\n# For this long `reaper restore` can bring a run back. Then its space is freed."
        yield 'trash_for = "7d"'


def _warnings(found: Findings, given: Given) -> Iterator[str]:
    if found.site:
        wait = min(WEEK, max(parse_duration(given.older_than) / 4, 1))
        yield "\n# No run goes until its owner has been warned, so put in your own mail server."
        yield f"warn_before = {toml_value(format_duration(wait))}"
        yield f"notify = [{toml_value(MAIL)}]"
    else:
        yield "\n# With these, no run goes until its owner has been warned."
        yield '# warn_before = "3d"'
        yield f"# notify = [{toml_value(MAIL)}]"
