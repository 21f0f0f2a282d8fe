"""Whose names show that a directory is a person's own, as `/scratch/ana` is."""

from collections.abc import Collection

from reaper.model.runs import Run

People = Collection[str | None]


def people_of(run: Run) -> People:
    """Its owner, by every source that names one."""
    return run.owner, run.directory_owner, run.manifest.owner if run.manifest else None


def people_of_context(run: Run) -> People:
    """A label, such as the `{user}` of a layout, may name a person too."""
    return run.owner, run.directory_owner, *run.labels.values()


def is_named_after(path: str, people: People) -> bool:
    return path.removesuffix("/").rpartition("/")[2] in people
