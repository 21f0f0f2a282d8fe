"""The limits that look at a whole root: budgets, and `max_per_sweep`.

A verdict that neither can change passes at once. The others wait, packed, for the end of the scan.
A run that waits for its warning counts as gone for the budget, and takes no room under the cap.
"""

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import replace

from reaper.model.rules import Policy
from reaper.model.runs import Run
from reaper.model.space import Disk, OutsideRuns, PathUsage
from reaper.model.totals import Examples, Volume
from reaper.model.verdicts import Verdict, oldest_first
from reaper.policy.budget import BudgetUsage
from reaper.policy.emergency import Emergency, not_needed, taken
from reaper.policy.judge import unless_paused
from reaper.policy.waiting import Waiting, Warnings
from reaper.util.pile import Pile
from reaper.util.units import plural


class Limits:
    def __init__(
        self,
        policy: Policy,
        now: float,
        as_of: float | None = None,
        disk: Disk | None = None,
        warnings: Warnings | None = None,
        emergency: Emergency | None = None,
    ) -> None:
        self._budgets = BudgetUsage(policy.budgets, disk, as_of or now, emergency)
        self._is_emergency = emergency is not None
        self._wait = Waiting(policy, warnings, now, as_of)
        self._cap = policy.max_per_sweep
        # Any number of sweeps may come before the time of a forecast.
        self._in_one_sweep = as_of is None
        self._waiting: Pile[Verdict] = Pile(oldest_first)
        self._queue = self._after_budgets()
        self._next: Verdict | None = None  # the first for which there was no room
        self._spent = Volume()
        self._too_large = Examples()

    def admit(self, verdicts: Iterable[Verdict], spared: Container[str]) -> list[Verdict]:
        """Those of `verdicts` that are final. A budget evicts none of the paths in `spared`."""
        final = []
        for verdict in map(unless_paused, verdicts):
            self._budgets.weigh(verdict)
            evictable = self._budgets.may_evict(verdict) and verdict.run.path not in spared
            is_open = evictable or (self._is_emergency and verdict.deletes)
            if not is_open:
                verdict = self._wait.apply(verdict, is_spared=verdict.run.path in spared)
            if is_open or (self._cap and verdict.deletes):
                self._waiting.add(verdict)
            else:
                final.append(self._final(verdict))
        return final

    def weigh_loose(self, by_owner: Mapping[str, PathUsage]) -> None:
        """Before `release`: the files that lie in no run."""
        for account in self._budgets.accounts:
            account.weigh_loose(by_owner)

    def release(self) -> Iterator[Verdict]:
        """Once the scan is done: the waiting verdicts, oldest first, until the cap is full."""
        while verdict := self._take():
            if verdict.deletes and self._exceeds(Volume.of([verdict.run])):
                verdict = self._defer(verdict)
            elif verdict.deletes and self._in_one_sweep:
                if self._exceeds(spent := self._spent + Volume.of([verdict.run])):
                    self._next = verdict
                    return
                self._spent = spent
            yield self._final(verdict)

    def refund(self, runs: Iterable[Run]) -> None:
        """These runs could not be deleted and have lost nothing, so others may have their room."""
        self._spent -= Volume.of(runs)

    def defer_rest(self) -> Iterator[Verdict]:
        while verdict := self._take():
            yield self._final(self._defer(verdict) if verdict.deletes else verdict)

    def problems(self) -> list[str]:
        """The limits that cannot be met, once every verdict is final."""
        found = []
        if self._too_large.count:
            count, example = plural(self._too_large.count, "run"), self._too_large.first[0]
            found.append(f'{count} can never fit max_per_sweep, such as "{example}". Raise it')
        return found + [text for account in self._budgets.accounts if (text := account.problem())]

    def notes(self, outside: OutsideRuns | None = None) -> list[str]:
        """Who else has too much, which by itself fails no sweep."""
        accounts = self._budgets.accounts
        blamed = [each.blame(outside) for each in accounts if outside and each.blames_outside()]
        return blamed + [note for account in accounts for note in account.notes()]

    def blames_outside(self) -> bool:
        """Whether `notes` has something to say of files that are in no run."""
        return any(account.blames_outside() for account in self._budgets.accounts)

    def _take(self) -> Verdict | None:
        verdict, self._next = self._next, None
        return verdict or next(self._queue, None)

    def _after_budgets(self) -> Iterator[Verdict]:
        for index, (verdict, why) in enumerate(self._budgets.choose(self._waiting)):
            if index in self._budgets.at_once:
                yield taken(verdict)
                continue
            if self._is_emergency or not verdict.deletes:
                verdict = verdict.because("over_budget") if why else verdict
                verdict = self._wait.apply(verdict, is_pressed=self._budgets.presses(verdict.run))
                verdict = not_needed(verdict) if self._is_emergency else verdict
            if why:
                verdict = replace(verdict, detail="; ".join(filter(None, (why, verdict.detail))))
            yield verdict

    def _exceeds(self, volume: Volume) -> bool:
        if (cap := self._cap) is None:
            return False
        pairs = (volume.runs, cap.runs), (volume.objects, cap.objects), (volume.bytes, cap.bytes)
        return any(most is not None and amount > most for amount, most in pairs)

    def _defer(self, verdict: Verdict) -> Verdict:
        if not self._exceeds(Volume.of([verdict.run])):
            return verdict.because("deferred")
        self._too_large.add(verdict.run.path)
        return verdict.because("deferred", "it alone exceeds max_per_sweep")

    def _final(self, verdict: Verdict) -> Verdict:
        if not verdict.deletes:
            self._budgets.note_staying(verdict)
        return verdict
