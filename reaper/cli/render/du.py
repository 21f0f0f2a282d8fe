"""What `reaper du` prints."""

from collections.abc import Iterator, Mapping, Sequence

from reaper.cli.render.lines import say
from reaper.cli.render.spreadsheet import print_csv
from reaper.cli.render.summary import named_paths, passed_over_lines, print_json
from reaper.cli.render.tables import table
from reaper.kinds.catalog import IDLE
from reaper.model.reports import Report, RootReport
from reaper.model.space import OutsideRuns, PathUsage
from reaper.model.totals import Volume
from reaper.util.shell import command
from reaper.util.text import printable
from reaper.util.units import format_duration, format_size, plural
from reaper.views.du import Total
from reaper.views.kinds import SITE_AGE, Seen

_RUN_COLUMNS = ("root", "path", "owner", "state", "objects", "bytes", "newest", "reason", "labels")


def print_usage(
    report: Report,
    groups: Sequence[Total],
    kinds: Mapping[str, list[Seen]],
    by: str,
    top: int,
    *,
    as_json: bool,
    as_csv: bool,
) -> None:
    """It shows the `top` groups, and the total of all."""
    shown, each_run, total = groups[:top], by.lower() == "run", Total(None)
    for group in groups:
        for row in group.rows:
            total.add(row)
    records = (row.result.record(row.root) for group in shown for row in group.rows)
    if as_json:
        header = {name: report.header()[name] for name in ("format", "roots")}
        for record, root in zip(header["roots"], report.roots, strict=True):
            record["outside"] = root.outside and root.outside.record()
            record["kinds"] = root.outside and [seen.record() for seen in kinds[root.url]]
        header["total"] = {key: value for key, value in total.record().items() if key != "name"}
        if not each_run:
            header |= {"by": by, "groups": [group.record() for group in shown]}
        print_json(header, records)
    elif as_csv and each_run:
        print_csv(_RUN_COLUMNS, records)
    elif as_csv:
        columns = (by, "runs", "objects", "bytes", "newest")
        print_csv(columns, ({by: group.name, **group.record()} for group in shown))
    elif any(root.now for root in report.roots):
        say(_table(shown, None if each_run else by) if shown else [])
        if hidden := len(groups) - len(shown):
            say(f"and {hidden:,} more; --top 0 lists all")
        say(f"In all {Volume(len(total.rows), total.objects, total.bytes)}.")
        if (trash := sum((root.trash or Volume() for root in report.roots), Volume())).runs:
            say(f"Besides, the trash holds {trash}. `reaper trash` lists them.")
        for root in report.roots:
            say(_kind_lines(root, kinds.get(root.url, [])), paths=[command("init", root.url)])
            say(_uncounted_lines(root, names_root=len(report.roots) > 1), paths=named_paths(root))


def _table(groups: Sequence[Total], by: str | None) -> list[str]:
    names = (by.removeprefix("label:").upper(), "RUNS") if by else ("RUN", "OWNER", "STATE")
    rows = [(*names, "AGE", "OBJECTS", "SIZE")]
    for group in groups:
        verdict = group.rows[0].result.verdict
        about = (f"{len(group.rows):,}",) if by else (verdict.run.owner or "-", verdict.state)
        age = format_duration(group.rows[0].now - group.newest) if group.newest else "-"
        least = "" if group.measured else ">="
        sizes = f"{least}{group.objects:,}", least + format_size(group.bytes)
        rows.append((group.name or "-", *about, age, *sizes))
    return table(rows, right={1, 2, 3, 4} if by else {3, 4, 5}, spare=() if by else (4, 2))


def _kind_lines(root: RootReport, kinds: Sequence[Seen]) -> Iterator[str]:
    if kinds:
        rows = [
            (kind, f"{size.runs:,}", format_size(size.bytes), "yes" if is_taken else "no")
            for kind, is_taken, size in kinds
        ]
        yield from table([("KIND", "RUNS", "SIZE", "TAKEN"), *rows], right={1, 2}, indent=2)
    if left := {seen.kind for seen in kinds if not seen.is_taken}:
        idle = f" Idle means unused for {SITE_AGE}." * (IDLE in left)
        yield printable(
            f"To take the others, add their kinds and use a layout that ends in **.{idle} "
            f"For a proposal: {command('init', root.url)}"
        )


def _uncounted_lines(root: RootReport, *, names_root: bool) -> Iterator[str]:
    lines = [*passed_over_lines(root), *map(printable, root.left_out)]
    yield from (f"{printable(root.url)}: {line}" if names_root else line for line in lines)
    if not (outside := root.outside):
        return
    where = printable(root.url) if names_root else "this root"
    parts = []
    if outside.unrecognised.objects:
        some = plural(root.passed_over, "unrecognised directory", "unrecognised directories")
        some = some if root.passed_over else "directories"  # under `idle`, which counts none
        parts.append(f"{_size(outside.unrecognised)} in {some}")
    if outside.loose.objects:
        parts.append(f"{_size(outside.loose)} in {plural(outside.loose.objects, 'loose file')}")
    if parts:
        yield f"Outside any run, {where} holds {', and '.join(parts)}."
    yield from largest_lines(outside)
    yield from _filesystem(outside, where)


def largest_lines(outside: OutsideRuns) -> Iterator[str]:
    if largest := outside.largest():
        rows = [(h.path, h.owner or "-", f"{h.objects:,}", _size(h)) for h in largest]
        yield from table([("LARGEST", "OWNER", "OBJECTS", "SIZE"), *rows], right={2, 3}, indent=2)


def _size(usage: PathUsage) -> str:
    return ("" if usage.measured else ">=") + format_size(usage.bytes)


def _filesystem(outside: OutsideRuns, where: str) -> Iterator[str]:
    disk, elsewhere = outside.disk, outside.elsewhere
    if disk and elsewhere and disk.bytes:
        inodes = f" ({disk.used_inodes / disk.inodes:.0%} of its inodes)" if disk.inodes else ""
        yield (
            f"The filesystem is {disk.used_bytes / disk.bytes:.0%} full{inodes}. Of its "
            f"{format_size(disk.used_bytes)} in use, {format_size(max(0, elsewhere.used_bytes))} "
            f"is outside {where}, or cannot be seen."
        )
