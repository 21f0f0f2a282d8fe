"""`keep_last`: the verdicts on runs that are compared with the others of their context."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from reaper.model.rules import Policy
from reaper.model.runs import Run
from reaper.model.verdicts import Verdict
from reaper.policy.judge import is_due_soon, judge


@dataclass(frozen=True)
class Ranking:
    verdicts: list[Verdict]
    latest: set[str]  # the paths that `keep_last` spares, from a budget too
    # Unmeasured runs that must be listed whole before the verdicts stand.
    unsure: list[Run]


def rank(runs: Iterable[Run], policy: Policy, now: float, as_of: float | None = None) -> Ranking:
    """`runs` hold all of each of their contexts."""
    verdicts = [judge(run, policy, now, as_of) for run in runs]
    latest: set[str] = set()
    unsure: list[Run] = []
    warns = policy.warn_before is not None
    for count, group in _groups(verdicts):
        # An unmeasured run may yet turn out protected, and a protected run takes no place.
        measured = [verdict for verdict in group if verdict.run.measured]
        # One that may only look new is spared, but pushes no other out.
        last = measured[:count] + [v for v in measured if not _may_look_new(v.run)][:count]
        latest.update(verdict.run.path for verdict in last)
        if any(v.deletes or (warns and is_due_soon(v.run, policy, now, as_of)) for v in last):
            # Unless a manifest gives its time, the rest of a run's listing may raise its rank.
            near = (v.run for n, v in enumerate(group) if n < count or not v.run.stated_time)
            unsure += [run for run in near if not run.measured]
    if latest:
        verdicts = [
            v.because("keep_last") if v.deletes and v.run.path in latest else v for v in verdicts
        ]
    unsure += [v.run for v in verdicts if not v.run.measured and v.deletes and v.run not in unsure]
    return Ranking(verdicts, latest, unsure)


def may_be_outranked(verdict: Verdict, ranking: Ranking) -> bool:
    """Whether runs that are yet to be listed could change the verdict on one without a context."""
    is_ranked = verdict.rule is not None and verdict.rule.keep_last is not None
    return is_ranked and (verdict.run.path in ranking.latest or not verdict.run.measured)


def _groups(verdicts: Iterable[Verdict]) -> Iterator[tuple[int, list[Verdict]]]:
    """How many each `keep_last` rule keeps, and its runs in each context, newest first."""
    groups: dict[tuple[int, int, str], list[Verdict]] = defaultdict(list)
    for verdict in verdicts:
        # An empty run is not what anyone means to keep.
        if (rule := verdict.rule) and rule.keep_last and verdict.run.data_objects != 0:
            groups[rule.keep_last, id(rule), verdict.run.place.group].append(verdict)
    return ((key[0], sorted(group, key=_produced, reverse=True)) for key, group in groups.items())


def _produced(verdict: Verdict) -> tuple[float, float, str]:
    """Reading, touching or restoring an old run must not push the latest one out."""
    return verdict.run.produced, verdict.run.data_mtime or 0, verdict.run.path


def _may_look_new(run: Run) -> bool:
    return run.is_restored_copy and not run.stated_time
