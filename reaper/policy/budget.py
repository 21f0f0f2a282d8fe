"""Budgets: they delete more than the rules ask for, while a root or an owner has too much."""

import difflib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from reaper.model.budgets import Amount, Budget
from reaper.model.globs import nearly_fits
from reaper.model.runs import Run
from reaper.model.space import Disk, OutsideRuns, PathUsage
from reaper.model.totals import Volume
from reaper.model.verdicts import Verdict
from reaper.policy.emergency import Emergency
from reaper.util.units import plural

MOST_NAMED = 5  # parts in one message
MOST_HOLDERS = 10  # that are named for staying over one budget
WORTH_NAMING = 0.1  # of the whole


class Account:
    """What each holder will have under one budget after the sweep."""

    def __init__(self, budget: Budget, disk: Disk | None) -> None:
        self.budget, self._disk = budget, disk
        # The filesystem's own figure, from which each run that the scan finds is taken away.
        self._outside = budget.used_and_size(disk)[0] if budget.is_of_filesystem else 0
        self._used = Counter({} if budget.per else {"": self._outside})
        # By holder, owner and reason. With `per`, the holder says enough, and the owner is "".
        self._kept: Counter[tuple[str, str, str]] = Counter()
        self._deferred: Counter[str] = Counter()  # it makes no other run go, but is still there
        self._allowance = lru_cache(maxsize=4096)(budget.allowance)
        self._uncharged = Volume()
        self._was_over = False

    def weigh(self, verdict: Verdict) -> None:
        if not (charges := self.budget.charges(verdict.run)):
            self._uncharged.add(verdict.run)
        for holder, weight in charges.items():
            counted = weight * self.budget.is_of_filesystem
            self._outside -= counted
            self._used[holder] += weight * (not verdict.deletes) - counted

    def weigh_loose(self, by_owner: Mapping[str, PathUsage]) -> None:
        for owner, files in by_owner.items() if self.budget.per == "owner" else ():
            self._used[owner] += self.budget.weight(files)
            self._kept[owner, "", "in no run"] += self.budget.weight(files)

    def charges(self, run: Run) -> bool:
        return any(self.budget.charges(run).values())

    def relieve(self, run: Run) -> None:
        self._used.subtract(self.budget.charges(run))

    def targets(self) -> dict[str, float]:
        """The holders who are above `high`, each with its `low`."""
        allowances = ((holder, self._allowance(holder)) for holder in self._used)
        found = {who: it.low.value for who, it in allowances if self.level(who) > it.high.value}
        self._was_over = bool(found)
        return found

    def level(self, holder: str) -> float:
        return self._amount(self._used[holder]).value

    def presses(self, run: Run) -> bool:
        holder = self.budget.holder(run)
        return holder is not None and self.level(holder) > self._allowance(holder).low.value

    def why(self, run: Run) -> str:
        holder = self.budget.holder(run) or ""
        return f"{self._name(holder)} is over the budget of {self._allowance(holder).high}"

    def note_staying(self, verdict: Verdict) -> None:
        if verdict.reason in ("warned", "unwarned"):
            return
        whose = "" if self.budget.per else verdict.run.owner or "no known owner"
        for holder, weight in self.budget.charges(verdict.run).items():
            self._kept[holder, whose, verdict.reason] += weight
            self._deferred[holder] += weight * (verdict.reason == "deferred")

    def flaw(self) -> str | None:
        """Why the budget cannot work here, whatever the runs."""
        budget = self.budget
        if budget.in_percent and budget.in_inodes and not budget.used_and_size(self._disk)[1]:
            return (
                f"the budget of {budget.title} does nothing, since this filesystem has no fixed "
                'number of inodes. Give a number, such as "5000000 inodes"'
            )
        return None

    def problem(self) -> str | None:
        """Who takes the space and why it is kept, if the whole root stays above its budget."""
        budget = self.budget
        if budget.per or not self._is_unmet(""):
            return self.flaw()
        parts = self._kept_parts("")
        if self._outside > 0:
            parts.append(f"{self._amount(self._outside)} outside any run of this root")
        return (
            f"{self._staying('')} stays in use, above the budget of {budget.high}. "
            f"Held: {'; '.join(parts)}. `reaper du` lists the runs"
        )

    def blames_outside(self) -> bool:
        """Whether the filesystem is too full, and files in no run have a real part in that."""
        used = self.budget.used_and_size(self._disk)[0]
        return self._was_over and self._outside > max(0, used * WORTH_NAMING)

    def blame(self, outside: OutsideRuns) -> str:
        size = "inodes" if self.budget.in_inodes else "weight"
        parts = [
            f"{self._amount(getattr(each, size))} in {each.path} ({each.owner or 'unreadable'})"
            for each in outside.largest(size)
        ]
        elsewhere = self.budget.used_and_size(outside.elsewhere)[0]
        if elsewhere > self._outside * WORTH_NAMING:  # less may be only the directories' blocks
            parts.append(f"{self._amount(elsewhere)} outside this root")
        share = str(self._amount(self._outside)).replace("% inodes", "% of the inodes")
        return f"Files outside any run take {share} of the filesystem: {'; '.join(parts)}."

    def notes(self) -> Iterator[str]:
        """What is amiss for single holders, which fails nobody else's sweep."""
        if not (per := self.budget.per):
            return
        over = sorted(filter(self._is_unmet, self._used), key=lambda h: (-self._staying(h)[0], h))
        for holder in over[:MOST_HOLDERS]:
            yield (
                f"{self._name(holder)} keeps {self._staying(holder)}, above the budget of "
                f"{self._allowance(holder).high}: {'; '.join(self._kept_parts(holder))}."
            )
        if more := len(over[MOST_HOLDERS:]):
            yield f"And {more:,} more are over their budgets. `reaper du --by {per}` lists all."
        if self._uncharged.runs:
            lack = "known owner" if per == "owner" else f'label "{per.removeprefix("label:")}"'
            yield (
                f"The budget of {self.budget.title} leaves out runs with no {lack} "
                f"({self._uncharged})."
            )
        for name in self.budget.exceptions:
            if not any(nearly_fits(holder, (name,)) for holder in self._used):
                for close in difflib.get_close_matches(name, self._used, n=1, cutoff=0.8):
                    yield f'"{name}" in the budget\'s except has no run. Did you mean "{close}"?'

    def _staying(self, holder: str) -> Amount:
        return self._amount(self._used[holder] + self._deferred[holder])

    def _is_unmet(self, holder: str) -> bool:
        return self._staying(holder).value > self._allowance(holder).high.value

    def _kept_parts(self, holder: str) -> list[str]:
        own = ((key[1:], size) for key, size in self._kept.items() if key[0] == holder)
        kept = sorted(own, key=lambda item: (-item[1], item[0]))
        parts = [
            f"{self._amount(size)}{whose and ' of ' + whose} ({reason})"
            for (whose, reason), size in kept[:MOST_NAMED]
        ]
        if rest := [size for _, size in kept[MOST_NAMED:]]:
            parts.append(f"{self._amount(sum(rest))} in {plural(len(rest), 'smaller holding')}")
        return parts

    def _name(self, holder: str) -> str:
        if not (per := self.budget.per):
            return "the root"
        return holder if per == "owner" else f"{per.removeprefix('label:')}={holder}"

    def _amount(self, weight: int) -> Amount:
        return self.budget.amount(weight, self._disk)


