"""Whether a run is whole, asked after a marker is written: a later sweep then sees the marker,
and an earlier one is seen here."""

from contextlib import suppress
from dataclasses import dataclass, field

from reaper.errors import ConfigError, Denied, Doubt, ReaperError, StoreError
from reaper.kinds.wholes import WHOLES
from reaper.markers.notice import Notice, current_notices
from reaper.model.names import MANIFEST, NOTICES, RESERVED, RESTORING, has_name_like, is_claim
from reaper.stores.base import Store
from reaper.stores.entries import Entries
from reaper.stores.parts import CanRename
from reaper.util.tasks import each
from reaper.util.urls import contains, join

# The usual layouts put a run at most this many levels below its root. Under `**`, a sweep of a
# bucket copies its notices to this height.
NEAR = 2


class RunGone(ReaperError):
    """The run is deleted, or a sweep has announced its deletion, so it cannot be relied on."""


class NoSuchRun(RunGone, ConfigError):
    """Nothing was there to begin with, so nothing was written."""


@dataclass
class Caveats:
    """What a success does not cover. Both hold URLs."""

    doomed: list[str] = field(default_factory=list)  # runs of a context that a notice names
    unseen: list[str] = field(default_factory=list)  # far above, with notices closed to the caller


async def require_run(store: Store) -> None:
    """Asked before the first write, which would otherwise create a mistyped directory."""
    if not await has_data(store):
        with suppress(StoreError):
            await check_notices(store)
        raise NoSuchRun(
            f"there is no run at {store.url}. Check the path; or it has been deleted. "
            "If it is in the trash, `reaper restore` brings it back"
        )


async def require_rights(store: Store) -> None:
    """Raises Denied if the notices are closed to the caller.

    Asked before a marker is written. One cannot be taken back afterwards, since another process
    may have written the same one and rely on it.
    """
    try:
        await check_notices(store)
    except Denied:
        raise
    except (RunGone, Doubt):
        pass  # the marker may still save the run, and `confirm_whole` asks again


async def confirm_whole(store: Store, marker: str) -> Caveats:
    """Call once `marker` is written. Raises RunGone, or Doubt where it cannot tell."""
    caveats = await check_notices(store)
    for pin in (await store.level(RESTORING)).files.keys:
        raise RunGone(
            f"{store.url} is only partly back from the trash. Run `reaper restore` on it again, "
            f"or give it up and remove {pin}"
        )
    # Only a notice proves that a directory is a context. Any other may be a run, so is checked.
    if not caveats.doomed and (await store.read(marker, 0) is None or not await has_data(store)):
        raise RunGone(f"{store.url} has just been deleted. Compute it again")
    if not caveats.doomed and not await store.shows(marker):
        raise Doubt(
            f"the marker in {store.url} does not show in the store's listings, so a sweep could "
            "miss it. Remove any object with the name of a folder above it, and try again"
        )
    return caveats


async def require_loose(store: Store, file: str) -> None:
    if run := store.url if await is_run(store) else await enclosing_run(store):
        raise ConfigError(f"{join(store.url, file)} is a file of the run {run}. Pin that")


async def confirm_file(store: Store, file: str) -> Caveats:
    """`confirm_whole` for a run that is one file, whose marker lies beside it."""
    caveats, url = await check_notices(store), join(store.url, file)
    if url in caveats.doomed:
        raise RunGone(f"a sweep is about to take {url}, unless it spares it. Try again shortly")
    if not (await store.files([file])).keys:
        raise RunGone(
            f"{url} has just gone. If it is in the trash, `reaper restore` brings it back"
        )
    return Caveats(unseen=caveats.unseen)


async def check_notices(store: Store) -> Caveats:
    """Raises RunGone if a notice names this directory, or a run that it lies in."""
    views, caveats = [store, *store.above()], Caveats()

    async def is_known_run(view: Store) -> bool:
        try:
            return await is_run(view)
        except Denied:  # it lies above the caller's own prefix
            return False

    async def look(height: int) -> list[Notice]:
        try:
            return await current_notices(views[height])
        except Denied as error:
            below = views[max(height - NEAR, 0) : height]
            # A disk refuses only notices that exist, so some root is there.
            is_root = isinstance(store, CanRename)
            if is_root or height <= NEAR or any([await is_known_run(view) for view in below]):
                raise Denied(
                    f"cannot tell whether a sweep is deleting {store.url}: {error}. "
                    f"Ask for the right to list and read {join(views[height].url, NOTICES)}"
                ) from None
            caveats.unseen.append(views[height].url)
            return []

    for view, notices in zip(views, await each(look, range(len(views)), 8), strict=True):
        for notice in notices:
            for url in (join(view.url, named.path) for named in notice.runs):
                if contains(url, store.url):
                    raise _announced(url, notice)
                if contains(store.url, url):
                    if not caveats.doomed and await is_run(store):
                        raise _announced(url, notice)
                    caveats.doomed.append(url)
    return caveats


def _announced(url: str, notice: Notice) -> RunGone:
    if notice.state == "checking":
        return RunGone(f"a sweep is about to delete {url}, unless it spares it. Try again shortly")
    return RunGone(f"a sweep is deleting {url}. Compute it again, in a new run")


async def is_run(store: Store) -> bool:
    """Whether a directory is one run for certain. False says nothing."""
    return MANIFEST in (await store.level(RESERVED)).files.keys or await has_arrays(store)


async def enclosing_run(store: Store) -> str | None:
    """The URL of a run around this directory, in which a second manifest would be doubt."""

    async def look(view: Store) -> bool:
        try:
            if await view.read(MANIFEST, 0) is not None:
                return True
            return view is views[0] and await has_arrays(view)
        except Denied:
            return False

    views = store.above()
    found = await each(look, views, 8)
    return next((view.url for view, hit in zip(views, found, strict=True) if hit), None)


async def has_arrays(store: Store) -> bool:
    """Whether Cubed's arrays lie directly in a directory, which makes it one run."""
    folders = (await store.level("array-")).folders
    return any(w.has_part(f[:-1]) for w in WHOLES if w.outweighs_runs for f in folders)


async def has_data(store: Store) -> bool:
    """Whether there is an object at any depth, other than pins and heartbeats."""
    search = _Search()
    try:
        await store.walk([""], search)
    except _Found:
        return True
    if search.problem and await store.exists():
        raise StoreError(f"cannot look into {store.url}: {search.problem}")
    return False


class _Found(Exception):
    """Ends a walk."""


class _Search:
    problem: str | None = None

    def add(self, entries: Entries) -> None:
        for key in entries.keys if entries.kind == "object" else ():
            folder, _, name = key.rpartition("/")
            if name and not is_claim(name) and not has_name_like(RESERVED, folder):
                raise _Found

    async def wants(self, folder: str) -> bool:
        return not has_name_like(RESERVED, folder)

    def fail(self, prefix: str, problem: str) -> None:
        self.problem = problem
