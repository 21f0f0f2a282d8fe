"""What a scan meets besides runs."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from reaper.layouts.template import MAX_DEPTH
from reaper.model.runs import Run
from reaper.scanner.selection import Leftovers
from reaper.scanner.unclaimed import Unclaimed
from reaper.util.logs import log
from reaper.util.units import plural

MOST_NAMES = 10_000  # of directories that are passed over


@dataclass
class ScanSummary:
    """It grows as the scan goes on."""

    paused: bool = False
    is_published: bool = False  # whether rules are published in the root
    passed_over: int = 0
    passed_over_names: list[str] = field(default_factory=list)  # the paths of the first of them
    trash: list[str] = field(default_factory=list)  # folders of a trash, but for the root's own
    hidden: list[str] = field(default_factory=list)  # folders of runs that are being deleted
    reserved: list[str] = field(default_factory=list)  # under `max_hold`: see `Leftovers`
    problems: list[str] = field(default_factory=list)
    users_marker: str | None = None  # under `max_hold`: a user's pin or pause in or above the root
    in_users_whole: str | None = None  # under `max_hold`: why some run is held with no end
    divided: set[str] = field(default_factory=set)  # contexts whose runs come in several batches
    with_notices: list[str] = field(default_factory=list)  # folders below the root that hold some
    with_warnings: list[str] = field(default_factory=list)  # likewise
    too_deep: list[str] = field(default_factory=list)  # folders where `**` gave up
    too_deep_for_auto: str | None = None  # a run that `**` would find
    unclaimed: Unclaimed | None = None  # given by whoever may want to measure what is in no run
    url: str = ""  # of the root
    counts_passed_over: bool = True  # not where every directory may become a run
    keeps_reserved: bool = False

    def note(self, leftovers: Leftovers) -> None:
        if self.unclaimed:
            self.unclaimed.note(leftovers)
        passed_over = leftovers.passed_over if self.counts_passed_over else []
        for folder in passed_over:
            log.debug("passed_over", root=self.url, directory=folder[:-1])
        self.passed_over += len(passed_over)
        room = MOST_NAMES - len(self.passed_over_names)
        self.passed_over_names += (folder[:-1] for folder in passed_over[:room])
        self.with_notices += leftovers.with_notices
        self.with_warnings += leftovers.with_warnings
        self.too_deep += leftovers.too_deep
        self.trash += leftovers.trash
        self.hidden += leftovers.hidden
        self.reserved += leftovers.reserved if self.keeps_reserved else []
        self.problems += leftovers.problems

    def see(self, runs: list[Run]) -> None:
        endless = ((r, p) for r in runs for p in r.pins if not p.is_explicit and p.until is None)
        held = (f'"{run.path}" stays: {pin.reason}' for run, pin in endless)
        self.in_users_whole = self.in_users_whole or next(held, None)

    def notes(self) -> Iterator[str]:
        if self.users_marker:
            yield (
                f"{self.users_marker} is an ordinary user's, so it keeps only their runs, even "
                "after you touch it. To keep all runs, remove it and make your own."
            )
        if self.in_users_whole:
            yield f"No dataset, repository or software is ever split, so {self.in_users_whole}."
        if self.too_deep_for_auto:
            yield (
                f'Some runs lie too deep for the layout auto, such as "{self.too_deep_for_auto}". '
                "The layout '**' finds runs at any depth."
            )
        if self.too_deep:
            yield (
                f"The search ends {MAX_DEPTH} levels below the root, and left out "
                f'{plural(len(self.too_deep), "folder")}, such as "{self.too_deep[0][:200]}…". '
                "To sweep there, choose a root further down."
            )
