"""The dates that messages gave, also where they named more or less than a run of this root."""

from reaper.util.paths import folders_above


class Dates:
    def __init__(self, prefix: str) -> None:
        """`prefix` is the root's."""
        self._prefix = prefix
        self._at: dict[str, float] = {}  # by folder: the latest that was given for it
        self._inside: dict[str, float] = {}  # and for anything in it

    def note(self, place: str, until: float) -> None:
        """`place` is a prefix like the root's, and may lie above it."""
        if not (place.startswith(self._prefix) or self._prefix.startswith(place)):
            return
        folder = place[len(self._prefix) :]
        self._at[folder] = max(until, self._at.get(folder, 0))
        for outer in folders_above(folder[:-1]):
            self._inside[outer] = max(until, self._inside.get(outer, 0))

    def latest(self, folder: str) -> float:
        """For any of its data, or 0."""
        if not self._at:
            return 0
        around = (self._at.get(outer, 0) for outer in folders_above(folder))
        return max(self._inside.get(folder, 0), *around)
