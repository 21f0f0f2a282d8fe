"""The kind `idle`: the largest directory that no kind claims and nobody has used for long enough.

It is found on the walk's way back up. Only files show use here. A directory's own time makes a
run young, but does not take it apart: `touch RUN` and a restore must keep all that is in it.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from reaper.config.settings import Root
from reaper.kinds.catalog import IDLE
from reaper.kinds.software import is_software
from reaper.kinds.wholes import WORKTREES, wholes_in
from reaper.layouts.template import Layout
from reaper.layouts.walk import Step
from reaper.model.names import MANIFEST
from reaper.model.people import People
from reaper.model.rules import Rule
from reaper.model.runs import Place, Run
from reaper.policy.judge import judge, protection
from reaper.scanner.selection import Visit
from reaper.scanner.tally import ByUid, Tally, add_by_uid, is_incidental_name
from reaper.util.paths import folders_above, parent_of
from reaper.util.users import name_of_uid


@dataclass(slots=True)
class Candidate:
    """A directory that is a run, unless one above it is or keeps it."""

    folder: str
    tally: Tally
    rule: Rule
    unused_since: float  # what made it a candidate
    due: float  # when its rule lets it go
    is_for_budget: bool  # it is too young for anything but a budget
    unclaimed: ByUid
    above: Mapping[str, Tally] | None = None  # given when it leaves its batch


@dataclass(slots=True)
class Area:
    """A directory, with all that is below it."""

    total: Tally | None = None  # None if no directory that holds it can be a run
    written: float = 0
    read: float = 0  # with the writes that merely using something brings about
    unclaimed: ByUid = ()  # what is in `total` and in no run whose kind is named
    has_files: bool = False  # whether any of that is data
    runs: list[Run] = field(default_factory=list)  # that kinds claim
    idle: list[Candidate] = field(default_factory=list)
    idle_wholes: list[Candidate] = field(default_factory=list)  # those too that lie in `idle`


class Idle:
    """As of one scan."""

    def __init__(self, root: Root, layout: Layout, now: float, as_of: float | None) -> None:
        self._root, self._layout, self._now, self._then = root, layout, now, as_of or now
        self._cutoffs = {id(rule): self._cutoffs_of(rule) for rule in root.rules}
        times = [time for both in self._cutoffs.values() for time in both if time is not None]
        self.recent = max(times, default=0.0)  # use since then is recent under every rule
        self._long_ago = min(times, default=0.0)
        self._busy: set[str] = set()  # folders that are known to be no runs
        self._goes_by_names = any(r.match.context_id or r.match.compute_id for r in root.rules)
        self._rules: dict[tuple[object, ...], Rule | None] = {}  # by uid and the layout's fields

    def place(self, folder: str) -> Place:
        place = self._layout.place(folder.split("/")[:-1])
        assert place
        place.kind = IDLE
        return place

    def _rule_for(self, folder: str, uid: int | None) -> Rule | None:
        """Unless a rule goes by a run's name, all of a user's directories have the same one."""
        key = (uid, *folder.split("/", self._layout.depth - 1)[:-1])
        if self._goes_by_names or key not in self._rules:
            owner, source = None if uid is None else name_of_uid(uid), self._root.owner_from
            sketch = Run(self.place(folder), 0, directory_owner=owner, owner_from=source)
            self._rules[key] = self._root.rule_for(sketch, "unknown")
        return self._rules[key]

    def _cutoffs_of(self, rule: Rule) -> tuple[float | None, float | None]:
        """Since when a directory must be unused to be a run: for the rule, and for a budget."""
        age = None if rule.lifetime is None else rule.lifetime - (self._root.warn_before or 0)
        evict_after = rule.evict_after if self._root.budgets else None
        return (
            None if age is None else self._then - max(age, 0),
            None if evict_after is None else self._then - evict_after,
        )

    def area(
        self, visit: Visit, runs: Mapping[str, Run], later: Mapping[str, Area], places: set[str]
    ) -> Area:
        """`runs` and the areas that were listed `later` are by folder. `places` are people's own
        directories, which are never removed."""
        folder, step, tally, _ = visit
        if step is None:
            return later.get(folder) or Area()
        area = Area(tally.copy(), tally.newest_file, tally.newest_read, tally.by_uid)
        area.has_files = tally.data_objects > 0
        is_claimed = (run := runs.get(folder)) and run.kind in self._root.kinds
        if run:
            area.runs = [run]
            if is_claimed:
                area.has_files, area.unclaimed = False, ()
        elif step not in (Step.RUN, Step.ENTER, Step.WHOLE) or _has_manifest(tally):
            area.total = None  # such as the trash, or a run that nobody has judged
        if WORKTREES in tally.signs and folder.endswith("/.git/"):
            area.total = None  # other directories have their history here
        if step is Step.MISFIT:
            return Area()
        if tally.doubt or tally.partial or tally.trash or step is Step.TOO_DEEP:
            area.total, area.read = None, math.inf
        for inner in visit.inside:
            _add(area, self.area(inner, runs, later, places), inner.folder[len(folder) :])
        if step is Step.WHOLE and visit.inside:  # its tally has counted those runs already
            area.total = None
        if folder in places:
            area.total = None
        elif step in (Step.ENTER, Step.WHOLE) or (run and not is_claimed):
            self._settle(area, visit)
        if max(area.written, area.read) > self.recent:
            area.total = None
        return area

    def _settle(self, area: Area, visit: Visit) -> None:
        """Make the directory a candidate, or decide which of those in it remain."""
        used, folder = max(area.written, area.read), visit.folder
        if not area.idle and (area.total is None or used > self.recent):
            return
        rule = self._rule_for(folder, visit.tally.uid)
        if rule and (candidate := self._candidate(area, folder, rule, used)):
            area.idle = [candidate]
            area.idle_wholes = [candidate] if wholes_in(visit.tally.signs) else area.idle_wholes
            return
        if rule and (area.has_files or rule.keep):
            area.total = None  # what stays by its own rule does not go with a directory above
        if folder.split("/")[-2].startswith(".") or is_software(visit.tally.signs):
            area.idle = list(area.idle_wholes)
        else:
            area.idle = list(_unless_only_read(area))
        if rule:
            area.idle = [c for c in area.idle if not self._shields(rule, c)]
            area.idle_wholes = [c for c in area.idle_wholes if not self._shields(rule, c)]

    def _shields(self, rule: Rule, inner: Candidate) -> bool:
        """Whether a directory's rule keeps a part of it from a later rule, which is harsher."""
        rules = self._root.rules
        if rule.keep or rule is inner.rule or rules.index(inner.rule) < rules.index(rule):
            return rule.keep
        cutoff = self._cutoffs[id(rule)][inner.is_for_budget]
        used = max(inner.tally.newest_file, inner.tally.newest_read)
        return bool(rule.keep_last) or cutoff is None or used > cutoff

    def _candidate(self, area: Area, folder: str, rule: Rule, used: float) -> Candidate | None:
        if not (area.total and area.has_files):
            return None
        for_rule, for_budget = (self._long_ago, None) if rule.keep else self._cutoffs[id(rule)]
        is_for_budget = for_rule is None or used > for_rule
        if (cutoff := for_budget if is_for_budget else for_rule) is None or used > cutoff:
            return None
        if is_for_budget or rule.lifetime is None:  # it may stay, and must not hide what goes
            due, alike = math.inf, (c.is_for_budget == is_for_budget for c in area.idle)
            fits = not area.runs and all(alike) and all(c.rule is rule for c in area.idle)
        else:
            due = max(self._then, max(used, area.total.newest) + rule.lifetime)
            fits = all(
                c.rule is rule or (c.due <= due and not c.rule.keep_last) for c in area.idle
            ) and all(self._goes_by(run, due) for run in area.runs)
        found = Candidate(folder, area.total, rule, cutoff, due, is_for_budget, area.unclaimed)
        return found if fits else None

    def _goes_by(self, run: Run, time: float) -> bool:
        if run.kind not in self._root.kinds:  # it is a directory like any other, unless protected
            has_results = run.holds_results and run.state(self._now) != "failed"
            return not (has_results or protection(run, self._root, self._now, time))
        verdict = judge(run, self._root, self._now, time)
        return verdict.deletes and not (run.paused or (verdict.rule and verdict.rule.keep_last))

    def free_runs(self, folder: str, area: Area) -> list[Run]:
        """Take from an area that is only a part the runs for which nothing above it matters."""
        parent = parent_of(folder)
        if area.total is None:
            self._busy.update(folders_above(parent))
        if parent not in self._busy:
            return []
        free, inner = sort_runs(area.runs, area.idle)
        area.runs = [run for runs in inner.values() for run in runs]
        return free


