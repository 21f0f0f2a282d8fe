"""A policy as it is written: rules, a budget and a cap."""

import math
import re
from collections.abc import Iterator
from typing import Annotated, Self, get_args

from pydantic import BeforeValidator, model_validator

from reaper.model.budgets import Budget, Budgets
from reaper.model.globs import SEPARATOR, fits, labels_named, may_be_named, nearly_fits, slip_in
from reaper.model.runs import Run, State, label_text
from reaper.util.schema import Count, Duration, Settings, Size, fold, suggest
from reaper.util.units import format_duration


def _one_or_more(value: object) -> tuple[str, ...]:
    values = value if isinstance(value, list | tuple) else [value]
    if not values or any(isinstance(each, dict | list) for each in values):
        raise ValueError("it must be a value, or a list of one or more values")
    return tuple(map(label_text, values))


def _words(value: object) -> tuple[object, ...]:
    parts = (part for text in _one_or_more(value) for part in SEPARATOR.split(text))
    return tuple(fold(word) for part in parts for word in part.split() or [part])


def _states(value: object) -> tuple[object, ...]:
    for state in (states := _words(value)):
        if state not in get_args(State):
            raise ValueError(f'unknown state "{state}". {suggest(str(state), get_args(State))}')
    return states


Globs = Annotated[tuple[str, ...], BeforeValidator(_one_or_more)]


class Match(Settings):
    """Every given key must fit, by any one of its values."""

    state: Annotated[tuple[State, ...], BeforeValidator(_states)] | None = None
    kind: Annotated[tuple[str, ...], BeforeValidator(_words)] | None = None
    owner: Globs | None = None
    context_id: Globs | None = None
    compute_id: Globs | None = None
    labels: dict[str, Globs] | None = None

    def fits(self, run: Run, state: State) -> bool:
        return (
            (self.state is None or state in self.state)
            and (self.kind is None or run.kind in self.kind)
            and fits(run.owner, self.owner)
            and fits(run.place.context_id, self.context_id)
            and fits(run.place.compute_id, self.compute_id)
            and all(fits(run.labels.get(k), globs) for k, globs in (self.labels or {}).items())
        )

    def nearly_fits(self, run: Run, state: State) -> bool:
        """Whether it fits, or would but for slips of typing or an owner's name that is unknown."""
        is_nameless = run.owner == run.directory_owner and may_be_named(run.owner, self.owner or ())
        return (
            (self.state is None or state in self.state)
            and (self.kind is None or run.kind in self.kind)
            and (is_nameless or nearly_fits(run.owner, self.owner))
            and nearly_fits(run.place.context_id, self.context_id)
            and nearly_fits(run.place.compute_id, self.compute_id)
            and all(
                any(nearly_fits(value, globs) for value in labels_named(name, run.labels))
                for name, globs in (self.labels or {}).items()
            )
        )

    def values(self) -> Iterator[tuple[str, str]]:
        """Each piece of text that is compared with a run, after what a message calls it."""
        for key in ("owner", "context_id", "compute_id"):
            yield from ((key, glob) for glob in getattr(self, key) or ())
        for name, globs in (self.labels or {}).items():
            yield "the label name", name
            yield from ((f"labels.{name}", glob) for glob in globs)

    def impossibilities(self) -> Iterator[str]:
        """Values that no run can have, however they are read."""
        for key, glob in self.values():
            if key.endswith("_id") and "." not in key and re.search(r"[^/,;| ]/[^/,;| ]", glob):
                yield f'{key} "{glob}" is a path, and fits no run. Give the name of one directory'
            elif key == "owner" and not glob.strip():
                yield "owner is empty, and fits no run. Name an owner"


def _or_never(age: float | None) -> float:
    return math.inf if age is None else age


