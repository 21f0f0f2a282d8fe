"""One table of a kind. Most kinds have just one."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property


@dataclass(frozen=True)
class Kind:
    name: str
    path: str | None = None  # a regular expression for the end of a run's path
    has: Sequence[str] = ()  # signs
    alive: Mapping[str, str] = field(default_factory=dict)

    # Only shipped kinds have the rest.
    is_context: bool = False  # it is one under any layout, and a run unless runs lie in it
    own_context: str = "(?!)"  # for the names of contexts that its program makes up
    needs_context: bool = False  # it never lies directly in the root
    is_weak: bool = False  # a result may have such a name, so `**` does not take it
    is_no_whole: bool = False  # a dataset that fits it is a result
    in_datasets: str = ""  # the folder that it is directly in a dataset, where no search goes
    off_limits: str = ""  # the start of names that no layout takes or enters

    @cached_property
    def needs(self) -> frozenset[str]:
        return frozenset(self.has)

    @cached_property
    def depth(self) -> int:
        """The most names that `path` spans. Or else `.*` would reach up into the root's path."""
        return re.sub(r"\[\^[^]]*\]", "", self.path or "").count("/") + 1

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(".+" if self.path is None else self.path, re.ASCII | re.DOTALL)

    def match(self, names: Sequence[str]) -> re.Match[str] | None:
        """`names` make a directory's path, with those above the root."""
        found = self._pattern.fullmatch(names[-1])
        for depth in range(2, self.depth + 1):
            found = found or self._pattern.fullmatch("/".join(names[-depth:]))
        return found
