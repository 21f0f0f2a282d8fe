"""The words of every message: short plain text, in which users' names are only ever text."""

import math
import os
import re
import shlex
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from reaper.config.settings import Root
from reaper.model.runs import Run
from reaper.util.text import printable, redact
from reaper.util.units import format_duration, format_size, format_time, plural
from reaper.util.urls import join
from reaper.warnings.delivery import Message

MOST_RUNS = 10  # that one part of a message names
MOST_PROBLEMS = 5
# Where a tag, a link or a chat mention could begin. The @ of a mail address is none.
_MARKUP = re.compile(r"(<|\]|(?<!\w)@|@(?=everyone|here|channel)|@(?![\w-]+\.\w))")


class Line(NamedTuple):
    bytes: int
    path: str
    owner: str
    goes_at: float


@dataclass
class Summary:
    """Any number of runs: their totals, and the largest."""

    runs: int = 0
    bytes: int = 0
    largest: list[Line] = field(default_factory=list)
    soonest: float = math.inf  # of the times at which they go
    newest: float = 0

    def add(self, run: Run, goes_at: float = 0) -> None:
        line = Line(run.bytes, run.path, run.owner or "", goes_at)
        self.absorb(Summary(1, run.bytes, [line], goes_at, run.newest))

    def absorb(self, other: "Summary") -> None:
        self.runs, self.bytes = self.runs + other.runs, self.bytes + other.bytes
        self.soonest, self.newest = min(self.soonest, other.soonest), max(self.newest, other.newest)
        self.largest = sorted(self.largest + other.largest, key=lambda x: (-x.bytes, x.path))
        del self.largest[MOST_RUNS:]

    def not_before(self, moment: float) -> None:
        self.soonest = max(self.soonest, moment)
        self.largest = [line._replace(goes_at=max(line.goes_at, moment)) for line in self.largest]

    def __str__(self) -> str:
        return f"{plural(self.runs, 'run')} ({format_size(self.bytes)})"


def quoted(text: str) -> str:
    """`text` as one word for a shell, on one line, and with nothing that a chat would act on."""
    words = []
    for is_plain, chars in _stretches(text):
        if is_plain:
            words.append(_MARKUP.sub(r"\1''", shlex.quote(chars)))
        else:
            words.append("$'" + "".join(f"\\{byte:03o}" for byte in os.fsencode(chars)) + "'")
    return "".join(words)


def _stretches(text: str) -> Iterator[tuple[bool, str]]:
    return ((key, "".join(chars)) for key, chars in groupby(text, str.isprintable))


def warning(root: Root, runs: Summary, owner: str) -> Message:
    title = f"Reaper will delete {runs} of yours from {_day(runs.soonest)}"
    return Message(title, "\n".join(_warning_lines(root, runs, owner)))


def digest(root: Root, unowned: Summary | None, news: Mapping[str, Summary]) -> Message:
    """For the whole root. `unowned` are the runs of which this message is the only warning."""
    parts, heads = [], []
    if unowned:
        parts.append(list(_warning_lines(root, unowned, "")))
        heads.append(f"will delete {unowned} from {_day(unowned.soonest)}")
    for kind, did in NEWS.items():
        if runs := news.get(kind):
            lines = [f"In {quoted(root.location)}, Reaper {did.format(runs)}:", ""]
            lines += _list(root, runs, with_owner=True)
            if runs.runs > len(runs.largest):
                lines += [f"`reaper audit --outcome {kind}` lists all."]
            parts.append(lines + (["", *_restoring(root, runs)] if kind == "trashed" else []))
            heads.append(did.format(runs))
    return Message(f"Reaper {heads[0]}", "\n\n".join("\n".join(part) for part in parts))


NEWS = {
    "warned": "warned the owners of {}",
    "trashed": "moved {} to the trash",
    "deleted": "deleted {}",
}


