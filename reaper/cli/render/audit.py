"""What `reaper audit` prints."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from reaper.audit.findings import Findings
from reaper.audit.search import History
from reaper.audit.totals import AuditTotals, amount
from reaper.cli.render.lines import Whole, fold, say, screen_width
from reaper.cli.render.spreadsheet import print_csv
from reaper.cli.render.summary import print_json
from reaper.cli.render.tables import Row, long_table, table
from reaper.util.text import printable
from reaper.util.units import format_minute, format_size, parse_time, plural

_COLUMNS = (
    *("time", "event", "outcome", "root", "path", "owner", "state", "reason", "rule", "objects"),
    *("bytes", "error", "dry_run", "sweep_id", "host", "user"),
)


def print_history(history: History, location: str, *, as_json: bool, as_csv: bool) -> None:
    totals = history.totals
    groups = [{"name": name, **asdict(removed)} for name, removed in totals.groups()]
    if as_json:
        head: dict[str, Any] = {"format": 1, "audit_log": location, "problems": history.problems}
        head["total"] = asdict(totals.all)
        head |= {"by": totals.by, "groups": groups} if totals.by else {}
        print_json(head, history.records, "records")
    elif as_csv and totals.by:
        columns = [f"{unit}_{what}" for what, size in asdict(totals.all).items() for unit in size]
        print_csv([totals.by, *columns], (_flat(totals.by, group) for group in groups))
    elif as_csv:
        print_csv(_COLUMNS, history.records)
    else:
        say(_lines(history, location), paths=[location])


def _flat(by: str, group: dict[str, Any]) -> dict[str, Any]:
    sums = {f"{unit}_{what}": n for what in ("freed", "trashed") for unit, n in group[what].items()}
    return {by: group["name"], **sums}


def _lines(history: History, location: str) -> Iterator[str]:
    records, totals = history.records, history.totals
    found = f"{plural(records.found, 'record')} in {printable(location)}"
    if totals.by:
        yield from _totals_table(totals, totals.by)
    elif records:
        yield from long_table(lambda: _rows(records), right={2}, indent=2, spare=(5,))
        if records.found > len(records):
            found = f"The last {len(records):,} of {found}; --last 0 lists all"
    yield found + "."
    if totals.all.freed.runs:
        yield f"Deleted for good {totals.all.freed}."
    if totals.all.trashed.runs:
        yield f"Moved to the trash {totals.all.trashed}."


def _totals_table(totals: AuditTotals, by: str) -> list[str]:
    rows = [(by.upper(), "DELETED", "FREED", "TRASHED", "SIZE")]
    for name, removed in totals.groups():
        freed, trashed = ((f"{v.runs:,}", format_size(v.bytes)) for v in vars(removed).values())
        rows.append((name or "-", *freed, *trashed))
    return table(rows, right={1, 2, 3, 4}, indent=2) if rows[1:] else []


def _rows(records: Findings) -> Iterator[Row]:
    """What the records of one sweep of one root share stands once, above them."""
    yield "RUN", "OWNER", "SIZE", "OUTCOME", "REASON", "TIME (UTC)"
    above = None
    for record in records:
        if above != (above := (record["sweep_id"], record["root"])):
            heading = printable("Sweep {} of {}".format(*above))
            yield from map(Whole, fold(heading, screen_width(), above))
        size = amount(record, "bytes")
        cells = (
            record["path"],
            record.get("owner") or "-",
            "-" if size is None else format_size(size),
            record.get("outcome") or record["event"],
            record.get("error") or record.get("reason") or "-",
            format_minute(parse_time(record["time"])),
        )
        yield [str(cell) for cell in cells]
