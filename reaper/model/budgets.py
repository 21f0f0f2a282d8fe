"""A budget as it is written: how much, of what, and for whom."""

import re
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from reaper.model.globs import fits, may_be_named, nearly_fits
from reaper.model.runs import Run
from reaper.model.space import Disk, PathUsage
from reaper.util.schema import Settings, word_or_label
from reaper.util.units import format_size, parse_size

Unit = Literal["B", "objects", "inodes", "%", "% inodes"]


class Amount(NamedTuple):
    value: float
    unit: Unit

    def __str__(self) -> str:
        if self.unit == "B":
            return format_size(self.value)
        if "%" in self.unit:
            return f"{self.value:.4g}{self.unit}"
        return f"{self.value:,.0f} {self.unit}"

    def exactly(self) -> str:
        """As text that is read back to the same amount."""
        number = f"{self.value:.9f}".rstrip("0").rstrip(".") if "%" in self.unit else self.value
        return f"{number}{self.unit}"


def _amount(value: object) -> Amount:
    text = " ".join(str(value).lower().split())
    if match := re.fullmatch(r"(\d+(?:\.\d+)?) ?%( ?(?:of )?(?:the )?inodes?)?", text):
        if float(match[1]) > 100:
            raise ValueError(f'"{value}" is more than 100%')
        return Amount(float(match[1]), "% inodes" if match[2] else "%")
    if match := re.fullmatch(r"(\d{1,3}(?:[,_]\d{3}){1,5}|\d{1,18}) ?(object|file|inode)s?", text):
        count = int(re.sub("[,_]", "", match[1]))
        return Amount(count, "inodes" if match[2] == "inode" else "objects")
    try:
        return Amount(parse_size(text), "B")
    except ValueError:
        raise ValueError(
            f'"{value}" is not an amount. Write "10TB", "5000000 objects", "5000000 inodes", '
            '"85%" or "85% inodes"'
        ) from None


Level = Annotated[Amount, PlainValidator(_amount)]


class Allowance(Settings):
    """Above `high`, runs go until `low` is reached."""

    high: Level
    low: Level

    @model_validator(mode="before")
    @classmethod
    def _low_defaults_to_high(cls, data: Any) -> Any:
        return {"low": data["high"], **data} if isinstance(data, dict) and "high" in data else data

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.low.unit != self.high.unit or self.low.value > self.high.value:
            raise ValueError("low must be of the same kind as high, and no larger")
        return self

    def as_written(self) -> dict[str, Any]:
        return {"high": self.high.exactly(), "low": self.low.exactly()}


def _per(text: str) -> str:
    if not (source := word_or_label(text, "owner")):
        raise ValueError(f'a budget cannot be per "{text}". Write "owner" or "label:NAME"')
    return source


def _exception(value: object) -> Amount | Allowance:
    if not isinstance(value, dict):
        return _amount(value)
    if value and value.keys().isdisjoint(("high", "low")):  # TOML reads a.b = 1 as a table
        raise ValueError('it must be an amount, or have "high". Put a name with a dot in quotes')
    return Allowance.model_validate(value)