def health(place: str, problems: Sequence[str]) -> Message:
    """That sweeps have begun to fail, or without `problems`, that they have ceased to."""
    if not problems:
        return Message("Reaper's sweeps work again", f"Sweeps of {quoted(place)} work again.")
    lines = [f"Sweeps of {quoted(place)} have begun to fail:", ""]
    for problem in problems[:MOST_PROBLEMS]:
        lines.append("  " + _MARKUP.sub(r"\1 ", printable(redact(problem))[:500]))
    if more := problems[MOST_PROBLEMS:]:
        lines.append(f"  and {len(more):,} more, which the sweep's log lists")
    lines += ["", "The next message about this comes when they work again."]
    return Message("Reaper's sweeps are failing", "\n".join(lines))


def trial(root: Root) -> Message:
    body = f"Messages about {quoted(root.location)} will reach you here. Nothing is being deleted."
    return Message("A trial message from Reaper", body)


def _warning_lines(root: Root, runs: Summary, owner: str) -> Iterator[str]:
    whose = " of yours" if owner else ""
    yield f"Reaper clears old runs out of {quoted(root.location)}."
    yield f"It will delete {runs}{whose}, from {_moment(runs.soonest)} on:"
    yield ""
    yield from _list(root, runs, with_owner=not owner)
    if owner and root.publishes:
        yield from ("", "To see all your runs, and when each goes:", "")
        yield f"  reaper status {quoted(root.location)}"
    elif runs.runs > len(runs.largest):
        yield from ("", "To list the rest:", "", "  " + _listing_command(root, runs, owner))
    yield ""
    if root.max_hold is None:
        yield "If they are not needed, do nothing. To keep one for 30 more days:"
        yield from ("", f"  reaper pin {_url(root, runs.largest[0])} --for 30d")
    else:
        yield "If they are not needed, do nothing. Otherwise copy them elsewhere, or pin them."
        yield f"A pin lasts at most {format_duration(root.max_hold)}:"
        yield from ("", f"  reaper pin {_url(root, runs.largest[0])}")
    if root.trash_for is not None:
        yield ""
        yield from _restoring(root, runs)


def _restoring(root: Root, runs: Summary) -> Iterator[str]:
    period = format_duration(root.trash_for or 0)
    yield f"A deleted run stays in the trash for {period}. To bring one back:"
    yield ""
    yield f"  reaper restore {_url(root, runs.largest[0])}"


def _list(root: Root, runs: Summary, *, with_owner: bool) -> Iterator[str]:
    for line in runs.largest:
        facts = [format_size(line.bytes)]
        if with_owner:
            facts.append(f"of {quoted(line.owner[:100])}" if line.owner else "of no known owner")
        if line.goes_at:
            facts.append(f"goes after {_moment(line.goes_at)}")
        yield f"  {_url(root, line)}"
        yield f"      {', '.join(facts)}"
    if more := runs.runs - len(runs.largest):
        rest = format_size(runs.bytes - sum(line.bytes for line in runs.largest))
        yield f"  and {plural(more, 'smaller run')} ({rest})"


def _listing_command(root: Root, runs: Summary, owner: str) -> str:
    """It needs no configuration, which the reader may not be allowed to read."""
    words = ["reaper", "du", root.location, "--top", "0"]
    words += ["--owner", owner] if owner else []
    if hours := int(max(0, time.time() - runs.newest) // 3600):
        words += ["--older-than", f"{hours}h"]
    for key in ("layout", "age_from", "owner_from"):
        if (value := getattr(root, key)) != Root.model_fields[key].default:
            words += ["--" + key.replace("_", "-"), value]
    if root.kinds != Root.model_fields["kinds"].default:
        words += ["--kind", ",".join(root.kinds)]
    if root.count_reads is not None:
        words += ["--count-reads" if root.count_reads else "--no-count-reads"]
    return " ".join(map(quoted, words))


def _url(root: Root, line: Line) -> str:
    return quoted(join(root.location, line.path))


def _day(moment: float) -> str:
    return format_time(moment)[:10]


def _moment(moment: float) -> str:
    return format_time(moment)[:16].replace("T", " ") + " UTC"
