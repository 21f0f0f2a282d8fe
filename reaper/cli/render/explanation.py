"""What `reaper explain` prints."""

from collections.abc import Iterator, Sequence
from typing import Any

from reaper.cli.render.lines import Whole, say
from reaper.cli.render.summary import print_json
from reaper.config.published import PublishedRoot
from reaper.model.reasons import REASONS
from reaper.model.results import RunResult
from reaper.policy.forecast import forecast
from reaper.scanner.reads import why_reads_are_unseen
from reaper.util.shell import command
from reaper.util.text import printable, redact
from reaper.util.units import format_duration, format_size, format_time, plural
from reaper.util.urls import join
from reaper.views.explain import Explanation
from reaper.views.words import when_it_goes

_STATES = {
    "unknown": "unknown (it has no manifest)",
    "abandoned": "abandoned (its manifest says running, but its heartbeat or job is gone)",
}


def print_explanation(about: Explanation, *, guessed: bool, as_json: bool) -> None:
    verdict, root = about.verdict, about.root
    if as_json:
        record = RunResult(verdict, "would_delete" if verdict.deletes else "kept").record(
            root.location
        )
        return print_json({"format": 1, "exists": True}, [record | _evidence(about)])
    say(Whole(printable(join(root.location, verdict.run.path))))
    guess = " (a guess; --root or --config names it)" if guessed else ""
    pairs = [*_verdict_pairs(about), *_evidence_pairs(about), ("Root", root.location + guess)]
    _print_pairs(pairs, verdict.run.path, root.location)


def print_past(url: str, records: Sequence[dict[str, Any]], *, as_json: bool) -> None:
    """For a run that is gone, from its records in the audit log."""
    deletions = [record for record in records if record.get("outcome") in ("deleted", "trashed")]
    last = (deletions or records)[-1]
    if as_json:
        return print_json({"format": 1, "exists": False, "history": list(records)}, [last])
    outcome = last.get("outcome") or "none was recorded: the sweep was cut off, or is under way"
    objects, size = last.get("objects"), last.get("bytes")
    sized = isinstance(objects, int) and isinstance(size, int)
    pairs = {
        "Outcome": outcome,
        "When": last["time"],
        "Reason": last.get("reason"),
        "Rule": last.get("rule"),
        "Error": last.get("error"),
        "State": last.get("state"),
        "Owner": last.get("owner"),
        "Size": sized and f"{plural(last['objects'], 'object')}, {format_size(last['bytes'])}",
        "Newest": last.get("newest"),
        "Sweep": f"{last['sweep_id']}, by {last.get('user')} on {last.get('host')}",
    }
    say(printable(f"{url} is gone. The audit log says:"), paths=[url])
    _print_pairs([(name, str(value)) for name, value in pairs.items() if value])


def print_trashed(record: dict[str, Any], *, as_json: bool) -> None:
    if as_json:
        return print_json({"format": 1, "exists": False}, [record | {"outcome": "trashed"}])
    restore = command("restore", record["url"])
    say(printable(f"{record['url']} is in the trash."), paths=[record["url"]])
    _print_pairs(
        [
            ("Since", record["trashed_at"]),
            ("Until", record["until"] or "it is restored"),
            ("Owner", record["owner"] or "not known"),
            ("Size", f"{plural(record['objects'], 'object')}, {format_size(record['bytes'])}"),
            ("Restore", restore),
        ],
        restore,
    )


def _print_pairs(pairs: Sequence[tuple[str, str]], *paths: str) -> None:
    width = max(len(name) for name, _ in pairs)
    say((f"  {name:{width}}  {printable(redact(value))}" for name, value in pairs), paths=paths)


