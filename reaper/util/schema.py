"""The building blocks of validated settings, and the wording of their errors."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    model_validator,
)

from reaper.errors import ConfigError
from reaper.util.text import blame_lookalike, redact
from reaper.util.units import exact_duration, parse_duration, parse_size

S = TypeVar("S", bound="Settings")
_ignored: ContextVar[set[str] | None] = ContextVar("ignored", default=None)


def fold(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _count(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("it must be a number, not true or false")
    return value


def word_or_label(text: str, word: str) -> str | None:
    """`word` or "label:NAME", as Reaper spells them. None if it is neither."""
    source, colon, name = (part.strip() for part in text.partition(":"))
    is_either = (source.lower(), bool(name)) in ((word, False), ("label", True))
    return source.lower() + (colon + name if name else "") if is_either else None


Duration = Annotated[float, BeforeValidator(parse_duration), PlainSerializer(exact_duration)]
Size = Annotated[int, BeforeValidator(parse_size), PlainSerializer(lambda size: f"{size}B")]
Count = Annotated[int, Field(ge=1), BeforeValidator(_count)]


def suggest(word: str, known: Iterable[str]) -> str:
    known = list(known)
    if close := difflib.get_close_matches(word.lower(), known, n=1):
        return f'Did you mean "{close[0]}"?'
    return f"Use one of: {', '.join(known)}"


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        fields = cls.model_fields
        for key in data if isinstance(data, dict) else ():
            if key not in fields or fields[key].alias:
                known = [field.alias or name for name, field in fields.items()]
                if key in known:
                    continue
                if (ignored := _ignored.get()) is None:
                    raise ValueError(f'unknown key "{key}". {suggest(str(key), known)}')
                ignored.add(key)
                data = {name: value for name, value in data.items() if name != key}
        return data


@contextmanager
def ignoring_unknown_keys() -> Iterator[set[str]]:
    """For what a later Reaper may have written. It gives the keys that were left out."""
    token = _ignored.set(ignored := set[str]())
    try:
        yield ignored
    finally:
        _ignored.reset(token)


def validate(kind: type[S], data: object, source: str = "") -> S:
    """`data` as settings, or a ConfigError that says where its first fault is."""
    try:
        return kind.model_validate(data)
    except ValidationError as errors:
        error = errors.errors()[0]
    except UnicodeEncodeError as fault:  # pydantic cannot word an error about such text
        raise ConfigError(f"{source or 'a setting'} is not valid UTF-8: {fault.object!a}") from None
    steps = [f"[{step}]" if isinstance(step, int) else f".{step}" for step in error["loc"]]
    problem = {
        "missing": "this key is required",
        "model_type": "it must be a table",
        "dict_type": "it must be a table",
        "tuple_type": "it must be a list. A list of tables is written [[in double brackets]]",
    }.get(error["type"], error["msg"].removeprefix("Value error, ").replace("Input", "it", 1))
    if isinstance(error["input"], str):
        problem += blame_lookalike(error["input"])
    raise ConfigError(redact(": ".join(filter(None, (source, "".join(steps)[1:], problem)))))
