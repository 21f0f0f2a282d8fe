"""Reaper deletes whole runs that nobody needs, and nothing else."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from reaper.errors import ConfigError, ReaperError

if TYPE_CHECKING:
    from reaper.producer.checks import RunGone
    from reaper.producer.cubed_tracking import track_cubed
    from reaper.producer.pinning import pin, unpin
    from reaper.producer.tracking import TrackedRun, track

__all__ = [
    "ConfigError",
    "ReaperError",
    "RunGone",
    "TrackedRun",
    "pin",
    "track",
    "track_cubed",
    "unpin",
]

# Each loads on first use, since every command and every worker process imports this file.
_MODULES = {
    "RunGone": "producer.checks",
    "TrackedRun": "producer.tracking",
    "pin": "producer.pinning",
    "track": "producer.tracking",
    "track_cubed": "producer.cubed_tracking",
    "unpin": "producer.pinning",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'reaper' has no attribute '{name}'")
    return getattr(import_module(f"reaper.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
