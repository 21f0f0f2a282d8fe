"""Every setting, with its default and its checks."""

import ipaddress
import os
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from reaper.config.kinds import Declarations
from reaper.config.notify import clean_url
from reaper.config.schedule import parse_schedule, parse_timezone
from reaper.errors import ConfigError
from reaper.kinds.catalog import BY_AGE, DEFAULT_KINDS, IDLE, LOOSE, parse_kinds
from reaper.layouts.template import Layout
from reaper.model.rules import Policy, Rule
from reaper.util.schema import Count, Duration, Settings, fold, word_or_label
from reaper.util.spare import state_directory
from reaper.util.text import redact, remember_secrets
from reaper.util.urls import canonical, contains, scheme_of


def _address(text: str) -> str:
    """The canonical form, except that a URL for fsspec keeps its password until it is used."""
    try:
        url = canonical(text)
    except ConfigError as error:
        raise ValueError(str(error)) from None
    return url if scheme_of(url) in ("", "s3", "gs") else text


def _options(options: dict[str, Any]) -> dict[str, Any]:
    remember_secrets(options)
    return options


def _texts(value: object, what: str) -> list[str]:
    """One text stands for a list of one."""
    items: Any = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(item, str) and item.strip() and "\0" not in item for item in items):
        raise ValueError(f"it must be a list of {what}, none of them empty")
    return list(items)


def _patterns(value: object) -> list[str]:
    return _texts(value, "paths or URLs")


def _trees(value: object) -> list[str]:
    trees = []
    for path in _texts(value, "directories"):
        if scheme_of(path := path.strip().removeprefix("file://")):
            raise ValueError(f'"{redact(path)}" is not on disk, so it holds no links. Remove it')
        # Not resolved here: a link on the way to the tree may be turned while a daemon runs.
        trees.append(path if os.path.isabs(path) else os.path.join(os.getcwd(), path))
    return list(dict.fromkeys(tree.rstrip("/") or "/" for tree in trees))


def _notify_urls(value: object) -> list[str]:
    return list(dict.fromkeys(map(clean_url, _texts(value, "Apprise URLs"))))


def _kinds(value: object, info: ValidationInfo) -> tuple[str, ...]:
    if isinstance(value, dict):
        raise ValueError("it must be a list of names. Declare a kind at the top, as [kinds.NAME]")
    return parse_kinds(value, info.data.get("declared_kinds", ()))


def _with_declared_kinds(roots: object, info: ValidationInfo) -> object:
    """Each root carries them, as it goes alone into a plan or is published."""
    if not (info.data.get("kinds") and isinstance(roots, list | tuple)):
        return roots
    declared = {"declared_kinds": info.data["kinds"]}
    return [root | declared if isinstance(root, dict) else root for root in roots]


def _owner_source(text: str) -> str:
    if not (source := word_or_label(text, "filesystem")):
        raise ValueError(f'"{text}" is no source of owners. Write "filesystem" or "label:NAME"')
    return source


def _contact(text: str) -> str:
    if not (line := text.strip()) or not line.isprintable() or len(line) > 200:
        raise ValueError('it must be one line of up to 200 characters, such as "help@example.org"')
    return line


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


Address = Annotated[str, AfterValidator(_address)]
Options = Annotated[dict[str, Any], AfterValidator(_options)]


