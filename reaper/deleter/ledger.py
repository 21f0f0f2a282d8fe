"""Keeps track of where each run of a wave stands."""

from collections.abc import Iterable

from reaper.model.reasons import Outcome
from reaper.model.results import RunResult
from reaper.model.verdicts import Verdict
from reaper.policy.reconfirm import stopped


class Ledger:
    def __init__(self, verdicts: Iterable[Verdict]) -> None:
        self.pending = {verdict.run.path: verdict for verdict in verdicts}  # no outcome yet
        self.begun: set[str] = set()  # the runs that may be neither whole nor gone
        self.results: list[RunResult] = []

    def begin(self) -> None:
        """From now on, each pending run may lose data."""
        self.begun |= self.pending.keys()

    def settle(self, path: str, outcome: Outcome, error: str | None = None) -> None:
        if outcome != "failed":
            self.begun.discard(path)
        self.results.append(RunResult(self.pending.pop(path), outcome, error))

    def keep(self, verdict: Verdict) -> None:
        """A run stays after all, for the reason that this newer verdict gives."""
        self.pending[verdict.run.path] = verdict
        self.settle(verdict.run.path, "kept")

    def fail_untouched(self, path: str, why: str) -> None:
        self.begun.discard(path)
        self.settle(path, "failed", f"{why}, so it is untouched")
        self.results[-1].untouched = True

    def fail_all(self, why: str) -> None:
        for path in list(self.pending):
            self.settle(path, "failed", why)

    def close(self) -> None:
        """Settle the runs that an interruption has left pending."""
        for path, verdict in list(self.pending.items()):
            if path in self.begun:
                self.settle(path, "failed", "the sweep stopped; a later one finishes")
            else:
                self.keep(stopped(verdict))
