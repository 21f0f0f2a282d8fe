"""What `reaper status` prints: one short screen."""

from collections.abc import Iterator
from typing import Any

from reaper.cli.render.lines import Whole, say
from reaper.cli.render.summary import print_json
from reaper.cli.render.tables import table
from reaper.model.pin_terms import pin_term
from reaper.model.reasons import REASONS
from reaper.model.results import run_record
from reaper.util.shell import command
from reaper.util.text import printable, redact
from reaper.util.units import format_duration, format_minute, format_size, format_time, plural
from reaper.util.urls import join
from reaper.views.status import BudgetUse, Fate, Status
from reaper.views.words import when_it_goes

MOST_RUNS, MOST_TRASHED, MOST_NOTES = 6, 3, 3


def print_status(status: Status, *, everything: bool, as_json: bool) -> None:
    if as_json:
        return print_json(_head(status), (_record(status, fate) for fate in status.fates))
    root = [status.root.location]
    say(_usage(status), paths=root)
    say(_runs(status, None if everything else MOST_RUNS))
    say(_trash(status, None if everything else MOST_TRASHED))
    say(_keeping(status))
    if contact := status.root.contact:
        say(f"If you have questions, ask {contact}")
    notes = status.notes if everything else status.notes[-MOST_NOTES:]
    say((f"Note: {printable(redact(note))}." for note in notes), paths=root)


def _usage(status: Status) -> Iterator[str]:
    size = format_size(sum(fate.verdict.run.bytes for fate in status.fates))
    runs = f"{plural(len(status.fates), 'run')} ({size})" if status.fates else "no runs"
    yield printable(f"{status.owner} has {runs} in {status.root.location}")
    yield from (printable(_budget(use)) for use in status.budgets)


def _budget(use: BudgetUse) -> str:
    if (per := use.budget.per) != "owner":
        sharers = f"{per.removeprefix('label:')}={use.holder}" if per else "everyone"
        line = f"Budget of {sharers}: {use.high}, of which you use {use.used}."
    else:
        line = f"Budget: {use.used} of {use.high}."
    return line + " That is over it, so old runs go early." * (use.used.value > use.high.value)


def _runs(status: Status, most: int | None) -> Iterator[str]:
    rows = [("RUN", "SIZE", "GOES AFTER (UTC)", "")]
    for verdict, goes in status.fates[:most]:
        meaning = REASONS[verdict.reason]
        why = "" if meaning.group == "waits" else meaning.title.lower()
        why = "warned" if verdict.is_warned else why
        is_due = goes.time is not None and goes.time <= status.now
        when = "the next sweep" if is_due else _minute(goes.time)
        rows.append((verdict.run.path, format_size(verdict.run.bytes), when, why))
    if status.fates:
        yield from ("", *table(rows, right={1}, indent=2))
        yield from _rest(len(status.fates), most)


def _trash(status: Status, most: int | None) -> Iterator[str]:
    trash = status.trash
    runs = sorted(trash.runs(), key=lambda run: trash.until(run) or float("inf"))
    rows = [(run.path, format_size(run.bytes), _minute(trash.until(run))) for run in runs[:most]]
    if runs:
        yield from ("", *table([("IN THE TRASH", "SIZE", "UNTIL (UTC)"), *rows], {1}, indent=2))
        yield from _rest(len(runs), most)
        yield from ("", "To bring a run back:", _command(status, runs[0].path, "restore"))
    elif status.root.trash_for:
        period = format_duration(status.root.trash_for)
        yield from ("", f"Nothing of yours is in the trash, which keeps a run for {period}.")


def _keeping(status: Status) -> Iterator[str]:
    if not status.fates or (goes := status.fates[0].goes.time) is None:
        return
    run, hold = status.fates[0].verdict.run, status.root.max_hold
    if not status.root.trash_for and not status.trash.runs():
        yield ""
    most = "" if hold is None else f", for at most {format_duration(hold)} from now"
    yield f"To keep a run{most}:"
    yield _command(status, run.path, "pin", "--for", pin_term(hold, goes - status.now))


def _command(status: Status, path: str, *words: str) -> str:
    return Whole("  " + command(*words, join(status.root.location, path)))


def _rest(count: int, most: int | None) -> Iterator[str]:
    if most is not None and count > most:
        yield f"  and {count - most:,} more, which --all lists"


def _minute(time: float | None) -> str:
    return "no date" if time is None else format_minute(time)


def _head(status: Status) -> dict[str, Any]:
    budgets = [
        {"per": b.per, "holder": who, "unit": high.unit, "used": used.value, "high": high.value}
        for b, who, used, high in status.budgets
    ]
    return {
        "format": 1,
        "root": status.root.location,
        "owner": status.owner,
        "contact": status.root.contact,
        "budgets": budgets,
        "trash": [status.trash.record(run) for run in status.trash.runs()],
        "notes": [redact(note) for note in status.notes],
    }


def _record(status: Status, fate: Fate) -> dict[str, Any]:
    (verdict, goes), root = fate, status.root
    return run_record(root.location, verdict) | {
        "url": join(root.location, verdict.run.path),
        "goes": when_it_goes(goes, status.now),
        "goes_at": goes.time and format_time(goes.time),
        "warned": verdict.is_warned,
    }
