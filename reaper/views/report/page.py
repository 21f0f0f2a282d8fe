"""One self-contained page. Names reach it only as JSON, which its script sets as text."""

import base64
import hashlib
import json
import time
from collections import defaultdict
from collections.abc import Sequence
from importlib.resources import files
from itertools import chain
from string import Template
from typing import Any

from reaper.config.settings import Root
from reaper.model.pin_terms import USUAL_PIN
from reaper.model.reasons import REASONS
from reaper.model.reports import Report
from reaper.trash.contents import Contents
from reaper.util.shell import quoted
from reaper.util.text import printable, redact
from reaper.util.units import format_minute
from reaper.util.urls import join
from reaper.views.report.prices import NUMBER, Price
from reaper.views.report.rows import rows_in_place, rows_in_trash
from reaper.views.words import period

MOST_PROBLEMS = 20  # for each root


def render(
    report: Report, roots: Sequence[Root], trash: Sequence[Contents], price: Price | None
) -> str:
    """`roots` are the settings of the report's roots."""
    style = _asset("page.css")
    script = "".join(map(_asset, ["runs.js", "view.js", "page.js"]))
    titles = {str(reason): (meaning.group, meaning.title) for reason, meaning in REASONS.items()}
    data = {
        "made": f"{format_minute(time.time())} UTC",
        "roots": [printable(root.url) for root in report.roots],
        "problems": [
            printable(redact(f"{root.url}: {message}"))
            for root in report.roots
            for message in root.troubles()[:MOST_PROBLEMS]
        ],
        "notes": [printable(f"{root.url}: {note}") for root in report.roots for note in root.notes],
        "passedOver": sum(root.passed_over for root in report.roots),
        "price": price and price._asdict(),
        "number": NUMBER,
        "advice": _advice(roots),
        "hasTrash": any(root.trash_for for root in roots),
        "reasons": {"trashed": ("trash", "In the trash"), **titles},
        **_runs(report, roots, trash),
    }
    return Template(_asset("page.html")).substitute(
        policy=f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}",
        style=style,
        script=script,
        # Without a "<", nothing in it can end its element.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _advice(roots: Sequence[Root]) -> list[str]:
    """How to keep a run and whom to ask: once, unless the roots differ in that."""
    places: dict[str, list[str]] = defaultdict(list)
    for root in roots:
        term = f"It then stays {period(USUAL_PIN)} longer."
        if root.max_hold is not None:
            term = f"A pin lasts at most {period(root.max_hold)}."
        ask = f" If you need help, ask {root.contact}" if root.contact else ""
        places[f"To keep a run, use the command in its row. {term}{ask}"].append(root.location)
    return [
        printable(f"{', '.join(urls)}: {text}" if len(places) > 1 else text)
        for text, urls in places.items()
    ]


def _runs(report: Report, roots: Sequence[Root], trash: Sequence[Contents]) -> dict[str, Any]:
    """A text that many rows share is given once, and each row has its number."""
    texts: dict[str, int] = {}
    runs = []
    trash_of = {contents.root.location: contents for contents in trash}
    for number, (seen, root) in enumerate(zip(report.roots, roots, strict=True)):
        trashed = rows_in_trash(trash_of[seen.url]) if seen.url in trash_of else ()
        for row in chain(rows_in_place(seen, root), trashed):
            url = join(seen.url, row.run.path)
            word = quoted(url) if row.command else url
            shared = (*row.texts(), "" if word == url else word)
            numbers = [texts.setdefault(text, len(texts)) for text in shared]
            runs.append([number, printable(row.run.path), *row.numbers(seen.now), *numbers])
    return {"texts": list(texts), "runs": runs}


def _asset(name: str) -> str:
    return files("reaper.views.report").joinpath(name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
