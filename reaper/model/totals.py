"""What a summary needs to know of any number of results, in a fixed amount of memory."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from reaper.model.reasons import Outcome, Reason
from reaper.model.results import RunResult
from reaper.model.runs import Run
from reaper.model.verdicts import CTIME_DETAIL, Verdict
from reaper.util.units import format_size, format_time, plural

MOST_EXAMPLES = 12
MOST_TROUBLES = 10_000  # with causes of their own
MOST_OWNERS = 20_000
LONGEST_OWNER = 256


@dataclass(slots=True)
class Volume:
    runs: int = 0
    objects: int = 0
    bytes: int = 0

    @classmethod
    def of(cls, runs: Iterable[Run]) -> "Volume":
        size = cls()
        for run in runs:
            size.add(run)
        return size

    def add(self, run: Run) -> None:
        self.runs += 1
        self.objects += run.objects
        self.bytes += run.bytes

    def __add__(self, other: "Volume") -> "Volume":
        return Volume(
            self.runs + other.runs, self.objects + other.objects, self.bytes + other.bytes
        )

    def __sub__(self, other: "Volume") -> "Volume":
        return self + Volume(-other.runs, -other.objects, -other.bytes)

    def __str__(self) -> str:
        objects, size = plural(self.objects, "object"), format_size(self.bytes)
        return f"{plural(self.runs, 'run')}: {objects}, {size}"


@dataclass(slots=True)
class Examples:
    """A count of things, and the names of those that sort first."""

    count: int = 0
    first: list[str] = field(default_factory=list)

    def add(self, name: str) -> None:
        self.count += 1
        self.first = sorted([*self.first, name])[:3]

    def __str__(self) -> str:
        more = self.count - len(self.first)
        return ", ".join(self.first) + (f" and {more:,} more" if more else "")


class OwnerTotals:
    """What each owner uses. Anyone can invent owners, so only so many are told apart."""

    def __init__(self, shown: int) -> None:
        self._shown = shown
        self._used: dict[str, Volume] = defaultdict(Volume)  # "" for runs without an owner
        self._rest = Volume()

    def add(self, run: Run) -> None:
        owner = run.owner or ""
        (self._used[owner] if len(owner) <= LONGEST_OWNER else self._rest).add(run)
        if len(self._used) > MOST_OWNERS:
            kept, self._rest = self._split(MOST_OWNERS // 2)
            self._used = defaultdict(Volume, kept)

    def largest(self) -> tuple[dict[str, Volume], Volume]:
        """Those with the most bytes, and the sum of all the others."""
        return self._split(self._shown)

    def _split(self, count: int) -> tuple[dict[str, Volume], Volume]:
        ranked = sorted(self._used.items(), key=lambda item: (-item[1].bytes, item[0]))
        return dict(ranked[:count]), sum((used for _, used in ranked[count:]), self._rest)


def _has_left(result: RunResult) -> bool:
    return result.outcome in ("deleted", "trashed") or result.verdict.reason in ("gone", "emptied")


@dataclass(slots=True)
class Upcoming:
    """Runs that go on one day, once their owners' time to answer is up."""

    first: float  # when the first of them goes; infinite if their owners cannot be warned
    is_warned: bool  # if not, the time counts on a warning that is sent now
    volume: Volume = field(default_factory=Volume)


class Totals:
    def __init__(self) -> None:
        self.sizes: dict[tuple[Outcome, Reason], Volume] = defaultdict(Volume)
        self.owners: OwnerTotals | None = None  # of the runs that stay in place, if asked for
        self.errors = 0
        self.aged_by_ctime = 0
        self.contexts_removed = Examples()
        self.lookalikes = Examples()  # runs that would go, and look like something else
        self._troubles: dict[tuple[str, str], Examples] = defaultdict(Examples)
        self._upcoming: dict[tuple[str, bool], Upcoming] = {}
        self._first: list[RunResult] = []
        self._largest: list[RunResult] = []

    def add(self, result: RunResult) -> None:
        verdict, run = result.verdict, result.verdict.run
        self.sizes[result.outcome, verdict.reason].add(run)
        if self.owners and not _has_left(result):
            self.owners.add(run)
        self.aged_by_ctime += verdict.detail == CTIME_DETAIL
        if trouble := result.trouble:
            self.errors += 1
            cause = result.outcome, trouble
            if cause not in self._troubles and len(self._troubles) >= MOST_TROUBLES:
                cause = result.outcome, "each for a cause of its own, which --json gives"
            self._troubles[cause].add(run.path)
        if result.context_removed:
            self.contexts_removed.add(result.context_removed)
        if run.looks_like and result.outcome == "would_delete":
            self.lookalikes.add(f"{run.path} ({run.looks_like})")
        if len(self._first) <= MOST_EXAMPLES:
            self._first.append(result)
        if is_upcoming := result.is_upcoming:
            self._add_upcoming(verdict)
        if result.outcome != "kept" or is_upcoming:
            self._largest.append(result)
            if len(self._largest) > 20 * MOST_EXAMPLES:
                self._largest = self._largest_few()

    def _add_upcoming(self, verdict: Verdict) -> None:
        time = verdict.goes_at or math.inf
        key = format_time(time)[:10], verdict.is_warned
        day = self._upcoming.setdefault(key, Upcoming(time, verdict.is_warned))
        day.first = min(day.first, time)
        day.volume.add(verdict.run)

    def upcoming(self) -> list[Upcoming]:
        """What goes later under `warn_before`, the soonest first."""
        return sorted(self._upcoming.values(), key=lambda day: day.first)

    def size(self, outcome: Outcome | None = None) -> Volume:
        """Of the runs with this outcome, or of all."""
        return sum(
            (size for key, size in self.sizes.items() if outcome in (None, key[0])), Volume()
        )

    def reasons(self, outcome: Outcome | None = None) -> Counter[str]:
        found: Counter[str] = Counter()
        for (its_outcome, reason), size in sorted(self.sizes.items()):
            if outcome in (None, its_outcome):
                found[reason] += size.runs
        return found

    def examples(self) -> list[RunResult]:
        """Every result if they are few; otherwise the largest of those that go, or soon will."""
        if len(self._first) <= MOST_EXAMPLES:
            return sorted(self._first, key=lambda result: result.path)
        return self._largest_few()

    def _largest_few(self) -> list[RunResult]:
        self._largest.sort(
            key=lambda r: (r.error is None, r.outcome == "kept", -r.verdict.run.bytes, r.path)
        )
        return self._largest[:MOST_EXAMPLES]

    def named_paths(self) -> list[str]:
        """Those that messages give as examples."""
        groups = [self.contexts_removed, self.lookalikes, *self._troubles.values()]
        return [path for group in groups for path in group.first]

    def troubles(self) -> list[str]:
        """One message for all the runs that share a cause."""
        return sorted(
            f"{Examples(runs.count, runs.first[:1])} {outcome}: {trouble}"
            for (outcome, trouble), runs in self._troubles.items()
        )
