"""Makes a run from a tally: reads its manifest and pins, and asks for outside evidence."""

import asyncio
import pwd
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

from reaper.errors import Denied, Doubt
from reaper.runs import (
    HEARTBEAT,
    MANIFEST,
    MAX_MARKER_BYTES,
    PAUSE,
    RESERVED,
    Manifest,
    Pin,
    Place,
    Run,
    folders_above,
    is_pin,
    remedy_for,
)
from reaper.scanner.evidence import Look
from reaper.scanner.layouts import COMPUTE, CUBED_CONTEXT
from reaper.scanner.tally import Tally
from reaper.stores.base import Entry, Store
from reaper.stores.urls import join
from reaper.tasks import each


class ManifestCache:
    """Manifests by their tag. One that a whole sweep did not ask for is forgotten."""

    def __init__(self) -> None:
        self._current: dict[Entry, Manifest] = {}
        self._previous: dict[Entry, Manifest] = {}

    def start_sweep(self) -> None:
        if self._current:
            self._previous, self._current = self._current, {}

    async def read(self, store: Store, entry: Entry) -> Manifest:
        manifest = self._current.get(entry) or self._previous.pop(entry, None)
        if manifest is None:
            if (data := await store.read(entry.key, MAX_MARKER_BYTES)) is None:
                raise Doubt("its manifest went while it was being read")
            try:
                if len(data) > MAX_MARKER_BYTES:
                    raise ValueError(f"it is larger than {MAX_MARKER_BYTES // 1024} KiB")
                manifest = Manifest.parse(data)
            except ValueError as error:
                raise Doubt(f"cannot use {MANIFEST}: {error}. {remedy_for(error)}") from None
        if entry.tag:
            self._current[entry] = manifest
        return manifest


async def read_pin(store: Store, key: str, name: str = "") -> Pin:
    """Only a pin that is read and has lapsed does not hold: a folder or a huge file does."""
    data = None
    if is_pin(key.rpartition("/")[2]):
        data = await store.read(key, MAX_MARKER_BYTES)
    return Pin.parse(name or key, data if data and len(data) <= MAX_MARKER_BYTES else b"")


@dataclass(frozen=True)
class Surroundings:
    """What the root and the directories above it say about every run."""

    pins: tuple[Pin, ...] = ()
    paused: bool = False
    doubt: str | None = None

    @classmethod
    async def read(cls, store: Store) -> "Surroundings":
        async def look(view: Store) -> "Surroundings":
            try:
                files, folders = await view.level(RESERVED)
            except Denied:
                if view is store:
                    raise
                return cls()
            names = {key.removesuffix("/"): key for key in files.keys + folders}
            keys = [key for name, key in names.items() if is_pin(name)]
            pins = [await read_pin(view, key, join(view.url, key)) for key in keys]
            is_run = f"the root is or lies inside the run {view.url}. Sweep a directory above it"
            return cls(tuple(pins), PAUSE in names, is_run if MANIFEST in names else None)

        try:
            seen = await each(look, [store, *store.above()], 8)
        except Doubt as error:
            return cls(doubt=f"cannot look for pins in and above the root: {error}")
        return cls(
            tuple(pin for one in seen for pin in one.pins),
            any(one.paused for one in seen),
            next((one.doubt for one in seen if one.doubt), None),
        )


class Describer:
    """Describes runs as of one listing. It fetches each pin once, however many runs share it."""

    def __init__(
        self,
        store: Store,
        tallies: Mapping[str, Tally],
        around: Surroundings,
        manifests: ManifestCache,
        look: Look,
    ) -> None:
        self._store, self._tallies, self._around = store, tallies, around
        self._manifests, self._look = manifests, look
        self._pins: dict[str, Pin] = {}
        self._pin_locks: dict[str, asyncio.Lock] = {}

    async def describe(self, place: Place, tally: Tally) -> Run:
        folder = place.folder
        above = [(f, self._tallies[f]) for f in folders_above(place.path) if f in self._tallies]
        context = self._tallies.get(place.context + "/") if place.context else None
        heartbeats = [e.time for e in tally.markers if e.key.endswith("/" + HEARTBEAT)]
        markers = [*tally.markers, *(e for f, outer in above if f for e in outer.markers)]
        newest = tally.newest or max((entry.time for entry in tally.markers), default=0)
        run = Run(
            place,
            newest=newest,
            objects=tally.objects,
            bytes=tally.bytes,
            data_objects=tally.data_objects,
            measured=not tally.partial and not tally.doubt,
            newest_mtime=tally.newest_mtime if 0 < tally.newest_mtime < newest else None,
            heartbeat=max(heartbeats, default=None),
            directory_owner=None if tally.uid is None else _user_name(tally.uid),
            paused=self._around.paused or any(e.key.endswith("/" + PAUSE) for e in markers),
            context_lingers=bool(context and (context.is_entry or context.markers)),
        )
        try:
            if entry := tally.marker(folder + MANIFEST):
                run = replace(run, manifest=await self._manifests.read(self._store, entry))
            if doubt := self._doubt(place, tally, above):
                raise Doubt(doubt)
            pins = [await self._pin(e.key) for e in markers if any(map(is_pin, e.key.split("/")))]
            if pins or self._around.pins:
                run = replace(run, pins=(*pins, *self._around.pins))
            if jobs := [await self._look.job_alive(job) for job in run.job_ids]:
                run = replace(run, job_alive=None if None in jobs else any(jobs))
            if referenced_by := await self._look.referenced_by(place.path):
                run = replace(run, referenced_by=referenced_by)
        except Doubt as error:
            return replace(run, doubt=str(error))
        return run

    def _doubt(self, place: Place, tally: Tally, above: list[tuple[str, Tally]]) -> str | None:
        for doubt in (tally.doubt, self._around.doubt, *(outer.doubt for _, outer in above)):
            if doubt:
                return doubt
        for entry in tally.markers:
            if entry.key.endswith("/" + MANIFEST) and entry.key != place.folder + MANIFEST:
                return f'it holds the manifest "{entry.key}", so the layout is probably wrong'
        for folder, outer in above:
            if outer.marker(folder + MANIFEST):
                return f'it lies inside the run "{folder}", so the layout is probably wrong'
        name = place.path.rpartition("/")[2]
        if tally.marker(place.folder + MANIFEST) or COMPUTE.fullmatch(name):
            return None
        for folder, outer in above:
            if outer.is_zarr and not CUBED_CONTEXT.fullmatch(name):
                return f'it is part of the Zarr store "{folder or "."}". Check the root and layout'
        root_name = self._store.prefix[:-1].rpartition("/")[2]
        if CUBED_CONTEXT.fullmatch(root_name) and place.path.startswith("array-"):
            return "the root is itself a Cubed context. Sweep the directory above it"
        return None

    async def _pin(self, key: str) -> Pin:
        async with self._pin_locks.setdefault(key, asyncio.Lock()):
            if key not in self._pins:
                self._pins[key] = await read_pin(self._store, key)
        return self._pins[key]


@lru_cache(maxsize=4096)
def _user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)