class Budget(Allowance):
    """For a whole root, or with `per`, for each holder: an owner, or a value of a label."""

    per: Annotated[str, AfterValidator(_per)] | None = None
    exceptions: dict[str, Annotated[Amount | Allowance, PlainValidator(_exception)]] = Field(
        default_factory=dict, alias="except"
    )

    @model_validator(mode="after")
    def _exceptions_can_apply(self) -> Self:
        if self.exceptions and not self.per:
            raise ValueError('except needs per. Add per = "owner" or per = "label:NAME"')
        for name, given in self.exceptions.items():
            if not name.strip():
                raise ValueError("except has an empty name. Name an owner or a label's value")
            if (high := self._allowance(given).high).unit != self.high.unit:
                raise ValueError(
                    f'except gives "{name}" {high}, which is not of the same kind as high '
                    f"({self.high}). For another kind, make budget a list"
                )
        return self

    @property
    def title(self) -> str:
        return f"{self.high} per {self.per}" if self.per else str(self.high)

    @property
    def in_percent(self) -> bool:
        return "%" in self.high.unit

    @property
    def in_inodes(self) -> bool:
        return "inodes" in self.high.unit

    @property
    def is_of_filesystem(self) -> bool:
        """Whether it counts all that is on the filesystem, and not only runs."""
        return self.in_percent and not self.per

    def charges(self, run: Run) -> dict[str, int]:
        """The run's weight, by whom it is charged to. "" is the whole root."""
        weight, shares = self.weight(run), run.shares if self.per == "owner" else ()
        if not self.per:
            return {"": weight}
        name = run.owner if self.per == "owner" else run.labels.get(self.per.removeprefix("label:"))
        in_bytes = self.high.unit in ("B", "%")
        found = {s.owner: s.weight if in_bytes else s.objects for s in shares if s.owner != name}
        return {name: weight - sum(found.values())} | found if name else found

    def holder(self, run: Run) -> str | None:
        """Whose excess may evict a run: who has the most of it. None if it is charged to nobody."""
        charges = self.charges(run)
        return max(charges, key=charges.__getitem__, default=None)

    def allowance(self, holder: str) -> Allowance:
        """The largest that fits. A slip of typing may raise an allowance, but never lowers one."""
        given = self.exceptions.items()
        exact = [self._allowance(it) for name, it in given if fits(holder, (name,))]
        meant = [self._allowance(it) for name, it in given if nearly_fits(holder, (name,))]
        if self.per == "owner" and not exact:
            meant += [self._allowance(it) for name, it in given if may_be_named(holder, (name,))]
        return max([*(exact or [self]), *meant], key=lambda it: (it.high.value, it.low.value))

    def _allowance(self, given: Amount | Allowance) -> Allowance:
        """With a bare amount, `low` is the same part of it as in the budget itself."""
        if isinstance(given, Allowance):
            return given
        low = given.value * self.low.value / self.high.value if self.high.value else given.value
        return Allowance.model_construct(high=given, low=Amount(low, given.unit))

    def weight(self, run: Run | PathUsage) -> int:
        """In bytes, objects or inodes."""
        if self.in_inodes:
            return run.inodes
        return run.objects if self.high.unit == "objects" else run.weight

    def used_and_size(self, disk: Disk | None) -> tuple[int, int]:
        """Of the filesystem, in the unit of `weight`."""
        if disk is None:
            return 0, 0
        return (disk.used_inodes, disk.inodes) if self.in_inodes else (disk.used_bytes, disk.bytes)

    def amount(self, weight: int, disk: Disk | None = None) -> Amount:
        """A weight in the unit of `high`. Only a percentage needs the disk."""
        if not self.in_percent:
            return Amount(weight, self.high.unit)
        size = self.used_and_size(disk)[1]
        return Amount(100 * weight / size if size else 0, self.high.unit)

    def as_written(self) -> dict[str, Any]:
        exceptions = {
            name: given.as_written() if isinstance(given, Allowance) else given.exactly()
            for name, given in self.exceptions.items()
        }
        given = {"per": self.per, "except": exceptions}
        return super().as_written() | {key: value for key, value in given.items() if value}


def _one_or_more(value: object, as_list: ValidatorFunctionWrapHandler) -> object:
    return as_list(value) if isinstance(value, list | tuple) else (Budget.model_validate(value),)


def _as_written(budgets: tuple[Budget, ...]) -> object:
    """One budget is a table, as every release reads it."""
    tables = [budget.as_written() for budget in budgets]
    return tables[0] if len(tables) == 1 else tables


Budgets = Annotated[tuple[Budget, ...], WrapValidator(_one_or_more), PlainSerializer(_as_written)]
