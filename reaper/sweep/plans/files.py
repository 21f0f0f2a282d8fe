"""A plan as a file: TOML with one line for each run, or the same document as JSON."""

import json
from collections.abc import Iterator
from typing import Any

from reaper.errors import ConfigError
from reaper.markers.documents import parse_object
from reaper.sweep.plans.saved import SavedPlan
from reaper.util.files import parse_toml, read_text, write_output
from reaper.util.schema import validate
from reaper.util.toml import toml_lines
from reaper.util.units import format_size, plural

MAX_PLAN_BYTES = 512 * 2**20


def write_plan(path: str, document: dict[str, Any]) -> None:
    as_json = path.lower().endswith(".json")
    text = json.dumps(document, indent=1) if as_json else "\n".join(_toml_lines(document))
    write_output(path, text + "\n")


def read_plan(path: str) -> SavedPlan:
    """Raises ConfigError."""
    text = read_text(path, MAX_PLAN_BYTES)
    remedy = "Make one with `reaper sweep --save-plan`"
    try:
        is_json = text.lstrip().startswith("{")
        document = parse_object(text.encode()) if is_json else parse_toml(text)
    except ValueError as error:
        raise ConfigError(
            f"cannot read the plan {path}: {error}. Mend it, or save a new one"
        ) from None
    if (version := document.get("format", 1)) not in (1, "1"):
        raise ConfigError(
            f"{path} has format {version!r:.20}, and this Reaper reads only format 1. {remedy}"
        )
    roots = document.get("roots")
    if not isinstance(roots, list) or not any(isinstance(r, dict) and "runs" in r for r in roots):
        raise ConfigError(f"{path} is not a plan: it has no root with `runs`. {remedy}")
    return validate(SavedPlan, document | {"format": 1}, path)


def _toml_lines(document: dict[str, Any]) -> Iterator[str]:
    runs = [run for root in document["roots"] for run in root["runs"]]
    size = format_size(sum(run["bytes"] for run in runs))
    yield f"# A Reaper plan. When saved, it named {plural(len(runs), 'run')} of {size} to delete."
    yield "# To spare a run, remove its line or put # before it. Then: reaper apply THIS-FILE"
    yield from toml_lines({key: value for key, value in document.items() if key != "roots"})
    for root in document["roots"]:
        yield from ("\n[[roots]]", *toml_lines(root))
