"""`count_reads`: which files' access times show that somebody uses a run.

Only a file's owner can read it without leaving a trace, and anyone may run `du` or `explain`. So
the files that Reaper reads are told by their names, and no read of them counts.
"""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from reaper.config.settings import Root
from reaper.evidence.references.patterns import split
from reaper.evidence.references.spellings import local_path
from reaper.model.names import RESERVED, is_pin_or_pause, may_hold_marker
from reaper.scanner.repositories import GIT, READ_FILES
from reaper.stores.disk.mounts import mount_at
from reaper.stores.disk.times import has_noatime_flag


def why_reads_are_unseen(root: Root) -> str | None:
    """For a root in which reads are meant to count. Ask once the root is mounted."""
    if not (root.counts_reads and (mount := mount_at(root.location))):
        return None
    if mount.has_noatime:
        cause, cure = f"{mount.point[:-1] or '/'} is mounted with noatime", "mount it with relatime"
    elif has_noatime_flag(root.location):
        cause, cure = f"{root.location} has the attribute noatime", "remove it with chattr -R -A"
    else:
        return None
    return (
        f"{cause}, so no read keeps a run. Go by writes alone with count_reads = false "
        f"(--no-count-reads). Or {cure}, and sweep only once reads have been recorded for as long "
        "as the rules' ages"
    )


class CountsRead:
    """Says of a key whether a read of it counts. Markers, reference sets, Git's index and the
    files that give a run's state do not."""

    def __init__(self, root: Root) -> None:
        self._top = _names(root.location)
        self._kinds = root.make_layout().kinds
        starts = (split(path) for path in map(local_path, root.references) if path)
        self._sets = [[*_names(os.path.realpath(start)), *names] for start, names in starts]

    def __call__(self, key: str) -> bool:
        if may_hold_marker(key) and any(map(_is_marker, key.split("/"))):
            return False
        if self._kinds.reads(key) or (GIT in key and re.fullmatch(READ_FILES, key)):
            return False
        return not any(_covers(pattern, [*self._top, *key.split("/")]) for pattern in self._sets)


def _names(path: str) -> list[str]:
    return [name for name in path.split("/") if name]


def _is_marker(name: str) -> bool:
    return name.startswith(RESERVED) or is_pin_or_pause(name)


def _covers(pattern: Sequence[str], names: Sequence[str]) -> bool:
    """Whether a pattern names this file, or a directory that it is in."""
    for depth, glob in enumerate(pattern):
        if glob == "**":
            rest = pattern[depth + 1 :]
            return any(_covers(rest, names[start:]) for start in range(depth, len(names)))
        if depth == len(names) or not (names[depth] == glob or fnmatchcase(names[depth], glob)):
            return False
    return True
