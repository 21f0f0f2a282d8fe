"""Installed software. Most of its files are never read, even while it is used.

Unlike a whole, it has no marker of its own, and people keep other files beside it. So it never
makes a directory one run. It only keeps its parts from going by themselves.
"""

import re

from reaper.kinds.signs import Signs

_PREFIX_SIGNS = frozenset({"bin/", "lib/", "lib64/", "libexec/", "include/", "share/"})
_PACKAGE = "__init__.py"
SOFTWARE_SIGNS = _PREFIX_SIGNS | {_PACKAGE}
# The last is a compiler's, as x86_64-pc-linux-gnu.
_USUAL_PART = re.compile(r"s?bin|lib(32|64|exec)?|share|include|etc|man|var|\w+(-\w+)?-linux-\w+")


def is_prefix(signs: Signs) -> bool:
    """Whether something was installed into a directory, as by `--prefix`."""
    return len(signs) > 1 and len(_PREFIX_SIGNS & signs.keys()) > 1


def is_software(signs: Signs) -> bool:
    return _PACKAGE in signs or is_prefix(signs)


def is_usual_part(name: str) -> bool:
    """Whether a folder belongs to the software around it even in a person's own directory."""
    return _USUAL_PART.fullmatch(name) is not None
