"""One table of a kind. Most kinds have just one."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

PLACEHOLDER = re.compile(r"\{(\w*)\}")  # in a file's path: a group of `path`, or the run's name


@dataclass(frozen=True, eq=False)
class Kind:
    name: str
    path: str | None = None  # a regular expression for the end of a run's path
    has: Sequence[str] = ()  # signs
    succeeded: Mapping[str, str] = field(default_factory=dict)
    failed: Mapping[str, str] = field(default_factory=dict)
    alive: Mapping[str, str] = field(default_factory=dict)
    siblings: Sequence[str] = ()  # `with`: the files beside a run that go after it
    holds_results: bool = False

    # Only shipped kinds have the rest.
    aged_with: Sequence[str] = ()  # the starts of folders whose writes count as its own
    is_context: bool = False  # it is one under any layout, and a run unless runs lie in it
    own_context: str = "(?!)"  # for the names of contexts that its program makes up
    needs_context: bool = False  # it never lies directly in the root
    is_weak: bool = False  # a result may have such a name, so `**` does not take it
    is_no_whole: bool = False  # a dataset that fits it is a result
    in_datasets: str = ""  # the folder that it is directly in a dataset, where no search goes
    off_limits: str = ""  # the start of names that no layout takes or enters

    @classmethod
    def of(cls, name: str, table: Mapping[str, Any]) -> Self:
        return cls(name, **{"siblings" if k == "with" else k: v for k, v in table.items()})

    @property
    def read_files(self) -> list[str]:
        """Those whose content Reaper reads, from the run."""
        files = self.succeeded.get("file"), self.failed.get("file"), self.alive.get("pid")
        return list(dict.fromkeys(filter(None, files)))

    @property
    def files(self) -> list[str]:
        """All that it names."""
        return [*self.read_files, *filter(None, [self.alive.get("held")]), *self.siblings]

    @cached_property
    def needs(self) -> frozenset[str]:
        return frozenset(self.has)

    @cached_property
    def depth(self) -> int:
        """The most names that `path` spans. Or else `.*` would reach up into the root's path."""
        return re.sub(r"\[\^[^]]*\]", "", self.path or "").count("/") + 1

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(".+" if self.path is None else self.path, re.ASCII | re.DOTALL)

    def match(self, names: Sequence[str]) -> re.Match[str] | None:
        """`names` make a directory's path, with those above the root."""
        found = self.pattern.fullmatch(names[-1])
        for depth in range(2, self.depth + 1):
            found = found or self.pattern.fullmatch("/".join(names[-depth:]))
        return found

    def labels(self, names: Sequence[str]) -> dict[str, str]:
        groups = (
            found.groupdict() if self.pattern.groupindex and (found := self.match(names)) else {}
        )
        return {name: value for name, value in groups.items() if value is not None}

    def fill(self, file: str, names: Sequence[str]) -> str:
        values = {"name": names[-1]} | self.labels(names)
        return PLACEHOLDER.sub(lambda word: values.get(word[1], ""), file)
