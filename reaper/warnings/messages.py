"""The words of every message: short plain text, in which users' names are only ever text."""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from reaper.config.settings import Root
from reaper.kinds.catalog import SHIPPED
from reaper.model.pin_terms import pin_term
from reaper.model.pressure import Pressure
from reaper.util.shell import MARKUP, command, quoted
from reaper.util.text import printable, redact
from reaper.util.units import (
    exact_duration,
    format_duration,
    format_minute,
    format_size,
    format_time,
    plural,
)
from reaper.util.urls import join
from reaper.warnings.delivery import Message
from reaper.warnings.summary import MOST_RUNS, Line, Summary

MOST_PROBLEMS = 5
URGENT_NEWS = {
    "evicted": "deleted {} in an emergency",
    "emptied": "emptied {} from the trash in an emergency",
}
NEWS = {
    **URGENT_NEWS,
    "warned": "warned the owners of {}",
    "trashed": "moved {} to the trash",
    "deleted": "deleted {}",
}
OWNERS_NEWS = ("trashed", *URGENT_NEWS)


class DueRuns(NamedTuple):
    """What a warning is about."""

    runs: Summary
    unreachable: Mapping[str, str] = {}  # for the administrator: each of their owners, and why


def to(
    owner: str,
    root: Root,
    due: DueRuns | None,
    news: Mapping[str, Summary],
    pressure: Sequence[Pressure],
) -> Message:
    """Without an `owner`, it is for the administrator."""
    whose, parts, heads = " of yours" if owner else "", [], []
    if due:
        heads.append(f"will delete {due.runs}{whose} from {_day(due.runs.soonest)}")
        parts.append(list(_warning(root, due, owner)))
    for one in pressure:
        heads.append(f"finds a root {one.headline()}")
        parts.append([f"{quoted(root.location)} is {one.headline()}.", *one.outlook()])
    for kind in (kind for kind in NEWS if kind in news):
        heads.append(NEWS[kind].format(f"{news[kind]}{whose}"))
        lines = [f"In {quoted(root.location)}, Reaper {heads[-1]}:", ""]
        parts.append([*lines, *_news(root, kind, news[kind], owner)])
    if owner and root.contact:
        parts.append([f"If you have questions, ask {root.contact}"])
    return Message(f"Reaper {heads[0]}", "\n\n".join("\n".join(part) for part in parts))


def health(place: str, problems: Sequence[str]) -> Message:
    """That sweeps have begun to fail, or without `problems`, that they have ceased to."""
    if not problems:
        return Message("Reaper's sweeps work again", f"Sweeps of {quoted(place)} work again.")
    lines = [f"Sweeps of {quoted(place)} have begun to fail:", ""]
    lines += [f"  {_as_text(problem)}" for problem in problems[:MOST_PROBLEMS]]
    if more := problems[MOST_PROBLEMS:]:
        lines.append(f"  and {len(more):,} more, which the sweep's log lists")
    lines += ["", "The next message about this comes when they work again."]
    return Message("Reaper's sweeps are failing", "\n".join(lines))


def trial(root: Root) -> Message:
    """It is as long as a real warning, so that a service which refuses those refuses it too."""
    now, path = time.time(), "an-example/" + "of-a-run-with-a-long-name-" * 3
    lines = [Line(0, f"{path}{n}", "", now, now, 86400) for n in range(MOST_RUNS)]
    example = _warning(root, DueRuns(Summary(len(lines), 0, lines, now, now)), "you")
    start = [
        f"Messages about {quoted(root.location)} will reach you here. Nothing is being deleted.",
        "These runs are made up, to show what a warning looks like.",
    ]
    return Message("A trial message from Reaper", "\n".join([*start, "", *example]))


def _warning(root: Root, due: DueRuns, owner: str) -> Iterator[str]:
    runs, whose = due.runs, " of yours" if owner else ""
    yield f"Reaper clears old runs out of {quoted(root.location)}."
    yield f"It will delete {runs}{whose}, from {format_minute(runs.soonest)} UTC on:"
    yield ""
    used = "used" if root.counts_reads else "written"
    causes = [
        "space is over budget"
        if line.lifetime is None
        else f"runs go {format_duration(line.lifetime)} after they were last {used}"
        for line in runs.largest
    ]
    is_mixed = len(set(causes)) > 1
    for line, cause in zip(runs.largest, causes, strict=True):
        facts = f"last {used} {_day(line.newest)}, goes after {format_minute(line.until)} UTC"
        yield from _entry(root, line, owner, facts + f", since {cause}" * is_mixed)
    yield from _rest(runs)
    yield from () if is_mixed else ("", f"The reason: {causes[0]}.")
    yield from _stand_in(due.unreachable)
    if owner and root.publishes:
        yield from _offer("To see all your runs, and when each goes:", _status(root, owner))
    elif runs.runs > len(runs.largest) and not owner:
        yield from ("", "`reaper audit --outcome warned` lists all.")
    elif runs.runs > len(runs.largest) and set(root.kinds) <= SHIPPED.keys():
        yield from _offer("To list the rest:", _listing_command(root, runs, owner))
    elif runs.runs > len(runs.largest):
        where = quoted(join(root.location, runs.folder.removesuffix("/")))
        yield from ("", f"All are in {where}, and none was {used} after {_day(runs.newest)}.")
    period = pin_term(root.max_hold)
    pin = command("pin", _url(root, runs.largest[0]), "--for", period)
    yield from _offer(f"If they are not needed, do nothing. To keep one for {period} more:", pin)
    if root.max_hold is not None:
        most = format_duration(root.max_hold)
        yield from ("", f"A pin lasts at most {most}. Copy what must last elsewhere.")
    if root.trash_for is not None:
        stays = f"A deleted run stays in the trash for {exact_duration(root.trash_for)}."
        yield from _restoring(root, runs, owner, stays + " ")


