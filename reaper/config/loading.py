"""Reads settings from a TOML file, or from flags."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from reaper.config.settings import Config, Root
from reaper.errors import ConfigError
from reaper.model.rules import Rule
from reaper.util.files import parse_toml, read_text
from reaper.util.schema import validate
from reaper.util.urls import expand as expand_text

_PATHS = ("audit_log", "cache", "url", "references", "linked_from")


class FlagConfig(Config):
    """Settings that no configuration file stands behind."""

    is_from_flags: ClassVar[bool] = True


def load_config(path: str | os.PathLike[str], **overrides: Any) -> Config:
    """The file's settings, with `overrides` for top-level keys. Raises ConfigError."""
    text = read_text(path)
    try:
        document = parse_toml(text)
    except ValueError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}") from None
    directory = os.path.dirname(os.path.abspath(os.path.expanduser(path)))
    document = _filled_in(document, f"{path}: ", directory)
    return validate(Config, document | _filled_in(_given(overrides)), str(path))


def config_from_mapping(document: Mapping[str, Any]) -> Config:
    """The same for what a file would hold."""
    return validate(Config, _filled_in(document))


def config_from_flags(
    urls: Sequence[str],
    *,
    expand: bool = True,
    older_than: str | None = None,
    keep_last: int | None = None,
    dry_run: bool | None = None,
    audit_log: str | None = None,
    **root_keys: Any,
) -> Config:
    """The same settings for each root. Other keywords are keys of a root; None is not given.

    Without `expand` the URLs are text, as those that come from a run's name.
    """
    rule = _given({"older_than": older_than, "keep_last": keep_last})
    keys = {"rules": [validate(Rule, rule)] if rule else [], **_filled_in(_given(root_keys))}
    roots = [validate(Root, {"url": _expanded(url) if expand else url, **keys}) for url in urls]
    top = _filled_in(_given({"dry_run": dry_run, "audit_log": audit_log}))
    return validate(FlagConfig, {"roots": roots, **top})


def _filled_in(table: Mapping[str, Any], where: str = "", directory: str = "") -> dict[str, Any]:
    """`table` with `${VAR}` and `~` filled in. This is the only place that does so for settings:
    what Reaper stores or finds, such as a plan, holds names, and a name is text."""
    filled = dict(table)
    for key, value in table.items():
        if key == "roots" and isinstance(value, list | tuple):
            filled[key] = [
                _filled_in(root, f"{where}roots[{n}].", directory)
                if isinstance(root, Mapping)
                else root
                for n, root in enumerate(value)
            ]
        elif key in _PATHS or key == "notify" or str(key).endswith("storage_options"):
            try:
                filled[key] = _expanded(value, directory if key in _PATHS else "")
            except ConfigError as error:
                raise ConfigError(f"{where}{key}: {error}") from None
    return filled


def _expanded(value: Any, directory: str = "") -> Any:
    """Relative paths start at `directory`, so that a root never depends on where Reaper is run."""
    if isinstance(value, Mapping):
        return {key: _expanded(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_expanded(inner, directory) for inner in value]
    if not isinstance(value, str):
        return value
    is_relative = value.strip() and not value.startswith(("~", "${")) and ":/" not in value
    return os.path.join(directory if is_relative else "", expand_text(value))


def _given(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}
