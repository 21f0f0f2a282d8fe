"""A root's rules as `publish` writes them, and as users' commands read them."""

from typing import ClassVar

from reaper.config.settings import Root
from reaper.errors import ConfigError
from reaper.model.names import POLICY
from reaper.model.rules import Policy
from reaper.util.files import parse_toml
from reaper.util.schema import ignoring_unknown_keys, validate
from reaper.util.toml import toml_lines
from reaper.util.urls import canonical, join

# A key is published only if it is named here, so that a new one cannot give a secret away.
PUBLIC = {
    *Policy.model_fields,
    *("layout", "kinds", "age_from", "count_reads", "owner_from", "slurm", "trash_for"),
    *("contact", "declared_kinds"),
}


class PublishedRoot(Root):
    has_secrets: ClassVar[bool] = False
    # The user's own shell, in a run, is no reason to call that run safe.
    asks_processes: ClassVar[bool] = False

    publish: bool = True
    keeps_referenced: bool = False  # whether the sweep asks witnesses that users cannot
    unknown_keys: tuple[str, ...] = ()  # those of a later Reaper, which were left out


def encode_policy(root: Root) -> bytes:
    table: dict[str, object] = {"format": 1, "layout": root.layout}
    table |= root.model_dump(mode="json", include=PUBLIC, exclude_defaults=True)
    if root.references or root.linked_from:
        table["keeps_referenced"] = True
    if root.is_on_disk and not root.searches_links:
        table["linked_from"] = []
    lines = [
        "# The rules by which Reaper clears this directory. `reaper status` applies them to you.",
        "# Sweeps write this file, and never act on it.",
        *toml_lines(table),
    ]
    return "\n".join([*lines, ""]).encode()


def parse_policy(text: bytes, url: str) -> PublishedRoot:
    """The root at `url`. Raises ConfigError."""
    source = join(canonical(url), POLICY)
    try:
        table = parse_toml(text.decode("utf-8-sig"))
        if (version := table.pop("format", None)) != 1:
            raise ValueError(f"its format is {version!r:.20}, and this Reaper reads only format 1")
        # Whatever the file says, it names no other place to read and no variable to expand.
        known = PUBLIC & Root.model_fields.keys() | {"keeps_referenced"}
        known |= {"linked_from"} if table.get("linked_from") == [] else set()
        given = {key: table[key] for key in table.keys() & known}
        with ignoring_unknown_keys() as unknown:
            root = validate(PublishedRoot, given | {"url": canonical(url)})
        unknown |= table.keys() - known
    except (ValueError, ConfigError) as error:
        raise ConfigError(
            f"cannot use the rules in {source}: {error}. Upgrade Reaper, or tell its administrator"
        ) from None
    # Users may seldom list a bucket's uploads.
    own = {"url": url, "list_uploads": False}
    return root.model_copy(update=own | {"unknown_keys": tuple(sorted(unknown))})
