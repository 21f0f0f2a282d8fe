"""A TOML file, or flags, as validated settings."""

import codecs
import ipaddress
import os
import tomllib
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import permutations
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from reaper.daemon.schedule import parse_schedule, parse_timezone
from reaper.errors import ConfigError
from reaper.policy.rules import Policy, Rule
from reaper.scanner.layouts import Layout
from reaper.schema import Count, Settings, fold, validate
from reaper.stores.urls import canonical, contains, expand, scheme_of
from reaper.text import remember_secrets

MAX_CONFIG_BYTES = 4 * 2**20


def _expanded(value: Any) -> Any:
    """`${VAR}` and `~` filled in, in a string or in those of a table or list."""
    if isinstance(value, dict):
        return {key: _expanded(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_expanded(inner) for inner in value]
    try:
        return expand(value) if isinstance(value, str) else value
    except ConfigError as error:
        raise ValueError(str(error)) from None


def _address(text: str) -> str:
    """The canonical form, except that a URL for fsspec keeps its password until it is used."""
    try:
        url = canonical(text := _expanded(text))
    except ConfigError as error:
        raise ValueError(str(error)) from None
    return url if scheme_of(url) in ("", "s3", "gs") else text


def _options(options: dict[str, Any]) -> dict[str, Any]:
    options = {key: _expanded(value) for key, value in options.items()}
    remember_secrets(options)
    return options


def _patterns(value: object) -> list[str]:
    patterns = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(pattern, str) and pattern.strip() for pattern in patterns):
        raise ValueError("it must be a list of paths or URLs, none of them empty")
    return [_expanded(pattern) for pattern in patterns]


def _device(path: str) -> object:
    try:
        return os.stat(path).st_dev
    except OSError:
        return path  # the sweep reports it


def _schedule(text: str) -> str:
    parse_schedule(text)
    return " ".join(text.split())


def _timezone(name: str) -> str:
    return str(parse_timezone(name.strip()))


def _ip_address(text: str) -> str:
    try:
        return str(ipaddress.ip_address("127.0.0.1" if text == "localhost" else text))
    except ValueError:
        raise ValueError(
            f'"{text}" is not an IP address. Write "127.0.0.1", or "0.0.0.0" for every interface'
        ) from None


Address = Annotated[str, AfterValidator(_address), Field(repr=False)]
Options = Annotated[dict[str, Any], AfterValidator(_options)]


class Root(Policy):
    url: Address
    layout: Annotated[str, AfterValidator(lambda text: Layout(text).text)] = "auto"
    age_from: Annotated[Literal["ctime", "mtime"], BeforeValidator(fold)] = "ctime"
    allow_empty: bool = False
    purge_versions: bool = False
    slurm: bool = True
    references: Annotated[tuple[str, ...], BeforeValidator(_patterns)] = ()
    max_requests_per_second: Annotated[float, Field(gt=0)] | None = None
    schedule: Annotated[str, AfterValidator(_schedule)] = "every 1h"
    storage_options: Options = Field(default_factory=dict, repr=False)
    reference_storage_options: Options | None = Field(default=None, repr=False)

    @cached_property
    def location(self) -> str:
        """The root as output and the audit log name it."""
        return canonical(self.url)

    @model_validator(mode="after")
    def _fits_its_store(self) -> Self:
        scheme = scheme_of(self.url)
        if self.budget and self.budget.high.unit == "%" and scheme:
            raise ValueError("a budget in % needs a root on disk. Give bytes or objects")
        if self.purge_versions and scheme not in ("s3", "gs"):
            raise ValueError("purge_versions works only on s3:// and gs://. Remove it")
        return self


class Listener(Settings):
    """Where the daemon serves /metrics and /healthz."""

    port: Annotated[Count, Field(le=65535)]
    address: Annotated[str, AfterValidator(_ip_address)] = "127.0.0.1"


def default_audit_log() -> str:
    state = os.environ.get("XDG_STATE_HOME", "")
    state = state if os.path.isabs(state) else os.path.expanduser("~/.local/state")
    return canonical(os.path.join(state, "reaper", "audit.jsonl"))


class Config(Settings):
    format: Literal[1] = 1
    dry_run: bool = False
    audit_log: Address = Field(default_factory=default_audit_log)
    audit_storage_options: Options | None = Field(default=None, repr=False)
    timezone: Annotated[str, AfterValidator(_timezone)] = "UTC"
    metrics: Listener | None = None
    roots: tuple[Root, ...] = ()

    @model_validator(mode="after")
    def _nothing_overlaps(self) -> Self:
        if not self.roots:
            raise ValueError("there is no root. Add a [[roots]] table with a url")
        for outer, inner in permutations(self.roots, 2):
            if contains(outer.location, inner.location):
                raise ValueError(
                    f"the roots {outer.location} and {inner.location} overlap. Keep one of them"
                )
            both = [r for r in (outer, inner) if r.budget and r.budget.high.unit == "%"]
            if len(both) == 2 and _device(outer.location) == _device(inner.location):
                raise ValueError(
                    f"{outer.location} and {inner.location} share a filesystem, and each would "
                    "free all of its excess. Give only one a budget in %"
                )
        log = canonical(self.audit_log)
        for root in self.roots:
            # The default may lie under a root such as /home. Each intent makes it young there.
            if contains(root.location, log) and log != default_audit_log():
                raise ValueError(f"the audit log is inside the root {root.location}. Move it out")
        return self

    @property
    def audit_options(self) -> dict[str, Any]:
        """`audit_storage_options`, or else those of the first root on the same kind of store."""
        if self.audit_storage_options is not None:
            return self.audit_storage_options
        alike = (r for r in self.roots if scheme_of(r.url) == scheme_of(self.audit_log))
        return next((root.storage_options for root in alike), {})

    def require_rules(self) -> None:
        for root in self.roots:
            if not root.rules:
                raise ConfigError(
                    f"there is no rule for {root.location}. Give --older-than or --keep-last, "
                    "or a [[roots.rules]] table in the configuration"
                )


def read_text(path: str | os.PathLike[str], limit: int = MAX_CONFIG_BYTES) -> str:
    """A file that a person may have saved, with or without a byte-order mark."""
    try:
        with open(os.path.expanduser(path), "rb") as file:
            data = file.read(limit + 1)
        if len(data) > limit:
            raise ConfigError(f"{path} is larger than {limit // 2**20} MiB. Is it the right file?")
        wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return data.decode("utf-16" if wide else "utf-8-sig")
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}. Check the path") from None
    except UnicodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8") from None


def load_config(path: str | os.PathLike[str], **overrides: Any) -> Config:
    """The file's settings, with `overrides` for top-level keys. Raises ConfigError."""
    try:
        document = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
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
        for key in ("audit_log", "url", "references"):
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
    return validate(Config, _given({"roots": roots, "dry_run": dry_run, "audit_log": audit_log}))


def _given(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}