def _verdict_pairs(about: Explanation) -> Iterator[tuple[str, str]]:
    verdict, rules = about.verdict, about.root.rules
    why = [REASONS[verdict.reason].why, verdict.detail]
    if verdict.reason == "no_rule" and not rules:
        why = ["nothing protects it, but no rule was given"]
    action = "delete" if verdict.deletes else "keep"
    yield "Verdict", f"{action} ({verdict.reason}): {'; '.join(filter(None, why))}"
    if rule := verdict.rule or about.root.rule_for(verdict.run, verdict.state):
        terms = f" ({rule.model_copy(update={'name': ''}).title})" if rule.name else ""
        place = f", number {rules.index(rule) + 1} of {len(rules)}" if rules[1:] else ""
        overridden = "" if verdict.rule or verdict.deletes else "; a protection overrides it"
        yield "Rule", rule.title + terms + place + overridden
    yield "Goes", when_it_goes(forecast(verdict, about.root, about.now), about.now)
    if verdict.reason == "unreadable" and isinstance(about.root, PublishedRoot):
        yield "Note", "a sweep may be able to read what you cannot, and then goes by the rules"
    if about.root.trash_for and verdict.reason != "no_trash":
        yield (
            "Trash",
            f"once it goes, it can be restored for {format_duration(about.root.trash_for)}",
        )


def _evidence_pairs(about: Explanation) -> Iterator[tuple[str, str]]:
    run, root = about.verdict.run, about.root

    def ago(time: float) -> str:
        return f"{format_time(time)}, {format_duration(about.now - time)} ago"

    yield "State", _STATES.get(about.verdict.state, about.verdict.state)
    yield "Owner", run.owner or "not known"
    if run.labels:
        yield "Labels", ", ".join(f"{name}={value}" for name, value in run.labels.items())
    size = f"{plural(run.objects, 'object')}, {format_size(run.bytes)}"
    yield "Size", size if run.measured else f"at least {size}; it was not listed to its end"
    if run.newest:
        key = (about.newest_key or "").removeprefix(run.place.folder)
        seen = ago(run.written) + (f": {key}" if key else "")
        yield "Newest", seen + ("" if run.measured else " (of those listed)")
    if why := why_reads_are_unseen(root):
        yield "Read", f"not known, and sweeps refuse this root: {why}"
    elif root.counts_reads:
        yield "Read", ago(run.newest) if run.newest > run.written else "not since it was written"
    yield "Heartbeat", "none" if run.heartbeat is None else ago(run.heartbeat)
    if run.doubt:
        return  # the evidence below was not reached, and "none" would be a claim
    job = {True: "has not ended", False: "has ended", None: "is not looked up"}[run.job_alive]
    yield "Slurm job", f"{', '.join(run.job_ids)} {job}" if run.job_ids else "none"
    for pin in run.pins:
        until = "for ever" if pin.until is None else f"until {format_time(pin.until)}"
        lapsed = "" if pin.is_active(about.now) else " (lapsed)"
        yield (
            "Pin" if pin.is_explicit else "Hold",
            f"{pin.key} {until}{lapsed}" + (f": {pin.reason}" if pin.reason else ""),
        )
    if not run.pins:
        yield "Pins", "none"
    asked = {"set": root.references, "link": root.linked_from}
    sources = " or ".join(name for name in asked if asked[name])
    unreferenced = f"no {sources} points into it" if sources else "no sets are configured"
    if isinstance(root, PublishedRoot) and root.keeps_referenced:
        unreferenced = "only a sweep can tell"
    yield "References", run.referenced_by or unreferenced


def _evidence(about: Explanation) -> dict[str, Any]:
    run, when = about.verdict.run, forecast(about.verdict, about.root, about.now)
    return {
        "goes": when_it_goes(when, about.now),
        "goes_at": _time(when.time),
        "newest_key": about.newest_key,
        "heartbeat": _time(run.heartbeat),
        "slurm_job_ids": run.job_ids,
        "job_alive": run.job_alive,
        "pins": [
            {
                "key": p.key,
                "until": _time(p.until),
                "reason": p.reason,
                "holds": p.is_active(about.now),
            }
            for p in run.pins
        ],
        "referenced_by": run.referenced_by,
    }


def _time(seconds: float | None) -> str | None:
    return None if seconds is None else format_time(seconds)
