"""Makes runs from tallies: reads their manifests and pins, and asks for outside evidence."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace

from reaper.config.settings import Root
from reaper.errors import Doubt, Flaw
from reaper.evidence.witnesses import EvidenceSnapshot
from reaper.kinds.catalog import BY_AGE, DEFAULT_KINDS, IDLE
from reaper.kinds.wholes import title_of
from reaper.layouts.template import Layout, is_reserved
from reaper.markers.heartbeat import last_beat
from reaper.markers.manifest_origin import Origins
from reaper.model.names import MANIFEST, MARKER_PREFIXES, TRASH, WARNED
from reaper.model.people import is_named_after, people_of
from reaper.model.runs import Manifest, Origin, Pin, Place, Protection, Run, Share
from reaper.scanner.kind_files import KindFiles
from reaper.scanner.max_hold import ANYONE
from reaper.scanner.own_directories import own_directories
from reaper.scanner.protections import Protections, doubt
from reaper.scanner.software import software_around
from reaper.scanner.tally import Tally
from reaper.scanner.wholes import Wholes
from reaper.stores.entries import Entry
from reaper.stores.owners import is_person
from reaper.util.paths import folders_above
from reaper.util.tasks import each
from reaper.util.urls import join
from reaper.util.users import name_of_uid

RUNS_AT_ONCE = 96  # that are being described
_HAS_TRASH = (
    f"it holds the trash of another root or layout ({TRASH[:-1]}*). Empty or restore that first"
)
_HAS_WARNINGS = (
    f"it holds another root, whose owners were promised dates ({WARNED[:-1]}). Sweep that root, "
    "or remove that folder"
)
_STRAY_MANIFEST = (
    f"it has its owner's name, so it may be their own directory, into which a run's {MANIFEST} "
    "was copied. Remove that file, or if it is a run, rename the directory"
)
_SOMEBODYS_PLACE = (
    "it holds data that must not be split, and is a user's own directory, which is never removed. "
    "Move that data into a directory below it"
)

Above = list[tuple[str, Tally]]  # the folders above a run that say something, from the root down
Flaws = list[tuple[str, str]]  # why, and the key of the file that shows it


class Describer:
    """Describes runs as of one listing."""

    def __init__(
        self,
        protections: Protections,
        outer: Mapping[str, Tally],
        around: Sequence[Protection],
        read_manifest: Callable[[Entry], Awaitable[Manifest]],
        evidence: EvidenceSnapshot,
        root: Root,
        layout: Layout,
        wholes: Wholes | None = None,
    ) -> None:
        """`outer` has the tallies of the directories above all the runs that are to come."""
        self._protections, self.outer, self._around = protections, outer, around
        self._read_manifest, self._evidence = read_manifest, evidence
        self._owner_from, self._publishes, self._layout = root.owner_from, root.publishes, layout
        self._origins = Origins()
        self._wholes, self._kind_files = wholes, KindFiles(protections.store, layout.kinds)

    def below(self, outer: Mapping[str, Tally]) -> "Describer":
        """The same for runs that lie below these directories."""
        other = copy(self)
        other.outer = outer
        return other

    async def describe_all(
        self, found: Sequence[tuple[Place, Tally]], tallies: Mapping[str, Tally]
    ) -> list[Run]:
        return await each(lambda one: self.describe(*one, tallies), found, RUNS_AT_ONCE)

    def _above(self, place: Place, tallies: Mapping[str, Tally]) -> Above:
        above = []
        for folder in folders_above(place.path):
            for some in self.outer, tallies:
                if folder in some and some[folder].bears_on_runs:
                    above.append((folder, some[folder]))
        return above

    async def is_part(self, run: Run, tallies: Mapping[str, Tally]) -> bool:
        """Whether it is no run after all: Git tracks it, or it is only an old part of software.

        If that cannot be told, the run is in doubt.
        """
        assert self._wholes
        above = self._above(run.place, tallies)
        try:
            store = self._protections.store
            is_by_age = run.kind in BY_AGE
            if is_by_age and await software_around(store, self._layout, run, above) is not None:
                return True
            path = run.place.context if run.place.is_file else run.path
            return await self._wholes.repositories.track(path, above)
        except Doubt as error:
            run.doubt, run.pins = str(error), ()
            return False

    async def describe(self, place: Place, tally: Tally, tallies: Mapping[str, Tally]) -> Run:
        """`tallies` are those of the listing that `tally` is from."""
        above = self._above(place, tallies)
        run, markers = self._from_listing(place, tally, above), list(tally.markers)
        for _, outer in above:
            markers += filter(_is_own, outer.markers)
        if place.context:
            folder = place.context + "/"
            run.context_lingers = _lingers(self.outer.get(folder)) or _lingers(tallies.get(folder))
        entry = tally.marker(place.folder + MANIFEST) if markers else None
        found = await self._add_manifest(run, entry) if entry else []
        if place.kind not in (None, *DEFAULT_KINDS) and not is_reserved(
            place.path.rpartition("/")[2]
        ):
            try:
                await self._kind_files.add_to(run)
            except Doubt as error:
                found.append(doubt(str(error)))
        if tally.doubt or above:
            found += [doubt(one.doubt) for _, one in (("", tally), *above) if one.doubt]
        found += self._around
        # Where this root publishes too, the outermost rules count.
        flaws = [] if self._publishes else _other_rules(tally, above)
        for why, key in flaws + _wrong_layout(place, tally, above):
            written = max((entry.time for entry in markers if entry.key == key), default=0)
            found.append(await self._protections.of_flaw(why, key, written=written))
        # A directory that a kind claims as a run is no mere part of something larger.
        if self._wholes and not self._is_claimed(place, tally):
            found += await self._wholes.around(place.path, above)
            if above and not place.kind:
                found += await self._as_part_of_software(run, above)
        if place.is_whole_context and not is_reserved(place.path.rpartition("/")[2]):
            found += await self._as_somebodys_place(run)
        if markers:
            found += await self._protections.of_markers(markers)
        if found:
            self._protections.put_on(run, found)
        if run.doubt:
            return run
        if self._protections.max_hold is None and place.kind != IDLE:
            return await self._evidence.about(run)
        return await self._with_every_sign_of_life(run, tally, above)

    async def _add_manifest(self, run: Run, entry: Entry) -> list[Protection]:
        """Returns what the manifest gives cause for."""
        found = []
        try:
            manifest = run.manifest = await self._read_manifest(entry)
            if manifest.origin and await self._is_elsewhere(run, manifest.origin):
                moved = Protection("moved", Pin(entry.key, reason=manifest.origin.url))
                found.append(await self._protections.signed(moved, [entry.key]))
        except Flaw as error:
            found.append(await self._protections.of_flaw(str(error), entry.key))
        except Doubt as error:
            found.append(doubt(str(error)))
        # A template says where runs are. `**` alone meets users' directories at every depth.
        people = people_of(run) if self._layout.anywhere else [run.directory_owner]
        if self._layout.recognises and is_named_after(run.path, people):
            found.append(await self._protections.of_flaw(_STRAY_MANIFEST, entry.key))
        return found

    async def _with_every_sign_of_life(self, run: Run, tally: Tally, above: Above) -> Run:
        """Where a manifest in or around a run does not keep it, those runs may still live."""
        flaws: list[str] = []
        run = await self._evidence.about(run, flaws)
        blamed = run.place.folder + (MANIFEST if run.manifest else "")
        self._protections.put_on(
            run, [await self._protections.of_flaw(why, blamed) for why in flaws]
        )
        around = [e for _, outer in above if MANIFEST in outer.signs for e in outer.markers]
        if markers := [*tally.markers, *around]:
            run.heartbeat = last_beat(markers)
        for entry in _other_manifests(run.place, markers):
            try:
                other = replace(run, manifest=await self._read_manifest(entry))
            except Flaw:
                continue
            except Doubt as error:
                return replace(run, doubt=str(error))
            if (other := await self._evidence.about(other, [])).job_alive or other.doubt:
                return replace(other, manifest=run.manifest)
        for place in (inner for inner in run.place.inner if inner.kind not in DEFAULT_KINDS):
            other = await self._evidence.about(replace(run, place=place), [])
            if other.job_alive or other.doubt:
                return replace(other, place=run.place)
        return run

    def _from_listing(self, place: Place, tally: Tally, above: Above) -> Run:
        written = tally.newest or max((entry.time for entry in tally.markers), default=0)
        # A restore is a use of all that is in the directory, whatever becomes a run there later.
        used = tally.newest_read
        for _, outer in above if written else ():
            used = max(used, outer.restored)
        newest, by_mtime = max(written, used), max(tally.newest_mtime, used)
        max_hold = self._protections.max_hold
        run = Run(
            place,
            newest=newest,
            objects=tally.objects,
            bytes=tally.bytes,
            space=tally.space,
            directories=tally.directories,
            data_objects=tally.data_objects,
            measured=not tally.partial and not tally.doubt,
            newest_mtime=by_mtime if 0 < by_mtime < newest else None,
            newest_write=written if written < newest else None,
            directory_owner=None if tally.uid is None else name_of_uid(tally.uid),
            shares=_shares(tally) if tally.by_uid else (),
            owner_from=self._owner_from,
            data_mtime=tally.data_mtime or None,
            is_restored_copy=tally.is_restored_copy,
            hold_ends=written + max_hold.seconds if max_hold else None,
        )
        if tally.markers:
            run.heartbeat = last_beat(tally.markers)
        for _, outer in above:
            run.has_folder_marker |= outer.has_folder_markers
        if tally.signs and not (place.kind or self._is_claimed(place, tally)):
            run.looks_like = title_of(tally.signs)
        return run

    def _is_claimed(self, place: Place, tally: Tally) -> bool:
        if place.kind in BY_AGE:
            return False
        return bool(place.kind or self._layout.kinds.claimant(place.path.split("/"), tally.signs))

    async def _as_part_of_software(self, run: Run, above: Above) -> list[Protection]:
        """People install software beside their jobs, so this is no fault of the layout."""
        try:
            folder = await software_around(self._protections.store, self._layout, run, above)
        except Doubt as error:
            return [doubt(str(error))]
        pin = Pin(folder or "./", reason="it is part of this installed software", is_explicit=False)
        return [] if folder is None else [Protection("pin", pin)]

    async def _as_somebodys_place(self, run: Run) -> list[Protection]:
        """A user's own directory does not become a run by holding, say, a repository."""
        store = self._protections.store
        try:
            is_theirs = await own_directories(store, {run.place.folder: people_of(run)})
        except Doubt as error:
            return [doubt(str(error))]
        user = ANYONE if self._protections.max_hold else None
        found = Protection("whole", Pin(run.place.folder, reason=_SOMEBODYS_PLACE), user=user)
        return [found] if is_theirs else []

    async def _is_elsewhere(self, run: Run, origin: Origin) -> bool:
        """A template says where runs are, so only `auto` and `**` can take a result for one."""
        if not (run.kind and self._layout.recognises) or is_reserved(run.path.rpartition("/")[2]):
            return False  # the last is a run that a sweep has hidden
        return not await self._origins.is_at(origin, join(self._protections.store.url, run.path))


