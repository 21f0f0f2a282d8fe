"""The metrics of one-off sweeps, in a file for node_exporter's textfile collector."""

import os
import tempfile
from pathlib import Path

from prometheus_client import generate_latest
from prometheus_client.core import Metric
from prometheus_client.parser import text_string_to_metric_families

from reaper.config.settings import Config
from reaper.errors import ConfigError, ReaperError
from reaper.layouts.shards import Shard
from reaper.metrics.collector import LAST_SUCCESS, Metrics
from reaper.model.reports import Report
from reaper.util.files import read_text, replace_file


class Textfile:
    """Counters and the last success carry on from the file, so a failed sweep loses neither."""

    def __init__(self, path: str, config: Config, shard: Shard | None) -> None:
        """Raises ConfigError, so make it before anything is deleted."""
        self._path = Path(os.path.realpath(os.path.expanduser(path)))
        self._metrics = Metrics({"shard": str(shard)} if shard else None)
        self._metrics.watch([root.location for root in config.roots])
        try:
            self._metrics.resume(self._earlier())
            tempfile.TemporaryFile(dir=self._path.parent).close()
        except OSError as error:
            raise ConfigError(self._cannot_write(error)) from None

    def _earlier(self) -> list[Metric]:
        if not self._path.exists():
            return []
        try:
            if self._path.is_file():
                families = list(text_string_to_metric_families(text := read_text(self._path)))
                if not text or any(family.name == LAST_SUCCESS for family in families):
                    return families
        except (ValueError, LookupError):
            pass
        raise ConfigError(
            f"{self._path} exists and is no file of Reaper's metrics. "
            "Remove it, or give --metrics-file another path"
        )

    def write(self, report: Report) -> None:
        for root in report.roots:
            self._metrics.record(root)
        try:
            # Not write_to_textfile: under a service's umask the collector could not read that.
            replace_file(self._path, generate_latest(self._metrics.registry), mode=0o644)
        except OSError as error:
            raise ReaperError(self._cannot_write(error)) from None

    def _cannot_write(self, error: OSError) -> str:
        return (
            f"cannot write metrics to {self._path}: {error.strerror}. "
            "Give --metrics-file a path in a directory that you may write to"
        )
