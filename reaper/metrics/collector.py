"""Sweep reports as Prometheus metrics."""

import math
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import asdict

from prometheus_client import CollectorRegistry
from prometheus_client.core import Metric

from reaper.model.pressure import CAUSES, Pressure
from reaper.model.reports import RootReport
from reaper.model.totals import OwnerTotals, Volume
from reaper.util.text import printable

LAST_SUCCESS = "reaper_last_success_timestamp_seconds"
RUNS = "reaper_runs"
_COUNTERS = {
    "reaper_sweeps_total": "Sweeps that have ended.",
    "reaper_errors_total": "Problems, and runs that could not be read or deleted.",
    "reaper_deleted_runs_total": "Runs deleted.",
    "reaper_trashed_runs_total": "Runs moved to the trash.",
    "reaper_freed_bytes_total": "Bytes in the runs deleted.",
    "reaper_freed_objects_total": "Objects in the runs deleted.",
}
_GAUGES = {
    LAST_SUCCESS: "When a sweep last ran to its end without an error; 0 if none has.",
    "reaper_sweep_duration_seconds": "How long the last sweep took.",
    "reaper_sweep_errors": "The errors of the last sweep.",
    "reaper_sweep_stopped": "1 if the last sweep was stopped before it was done.",
    "reaper_paused": "1 if the last sweep found .reaper-pause.",
    "reaper_dry_run": "1 if the last sweep was a dry run.",
    "reaper_trash_runs": "The runs in the trash after the last sweep, under trash_for.",
    "reaper_trash_bytes": "The bytes in those runs.",
    "reaper_budget_used": "What counts towards a budget of the whole root after the last sweep.",
    "reaper_budget_excess": "How much of that is above the budget's high.",
    "reaper_budget_coming_back": "How much of it has a date on which it is freed, by cause.",
    "reaper_budget_next_timestamp_seconds": "When the first of that is; +Inf if there is none.",
    "reaper_budget_met_timestamp_seconds": "When the excess is gone; 0 if it is, +Inf if no date.",
    RUNS: "The runs of the last sweep, by outcome and reason.",
    "reaper_owner_runs": "The runs that the last sweep left in place, by owner.",
    "reaper_owner_bytes": "The bytes in those runs.",
    "reaper_owner_objects": "The objects in those runs.",
}
LASTING = (LAST_SUCCESS, *_COUNTERS)  # what a sweep builds on, instead of replacing it

Sample = tuple[str, dict[str, str], float]  # a name, labels beyond the root's, and a value


class Metrics:
    """One thread writes and any reads: a scrape sees all of a sweep's figures or none."""

    def __init__(self, labels: Mapping[str, str] | None = None) -> None:
        """`labels` go on every sample."""
        self._labels = dict(labels or {})
        self._roots: dict[str, list[Sample]] = {}
        self.registry = CollectorRegistry()
        self.registry.register(self)

    def watch(self, roots: Collection[str]) -> None:
        """Report these roots and no others. New ones start at zero, so that alerts see them."""
        zeros: list[Sample] = [(name, {}, 0) for name in LASTING]
        self._roots = {root: self._roots.get(root, zeros) for root in map(printable, roots)}

    def resume(self, families: Iterable[Metric]) -> None:
        """Go on from what an earlier process wrote."""
        earlier = {
            (sample.labels.get("root"), sample.name): sample.value
            for family in families
            for sample in family.samples
        }
        self._roots = {
            root: [(name, {}, earlier.get((root, name), 0)) for name in LASTING]
            for root in self._roots
        }

    def record(self, report: RootReport) -> None:
        """A sweep that was stopped is no success, even without an error."""
        if (root := printable(report.url)) not in self._roots:
            return
        before = {name: value for name, _, value in self._roots[root]}
        deleted, errors, stopped = report.totals.size("deleted"), report.errors, report.stopped
        added = {
            "reaper_sweeps_total": 1,
            "reaper_errors_total": errors,
            "reaper_deleted_runs_total": deleted.runs,
            "reaper_trashed_runs_total": report.totals.size("trashed").runs,
            "reaper_freed_bytes_total": deleted.bytes,
            "reaper_freed_objects_total": deleted.objects,
        }
        values = {name: before[name] + amount for name, amount in added.items()} | {
            LAST_SUCCESS: before[LAST_SUCCESS] if errors or stopped else time.time(),
            "reaper_sweep_duration_seconds": report.seconds,
            "reaper_sweep_errors": errors,
            "reaper_sweep_stopped": stopped,
            "reaper_paused": report.paused,
            "reaper_dry_run": report.dry_run,
        }
        trash = report.trash or Volume()
        values |= {"reaper_trash_runs": trash.runs, "reaper_trash_bytes": trash.bytes}
        runs = {key: volume.runs for key, volume in report.totals.sizes.items()}
        samples: list[Sample] = [(name, {}, value) for name, value in values.items()]
        samples += [(RUNS, {"outcome": o, "reason": r}, count) for (o, r), count in runs.items()]
        samples += _by_owner(report.totals.owners) if report.totals.owners else ()
        for pressure in {one.budget.title: one for one in report.pressure}.values():
            samples += _of_budget(pressure)
        self._roots = self._roots | {root: samples}

    def collect(self) -> Iterator[Metric]:
        families = {
            name: Metric(name.removesuffix("_total"), meaning, kind)
            for kind, meanings in (("counter", _COUNTERS), ("gauge", _GAUGES))
            for name, meaning in meanings.items()
        }
        for root, samples in self._roots.items():
            for name, labels, value in samples:
                families[name].add_sample(name, {"root": root} | self._labels | labels, value)
        return iter(families.values())


def _of_budget(pressure: Pressure) -> Iterator[Sample]:
    labels, reliefs = {"budget": pressure.budget.title, "unit": pressure.unit}, pressure.reliefs()
    yield "reaper_budget_used", labels, pressure.used
    yield "reaper_budget_excess", labels, pressure.excess
    for cause in CAUSES:
        weight = sum(day.weight for day in reliefs if day.cause == cause)
        yield "reaper_budget_coming_back", labels | {"cause": cause}, weight
    yield "reaper_budget_next_timestamp_seconds", labels, reliefs[0].time if reliefs else math.inf
    met_at = (pressure.met_at() or math.inf) if pressure.excess else 0
    yield "reaper_budget_met_timestamp_seconds", labels, met_at


def _by_owner(owners: OwnerTotals) -> Iterator[Sample]:
    largest, rest = owners.largest()
    named = {_label(owner): used for owner, used in largest.items()} | {"(others)": rest}
    for owner, used in named.items():
        for unit, amount in asdict(used).items():
            yield f"reaper_owner_{unit}", {"owner": owner}, amount


def _label(owner: str) -> str:
    """No two owners get the same, and none gets one that starts with a bracket."""
    escaped = printable(owner.replace("\\", "\\\\"))
    return "\\" + escaped if owner.startswith("(") else escaped or "(none)"
