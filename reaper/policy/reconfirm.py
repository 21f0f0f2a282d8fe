"""The verdicts that come after the scan: just before a deletion, or on one that was cut off."""

from reaper.model.reasons import Reason
from reaper.model.rules import Policy
from reaper.model.runs import Run, State
from reaper.model.verdicts import Verdict
from reaper.policy.judge import protection, unless_paused


def reconfirm(verdict: Verdict, run: Run, policy: Policy, now: float) -> Verdict:
    """`verdict` if it still stands now that `run` has been listed again; or why the run stays."""
    state = run.state(now)

    def kept(reason: Reason, detail: str | None = None) -> Verdict:
        return Verdict(run, state, reason, verdict.rule, detail)

    if found := protection(run, policy, now):
        return kept(*found)
    if not run.is_unchanged_from(verdict.run) or state != verdict.state:
        detail = "it changed after the scan" if run.newest else "something else removed it"
        return kept("changed", detail)
    if now - run.newest < _age_needed(verdict):
        # Only the notice shows the clock of a network filesystem, which may be behind.
        return kept("not_expired", "by the store's clock")
    if _still_waits(verdict, now):
        return kept("warned", "by the store's clock")
    return kept("paused") if run.paused else verdict


def reconfirm_hidden(
    verdict: Verdict, run: Run, is_as_listed: bool, policy: Policy, now: float
) -> Verdict:
    """The same for a run that has been renamed since, which by itself makes it look young."""
    if (found := protection(run, policy, now)) and found[0] != "too_young":
        return verdict.because(*found)
    if not is_as_listed or run.manifest != verdict.run.manifest:
        return verdict.because("changed", "it changed after the scan")
    return verdict.because("paused") if run.paused else verdict


def _still_waits(verdict: Verdict, now: float) -> bool:
    return verdict.goes_at is not None and now < verdict.goes_at


def _age_needed(verdict: Verdict) -> float:
    if not (rule := verdict.rule):
        return 0
    return (rule.evict_after if verdict.reason == "over_budget" else rule.lifetime) or 0


def stopped(verdict: Verdict) -> Verdict:
    """On a run that the sweep did not get to."""
    return verdict.because("stopped") if verdict.deletes else verdict


def unfinished(run: Run, state: State) -> Verdict:
    """On what is left of a run whose deletion was cut off. No protection makes it whole again."""
    return unless_paused(Verdict(run, state, "unfinished"))


def still_unfinished(verdict: Verdict, run: Run) -> Verdict:
    """Just before it is finished, only a pause stops that."""
    return verdict.because("paused") if run.paused else verdict


def stranded(run: Run, why: str) -> Verdict:
    """On the remains of a deletion that this sweep has no authority to finish."""
    return Verdict(run, "unknown", "unreadable", detail=why)


def taken_over(verdict: Verdict) -> Verdict:
    return verdict.because("changed", "another sweep is deleting it")


def never_begun(verdict: Verdict) -> Verdict:
    return verdict.because("changed", "its deletion never began")
