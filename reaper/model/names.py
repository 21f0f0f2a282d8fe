"""The names of the files that Reaper keeps in a store, and the spellings that people give them."""

import re

RESERVED = ".reaper-"  # starts every name that Reaper itself writes
MANIFEST = ".reaper-run.json"
HEARTBEAT = ".reaper-heartbeat"
PIN = ".reaper-keep"
PAUSE = ".reaper-pause"
TEMPORARY = ".reaper-tmp."  # a marker on disk, between its write and its rename
WARNED = ".reaper-warned/"
NOTICES = ".reaper-deleting/"
COPIES = NOTICES + "copy-"  # starts the copy of a notice of a root further up
TRASH = ".reaper-trash/"
# These start the name of a run on disk:
TRASHED = ".reaper-trash."  # in the trash
GONE = ".reaper-gone"  # once either of the next two has begun
HIDDEN = GONE + "."  # while it is being deleted
EMPTYING = GONE + "-trash."  # while it is being emptied from the trash
FILE_SUFFIX = "-file"  # ends the id, and so the name in the trash, of a run that is one file
PUBLISHED = ".reaper-policy."  # starts the name of each file that `publish` writes
POLICY = PUBLISHED + "toml"
OWN_FOLDERS = (NOTICES, TRASH, WARNED)  # in a root
RESTORED = ".reaper-restored"  # in a run that came back; its age counts from this
RESTORING = PIN + ".reaper-restore-"  # starts the pin on a run that is on its way back

# What to list to find a directory's markers without listing its data. It also finds a name
# that is mistyped after this start. Each further start costs a request.
MARKER_PREFIX = ".reaper"
MARKER_PREFIXES = (MARKER_PREFIX, ".R")


def _as_typed(word: str) -> re.Pattern[str]:
    """`.reaper-WORD` in any case, with any separator and suffix. Without its dot, only bare."""
    name = rf"reaper[\W_]*(?:{word})"
    return re.compile(rf"\s*(?:\.{name}(?![a-z]).*|_?{name}(?:\.txt)?\s*)", re.I | re.DOTALL)


_PIN = _as_typed("ke+p[a-z]*|pin|pinned|hold")
_PAUSE = _as_typed("paused?")


def may_hold_marker(text: str) -> bool:
    """A quick test of a name, or of many keys joined. False only if none is a marker."""
    return "reaper" in text.lower()


def has_name_like(start: str, path: str) -> bool:
    """Whether any of the names in a path starts so."""
    return "/" + start in "/" + path


def is_pin(name: str) -> bool:
    return _PIN.fullmatch(name) is not None


def is_pause(name: str) -> bool:
    return _PAUSE.fullmatch(name) is not None


def is_pin_or_pause(name: str) -> bool:
    """Either is for the directory around it, even if it is a folder."""
    return may_hold_marker(name) and (is_pin(name) or is_pause(name))


def is_claim(name: str) -> bool:
    """Whether a file only asks for a run to be kept, so that it is no data of the run."""
    return is_pin(name) or name == HEARTBEAT or name.startswith(TEMPORARY)
