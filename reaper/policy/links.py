"""Links in the root: each keeps the runs that it leads into, unless it lies in a run that goes."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace

from reaper.model.links import Link
from reaper.model.rules import Policy
from reaper.model.verdicts import Verdict
from reaper.policy.judge import is_due_soon
from reaper.util.paths import folders_above


def is_due(verdict: Verdict, policy: Policy, now: float, as_of: float | None) -> bool:
    """Whether the rules delete a run, be it now or after a warning."""
    warns = verdict.reason == "not_expired" and policy.warn_before is not None
    return verdict.deletes or (warns and is_due_soon(verdict.run, policy, now, as_of))


def unless_linked(
    linked: Sequence[tuple[Verdict, Sequence[Link]]], going: Container[str]
) -> list[Verdict]:
    """The verdicts on runs, given the links into each. Unless a link keeps them, the runs at the
    paths `going` go. A run that only their links lead into gets them as its `linkers`."""
    kept = keeping_links({verdict.run.path: links for verdict, links in linked}, going)
    verdicts = []
    for verdict, links in linked:
        if (path := verdict.run.path) in kept:
            run = replace(verdict.run, referenced_by=kept[path])
            verdicts.append(Verdict(run, verdict.state, "referenced", None, run.referenced_by))
        else:
            linkers = tuple(dict.fromkeys(_run_around(link, going) for link in links))
            verdicts.append(replace(verdict, run=replace(verdict.run, linkers=linkers)))
    return verdicts


def keeping_links(links: Mapping[str, Sequence[Link]], going: Container[str]) -> dict[str, str]:
    """For each of these runs that must stay, the name of a link that keeps it."""
    homes = {
        path: {_run_around(link, going): link.name for link in reversed(links[path])}
        for path in links
    }
    return {path: homes[path][linker] for path, linker in _kept(homes, going).items()}


def after_their_linkers(verdicts: Sequence[Verdict], going: Container[str]) -> list[Verdict]:
    """Once the limits have spoken: a run waits while a due run that links into it does.

    It is not `referenced`, which would void its warning: two runs could then take turns for ever.
    """
    kept = _kept({verdict.run.path: verdict.run.linkers for verdict in verdicts}, going)
    return [
        verdict.because(
            "deferred", f'it goes after "{kept[verdict.run.path]}", which links into it'
        )
        if verdict.run.path in kept
        else verdict
        for verdict in verdicts
    ]


def linkers_first(verdicts: Iterable[Verdict]) -> list[Verdict]:
    """Runs that link to each other come close together."""
    unseen = {verdict.run.path: verdict for verdict in verdicts}
    ordered = []
    for path in list(unseen):
        trail = [(first, iter(first.run.linkers))] if (first := unseen.pop(path, None)) else []
        while trail:
            if linker := next((unseen.pop(p) for p in trail[-1][1] if p in unseen), None):
                trail.append((linker, iter(linker.run.linkers)))
            else:
                ordered.append(trail.pop()[0])
    return ordered


def linked_from(verdict: Verdict, link: str | None) -> Verdict:
    """For a later look to act on."""
    return replace(verdict, run=replace(verdict.run, referenced_by=link))


def unsearched(verdict: Verdict, doubt: str) -> Verdict:
    return Verdict(replace(verdict.run, doubt=doubt), verdict.state, "unreadable", None, doubt)


def _run_around(link: Link, runs: Container[str]) -> str:
    """Empty if the link lies in none of these."""
    return next((f[:-1] for f in folders_above(link.place) if f and f[:-1] in runs), "")


def _kept(linkers: Mapping[str, Iterable[str]], going: Container[str]) -> dict[str, str]:
    """Each run that has a linker which stays, with that linker."""
    targets = defaultdict(list)
    for path in linkers:
        for linker in linkers[path]:
            targets[linker].append(path)
    staying = sorted(linker for linker in targets if linker not in going)
    kept: dict[str, str] = {}
    for linker in staying:  # which grows
        for path in targets.pop(linker, ()):
            if path not in kept:
                kept[path] = linker
                staying.append(path)
    return kept