class Rule(Settings):
    name: str = ""
    match: Match = Match()
    older_than: Duration | None = None
    evict_after: Duration | None = None
    keep_last: Count | None = None
    keep: bool = False

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        deletes = (self.older_than, self.evict_after, self.keep_last) != (None, None, None)
        if self.keep and deletes:
            raise ValueError("keep = true excludes older_than, evict_after and keep_last")
        if not self.keep and not deletes:
            raise ValueError("the rule says nothing. Give older_than, keep_last or keep = true")
        if self.keep and (problem := next(self.match.impossibilities(), None)):
            raise ValueError(problem)
        return self

    def fits(self, run: Run, state: State) -> bool:
        """A rule that keeps forgives slips of typing. One that deletes does not."""
        if self.keep:
            return self.match.nearly_fits(run, state)
        # A run that says it is running, and gives no way to check, is deleted only by name.
        unasked = state == "running" and self.match.state is None
        # So is one that may hold the only results.
        unasked |= run.holds_results and state != "failed" and self.match.kind is None
        return not unasked and self.match.fits(run, state)

    def may_delete_before(self, other: "Rule") -> bool:
        """Whether some run that `other` still keeps would go under this rule."""
        ages = ((self.lifetime, other.lifetime), (self.evict_after, other.evict_after))
        return not self.keep and (
            (self.keep_last or 0) < (other.keep_last or 0)
            or any(_or_never(own) < _or_never(others) for own, others in ages)
        )

    @property
    def lifetime(self) -> float | None:
        """The age at which a run expires. With `keep_last` alone, only the rank counts."""
        if self.older_than is None and self.keep_last and self.evict_after is None:
            return 0
        return self.older_than

    @property
    def title(self) -> str:
        terms = [
            self.match.state and "/".join(self.match.state),
            self.match.kind and "/".join(self.match.kind),
            self.keep and "keep",
            self.older_than is not None and f"older_than {format_duration(self.older_than)}",
            self.evict_after is not None and f"evict_after {format_duration(self.evict_after)}",
            self.keep_last and f"keep_last {self.keep_last}",
        ]
        return self.name or ", ".join(term for term in terms if isinstance(term, str))


class SweepCap(Settings):
    runs: Count | None = None
    objects: Count | None = None
    bytes: Size | None = None


class Policy(Settings):
    min_age: Duration = 3600.0
    rules: tuple[Rule, ...] = ()
    budget: Budgets | None = None
    max_per_sweep: SweepCap | None = None
    warn_before: Duration | None = None
    max_hold: Duration | None = None

    @model_validator(mode="after")
    def _rules_can_apply(self) -> Self:
        for rule in self.rules:
            for key, age in (("older_than", rule.older_than), ("evict_after", rule.evict_after)):
                if age is not None and age < self.min_age:
                    raise ValueError(
                        f"{key} ({format_duration(age)}) is under min_age "
                        f"({format_duration(self.min_age)}). Raise it, or lower min_age (--min-age)"
                    )
        return self

    @property
    def budgets(self) -> tuple[Budget, ...]:
        return self.budget or ()

    def rule_for(self, run: Run, state: State) -> Rule | None:
        """The first rule that fits, unless a milder one before it was plainly meant to.

        A slip of typing thus never costs a run, and never deletes one sooner.
        """
        for index, rule in enumerate(self.rules):
            if not rule.fits(run, state):
                continue
            for meant in self.rules[:index]:
                if meant.match.nearly_fits(run, state) and rule.may_delete_before(meant):
                    if meant.match.fits(run, state):
                        continue  # it passes over this run on purpose
                    # One more run in a keep_last group would push another out.
                    return None if meant.keep_last or meant.may_delete_before(rule) else meant
            return rule
        return None

    def _spares(self, rule: Rule) -> bool:
        """Whether a rule names a kind that a rule for all runs passes over."""
        return False

    def warnings(self) -> list[str]:
        """Rules that are valid, but cannot do what they seem to."""
        found = []
        for index, rule in enumerate(self.rules):
            covered = any(earlier.match == Match() for earlier in self.rules[:index])
            if covered and "running" not in (rule.match.state or ()) and not self._spares(rule):
                found.append(f'The rule "{rule.title}" follows one that matches all. Move it up.')
            if rule.evict_after is not None and rule.older_than is None and not self.budget:
                found.append(f'The rule "{rule.title}" deletes nothing without a budget.')
            if not rule.keep:
                slips = (
                    f'{k} "{g}" {slip}' for k, g in rule.match.values() if (slip := slip_in(g))
                )
                problems = [*rule.match.impossibilities()] or slips
                found += [f'In the rule "{rule.title}", {problem}.' for problem in problems]
        return found
