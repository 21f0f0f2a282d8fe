"""Reads settings from a TOML file, or from flags."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from reaper.config.settings import Config, Root
from reaper.errors import ConfigError
from reaper.model.rules import Rule
from reaper.util.files import parse_toml, read_text
from reaper.util.schema import validate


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
    _anchor_paths(document, os.path.dirname(os.path.abspath(os.path.expanduser(path))))
    return validate(Config, document | _given(overrides), str(path))


def _anchor_paths(document: dict[str, Any], directory: str) -> None:
    """Relative paths start at the file, so that a root never depends on where Reaper is run."""

    def anchored(value: Any) -> Any:
        if isinstance(value, list):
            return [anchored(inner) for inner in value]
        relative = isinstance(value, str) and value.strip() and not value.startswith(("~", "${"))
        return os.path.join(directory, value) if relative and ":/" not in value else value

    roots = document.get("roots")
    for table in [document, *(roots if isinstance(roots, list) else [])]:
        for key in ("audit_log", "cache", "url", "references", "linked_from"):
            if isinstance(table, dict) and key in table:
                table[key] = anchored(table[key])


def config_from_flags(
    urls: Sequence[str],
    *,
    older_than: str | None = None,
    keep_last: int | None = None,
    dry_run: bool | None = None,
    audit_log: str | None = None,
    **root_keys: Any,
) -> Config:
    """The same settings for each root. Other keywords are keys of a root; None is not given."""
    rule = _given({"older_than": older_than, "keep_last": keep_last})
    rules = [validate(Rule, rule)] if rule else []
    roots = [validate(Root, {"url": url, "rules": rules, **_given(root_keys)}) for url in urls]
    settings = _given({"roots": roots, "dry_run": dry_run, "audit_log": audit_log})
    return validate(FlagConfig, settings)


def _given(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}
