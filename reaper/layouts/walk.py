"""Where a run begins. A walk goes down from the root, and asks this of each directory."""

from collections.abc import Iterable, Sequence
from enum import Enum, auto

from reaper.kinds.catalog import names_context
from reaper.kinds.kind import Kind
from reaper.kinds.signs import Signs
from reaper.kinds.wholes import wholes_in
from reaper.layouts.template import MAX_DEPTH, Layout
from reaper.model.names import GONE, TRASHED
from reaper.model.runs import Place

Folders = Iterable[tuple[str, Signs]]  # those directly in a directory, by name
_HIDDEN_RUNS = (GONE, TRASHED)


class Step(Enum):
    RUN = auto()  # it is a run, with all that is in it
    ENTER = auto()  # runs may lie further in
    WHOLE = auto()  # it is no run, and no part of it may be one
    PASS = auto()  # it is no run, and `auto` looks no further or its kind is not wanted
    MISFIT = auto()  # the layout does not allow its name
    TOO_DEEP = auto()


def step(layout: Layout, names: Sequence[str], signs: Signs, inside: Folders | None = None) -> Step:
    """What to do at a directory, when the walk has entered all those above it.

    Without `inside` the directory is not yet listed to its end, so ENTER is not the last word.
    """
    if not layout.admits(len(names) - 1, names[-1]):
        return Step.MISFIT
    is_deepest = layout.is_run_level(names)
    if not layout.recognises:
        return Step.RUN if is_deepest or _is_one_run(layout, names, signs, inside) else Step.ENTER
    if len(names) > MAX_DEPTH:
        return Step.TOO_DEEP
    kind = _claimant(layout, names, signs)
    if kind and (is_deepest or not kind.is_context or _is_one_run(layout, names, signs, inside)):
        return Step.RUN if layout.kinds.finds(kind.name) else Step.PASS
    if is_deepest:
        return Step.PASS
    # A context may have a zarr.json of its own.
    is_closed = any(not whole.is_searched for whole in wholes_in(signs))
    is_whole = layout.anywhere and is_closed and not names_context(names[-1])
    return Step.WHOLE if is_whole else Step.ENTER


def place_of(layout: Layout, names: Sequence[str], signs: Signs) -> Place:
    """The run at which the walk has stopped."""
    place, kind = layout.place(names), _claimant(layout, names, signs)
    assert place
    if kind and layout.kinds.finds(kind.name):
        place.kind = kind.name
        if kind.pattern.groupindex:  # the layout's own fields come last, and so count
            place.labels = (
                *kind.labels(layout.kinds.whole_path(place.path)).items(),
                *place.labels,
            )
    return place


def _claimant(layout: Layout, names: Sequence[str], signs: Signs) -> Kind | None:
    if layout.anywhere and len(names) < layout.depth:  # it stands for a field
        return None
    return layout.kinds.claimant(names, signs, weak=not layout.anywhere)


def _is_one_run(layout: Layout, names: Sequence[str], signs: Signs, inside: Folders | None) -> bool:
    """Whether a context is a single run, since its data lies directly in it."""
    is_named = names_context(names[-1])
    if not (is_named or layout.takes_all_in(names)):
        return False
    wholes = wholes_in(signs)
    if any(whole.outweighs_runs for whole in wholes):
        return True
    if inside is None or not (wholes or layout.recognises):
        return False
    for name, inner in inside:
        kind = _claimant(layout, [*names, name], inner)
        if (kind and not kind.is_context) or (layout.recognises and name.startswith(_HIDDEN_RUNS)):
            return False
        if not (layout.recognises or name.startswith(".") or any(w.has_part(name) for w in wholes)):
            return False
    return True
