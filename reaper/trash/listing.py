"""What the trash holds of the places that a person names: roots, runs, or directories between."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from reaper.config.settings import Root
from reaper.errors import Doubt
from reaper.trash.contents import Contents, list_trash
from reaper.trash.finder import Finder, Found, root_around
from reaper.trash.records import Record
from reaper.util.schema import validate


@dataclass
class Listed(Contents):
    is_named: bool = False  # whether the person named each of its runs
    is_part: bool = False  # whether they named only a directory around them


async def list_places(urls: Mapping[str, str], roots: Sequence[Root] = ()) -> list[Listed]:
    """`urls` gives for each the root that it stands for if it is no run, which is mostly itself.
    `roots` are those of a configuration, if there is one."""
    listed: dict[tuple[str, bool, bool], Listed] = {}
    async with Finder() as finder:
        for url, as_root in urls.items():
            configured = root_around(url, roots)
            own = await list_trash(_at(url, configured))
            found: list[Found] = []
            is_named = False
            if not own.records and not (configured and configured.location == url):
                try:
                    place = await finder.place(url, own.root.storage_options)
                    is_named = bool(found := await finder.present(place))
                    found = found or await finder.below(place)
                except Doubt as error:
                    own.problems = own.problems or [str(error)]
            if not found:
                if configured and configured.location != url and not own.records:
                    own.problems = ["it is not in the trash"]
                elif as_root != url:
                    own = await list_trash(_at(as_root, None))
                listed[url, False, False] = Listed(**vars(own))
            for one in found:
                root, one = _seen_by_caller(one, configured, is_named=is_named)
                key = root.location, is_named, not is_named
                some = listed.setdefault(key, Listed(root, type(one.trash), [], [], [], *key[1:]))
                some.records.append(Record(one.record.name, [one.run], is_own=one.record.is_own))
    return list(listed.values())


async def latest_at(url: str, roots: Sequence[Root] = ()) -> Listed | None:
    """The run in the trash that was at this place, or around it."""
    configured = root_around(url, roots)
    async with Finder() as finder:
        try:
            place = await finder.place(url, configured.storage_options if configured else None)
            one = next(iter(await finder.present(place)), None) or await finder.around(place)
        except Doubt:
            return None
    if not one:
        return None
    return Listed(_at(one.trash.store.url, configured), records=[Record("", [one.run])])


def _seen_by_caller(one: Found, configured: Root | None, *, is_named: bool) -> tuple[Root, Found]:
    """An owner acts from the directory around the run, and may have no right to list the root."""
    url = one.trash.store.url
    if is_named and not one.record.is_own:
        url = configured.location if configured else one.trash.store.inside(one.run.parent).url
        run = replace(one.run, path=one.url.removeprefix(url).lstrip("/"), context="")
        one = one._replace(run=run)
    return _at(url, configured), one


def _at(url: str, configured: Root | None) -> Root:
    if configured and configured.location == url:
        return configured
    options = dict(configured.storage_options) if configured else {}
    return validate(Root, {"url": url, "storage_options": options})