def _stand_in(unreachable: Mapping[str, str]) -> Iterator[str]:
    if not unreachable:
        return
    yield from ("", "This is their only warning. You get it in place of:", "")
    for name in sorted(unreachable)[:MOST_RUNS]:
        why = _as_text(unreachable[name])
        yield f"  {quoted(name[:100])}: {why}" if name else "  the unknown owners"
    if (more := len(unreachable) - MOST_RUNS) > 0:
        yield f"  and {more:,} more, whom `reaper audit --outcome warned` lists"


def _news(root: Root, kind: str, runs: Summary, owner: str) -> Iterator[str]:
    when = "in the trash until" if kind == "trashed" else "goes after"
    for line in runs.largest:
        yield from _entry(
            root, line, owner, f"{when} {format_minute(line.until)} UTC" if line.until else ""
        )
    yield from _rest(runs)
    if runs.runs > len(runs.largest) and not owner:
        yield f"`reaper audit --outcome {'deleted' if kind in URGENT_NEWS else kind}` lists all."
    elif runs.runs > len(runs.largest) and kind == "trashed":
        yield from _offer("To list them all:", command("trash", root.location))
    if kind == "trashed":
        yield from _restoring(root, runs, owner)
    elif kind in URGENT_NEWS:
        yield from ("", "Space had run out, so an administrator skipped the usual wait.")
        yield "These runs cannot be restored."


def _entry(root: Root, line: Line, reader: str, fact: str) -> Iterator[str]:
    whose = ""
    if not reader:
        whose = f"of {quoted(line.owner[:100])}" if line.owner else "of no known owner"
    elif line.owner and line.owner != reader:
        whose = f"of {quoted(line.owner[:100])}, with files of yours"
    yield f"  {quoted(_url(root, line))}"
    yield "      " + ", ".join(filter(None, (format_size(line.bytes), whose, fact)))


def _rest(runs: Summary) -> Iterator[str]:
    if more := runs.runs - len(runs.largest):
        rest = format_size(runs.bytes - sum(line.bytes for line in runs.largest))
        yield f"  and {plural(more, 'smaller run')} ({rest})"


def _offer(purpose: str, text: str) -> tuple[str, ...]:
    return "", purpose, "", f"  {text}"


def _restoring(root: Root, runs: Summary, reader: str, start: str = "") -> tuple[str, ...]:
    if not (own := [line for line in runs.largest if not reader or line.owner == reader]):
        return "", f"{start}Its owner can bring a run back."
    return _offer(f"{start}To bring one back:", command("restore", _url(root, own[0])))


def _status(root: Root, owner: str) -> str:
    """Where a manifest or a label names the owner, the reader may log in under another name."""
    who = () if root.owner_from == "filesystem" else ("--owner", owner)
    return command("status", root.location, *who)


def _as_text(text: str) -> str:
    return MARKUP.sub(r"\1 ", printable(redact(text))[:500])


def _listing_command(root: Root, runs: Summary, owner: str) -> str:
    """It needs no configuration, and stays in the reader's part: they may not read the rest."""
    levels, names = root.layout.split("/"), runs.folder.split("/")[:-1]
    depth = min(len(names), (levels.index("**") if "**" in levels else len(levels) - 1))
    field = "{" + (root.owner_from or "").removeprefix("label:") + "}"
    keys: dict[str, str | None] = {"layout": "/".join(levels[depth:]), "age_from": root.age_from}
    words = ["du", join(root.location, "/".join(names[:depth])), "--top", "0"]
    if not any(field in level for level in levels[:depth]):
        keys["owner_from"] = root.owner_from
        words += ["--owner", owner]
    if hours := int(max(0, time.time() - runs.newest) // 3600):
        words += ["--older-than", f"{hours}h"]
    for key, value in keys.items():
        if value and value != Root.model_fields[key].default:
            words += ["--" + key.replace("_", "-"), value]
    if root.kinds != Root.model_fields["kinds"].default:
        words += ["--kind", ",".join(root.kinds)]
    if root.count_reads is not None:
        words += ["--count-reads" if root.count_reads else "--no-count-reads"]
    return command(*words)


def _url(root: Root, line: Line) -> str:
    return join(root.location, line.path)


def _day(moment: float) -> str:
    return format_time(moment)[:10]
