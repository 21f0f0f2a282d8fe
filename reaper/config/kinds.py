"""A kind as a site declares it in `[kinds.NAME]`, and why a declaration is refused."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_serializer, model_validator

from reaper.kinds.catalog import BUILT_IN
from reaper.kinds.kind import PLACEHOLDER, Kind
from reaper.kinds.signs import is_beside, levels_of
from reaper.util.schema import Settings, suggest

MAX_TEXT = 500  # characters
# A kind that takes all of these by their names alone would take anything.
_ANY_DIRECTORIES = ("results", "thesis", "data")


def _file(text: str) -> str:
    inside = re.sub(r"^(?:\.\./)+", "", text := text.strip().removeprefix("./"))
    if {"", ".", ".."} & set(inside.removesuffix("/").split("/")) or not text.isprintable():
        raise ValueError(f'"{text}" is no path from the run. Write one such as "log" or "../lock"')
    return text


def _one_file(text: str) -> str:
    if re.search(r"[*?[]|/$", text):
        raise ValueError(f'"{text}" must name one file, with no wildcard')
    return text


def _text(value: object) -> object:
    """People write an exit status without quotes."""
    return str(value) if type(value) is int else value


def _list(value: object) -> object:
    return [value] if isinstance(value, str) else value


Text = Annotated[str, Field(max_length=MAX_TEXT), BeforeValidator(_text)]
Glob = Annotated[Text, AfterValidator(_file)]
File = Annotated[Glob, AfterValidator(_one_file)]


class StateFile(Settings):
    file: File
    text: Text | None = None
    not_text: Text | None = None

    @model_validator(mode="after")
    def _has_one_test(self) -> Self:
        if self.text is not None and self.not_text is not None:
            raise ValueError("give text or not_text, and not both")
        return self


class Alive(Settings):
    pid: File | None = None
    held: File | None = None

    @model_validator(mode="after")
    def _has_one_test(self) -> Self:
        if (self.pid is None) == (self.held is None):
            raise ValueError("give either pid or held")
        return self


class Declaration(Settings):
    path: Text | None = None
    has: Annotated[tuple[Glob, ...], Field(max_length=20), BeforeValidator(_list)] = ()
    succeeded: StateFile | None = None
    failed: StateFile | None = None
    alive: Alive | None = None
    siblings: Annotated[tuple[File, ...], BeforeValidator(_list)] = Field((), alias="with")
    holds_results: bool = False

    @model_serializer(mode="wrap")
    def _as_typed(self, dump: Callable[[Self], dict[str, Any]]) -> dict[str, Any]:
        return {"with" if key == "siblings" else key: value for key, value in dump(self).items()}

    def as_kind(self, name: str) -> Kind:
        return Kind.of(name, self.model_dump(exclude_none=True))

    @model_validator(mode="after")
    def _can_work(self) -> Self:
        kind = self.as_kind("")
        try:
            labels = ["name", *kind.pattern.groupindex]
            signs = [levels_of(sign) for sign in self.has if not is_beside(sign)]
        except re.error as error:
            raise ValueError(f'"{error.pattern!s}" is no regular expression: {error}') from None
        if self.path is not None and re.search(r"^\^?/|/\$?$|^$", self.path):
            raise ValueError("path is the end of a run's path, with no slash before or after it")
        for file in (*kind.files, *filter(is_beside, self.has)):
            if wrong := [word for word in PLACEHOLDER.findall(file) if word not in labels]:
                raise ValueError(
                    f'"{file}" has {{{wrong[0]}}}, which is no group of path. '
                    + suggest(wrong[0], labels)
                )
        for file in (*self.siblings, *filter(is_beside, self.has)):
            if not (re.fullmatch(r"\.\./[^/*?[]+", file) and PLACEHOLDER.search(file)):
                raise ValueError(
                    f'"{file}" is no file of this run alone beside it. Write one such as '
                    '"../{name}.log"'
                )
        if any(PLACEHOLDER.search(sign) and not is_beside(sign) for sign in self.has):
            raise ValueError("in has, only a file beside the run can have a {field}. Use a *")
        fits_any = all(kind.match([name] * kind.depth) for name in _ANY_DIRECTORIES)
        is_vague = (any(s[0].fullmatch(n) for n in ("q7.z8", "q7/")) and not s[1:] for s in signs)
        if fits_any and all(is_vague):
            raise ValueError(
                "it would match any directory. Give a narrower path, or in has a file that only "
                "such a run holds"
            )
        return self


def _names(tables: Any) -> Any:
    if not isinstance(tables, dict):
        raise ValueError("it must be tables such as [kinds.sim]. A list of kinds belongs in a root")
    for name in tables:
        if not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", str(name)):
            raise ValueError(f'"{name}" cannot name a kind. Use small letters, digits, _ and -')
        if name in BUILT_IN:
            raise ValueError(f'Reaper has a kind "{name}" already. Give yours another name')
    return tables


Declarations = Annotated[dict[str, Declaration], BeforeValidator(_names)]
