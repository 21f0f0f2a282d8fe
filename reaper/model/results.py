"""What became of one run, and the JSON that says so."""

from dataclasses import dataclass
from typing import Any

from reaper.model.reasons import Outcome
from reaper.model.verdicts import Verdict
from reaper.util.units import format_time


@dataclass(slots=True, unsafe_hash=True)
class RunResult:
    verdict: Verdict
    outcome: Outcome
    error: str | None = None
    untouched: bool = False  # it failed, but has lost nothing
    context_removed: str | None = None  # the context that went with it, as the last of its runs

    @property
    def path(self) -> str:
        return self.verdict.run.place.path

    @property
    def is_upcoming(self) -> bool:
        """Whether it stays for now, and goes once its owner has had time to answer."""
        waits = self.verdict.goes_at is not None or self.verdict.reason == "unwarned"
        return waits and self.outcome == "kept"

    @property
    def trouble(self) -> str | None:
        """What could not be read or deleted."""
        return self.error or (self.verdict.detail if self.verdict.reason == "unreadable" else None)

    def record(self, root: str) -> dict[str, Any]:
        record = run_record(root, self.verdict)
        record["outcome"], record["error"] = self.outcome, self.error
        if self.context_removed:
            record["context_removed"] = self.context_removed
        return record


def run_record(root: str, verdict: Verdict) -> dict[str, Any]:
    """A run as `--json` and the audit log give it."""
    run = verdict.run
    return {
        "root": root,
        "path": run.path,
        "kind": run.kind,
        "state": verdict.state,
        "reason": verdict.reason,
        "objects": run.objects if run.measured else None,
        "bytes": run.bytes if run.measured else None,
        "newest": format_time(run.newest) if run.newest else None,
        "owner": run.owner,
        "labels": run.labels,
        "rule": verdict.rule and verdict.rule.title,
        "detail": verdict.detail,
    }
