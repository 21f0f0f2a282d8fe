"""What a root's `layout` says of a path. Paths come as lists of names."""

import re
from collections.abc import Collection, Sequence

from reaper.kinds.catalog import DEFAULT_KINDS, Kinds, names_context
from reaper.kinds.kind import Kind
from reaper.model.names import MARKER_PREFIX
from reaper.model.runs import Place

MAX_DEPTH = 64  # the most levels below its root at which `**` finds a run

_FIELD = re.compile(r"\{([A-Za-z_]\w*)\}", re.ASCII)
_SPECIAL = {name.replace("_", ""): name for name in ("context_id", "compute_id", "slurm_job_id")}


class Layout:
    """`auto`, a template such as `{context_id}/{compute_id}`, or one that ends in `**`.

    Raises ValueError.
    """

    def __init__(
        self,
        text: str,
        kinds: Collection[str] = DEFAULT_KINDS,
        root: str = "",
        declared: Sequence[Kind] = (),
    ) -> None:
        """`root` is the root's path or URL."""
        self.auto = text.strip().lower() == "auto"
        self.text = "auto" if self.auto else text.strip().strip("/")
        levels = ("{context_id}/{compute_id}" if self.auto else self.text).split("/")
        _validate(text, levels)
        self.anywhere = levels[-1] == "**"
        self.recognises = self.auto or self.anywhere  # whether it takes only runs of its kinds
        self.kinds = Kinds(kinds, root, declared)
        self._off_limits = tuple(kind.off_limits for kind in self.kinds.tables if kind.off_limits)
        self.depth = len(levels)  # under `**`, the least
        self.names_directories = not self.auto and any(map(_FIELD.search, levels[:-1]))
        self._last_fields = tuple(_FIELD.findall(levels[-1]))
        self.deepest = MAX_DEPTH if self.anywhere else self.depth + self.auto  # see `is_run_level`
        self._levels = levels
        self._patterns = [_pattern(level) for level in levels]
        # How many names make a context's path; 0 where runs have no context above them.
        self.context_depth = next(
            (n for n, level in enumerate(levels[:-1], 1) if "{context_id}" in level), 0
        )
        # How many names make the path that a shard owns whole.
        self._unit_depth = self.context_depth or self.depth - (self.anywhere and "{" in self.text)
        # Such a context, as in `{user}-{context_id}`, is somebody's place and outlives its runs.
        self._labels_contexts = len(_FIELD.findall(levels[self.context_depth - 1])) > 1
        # Whether every directory in a context is a run that only its age and markers protect.
        self._claims_contexts = (
            not self.recognises
            and self.context_depth == self.depth - 1
            and _FIELD.fullmatch(levels[-1]) is not None
            and levels[-1] != "{slurm_job_id}"
        )

    def admits(self, level: int, name: str) -> bool:
        """Whether a directory may have this name, so many levels below the root's own."""
        if name in ("", ".", "..") or is_reserved(name) or name.startswith(self._off_limits):
            return False
        return level >= self.depth or self._patterns[level].fullmatch(name) is not None

    def is_run_level(self, names: Sequence[str]) -> bool:
        """Whether a directory is as deep as runs are. Under `auto`, a context that its program
        has named may itself lie at that depth, and its runs are then one deeper.

        Under `**` no depth is: only a kind makes a run.
        """
        if self.auto and len(names) == self.depth:
            return not names_context(names[-1])
        return len(names) >= self.depth and not self.anywhere

    def takes_all_in(self, names: Sequence[str]) -> bool:
        """Whether a directory is a context in which every folder would be a run."""
        return self._claims_contexts and len(names) == self.context_depth

    def spells_key(self, level: int) -> bool:
        """Whether the layout asks for names such as `job=7` there, which are then no partitions."""
        return level < self.depth and "=" in self._levels[level]

    def spells_name(self, level: int) -> bool:
        """Whether the layout says what directories are called there, as `work` or `run-{id}`."""
        return level < self.depth and any(map(str.isalnum, _FIELD.sub("", self._levels[level])))

    def may_remove_context(self, place: Place) -> bool:
        """False where the directory around a run may be somebody's own, to judge by the path."""
        if place.is_file:
            return False
        if self.anywhere:
            return self.kinds.made_context(place.context.rpartition("/")[2])
        # By its path, since neither a notice nor the trash records a run's kind.
        kinds = self.kinds.by_path(place.path.split("/"))
        is_programs = any(kind.path and kind.name not in DEFAULT_KINDS for kind in kinds)
        return not self._labels_contexts and not is_programs

    def _fields(self, names: Sequence[str]) -> dict[str, str] | None:
        fields: dict[str, str] = {}
        for name, pattern in zip(names, self._patterns, strict=False):
            if not (match := pattern.fullmatch(name)):
                return None
            fields |= match.groupdict()
        return fields

    def place(self, names: Sequence[str]) -> Place | None:
        """A run at this path: at the layout's depth, or a whole context above it."""
        if (fields := self._fields(names)) is None:
            return None
        if self.recognises:
            return _recognised(names, tuple(fields.items()))
        context = "/".join(names[: self.context_depth]) if len(names) > self.context_depth else ""
        if names_context(names[-1]):
            fields.setdefault("context_id", names[-1])
        context_id, compute_id = fields.pop("context_id", ""), fields.pop("compute_id", "")
        whole = len(names) < self.depth and not names_context(names[-1])
        lacks = self._last_fields if whole else ()
        return Place("/".join(names), context, context_id, compute_id, tuple(fields.items()), lacks)

    def place_of_file(self, path: str, kind: str) -> Place:
        """A run that is one file, where a directory would be a run or be searched."""
        *above, name = path.split("/")
        fields = self._fields(above) or {}
        context_id = fields.pop("context_id", above[-1] if self.anywhere else "")
        fields.pop("compute_id", None)
        labels = tuple(fields.items())
        return Place(path, "/".join(above), context_id, name, labels, kind=kind, is_file=True)

    def unit(self, names: Sequence[str]) -> str | None:
        """The path that a shard owns whole, a context or else a run; None above that level."""
        for depth, name in enumerate(names, 1):
            if depth == self._unit_depth or names_context(name):
                return "/".join(names[:depth])
        return None

    def judged_with(self, path: str) -> str:
        """The path of the least that must be listed to judge a run."""
        return (path.rpartition("/")[0] if self.anywhere else self.unit(path.split("/"))) or path