class Root(Policy):
    """A saved plan carries every key but those marked `exclude`. A secret has no `repr` either."""

    has_secrets: ClassVar[bool] = True
    asks_processes: ClassVar[bool] = True

    url: Address = Field(repr=False, exclude=True)
    layout: Annotated[str, AfterValidator(lambda text: Layout(text).text)] = "auto"
    declared_kinds: Declarations = Field(default_factory=dict)  # from the file's [kinds.NAME]
    kinds: Annotated[tuple[str, ...], BeforeValidator(_kinds)] = DEFAULT_KINDS
    age_from: Annotated[Literal["ctime", "mtime"], BeforeValidator(fold)] = "ctime"
    count_reads: bool | None = None  # as given; `counts_reads` is what applies
    allow_empty: bool = Field(default=False, exclude=True)
    purge_versions: bool = False
    trash_for: Duration | None = None
    notify: Annotated[tuple[str, ...], BeforeValidator(_notify_urls)] = Field(
        default=(), repr=False, exclude=True
    )
    owner_from: Annotated[str, AfterValidator(_owner_source)] | None = None
    contact: Annotated[str, AfterValidator(_contact)] | None = None
    publish: bool = False
    list_uploads: bool = True
    slurm: bool = True
    references: Annotated[tuple[str, ...], BeforeValidator(_patterns)] = ()
    linked_from: Annotated[tuple[str, ...], BeforeValidator(_trees)] | None = None
    max_requests_per_second: Annotated[float, Field(gt=0)] | None = None
    schedule: Annotated[str, AfterValidator(_schedule)] = Field(default="every 1h", exclude=True)
    storage_options: Options = Field(default_factory=dict, repr=False, exclude=True)
    reference_storage_options: Options | None = Field(default=None, repr=False, exclude=True)

    @cached_property
    def location(self) -> str:
        """The root as output and the audit log name it."""
        return canonical(self.url)

    def make_layout(self) -> Layout:
        declared = [table.as_kind(name) for name, table in self.declared_kinds.items()]
        return Layout(self.layout, self.kinds, self.location, declared)

    def _spares(self, rule: Rule) -> bool:
        tables = self.make_layout().kinds.tables
        return any(kind.holds_results and kind.name in (rule.match.kind or ()) for kind in tables)

    @cached_property
    def is_on_disk(self) -> bool:
        return not scheme_of(self.url)

    @property
    def counts_reads(self) -> bool:
        if self.count_reads is None:
            return self.is_on_disk and (self.age_from == "ctime" or bool({*BY_AGE} & {*self.kinds}))
        return self.count_reads

    @property
    def searches_links(self) -> bool:
        """In the root itself, and in the trees of `linked_from`. Only an empty list ends that."""
        return self.is_on_disk and self.linked_from != ()

    @property
    def publishes(self) -> bool:
        return self.publish or self.max_hold is not None

    @model_validator(mode="after")
    def _fits_its_store(self) -> Self:
        scheme = scheme_of(self.url)
        for budget in self.budgets if scheme else ():
            if budget.in_percent or budget.in_inodes:
                raise ValueError(
                    f"a budget in {budget.high.unit} needs a root on disk. Give bytes or objects"
                )
        if self.count_reads and scheme:
            raise ValueError(
                "count_reads needs a root on disk, where reads leave a time. Remove it"
            )
        if self.owner_from == "filesystem" and scheme:
            raise ValueError('owner_from = "filesystem" needs a root on disk. Use "label:NAME"')
        if self.linked_from and scheme:
            raise ValueError("linked_from needs a root on disk, where links can lead. Remove it")
        if self.purge_versions and scheme not in ("s3", "gs"):
            raise ValueError("purge_versions works only on s3:// and gs://. Remove it")
        if self.trash_for == 0:
            raise ValueError("trash_for is 0. Give a time such as 7d, or remove it")
        if self.purge_versions and self.trash_for is not None:
            raise ValueError(
                "purge_versions would destroy the versions that trash_for keeps. Remove "
                "purge_versions: emptying the trash frees the space"
            )
        return self

    @model_validator(mode="after")
    def _knows_the_kinds_of_its_rules(self) -> Self:
        for rule in self.rules:
            for kind in (
                parse_kinds(rule.match.kind, self.declared_kinds) if rule.match.kind else ()
            ):
                if kind not in self.kinds:
                    raise ValueError(
                        f'the rule "{rule.title}" matches the kind {kind}, which is not '
                        "recognised here. Add it to kinds"
                    )
        return self

    @model_validator(mode="after")
    def _can_go_by_age_alone(self) -> Self:
        for kind in filter(BY_AGE.__contains__, self.kinds):
            layout, the_kind = Layout(self.layout), f"the kind {kind} needs"
            if not self.is_on_disk:
                raise ValueError(f"{the_kind} a root on disk, where reads leave a time. Remove it")
            if kind == IDLE and not layout.anywhere:
                raise ValueError(f'{the_kind} a layout that ends in **, such as "{{user}}/**"')
            if kind == LOOSE and not layout.names_directories:
                raise ValueError(f'{the_kind} a field above the runs, as in "{{user}}/**"')
            if kind == LOOSE and self.age_from == "mtime" and self.count_reads is False:
                raise ValueError(
                    f"{the_kind} ctime or reads, or a restored file would go again at once. "
                    'Remove age_from = "mtime" or count_reads = false'
                )
            if self.rules and self.trash_for is None:
                raise ValueError(f'{the_kind} a way back. Add trash_for = "7d" (--trash-for)')
        return self

    @model_validator(mode="after")
    def _can_warn(self) -> Self:
        if self.warn_before is not None and not self.notify and self.has_secrets:
            raise ValueError("warn_before needs notify (--notify), which says where warnings go")
        return self


class Listener(Settings):
    """Where the daemon serves /metrics and /healthz."""

    port: Annotated[Count, Field(le=65535)]
    address: Annotated[str, AfterValidator(_ip_address)] = "127.0.0.1"


def default_audit_log() -> str:
    return canonical(os.path.join(state_directory(), "audit.jsonl"))


class Config(Settings):
    is_from_flags: ClassVar[bool] = False

    format: Literal[1] = 1
    dry_run: bool = False
    audit_log: Address = Field(default_factory=default_audit_log, repr=False)
    audit_storage_options: Options | None = Field(default=None, repr=False, exclude=True)
    audit_repeats: bool | None = None  # None: in a one-off sweep, but not in the daemon
    cache: Address | None = Field(default=None, repr=False, exclude=True)
    timezone: Annotated[str, AfterValidator(_timezone)] = "UTC"
    metrics: Listener | None = None
    metrics_owners: Annotated[Count, Field(le=1000)] | None = None
    kinds: Declarations = Field(default_factory=dict)
    roots: Annotated[tuple[Root, ...], BeforeValidator(_with_declared_kinds)] = ()

    @model_validator(mode="after")
    def _nothing_overlaps(self) -> Self:
        if not self.roots:
            raise ValueError("there is no root. Add a [[roots]] table with a url")
        # In this order a root is followed at once by those inside it.
        in_order = sorted((r.location for r in self.roots), key=lambda url: url.rstrip("/") + "/")
        for outer, inner in pairwise(in_order):
            if contains(outer, inner):
                raise ValueError(f"the roots {outer} and {inner} overlap. Keep one of them")
        by_device: dict[object, Root] = {}
        shares = ((r, b.high.unit) for r in self.roots for b in r.budgets if b.is_of_filesystem)
        for root, unit in shares:
            if (first := by_device.setdefault((_device(root.location), unit), root)) is not root:
                raise ValueError(
                    f"{first.location} and {root.location} share a filesystem, and each would "
                    f"free all of its excess. Give only one a budget in {unit}"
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

    @property
    def urls(self) -> list[str]:
        """Every place that a sweep opens."""
        return [self.audit_log, *(root.url for root in self.roots)]

    def require_rules(self) -> None:
        for root in self.roots:
            if not root.rules:
                raise ConfigError(
                    f"there is no rule for {root.location}. Give --older-than or --keep-last, "
                    "or a [[roots.rules]] table in the configuration"
                )
