"""What `reaper du` says of the space that is in no run."""

from collections.abc import Iterator

from reaper.cli.render.tables import table
from reaper.model.reports import RootReport
from reaper.model.space import Holding, Outside
from reaper.util.text import printable
from reaper.util.units import format_size, plural


def outside_lines(root: RootReport, *, names_root: bool) -> Iterator[str]:
    if not (outside := root.outside):
        return
    where = printable(root.url) if names_root else "this root"
    parts = []
    if outside.unrecognised.objects:
        some = plural(root.passed_over, "unrecognised directory", "unrecognised directories")
        parts.append(f"{_size(outside.unrecognised)} in {some}")
    if outside.loose.objects:
        parts.append(f"{_size(outside.loose)} in {plural(outside.loose.objects, 'loose file')}")
    if parts:
        yield f"Outside any run, {where} holds {', and '.join(parts)}."
    if largest := outside.largest():
        rows = [(h.path, h.owner or "-", f"{h.objects:,}", _size(h)) for h in largest]
        yield from table([("LARGEST", "OWNER", "OBJECTS", "SIZE"), *rows], right={2, 3}, indent=2)
    yield from _filesystem(outside, where)


def _size(holding: Holding) -> str:
    return ("" if holding.measured else ">=") + format_size(holding.bytes)


def _filesystem(outside: Outside, where: str) -> Iterator[str]:
    disk, elsewhere = outside.disk, outside.elsewhere
    if disk and elsewhere and disk.bytes:
        inodes = f" ({disk.used_inodes / disk.inodes:.0%} of its inodes)" if disk.inodes else ""
        yield (
            f"The filesystem is {disk.used_bytes / disk.bytes:.0%} full{inodes}. Of its "
            f"{format_size(disk.used_bytes)} in use, {format_size(max(0, elsewhere.used_bytes))} "
            f"is outside {where}, or cannot be seen."
        )
