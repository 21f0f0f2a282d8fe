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
        is_part = is_usual or (is_prefix(tally.signs) and not await _holds_jobs(store, folder, run))
        if is_part and not await _is_anothers(store, folder, tally, run):
            return folder
    return None


async def _holds_jobs(store: Store, folder: str, run: Run) -> bool:
    """Whether it is the root, or is named after its owner. On a bucket only the run can say who
    that is. This is stricter than `own_directories`, where a yes keeps more: here it deletes."""
    if folder and isinstance(store, IsFilesystem):
        uid = await store.owner(folder[:-1])
        return uid is not None and is_named_after(folder, [name_of_uid(uid)])
    return not folder or is_named_after(folder, [*people_of(run), run.labels.get("user")])


async def _is_anothers(store: Store, folder: str, tally: Tally, run: Run) -> bool:
    """One user's `bin/` and `lib/` in a shared directory keep nothing of another's."""
    if not isinstance(store, IsFilesystem):
        return False
    keys = (tally.signs[sign].removesuffix("/") for sign in SOFTWARE_SIGNS & tally.signs.keys())
    installers = {await store.ordinary_owner(folder + key) for key in keys}
    user = await store.ordinary_owner(run.path)
    return user is not None and installers.isdisjoint((None, user))
