"""The files that a user names: a configuration to read, a plan or a report to write."""

import os
import re
import tomllib
import uuid
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from reaper.errors import ConfigError
from reaper.util.text import blame_lookalike, blame_syntax

MAX_TEXT_BYTES = 4 * 2**20


def read_text(path: str | os.PathLike[str], limit: int = MAX_TEXT_BYTES) -> str:
    """A UTF-8 file that a person may have saved. Raises ConfigError."""
    try:
        with open(os.path.expanduser(path), encoding="utf-8-sig") as file:
            text = file.read(limit + 1)
        if len(text) > limit:
            raise ConfigError(f"{path} is larger than {limit // 2**20} MiB. Is it the right file?")
        return text
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}. Check the path") from None
    except UnicodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8") from None


def parse_toml(text: str) -> dict[str, Any]:
    """Raises ValueError, which names a curly quote or its like on the line at fault."""
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except tomllib.TOMLDecodeError as error:
        if at := re.search(r"line (\d+), column (\d+)\)$", str(error)):
            lines_before = text.split("\n")[: int(at[1]) - 1]
            cause = blame_syntax(text, sum(len(line) + 1 for line in lines_before) + int(at[2]) - 1)
        else:  # at the end of the document
            cause = blame_lookalike(text.rstrip().rpartition("\n")[2])
        raise ValueError(f"{error}{cause}") from None


def check_output(path: str, inputs: Iterable[str | None] = ()) -> None:
    """Raise ConfigError now, and not after a long scan, if `path` plainly will not do."""
    if "://" in path or not path.strip():
        raise ConfigError(f'cannot write "{path}". Name a file on disk')
    target = _real(path)
    if target in (_real(name) for name in inputs if name):
        raise ConfigError(f"{path} is the configuration or the audit log. Name another file")
    if os.path.isdir(target):
        raise ConfigError(f"cannot write {path}: it is a directory. Name a file")
    if not _is_stream(path) and not os.access(os.path.dirname(target), os.W_OK):
        raise ConfigError(
            f"cannot write {path}: its directory is missing or read-only. Name another file"
        )


def write_output(path: str, text: str) -> None:
    """Replace the file whole or not at all. Raises ConfigError."""
    try:
        if _is_stream(path):
            with open(path, "w", encoding="utf-8") as stream:
                stream.write(text)
        else:
            replace_file(_real(path), text.encode())
    except OSError as error:
        raise ConfigError(f"cannot write {path}: {error.strerror}. Name another file") from None


def replace_file(path: str | os.PathLike[str], data: bytes, mode: int | None = None) -> None:
    """In one step. Without a `mode`, the umask decides. Raises OSError."""
    draft = os.path.join(os.path.dirname(path), f".reaper-draft.{uuid.uuid4().hex}")
    try:
        with open(draft, "xb") as file:
            file.write(data)
            if mode is not None:
                os.fchmod(file.fileno(), mode)
        os.replace(draft, path)
    finally:
        with suppress(OSError):
            os.unlink(draft)


def _real(path: str) -> str:
    return os.path.realpath(os.path.expanduser(path))


def _is_stream(path: str) -> bool:
    """A pipe or a device, which a rename would destroy."""
    return os.path.exists(path) and not os.path.isfile(path)
