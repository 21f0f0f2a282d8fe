"""The kind `loose`: a file that lies directly in a directory which the layout's fields name."""

from collections import defaultdict
from fnmatch import fnmatchcase

from reaper.kinds.catalog import LOOSE
from reaper.kinds.signs import as_glob, is_beside
from reaper.layouts.template import Layout
from reaper.model.names import is_pin_or_pause
from reaper.model.runs import Place
from reaper.scanner.tally import Tally
from reaper.stores.base import Store
from reaper.util.paths import parent_of


async def loose_places(store: Store, layout: Layout, folder: str) -> list[Place]:
    """Raises StoreError."""
    of_runs = [as_glob(f) for kind in layout.kinds.tables for f in kind.files if is_beside(f)]
    places = []
    for key in (await store.level(folder)).files.keys:
        name = key[len(folder) :]
        is_taken = is_pin_or_pause(name) or any(fnmatchcase(name, glob) for glob in of_runs)
        if not (name.startswith(".") or is_taken):
            places.append(layout.place_of_file(key, LOOSE))
    return places


def date_together(files: dict[str, Tally]) -> dict[str, Tally]:
    """A use of `a.bam` is one of `a.bam.bai` and `a.bai` too, and so for `db` and `db-wal`."""
    groups = defaultdict(list)
    for folder, tally in files.items():
        stem = folder[:-1].rpartition("/")[2].partition(".")[0]
        base = parent_of(folder) + stem.rpartition("-")[0] + "/"
        groups[stem.rpartition("-")[0] if base in files else stem].append(tally)
    for group in (group for group in groups.values() if group[1:]):
        used = max(max(tally.newest, tally.newest_read) for tally in group)
        for tally in group:
            tally.newest_read = used
    return files
