"""What the witnesses of use on a disk have in common."""

from dataclasses import replace

from reaper.evidence.witness import Witness
from reaper.kinds.catalog import IDLE
from reaper.model.runs import Run
from reaper.util.paths import folders_above, parent_of

# A sentence for each folder of the root in which something is in use, and for "folder/." where
# that is a working directory.
Usage = dict[str, str]


def note_use(usage: Usage, path: str, sentence: str, *, works_there: bool = False) -> None:
    """`path` is relative to the root. It counts for itself and for each folder above it."""
    folder = path.removesuffix("/") + "/"
    if works_there:
        usage.setdefault(folder + ".", sentence)
    while folder and folder not in usage:
        usage[folder] = sentence
        folder = parent_of(folder)


class UsageWitness(Witness[Usage]):
    """It can only add a reason to keep. What it cannot see is no doubt."""

    @property
    def top(self) -> str:
        """The root's absolute path, ending in a slash."""
        return self.root.location.rstrip("/") + "/"

    def testify(self, seen: Usage, run: Run) -> Run:
        sentence = seen.get(run.place.folder)
        if run.kind == IDLE:  # nothing else says that it is no input of what works above it
            for folder in folders_above(run.path)[self.root.layout.count("/") + 1 :]:
                sentence = sentence or seen.get(folder + ".")
        return replace(run, used_by=sentence) if sentence and not run.used_by else run
