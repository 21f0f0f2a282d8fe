"""Which directories and files belong to installed software, and so cannot go by themselves."""

from collections.abc import Sequence

from reaper.kinds.software import SOFTWARE_SIGNS, is_prefix, is_software, is_usual_part
from reaper.layouts.template import Layout
from reaper.model.people import is_named_after, people_of
from reaper.model.runs import Run
from reaper.scanner.tally import Tally
from reaper.stores.base import Store
from reaper.stores.parts import IsFilesystem
from reaper.util.users import name_of_uid


async def software_around(
    store: Store, layout: Layout, run: Run, above: Sequence[tuple[str, Tally]]
) -> str | None:
    """The folder of the software that a run is a part of. Raises Doubt."""
    for folder, tally in above:
        if not is_software(tally.signs) or layout.spells_name(folder.count("/")):
            continue
        name, slash, _ = run.path[len(folder) :].partition("/")
        is_usual = is_usual_part(name) and bool(slash or not run.place.is_file)
        if is_usual and folder:
            return folder
        is_part = is_usual or (is_prefix(tally.signs) and not _holds_jobs(store, folder, run))
        if is_part and await _is_of_its_owner(store, folder, tally, run):
            return folder
    return None


def _holds_jobs(store: Store, folder: str, run: Run) -> bool:
    """Whether it is the root or a person's own directory. On a bucket only the layout can say."""
    is_disk = isinstance(store, IsFilesystem)
    people = [run.directory_owner] if is_disk else [*people_of(run), run.labels.get("user")]
    return not folder or is_named_after(folder, people)


async def _is_of_its_owner(store: Store, folder: str, tally: Tally, run: Run) -> bool:
    """One user's `bin/` and `lib/` in a shared directory keep nothing of another's."""
    if not isinstance(store, IsFilesystem):
        return True
    for sign in sorted(SOFTWARE_SIGNS & tally.signs.keys()):
        uid = await store.ordinary_owner(folder + tally.signs[sign].removesuffix("/"))
        if uid is None or name_of_uid(uid) == run.directory_owner:
            return True
    return False
