"""Prints text for people, folded at spaces to the width of the screen.

What someone may copy stays in one piece: the paths that the caller names, the names that were
typed on the command line, and a short value or a path in quotes.
"""

import re
import shutil
import sys
import textwrap
from collections.abc import Collection, Iterable, Iterator

from rich.cells import cell_len

from reaper.util.text import printable, redact

NARROWEST = 40
_QUOTED = re.compile(r"""(?<!\w)(["'`])(?:[^"'`]{1,40}|[^"'`/]*/[^"'`]*)\1(?!\w)""")
_LABEL = re.compile(r" *(\S.{0,24} {2,}(?=\S))?")  # as in "  Owner   ana"
_GLUE = "\0"  # a space at which no line may end


class Whole(str):
    """A line that is never folded, such as a path or a row of a table."""


def screen_width() -> int:
    """$COLUMNS, or the width of the terminal, or 80 in a pipe."""
    return max(shutil.get_terminal_size().columns, NARROWEST)


def say(lines: str | Iterable[str], *, err: bool = False, paths: Collection[str] = ()) -> None:
    """Print one line or many. Names in them must be `printable` already."""
    stream, width = sys.stderr if err else sys.stdout, screen_width()
    for line in [lines] if isinstance(lines, str) else lines:
        stream.writelines(part + "\n" for part in fold(line, width, paths))
    stream.flush()


def complain(message: str, paths: Collection[str] = ()) -> None:
    say(f"reaper: {printable(redact(message))}", err=True, paths=paths)


def fold(line: str, width: int, paths: Collection[str] = ()) -> Iterator[str]:
    """Only a piece that is wider than `width` by itself sticks out, alone on its line."""
    if isinstance(line, Whole) or cell_len(line) <= width:
        yield line
        return
    typed = ["/" + name for word in sys.argv[1:] for name in word.split("/")]
    for piece in sorted([*map(printable, paths), *typed], key=len, reverse=True):
        line = line.replace(piece, _glued(piece))
    for text in _QUOTED.sub(lambda found: _glued(found[0]), line).split("\n"):
        label = _LABEL.match(text)
        margin = " " * (label.end() + (0 if label[1] else 2) if label else 0)
        parts = textwrap.wrap(
            text, width, subsequent_indent=margin, break_long_words=False, break_on_hyphens=False
        )
        for part in parts or [""]:
            yield fitted(part, width).replace(_GLUE, " ")


def fitted(line: str, width: int) -> str:
    """The margin gives way, if that lets the line fit."""
    if cell_len(line) <= width or not line.startswith(" "):
        return line
    room = width - cell_len(text := line.lstrip(" "))
    return text if 0 <= room < 2 else "  " + text


def _glued(text: str) -> str:
    return text.replace(" ", _GLUE)