def _add(area: Area, inner: Area, name: str) -> None:
    if area.total and inner.total:
        area.total.absorb(inner.total)
        area.unclaimed = add_by_uid(area.unclaimed, inner.unclaimed)
    else:
        area.total = None
    is_cache = is_incidental_name(name[:-1])
    area.written = max(area.written, 0 if is_cache else inner.written)
    area.read = max(area.read, inner.read, inner.written if is_cache else 0)
    area.has_files |= inner.has_files
    area.runs += inner.runs
    area.idle += inner.idle
    area.idle_wholes += inner.idle_wholes


def _unless_only_read(area: Area) -> Iterator[Candidate]:
    """A directory that is young only because old files in it are read is in use as one thing."""
    parts = {c.folder for c in area.idle if area.written <= c.unused_since < area.read}
    yield from (c for c in area.idle if c.folder not in parts)
    for whole in area.idle_wholes if parts else ():
        if not parts.isdisjoint(folders_above(whole.folder)):
            yield whole


def _has_manifest(tally: Tally) -> bool:
    return any(entry.key.endswith("/" + MANIFEST) for entry in tally.markers)


def sort_runs(runs: list[Run], idle: list[Candidate]) -> tuple[list[Run], dict[str, list[Run]]]:
    """The runs that lie in no candidate, and those in each."""
    inner: dict[str, list[Run]] = {candidate.folder: [] for candidate in idle}
    free: list[Run] = []
    for run in runs:
        around = (inner[folder] for folder in folders_above(run.place.folder) if folder in inner)
        next(around, free).append(run)
    return free, inner


def handed_over(visits: Iterable[Visit], outer: Mapping[str, Tally], top: int) -> dict[str, People]:
    """The directories that belong to someone else than the one around them, with their owners.
    Those down to the depth `top` count as such. `outer` has the tallies above the visits."""
    found: dict[str, People] = {}
    waiting: list[tuple[Visit, int | None]] = []
    for visit in visits:
        around = outer.get(parent_of(visit.folder))
        waiting.append((visit, around.uid if around and visit.folder.count("/") > top else None))
    for (folder, step, tally, inside), outer_uid in waiting:  # which grows
        if tally.uid is not None and tally.uid != outer_uid and step in (Step.ENTER, Step.WHOLE):
            found[folder] = [name_of_uid(tally.uid)]
        waiting += ((inner, tally.uid) for inner in inside)
    return found
