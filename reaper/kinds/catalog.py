"""The kinds that one root recognises."""

import re
import tomllib
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from posixpath import normpath

from reaper.kinds.kind import PLACEHOLDER, Kind
from reaper.kinds.signs import SignReader, Signs, first_level, is_beside, unconfirmed
from reaper.kinds.software import SOFTWARE_SIGNS
from reaper.kinds.wholes import WHOLES, WORKTREES, title_of
from reaper.util.schema import suggest

DEFAULT_KINDS = ("tracked", "cubed")
SHIPPED = {
    name: tuple(Kind.of(name, table) for table in tables)
    for name, tables in tomllib.loads(Path(__file__).with_name("shipped.toml").read_text()).items()
}
# These take what no table claims. scanner/ has a file for each.
IDLE, LOOSE = BY_AGE = "idle", "loose"
BUILT_IN = (*SHIPPED, *BY_AGE)
_DEEPEST = max(kind.depth for tables in SHIPPED.values() for kind in tables)
_CONTEXT = re.compile(
    "|".join(str(k.path) for some in SHIPPED.values() for k in some if k.is_context), re.ASCII
)


def names_context(name: str) -> bool:
    """Whether a directory is a context under any layout, since its program names them so."""
    return _CONTEXT.fullmatch(name) is not None


def parse_kinds(value: object, declared: Collection[str] = ()) -> tuple[str, ...]:
    """One name, several with commas between them, or a list, in the order of the tables."""
    texts = value if isinstance(value, list | tuple) else [value]
    names = [name for text in texts for name in re.split(r"[\s,;|]+", str(text).lower()) if name]
    known = [*BUILT_IN, *declared]
    if not names:
        raise ValueError(f"it names no kind. Use one or more of: {', '.join(known)}")
    for name in names:
        if name not in known:
            raise ValueError(f'unknown kind "{name}". {suggest(name, known)}')
    return tuple(name for name in known if name in names)


def _name_of(file: str) -> re.Pattern[str]:
    """A pattern for a file's name, whose group `name` is that of its run."""
    pieces = PLACEHOLDER.split(file.rpartition("/")[2])
    pieces[::2] = map(re.escape, pieces[::2])
    pieces[1::2] = ("(?P<name>.+)" if word == "name" else ".*" for word in pieces[1::2])
    first, group, rest = "".join(pieces).partition("(?P<name>.+)")
    return re.compile(first + group + rest.replace(group or "\0", "(?P=name)"), re.DOTALL)


class Kinds:
    """A default kind that is not named yields no runs, but nothing inside one of its runs does.

    Directories come as the list of their names below the root.
    """

    def __init__(
        self, named: Collection[str] = DEFAULT_KINDS, root: str = "", declared: Sequence[Kind] = ()
    ) -> None:
        """`root` is the root's path or URL."""
        self.named = named
        known = [*(kind for tables in SHIPPED.values() for kind in tables), *declared]
        self.tables = tuple(k for k in known if k.name in DEFAULT_KINDS or self.finds(k.name))
        self._looked_for = [k for k in self.tables if any(first_level(s) != s for s in k.has)]
        wanted = [*(kind.needs for kind in self.tables), *(whole.signs for whole in WHOLES)]
        wanted.append(frozenset(filter(None, (kind.in_datasets for kind in self.tables))))
        wanted += [SOFTWARE_SIGNS, frozenset([WORKTREES] if IDLE in named else ())]
        self.signs = SignReader(sign for signs in wanted for sign in signs)
        self._read_files = [(k, f, _name_of(f)) for k in self.tables for f in k.read_files]
        # One search rules out all the shipped paths, as it does for nearly every directory.
        by_path = [k for k in self.tables if k.path and k.name in SHIPPED]
        either = re.sub(r"\?P<\w+>", "?:", "|".join(str(kind.path) for kind in by_path))
        self._fits_shipped_path = re.compile(rf"/(?:{either})\Z", re.ASCII | re.DOTALL).search
        self._other_tables = [kind for kind in self.tables if kind not in by_path]
        self.has_looks = bool(self._looked_for)
        self._above = root.split("/")

    def finds(self, name: str) -> bool:
        """Whether a walk stops at the runs of a kind. `idle` must neither split one nor take one
        that lives, even if its kind is not named."""
        return name in self.named or (IDLE in self.named and name not in DEFAULT_KINDS)

    def claimant(self, names: Sequence[str], signs: Signs, *, weak: bool = True) -> Kind | None:
        """The first table that a directory fits."""
        shown, path = signs.keys(), [*self._above, *names]
        is_named = self._fits_shipped_path("/" + "/".join(path[-_DEEPEST:]))
        for kind in self.tables if is_named else self._other_tables:
            if (
                kind.needs <= shown
                and kind.match(path)
                and (weak or not kind.is_weak)
                and (names[1:] or not kind.needs_context)
                and not (kind.is_no_whole and title_of(signs))
            ):
                return kind
        return None

    def by_path(self, names: Sequence[str]) -> Iterator[Kind]:
        """The tables that a directory may fit, whatever is in it."""
        path = [*self._above, *names]
        return (kind for kind in self.tables if kind.match(path))

    def table_of(self, name: str | None, path: str) -> Kind | None:
        """The table of a run whose kind is known."""
        tables = [kind for kind in self.tables if kind.name == name]
        return next((kind for kind in tables if kind.match(self.whole_path(path))), None)

    def whole_path(self, path: str) -> list[str]:
        return [*self._above, *path.split("/")]

    def siblings(self, kind: str | None, path: str) -> list[str]:
        """The files that go after a run which this kind has claimed."""
        if not (table := self.table_of(kind, path)):
            return []
        names, parent = self.whole_path(path), path[: path.rfind("/") + 1]
        return [parent + table.fill(file, names)[3:] for file in table.siblings]

    def reads(self, key: str) -> bool:
        """Whether Reaper reads this file, to learn the state or the process of a run."""
        *above, name = key.split("/")
        for kind, file, pattern in self._read_files:
            if found := pattern.fullmatch(name):
                if is_beside(file):
                    run = [*above, found.groupdict().get("name", "")]
                else:
                    run = above[: len(above) - file.count("/")]
                path = [*self._above, *run]
                if kind.match(path) and normpath("/".join([*run, kind.fill(file, path)])) == key:
                    return True
        return False

    def unconfirmed(
        self, names: Sequence[str], signs: Signs, outer: Signs | None
    ) -> dict[str, str]:
        """The signs that would make a directory a run, each filled in. See `signs.unconfirmed`."""
        found: dict[str, str] = {}
        for kind in self._looked_for:
            missing = unconfirmed(kind.has, signs, outer)
            if missing and kind.match(path := [*self._above, *names]):
                found |= {sign: kind.fill(sign, path) for sign in missing}
        return found

    def made_context(self, name: str) -> bool:
        """Whether a program made a directory of this name for its runs, and no person did."""
        return names_context(name) or any(re.fullmatch(k.own_context, name) for k in self.tables)