def _lingers(context: Tally | None) -> bool:
    return context is not None and (context.is_entry or bool(context.markers))


def _shares(tally: Tally) -> tuple[Share, ...]:
    """What a service or a container wrote counts for the run's owner."""
    others = (row for row in sorted(tally.by_uid) if row[0] != tally.uid and is_person(row[0]))
    return tuple(Share(name_of_uid(uid), space, files) for uid, space, files in others)


def _wrong_layout(place: Place, tally: Tally, above: Above) -> Flaws:
    """Each reason to think that this is not one run."""
    flaws = [(_HAS_TRASH, tally.trash)] if tally.trash else []
    if tally.warning:
        flaws.append((_HAS_WARNINGS, tally.warning))
    if tally.markers and place.kind != IDLE:
        for key, *_ in _other_manifests(place, tally.markers):
            flaws.append((f'it holds the manifest "{key}", so the layout is probably wrong', key))
    for folder, outer in above:
        if MANIFEST in outer.signs:
            why = f'it lies inside the run "{folder}", so the layout is probably wrong'
            flaws.append((why, folder + MANIFEST))
    return flaws


def _other_rules(tally: Tally, above: Above) -> Flaws:
    """The users of a root further down rely on what it has published."""
    flaws = []
    for _, one in ("", tally), *above:
        if key := one.policy:
            why = f'other rules are published for it in "{key}". Sweep by those, or remove that'
            flaws.append((why, key))
    return flaws


def _other_manifests(place: Place, markers: Sequence[Entry]) -> list[Entry]:
    own = place.folder + MANIFEST
    return [entry for entry in markers if entry.key.endswith("/" + MANIFEST) and entry.key != own]


def _is_own(marker: Entry) -> bool:
    """False for the markers in the root that `read_surroundings` reads."""
    return not marker.key.startswith(MARKER_PREFIXES)
