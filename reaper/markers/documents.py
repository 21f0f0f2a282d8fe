"""What the JSON of every marker has in common."""

import json
import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any

from reaper.util.text import blame_syntax

MAX_MARKER_BYTES = 64 * 1024
MAX_DEPTH = 1000  # of lists and objects. The json module's own limit differs between Pythons.


class OtherFormat(ValueError):
    """A file that may be sound, and written by a later Reaper."""


def parse_object(data: bytes) -> dict[str, Any]:
    """A JSON object of format 1. Raises ValueError."""
    try:
        document = json.loads(data, object_pairs_hook=_without_conflicts)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except json.JSONDecodeError as error:
        cause = blame_syntax(error.doc, error.pos)
        raise ValueError(f"it is not JSON ({error}){cause}") from None
    except UnicodeError as error:
        raise ValueError(f"it is not JSON ({error})") from None
    if not isinstance(document, dict):
        raise ValueError("it is not a JSON object")
    if data.count(b"[") + data.count(b"{") > MAX_DEPTH and _depth(document) > MAX_DEPTH:
        raise ValueError("it is nested too deeply")
    if (version := document.get("format", 1)) not in (1, "1") or version is True:
        raise OtherFormat(f"its format is {version!r:.20}, and this Reaper reads only format 1")
    return document


def check_spelling(document: dict[str, Any], keys: Collection[str]) -> None:
    """Raise ValueError if one of `keys` is there only in another spelling, as "Owner".

    To pass over it could lose a protection, and to read it could end one.
    """
    missing = {key.replace("_", ""): key for key in keys if key not in document}
    for typed in document.keys() - keys:
        if meant := missing.get(_bare(typed)):
            raise ValueError(f'its key "{typed:.40}" must be written "{meant}"')


@lru_cache(maxsize=64)  # every manifest has the same keys
def _bare(key: str) -> str:
    return re.sub(r"[\W_]", "", key.lower())


def _depth(document: dict[str, Any]) -> int:
    depth = 0
    level: list[Any] = [document]
    while level:
        inner = (v for each in level for v in (each.values() if isinstance(each, dict) else each))
        depth, level = depth + 1, [value for value in inner if isinstance(value, dict | list)]
    return depth


def _without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    document: dict[str, Any] = {}
    for key, value in pairs:
        if document.setdefault(key, value) is not value and document[key] != value:
            raise ValueError(f'it gives two values for "{key:.40}"')
    return document
