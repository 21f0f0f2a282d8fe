"""A *sign* is a glob for something in a directory that shows what the directory is.

One that ends in a slash is a folder. One that starts with `re:` has a regular expression for each
level. A listing shows the first level of a sign, and the rest takes a look further in. One that
starts with `../` is a file beside the directory, which takes a look too.
"""

import fnmatch
import re
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from types import MappingProxyType

from reaper.kinds.kind import PLACEHOLDER
from reaper.model.names import RESERVED

Signs = Mapping[str, str]  # the signs that a directory shows, each with a path in it that does
NO_SIGNS: Signs = MappingProxyType({})
_REGEX = "re:"


@cache
def levels_of(sign: str) -> tuple[re.Pattern[str], ...]:
    """A pattern for each name on the way. That of a folder ends in a slash."""
    patterns = []
    for name, slash in re.findall(r"([^/]+)(/?)", sign.removeprefix(_REGEX)):
        pattern = name if sign.startswith(_REGEX) else fnmatch.translate(name)[:-2]
        end = slash or ("" if name.startswith(RESERVED) else "/?")
        patterns.append(re.compile(f"(?:{pattern}){end}", re.ASCII | re.DOTALL))
    return tuple(patterns)


def is_beside(sign: str) -> bool:
    return sign.startswith("../")


def as_glob(file: str) -> str:
    """For the name of a file, whichever run it belongs to."""
    return PLACEHOLDER.sub("*", file.rpartition("/")[2])


def first_level(sign: str) -> str:
    return "".join(sign.partition("/")[:2])


def start_of(sign: str, level: int = 0) -> str:
    """What every name at that level starts with."""
    name = sign.removeprefix(_REGEX).split("/")[level]
    if sign.startswith(_REGEX):
        return name if re.fullmatch(r"\w+", name) else ""
    return re.split(r"[*?[]", name)[0]


def unconfirmed(needed: Iterable[str], signs: Signs, outer: Signs | None = None) -> list[str]:
    """Those of `needed` that take a look, if the listing shows a trace of each.

    `outer` are the signs of the directory above, if they are known.
    """

    def has_trace(sign: str) -> bool:
        if is_beside(sign):
            return outer is None or as_glob(sign) in outer
        return first_level(sign) in signs

    missing = [sign for sign in needed if sign not in signs]
    return missing if all(map(has_trace, missing)) else []


class SignReader:
    """Tells which of some signs a name shows."""

    def __init__(self, signs: Iterable[str]) -> None:
        signs = [as_glob(sign) if is_beside(sign) else sign for sign in signs]
        self._patterns = {first_level(sign): levels_of(sign)[0] for sign in signs}
        either = "|".join(pattern.pattern for pattern in self._patterns.values())
        self.shows_any = re.compile(either, re.ASCII | re.DOTALL).fullmatch
        self._shown_by = lru_cache(4096)(self._match)

    def _match(self, name: str) -> Signs:
        return {sign: name for sign, pattern in self._patterns.items() if pattern.fullmatch(name)}

    def add(self, signs: Signs, name: str) -> Signs:
        shown = self._shown_by(name)
        return signs if shown.keys() <= signs.keys() else {**shown, **signs}

    def read(self, names: Iterable[str]) -> Signs:
        signs = NO_SIGNS
        for name in filter(self.shows_any, names):
            signs = self.add(signs, name)
        return signs