class BudgetUsage:
    """Weighs the verdicts as they come, and then chooses the runs that the budgets take."""

    def __init__(
        self, budgets: Sequence[Budget], disk: Disk | None, now: float, emergency: Emergency | None
    ) -> None:
        self.accounts = [Account(budget, disk) for budget in sorted(budgets, key=_narrowest_first)]
        self._now, self._emergency = now, emergency
        self.at_once: set[int] = set()  # the indexes of those that an emergency takes in `choose`

    def weigh(self, verdict: Verdict) -> None:
        """Count a run that the scan has found."""
        for account in self.accounts:
            account.weigh(verdict)
        if self._emergency:
            self._emergency.weigh(verdict.run)

    def may_evict(self, verdict: Verdict) -> bool:
        run = verdict.run
        may_go = verdict.is_evictable(self._now) and run.measured and not run.paused
        return may_go and any(account.charges(run) for account in self.accounts)

    def presses(self, run: Run) -> bool:
        """Whether a budget that charges the run is above its `low`."""
        return any(account.presses(run) for account in self.accounts)

    def choose(self, waiting: Sequence[Verdict]) -> Iterator[tuple[Verdict, str | None]]:
        """Once all is weighed: each of `waiting`, and why a budget takes it, if one does.

        They come oldest first, and each either goes already or passed `may_evict`. The budgets
        take turns, and each counts as gone what those before it took.
        """
        takers: list[Account | None] = [None] * len(waiting)
        for account in self.accounts:
            targets = account.targets()
            if self._emergency and not account.budget.per:
                continue
            for index, verdict in enumerate(waiting if targets else ()):
                run, holder = verdict.run, account.budget.holder(verdict.run) or ""
                is_free = not (verdict.deletes or takers[index])
                if is_free and holder in targets and account.charges(run):
                    takers[index] = account
                    for each in self.accounts:
                        each.relieve(run)
                    if account.level(holder) <= targets[holder]:
                        del targets[holder]
                if not targets:
                    break
        if self._emergency:
            go_anyway = [bool(v.deletes or one) for v, one in zip(waiting, takers, strict=True)]
            self.at_once = self._emergency.choose(waiting, go_anyway)
            for index, verdict in enumerate(waiting):
                for each in self.accounts if index in self.at_once and not go_anyway[index] else ():
                    each.relieve(verdict.run)
        for verdict, taker in zip(waiting, takers, strict=True):
            yield verdict, taker.why(verdict.run) if taker else None

    def note_staying(self, verdict: Verdict) -> None:
        """Note the final verdict on a run that stays."""
        for account in self.accounts:
            account.note_staying(verdict)


def _narrowest_first(budget: Budget) -> tuple[object, ...]:
    """Whoever is over their own budget pays before anyone else. The written order has no say."""
    return not budget.per, budget.per != "owner", budget.per, budget.high.unit, budget.high.value
