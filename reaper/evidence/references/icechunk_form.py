"""The virtual chunks of an Icechunk repository, in the history of every branch and tag.

The library reads a temporary copy of the metadata. So it needs no credentials of its own, works on
any store that Reaper can read, and cannot write to the repository.
"""

import re
import tempfile
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from reaper.evidence.on_disk import on_disk
from reaper.evidence.references.limits import MAX_BYTES, MAX_SNAPSHOTS, BadSet, Targets
from reaper.evidence.references.sources import File, Source
from reaper.util.tasks import each
from reaper.util.threads import in_thread

T = TypeVar("T")

_ID = re.compile(r"[0-9A-Z]{20}")
_AT_ONCE = 16


class Repository(File):
    """Stands for a whole repository. Its key is its folder."""


class History(NamedTuple):
    covers: frozenset[str]  # the snapshots, and the containers by which they name their targets
    targets: set[str]
    is_addition: bool  # whether the targets of the earlier reading still count, and are left out


def is_repository(names: Collection[str]) -> bool:
    """By the names directly in a folder. Format 1 has `refs/`, and format 2 `repo`."""
    return "snapshots/" in names and ("refs/" in names or "repo" in names)


async def describe(source: Source, folder: str) -> Repository:
    files = [*(await _tips(source, folder)).values(), *await _snapshots(source, folder)]
    is_settled = all(file.version is not None for file in files)
    return Repository(folder, 0, hash(frozenset(files)) if is_settled else None)


async def read_history(source: Source, folder: str, earlier: frozenset[str]) -> History:
    """`earlier` is what the last reading covered. A snapshot's chunks never change."""
    await _library(_load)
    with await on_disk(partial(tempfile.TemporaryDirectory, prefix="reaper-")) as name:
        copy = _Copy(source, Path(name))
        await copy.fetch(await _tips(source, folder))
        # Only now, since a commit writes its snapshot before it moves its branch.
        snapshots = await _snapshots(source, folder)
        await copy.fetch({file.key.removeprefix(folder): file for file in snapshots})
        repository = await _library(partial(_open, name))
        manifests = await _library(partial(_reachable, repository))
        containers = (repository.config.virtual_chunk_containers or {}).values()
        covers = frozenset([*manifests, *(f"{c.name} {c.url_prefix}" for c in containers)])
        is_addition, targets = earlier <= covers, Targets()
        for snapshot, sizes in manifests.items():
            if sizes and not (is_addition and snapshot in earlier):
                await copy.swap_in({key: File(folder + key, n, None) for key, n in sizes.items()})
                for url in await _library(partial(_locations, repository, snapshot)):
                    targets.add(url)
    return History(covers, targets.urls, is_addition)


async def _tips(source: Source, folder: str) -> dict[str, File]:
    """The files that name the branches and tags, by their names in the copy."""
    files, _ = await source.level(folder)
    tips = {n: f for f in files if (n := f.key.removeprefix(folder)) in ("repo", "config.yaml")}
    _, references = await source.level(folder + "refs/")
    levels = await each(source.level, references, _AT_ONCE)
    for number, (reference, (files, _)) in enumerate(zip(references, levels, strict=True)):
        # Stores differ in how they spell an odd name, and only the library's `main` needs its own.
        kind, _, title = reference.split("/")[-2].partition(".")
        for file in files if kind in ("branch", "tag") else ():
            if (name := file.key.removeprefix(reference)) in ("ref.json", "ref.json.deleted"):
                tips[f"refs/{kind}.{title if title == 'main' else number}/{name}"] = file
    return tips


async def _snapshots(source: Source, folder: str) -> list[File]:
    files, _ = await source.level(folder + "snapshots/")
    if len(files) > MAX_SNAPSHOTS:
        raise BadSet(f"has more than {MAX_SNAPSHOTS:,} snapshots. Expire and collect old ones.")
    return [file for file in files if _ID.fullmatch(file.key.rpartition("/")[2])]


class _Copy:
    def __init__(self, source: Source, directory: Path) -> None:
        self._source, self._directory = source, directory
        self._manifests: set[str] = set()

    async def fetch(self, files: dict[str, File]) -> None:
        def write(path: Path, data: bytes) -> None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)

        async def fetch(name: str) -> None:
            key, size, _ = files[name]
            if size > MAX_BYTES:
                raise BadSet(f"has more than {MAX_BYTES >> 20} MiB in {name}. Split its manifests.")
            data = await self._source.read(key, size)
            if data is None or len(data) != size:
                raise BadSet(f"lacks {name}, or changed while it was read. Check that it is whole.")
            await on_disk(partial(write, self._directory / name, data))

        await each(fetch, files, _AT_ONCE)

    async def swap_in(self, manifests: dict[str, File]) -> None:
        """These, in place of the last snapshot's, so that a long history takes no more room."""
        for name in self._manifests - manifests.keys():
            await on_disk((self._directory / name).unlink)
        await self.fetch({name: manifests[name] for name in manifests.keys() - self._manifests})
        self._manifests = set(manifests)


async def _library(call: Callable[[], T]) -> T:
    def guarded() -> T:
        try:
            return call()
        except ImportError:
            raise BadSet(
                "is an Icechunk repository, which needs the icechunk library. Install Reaper "
                "with its extra: pip install '.[icechunk]'."
            ) from None
        except BaseException as error:  # a panic in Rust is no Exception
            said = " ".join(str(error).partition("context:")[0].replace("|", "").split())
            raise BadSet(
                f"cannot be read by Icechunk: {said.removeprefix('x '):.300}. Check that it is "
                "whole, and that Reaper's icechunk is as new as the one that wrote it."
            ) from None

    return await in_thread(guarded)


def _load() -> Any:
    import icechunk

    icechunk.set_logs_filter("off")  # it would write among Reaper's output
    return icechunk


def _open(directory: str) -> Any:
    icechunk = _load()
    return icechunk.Repository.open(icechunk.local_filesystem_storage(directory))


def _reachable(repository: Any) -> dict[str, dict[str, int]]:
    """Each snapshot that a branch or a tag leads back to, with the sizes of its manifests."""
    tips = [repository.lookup_branch(name) for name in repository.list_branches()]
    tips += [repository.lookup_tag(name) for name in repository.list_tags()]
    found: dict[str, dict[str, int]] = {}
    for tip in tips:
        for snapshot in repository.ancestry(snapshot_id=tip):
            if snapshot.id in found:
                break
            if hasattr(repository, "list_manifest_files"):  # since Icechunk 2
                manifests = repository.list_manifest_files(snapshot.id)
            else:
                manifests = snapshot.manifests
            found[snapshot.id] = {f"manifests/{m.id}": m.size_bytes for m in manifests}
    return found


def _locations(repository: Any, snapshot: str) -> set[str]:
    return set(repository.readonly_session(snapshot_id=snapshot).all_virtual_chunk_locations())
