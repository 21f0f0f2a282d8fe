"""A run's name in the trash: `.reaper-trash.<name>.<trashed at>-<until>-<files>-<random>`.

It tells a restore all that it must know, to exactly those who could see the run's name before.
Release 0.1 gave only an id, and left the rest to the record.
"""

import hashlib
import os
import re
import uuid
from dataclasses import replace

from reaper.model.names import EMPTYING, FILE_SUFFIX, TRASHED
from reaper.trash.records import TrashedRun

LONGEST = 140  # bytes of a run's name, so that the whole has at most 255
_FOLDER = re.compile(
    rf"(.*/|)(?:{re.escape(TRASHED)}|{re.escape(EMPTYING)})"
    r"(?:([^/]+)\.(([0-9]{1,11})-([0-9]{1,11})-([0-9]{1,18})-[0-9a-f]+"
    rf"(?:{FILE_SUFFIX})?)|([0-9a-f]{{24}}))/?",
    re.DOTALL,
)


def with_new_id(run: TrashedRun, *, is_file: bool) -> TrashedRun:
    until = min(int(run.until or 0), 10**11 - 1)
    id = f"{int(run.trashed_at)}-{until}-{run.files}-{uuid.uuid4().hex[:10]}"
    return replace(run, id=id + FILE_SUFFIX * is_file)


def shortened(name: str) -> str:
    if len(raw := os.fsencode(name)) <= LONGEST:
        return name
    return f"{raw[: LONGEST - 17].decode(errors='ignore')}~{hashlib.sha256(raw).hexdigest()[:16]}"


def hidden(run: TrashedRun, start: str = TRASHED) -> str:
    """Its folder, or the key of the file that it is."""
    name = shortened(run.name) + "." if "-" in run.id else ""
    return f"{run.parent}{start}{name}{run.id}" + "/" * (not run.is_file)


def read_name(folder: str) -> TrashedRun | None:
    """What a folder's name says. The run has no record, and from release 0.1 no name."""
    if not (match := _FOLDER.fullmatch(folder)) or folder.endswith(FILE_SUFFIX + "/"):
        return None
    parent, name, id, at, until, files, bare_id = match.groups()
    if not folder.endswith(("/", FILE_SUFFIX)):
        return None
    if bare_id or name in (".", ".."):
        return TrashedRun("", bare_id or id, parent, 0, 0, None)
    return TrashedRun("", id, parent + name, int(files), int(at), int(until), objects=int(files))
