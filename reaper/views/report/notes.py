"""The page's notes on a run: sentences for an owner who has never seen the configuration."""

from collections.abc import Iterator

from reaper.config.settings import Root
from reaper.model.names import PIN, RESTORING
from reaper.model.rules import Rule
from reaper.model.runs import Pin, Run
from reaper.model.verdicts import CTIME_DETAIL, Verdict
from reaper.util.units import format_minute
from reaper.views.words import period


def notes(verdict: Verdict, root: Root, now: float) -> str:
    clauses = list(_clauses(verdict, root, now))
    if labels := verdict.run.labels:
        clauses.append(f"labelled {', '.join(f'{key}: {text}' for key, text in labels.items())}")
    return " ".join(map(_sentence, clauses))


def _sentence(clause: str) -> str:
    """A clause may start with a name, whose case must stay."""
    first = clause.partition(" ")[0]
    text = clause[0].upper() + clause[1:] if first.isalpha() else clause
    return text if text.endswith((".", "!", "?")) else text + "."


def _clauses(verdict: Verdict, root: Root, now: float) -> Iterator[str]:
    run, reason = verdict.run, verdict.reason
    last = "its last use" if root.counts_reads else "its last write"
    if verdict.rule:
        yield _rule(verdict.rule, last)
    if reason == "too_young":
        yield f"no run goes within {period(root.min_age)} of {last}"
    if reason in ("pinned", "held"):
        yield from (_pin(pin, run) for pin in run.pins if pin.is_active(now))
    elif reason == "referenced":
        yield f"it is needed by {verdict.detail}"
    elif verdict.is_warned:
        yield "its owner has been warned"
    elif verdict.detail == CTIME_DETAIL:
        yield "its files show older dates, but were copied, moved or changed since"
    elif verdict.detail:
        yield verdict.detail


def _rule(rule: Rule, last: str) -> str:
    ages = []
    if rule.older_than is not None:
        ages.append(f"{period(rule.older_than)} after {last}")
    if rule.evict_after is not None:
        since = "it" if ages else last
        ages.append(f"{period(rule.evict_after)} after {since} if space is short")
    text = "is kept for ever" if rule.keep else f"goes {', or '.join(ages)}".rstrip()
    if count := rule.keep_last:
        newest = "the newest" if count == 1 else f"among the {count:,} newest"
        text += f"{',' * bool(ages)} unless it is {newest}"
    return f'under the rule "{rule.name}", it {text}' if rule.name else f"it {text}"


def _pin(pin: Pin, run: Run) -> str:
    name = pin.key.rstrip("/").rpartition("/")[2]
    is_named = name.startswith(PIN + ".") and not name.startswith(RESTORING)
    if not pin.is_explicit:
        text = "a user's file keeps it" if pin.until else "it is part of something larger"
    elif pin.key.startswith(run.place.folder):
        text = "it is pinned"
    else:
        text = "a directory above it is pinned"
    if is_named and pin.is_explicit:
        text += f" by {name.removeprefix(PIN + '.')}"
    if pin.until is not None:
        text += f" until {format_minute(pin.until)} UTC"
    if pin.is_cut_short:
        text += ", which is as long as is allowed here"
    elif pin.flaw:
        text += " for ever, as the pin's end is unclear"
    return f"{text}: {pin.reason}" if pin.reason else text
