"""A *whole* is a dataset, a repository or a software environment.

Its parts are written at different times, and the old parts stay needed: a Zarr store that has
lost chunks reads as fill values. So it goes whole or not at all.
"""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from reaper.kinds.signs import Signs, levels_of


@dataclass(frozen=True)
class Whole:
    title: str
    signs: frozenset[str]  # it shows all of these. In the file, each entry of the list is one Whole
    first_sign: str
    late: Sequence[str] = ()  # the starts of signs that a bucket lists only after the data
    deleted_first: bool = False  # its signs go first, so that a new reader fails
    is_project: bool = False  # people keep files of their own in it, so a root may lie there
    is_searched: bool = False  # `**` looks for runs in it
    only_signs: bool = False  # it is made of the folders that fit its sign, and of no others
    outweighs_runs: bool = False  # it makes one run of a context, even if runs lie beside it

    def has_part(self, name: str) -> bool:
        """Whether a folder directly in it belongs to it."""
        return not self.only_signs or bool(levels_of(self.first_sign)[0].fullmatch(name + "/"))

    def files(self, signs: Signs) -> list[str]:
        """What shows it, in a directory with these signs."""
        return sorted(signs[sign] for sign in self.signs)


WHOLES = tuple(
    Whole(title, **table | {"signs": frozenset(entry.split()), "first_sign": entry.split()[0]})
    for title, table in tomllib.loads(Path(__file__).with_suffix(".toml").read_text()).items()
    for entry in table["signs"]
)
WORKTREES = "worktrees/"  # in .git/
METADATA_FILES = tuple(whole.first_sign for whole in WHOLES if whole.deleted_first)


def wholes_in(signs: Signs) -> tuple[Whole, ...]:
    """What a directory with these signs is."""
    return _wholes_in(frozenset(signs)) if signs else ()


@lru_cache(1024)
def _wholes_in(signs: frozenset[str]) -> tuple[Whole, ...]:
    return tuple(whole for whole in WHOLES if whole.signs <= signs)


def title_of(signs: Signs) -> str | None:
    """What a directory looks like, if all of it is something that people mean to keep."""
    return next((whole.title for whole in wholes_in(signs) if not whole.only_signs), None)