def is_reserved(name: str) -> bool:
    return name == "lost+found" or name.startswith(MARKER_PREFIX)


def _validate(text: str, levels: list[str]) -> None:
    fields = _FIELD.findall("/".join(levels))
    anywhere = levels[-1] == "**"
    if (
        not (fields or anywhere)
        or len(set(fields)) < len(fields)
        or {"", ".", ".."} & set(levels)
        or re.search(r"[{}*]", _FIELD.sub("", "/".join(levels[: len(levels) - anywhere])))
    ):
        raise ValueError(
            f'"{text}" is not a layout. Write "auto", or a path of distinct {{fields}} and plain '
            'names, such as "{context_id}/{compute_id}". Only its last part may be **, as in '
            '"{user}/**"'
        )
    for field in fields:
        meant = _SPECIAL.get(field.lower().replace("_", ""), field)
        if anywhere and meant in ("context_id", "compute_id"):
            raise ValueError(f"the fields before ** are only labels. Give {{{field}}} another name")
        if meant != field:
            raise ValueError(f"{{{field}}} would be only a label. Did you mean {{{meant}}}?")


def _recognised(names: Sequence[str], fields: tuple[tuple[str, str], ...]) -> Place:
    """A run of `auto` or `**`. Its context is the directory around it."""
    *above, name = names
    labels = tuple(field for field in fields if field[0] not in ("context_id", "compute_id"))
    if not above:
        return Place(name, "", name, "") if names_context(name) else Place(name, "", "", name)
    # Rules go by the name that a person chose, where one lies around a context that has none.
    context_id = above[-2] if above[1:] and names_context(above[-1]) else above[-1]
    return Place("/".join(names), "/".join(above), context_id, name, labels)


def _pattern(level: str) -> re.Pattern[str]:
    if level == "**":
        return re.compile(".+", re.DOTALL)
    pieces = _FIELD.split(level)
    pieces[::2] = map(re.escape, pieces[::2])
    pieces[1::2] = (f"(?P<{name}>.+)" for name in pieces[1::2])
    return re.compile("".join(pieces), re.DOTALL)
