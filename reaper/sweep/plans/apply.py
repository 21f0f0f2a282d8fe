"""Turns a saved plan into a sweep that can delete only what the plan names."""

from typing import Any

from reaper.config.loading import FlagConfig
from reaper.config.settings import Config, Root
from reaper.deleter.recovery import UnfinishedDeletion
from reaper.errors import ConfigError
from reaper.layouts.shards import Shard
from reaper.layouts.template import Layout
from reaper.model.reports import Report
from reaper.model.verdicts import Verdict
from reaper.policy.planned import judge_planned, left_to_a_sweep, not_found, under_pressure
from reaper.sweep.plans.saved import PlannedRoot, SavedPlan
from reaper.sweep.scope import Scope
from reaper.util.paths import folders_above
from reaper.util.schema import validate


class PlanApplication:
    """Sweep `config` within `scope` to apply the plan.

    `given` supplies storage options, the audit log and `dry_run`. Raises ConfigError.
    """

    def __init__(
        self,
        saved: SavedPlan,
        given: Config | None = None,
        *,
        shard: Shard | None = None,
        dry_run: bool = False,
        audit_log: str | None = None,
    ) -> None:
        self._given = given
        self._parts = {root.location: _Part(root, shard) for root in saved.roots}
        settings: dict[str, Any] = {
            "roots": [_root_to_sweep(root, given) for root in saved.roots],
            "dry_run": dry_run or bool(given and given.dry_run),
            "audit_storage_options": given and given.audit_options,
        }
        configured = given.audit_log if given and "audit_log" in given.model_fields_set else None
        if log := audit_log or configured or saved.audit_log:
            settings["audit_log"] = log
        self.config = validate(type(given) if given else FlagConfig, settings)
        self.scope = Scope(filters=self._parts)

    def add_hints(self, report: Report) -> None:
        for root in report.roots:
            reasons = set(root.totals.reasons())
            lacks_options = self._parts[root.url].root.needs_config and not self._given
            hint = "the plan was made with storage options that it does not hold. Give --config"
            if lacks_options and not root.ok:
                root.problems.append(hint)
            elif lacks_options and reasons == {"gone"}:
                root.notes.append(f"If this is the wrong store: {hint}.")
            if self._given and self._given.dry_run:
                root.notes.append("The configuration says dry_run = true. Remove that to delete.")


def _root_to_sweep(saved: PlannedRoot, given: Config | None) -> Root:
    """The budget and the cap chose the plan's runs, and are not weighed again.

    The cap has not yet counted the runs that waited for a warning, so under `warn_before` it stays.
    """
    changes: dict[str, Any] = {"budget": None, "notify": (), "allow_empty": True}
    if saved.warn_before is None:
        changes["max_per_sweep"] = None
    if any(run.reason == "over_budget" for run in saved.runs):
        changes["rules"] = tuple(map(under_pressure, saved.rules))
    if given:
        own = next((root for root in given.roots if root.location == saved.location), None)
        if own is None:
            raise ConfigError(
                f"the plan's root {saved.location} is not in the configuration. "
                "Give the one that the plan was made with"
            )
        readable = [url for url in saved.references if "***" not in url or not own.references]
        waits = [root.warn_before for root in (saved, own) if root.warn_before is not None]
        changes |= {
            "url": own.url,
            "notify": own.notify,
            "warn_before": max(waits, default=None),
            "storage_options": own.storage_options,
            "reference_storage_options": own.reference_storage_options,
            "references": tuple(dict.fromkeys([*readable, *own.references])),
            "count_reads": saved.counts_reads or own.counts_reads,
        }
        if own.searches_links:
            trees = [*(saved.linked_from or ()), *(own.linked_from or ())]
            changes["linked_from"] = tuple(dict.fromkeys(trees)) or None
        if own.trash_for is not None:  # it may have been set since the plan was made
            changes |= {
                "trash_for": max(own.trash_for, saved.trash_for or 0),
                "purge_versions": False,
            }
    return saved.model_copy(update=changes)


class _Part:
    """The runs of one root that a plan names, and those among them that are this shard's."""

    def __init__(self, root: PlannedRoot, shard: Shard | None) -> None:
        self.root, self._layout = root, Layout(root.layout)
        self._named = {run.run_path: run for run in root.runs}
        self._own = {p for p in self._named if not shard or shard.owns(self._layout, p)}
        self._unseen = set(self._own)
        self._found_whole: set[str] = set()  # contexts that are one run

    def folders(self) -> tuple[str, ...]:
        """What must be listed to judge the runs: their contexts, or all that `keep_last` ranks."""
        layout = self._layout
        units = {path: layout.judged_with(path) for path in self._own}
        without_context = any(path == unit for path, unit in units.items())
        ranks_root = without_context or (units and not (layout.context_depth or layout.anywhere))
        if ranks_root and any(rule.keep_last for rule in self.root.rules):
            return ("",)
        folders: list[str] = []
        for folder in sorted({unit + "/" for unit in units.values()}):
            if not folders or not folder.startswith(folders[-1]):
                folders.append(folder)
        return tuple(folders)

    def deletions(
        self, unfinished: list[UnfinishedDeletion]
    ) -> tuple[list[UnfinishedDeletion], list[Verdict]]:
        """A notice is finished whole or not at all, by the shard that has its first run."""
        finishing, waiting = [], []
        for old in unfinished:
            found = {verdict.run.path: verdict for verdict in old.verdicts}
            if not all(p in self._named and self._named[p].has_newest_of(found[p]) for p in found):
                waiting += [left_to_a_sweep(found[path]) for path in found if path in self._unseen]
            elif next(iter(found)) in self._own:
                finishing.append(old)
            self._unseen -= found.keys()
        return finishing, waiting

    def verdicts(self, verdicts: list[Verdict], now: float) -> list[Verdict]:
        self._found_whole.update(v.run.place.folder for v in verdicts if v.run.place.lacks)
        own = [(v, self._named[v.run.path]) for v in verdicts if v.run.path in self._unseen]
        self._unseen.difference_update(verdict.run.path for verdict, _ in own)
        return [judge_planned(v, run.reason, run.describes(v), self.root, now) for v, run in own]

    def missing(self, *, listed_whole: bool) -> list[Verdict]:
        return [
            not_found(
                path,
                self._named[path].owner,
                listed_whole=listed_whole,
                is_part=not self._found_whole.isdisjoint(folders_above(path)),
            )
            for path in sorted(self._unseen)
        ]
