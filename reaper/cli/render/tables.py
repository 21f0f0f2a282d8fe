"""Plain tables that fit the screen. No markup is read, so a name is always just text.

No cell is ever cut. One that is too long for its column gets a line of its own: above its row if it
is the row's first, as `df` does it, and otherwise below, after the name of its column.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from rich.cells import cell_len

from reaper.cli.render.lines import Whole, fitted, fold, screen_width
from reaper.util.text import printable

MOST_PADDING = 60  # for a cell of the usual length
WIDEST = 200
GAP = "  "

Row = Sequence[str]
Lengths = dict[int, Counter[int]]  # for each column, how many of its cells have each length


def table(
    rows: Sequence[Row], right: Collection[int] = (), indent: int = 0, spare: Sequence[int] = ()
) -> list[str]:
    """The lines of a table, with the columns in `right` aligned to the right.

    The `spare` columns are left out, first to last, where that keeps more rows on one line.
    """
    return list(long_table(lambda: rows, right, indent, spare))


def long_table(
    rows: Callable[[], Iterable[Row]],
    right: Collection[int] = (),
    indent: int = 0,
    spare: Sequence[int] = (),
) -> Iterator[str]:
    """It reads the rows twice, and keeps none. A row that is one string is printed as it is."""
    screen, margin = screen_width(), " " * indent
    lengths: Lengths = defaultdict(Counter)
    heading: Row = ()
    for row in rows():
        if not isinstance(row, str):
            heading = heading or row
            for column, cell in enumerate(row):
                lengths[column][cell_len(printable(cell))] += 1
    choices = (
        _widths(
            {c: n for c, n in lengths.items() if c not in spare[:count]}, right, screen - indent
        )
        for count in range(len(spare) + 1)
    )
    widths = min(choices, key=lambda widths: _too_long(lengths, widths))

    def joined(cells: dict[int, str]) -> str:
        gaps = {column: " " * (widths[column] - cell_len(cell)) for column, cell in cells.items()}
        padded = (gaps[c] + cell if c in right else cell + gaps[c] for c, cell in cells.items())
        return Whole((margin + GAP.join(padded)).rstrip())

    for row in rows():
        if isinstance(row, str):
            yield row
            continue
        cells, below = (
            {c: printable(cell) for c, cell in enumerate(row) if c in widths},
            list[str](),
        )
        if cell_len(line := joined(cells)) <= screen:
            yield line
            continue
        for column in [column for column, cell in cells.items() if cell_len(cell) > widths[column]]:
            cell, cells[column] = cells[column], ""
            if column:
                below += fold(f"{margin}{GAP}{heading[column].lower()}: {cell}", screen)
            else:
                yield Whole(fitted(margin + cell, screen))
        yield from filter(None, [joined(cells), *map(Whole, below)])


def _widths(lengths: Lengths, right: Collection[int], room: int) -> dict[int, int]:
    """Narrows the widest column until the table fits. Numbers keep their width."""
    widths = {column: _usual_width(counts) for column, counts in lengths.items()}
    while sum(widths.values()) + len(GAP) * (len(widths) - 1) > room:
        if not (texts := [column for column in widths if widths[column] and column not in right]):
            break
        widest = max(texts, key=lambda column: widths[column])
        widths[widest] = max((n for n in lengths[widest] if n < widths[widest]), default=0)
    return widths


def _too_long(lengths: Lengths, widths: dict[int, int]) -> int:
    return sum(n for c, width in widths.items() for size, n in lengths[c].items() if size > width)


def _usual_width(lengths: Counter[int]) -> int:
    """A cell that is far longer than most in its column widens no other row."""
    # Of two middle cells the longer counts, as the shorter may be the heading.
    shorter = lengths.total() // 2
    for median in sorted(lengths):
        if (shorter := shorter - lengths[median]) < 0:
            break
    widest = min(median + MOST_PADDING, WIDEST)
    return max((length for length in lengths if length <= widest), default=0)
