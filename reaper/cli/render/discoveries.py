"""What `reaper init` prints."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from reaper.cli.render.du import largest_lines
from reaper.cli.render.lines import Whole
from reaper.cli.render.tables import table
from reaper.model.runs import Run
from reaper.model.totals import Volume
from reaper.util.text import printable
from reaper.util.units import format_duration, format_size, plural
from reaper.views.init.findings import Findings

MOST_ROWS = 10


def discovery_lines(found: Findings) -> Iterator[str]:
    yield Whole(printable(found.url))
    if found.runs:
        yield from _totals(found, "KIND", lambda run: run.kind)
        yield from _totals(found, "DEPTH", lambda run: str(run.path.count("/") + 1))
        yield from _totals(found, "OWNER", found.owner_of)
        yield f"Found {Volume.of(found.runs)}. Everything else is left alone."
    else:
        yield "No run was recognised, so nothing here would be deleted today."
    if found.outside and (largest := list(largest_lines(found.outside))):
        yield from ("The largest places that no kind claims:", *largest)
    if found.site:
        yield (
            "The directories here belong to several users, so the file has a site policy, with "
            "warnings and a trash. Put your mail server in its notify."
        )
    if found.misses_reads:
        yield "The mount has noatime, so sweeps refuse it until you settle count_reads in the file."
    if found.references:
        kept = "the runs" if found.referenced is None else plural(found.referenced, "run")
        yield f"These keep {kept} that they point into:"
        for pattern, what in list(found.references.items())[:MOST_ROWS]:
            yield f"  {printable(pattern)} ({what})"
        if (more := len(found.references) - MOST_ROWS) > 0:
            yield f"  and {more:,} more"
    else:
        yield "No Kerchunk set or Icechunk repository was found."
    if found.linked:
        yield f"Symbolic links in the root keep {plural(found.linked, 'run')}."
    if retention := found.retention:
        yield f"The bucket keeps {'old' if retention.versioned else 'no'} versions."
        if retention.soft_delete_seconds:
            period = format_duration(retention.soft_delete_seconds)
            yield f"Soft delete bills deleted objects for {period}."


def _totals(found: Findings, title: str, name_of: Callable[[Run], str | None]) -> Iterator[str]:
    groups: dict[str, Volume] = defaultdict(Volume)
    for run in found.runs:
        groups[name_of(run) or "-"].add(run)
    ranked = sorted(groups.items(), key=lambda group: (-group[1].bytes, group[0]))
    if rest := [size for _, size in ranked[MOST_ROWS:]]:
        ranked[MOST_ROWS:] = [(f"{len(rest):,} more", sum(rest, Volume()))]
    if all(name.isdecimal() for name, _ in ranked):
        ranked.sort(key=lambda group: int(group[0]))
    rows = [(name, f"{s.runs:,}", f"{s.objects:,}", format_size(s.bytes)) for name, s in ranked]
    yield from table([(title, "RUNS", "OBJECTS", "SIZE"), *rows], right={1, 2, 3}, indent=2)
    yield ""
