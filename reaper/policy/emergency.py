"""`sweep --emergency`: what goes at once, to bring a root down to its budget's `low`."""

from collections.abc import Iterable, Sequence

from reaper.model.budgets import Budget
from reaper.model.pressure import Pressure
from reaper.model.runs import Run
from reaper.model.space import Disk
from reaper.model.verdicts import Verdict


class Emergency:
    """Unlike an ordinary sweep, it counts the trash and the runs that wait as still there."""

    def __init__(self, budgets: Iterable[Budget], disk: Disk | None, trash: Sequence[Run]) -> None:
        """`disk` is the filesystem without the runs in the `trash`."""
        self._levels = [Pressure(budget, disk=disk) for budget in budgets if not budget.per]
        self._trash = trash
        self.may_empty: Sequence[Run] = ()  # of the trash, oldest first. Set it before `choose`
        self.emptied = 0  # how many of those go
        self.is_needed = False

    def weigh(self, run: Run) -> None:
        """Count a run that the scan has found."""
        for level in self._levels:
            level.used += level.budget.weight(run)

    def choose(self, waiting: Sequence[Verdict], go_anyway: Sequence[bool]) -> set[int]:
        """The indexes of those to take: first those that go anyway, each lot oldest first."""
        to_free: list[tuple[Budget, int]] = []
        for level in self._levels:
            budget = level.budget
            in_trash = sum(map(budget.weight, self._trash))
            if budget.is_of_filesystem:
                level.used, in_trash = budget.used_and_size(level.disk)[0] + in_trash, 0
            if level.excess and (level.high or not budget.in_percent):
                to_free.append((budget, level.used + in_trash - level.low))
        self.is_needed = bool(to_free)

        def free(run: Run) -> None:
            left = ((budget, lacking - budget.weight(run)) for budget, lacking in to_free)
            to_free[:] = [(budget, lacking) for budget, lacking in left if lacking > 0]

        while to_free and self.emptied < len(self.may_empty):
            free(self.may_empty[self.emptied])
            self.emptied += 1
        taken = set()
        for is_first_lot in True, False:
            for index, verdict in enumerate(waiting if to_free else ()):
                helps = any(budget.weight(verdict.run) for budget, _ in to_free)
                if helps and go_anyway[index] == is_first_lot:
                    free(verdict.run)
                    taken.add(index)
        return taken


def taken(verdict: Verdict) -> Verdict:
    return verdict.because(verdict.reason if verdict.deletes else "over_budget", "in an emergency")


def not_needed(verdict: Verdict) -> Verdict:
    """It would lose its time in the trash."""
    why = "an emergency sweep takes no more than it needs"
    return verdict.because("deferred", why) if verdict.deletes else verdict
