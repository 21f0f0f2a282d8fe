"""The kernel's table of mounts. Reading it touches none of them, so a dead one does no harm."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

# Each mount of these may be a device of its own, and names its directory as "server:/path".
_EXPORTED = ("nfs", "nfs4", "lustre")
_LAYERS = ("lowerdir", "lowerdir+", "datadir+", "upperdir", "workdir")


class Mount(NamedTuple):
    point: str  # this and `source` end in a slash
    # The number of the device, and the name and address of a server. Any one of them tells it.
    device: frozenset[str]
    source: str  # the directory of the device or the server that shows at `point`
    kind: str  # such as "ext4" or "nfs4"
    options: str  # such as "rw,relatime"
    layers: tuple[str, ...] = ()  # of an overlay, spelled as they were to `mount`

    @property
    def is_nfs(self) -> bool:
        return self.kind.startswith("nfs")

    @property
    def has_noatime(self) -> bool:
        """NFS ignores the option, since its server keeps the access times."""
        return "noatime" in self.options.split(",") and not self.is_nfs

    def shares_files_with(self, other: "Mount") -> bool:
        return not self.device.isdisjoint(other.device)


def read_mounts(process: str = "self") -> list[Mount]:
    """The mounts that a process sees, in the order of their making. Empty without /proc."""
    try:
        return list(parse_mounts(Path("/proc", process, "mountinfo").read_bytes()))
    except OSError:
        return []


@lru_cache(maxsize=32)  # most processes have the same table
def parse_mounts(table: bytes) -> tuple[Mount, ...]:
    return tuple(_mount(os.fsdecode(line).split(" ")) for line in table.split(b"\n") if line)


def _mount(row: list[str]) -> Mount:
    kind, device, source = row[-3], {row[2]}, _text(row[3])
    settings = [_text(setting).partition("=")[::2] for setting in row[-1].split(",")]
    if kind in _EXPORTED:
        server, _, export = _text(row[-2]).partition(":/")
        device |= {server, *(value for name, value in settings if name == "addr")}
        source = f"/{export}".rstrip("/") + source
    layers = tuple(_layers(settings)) if kind == "overlay" else ()
    point, source = (path.rstrip("/") + "/" for path in (_text(row[4]), source))
    return Mount(point, frozenset(device), source, kind, row[5], layers)


def _text(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), field)


def _layers(settings: list[tuple[str, str]]) -> Iterator[str]:
    for name, value in settings:
        if name in _LAYERS:
            paths = re.findall(r"(?s)(?:\\.|[^:])+", value) if name == "lowerdir" else [value]
            yield from paths if name[-1] == "+" else (re.sub(r"\\(.)", r"\1", p) for p in paths)


def mount_of(folder: str, mounts: Sequence[Mount]) -> Mount | None:
    """The mount that holds an absolute path, which ends in a slash."""
    above = (mount for mount in reversed(mounts) if folder.startswith(mount.point))
    return max(above, key=lambda mount: len(mount.point), default=None)


def mount_at(directory: str) -> Mount | None:
    """The mount that holds a directory now."""
    return mount_of(directory.rstrip("/") + "/", read_mounts())


class RootView:
    """Turns the paths of one table of mounts into paths in a root.

    A container, a bind mount or a second mount of an export shows a directory under another name.
    """

    def __init__(self, top: str, own: Sequence[Mount], mounts: Sequence[Mount]) -> None:
        """`top` is the root's path among the `own` mounts, and ends in a slash."""
        home = mount_of(top, own)
        self._top, self._home, self.mounts = top, home, mounts
        self._source = home.source + top[len(home.point) :] if home else top
        self.parts: dict[str, str] = {}  # by path in the root: where that is mounted by itself
        prefixes = {top}
        for mount in mounts:
            if home and mount.shares_files_with(home):
                if self._source.startswith(mount.source):
                    prefixes.add(mount.point + self._source[len(mount.source) :])
                elif mount.source.startswith(self._source):
                    prefixes.add(mount.point)
                    if not mount.source.endswith("//deleted/"):
                        self.parts[mount.source[len(self._source) : -1]] = mount.point[:-1] or "/"
        self.prefixes = tuple(prefixes)  # every path in the root starts with one of these

    def in_root(self, path: str) -> str | None:
        """Empty for the root itself, and None for a path outside it."""
        if not (folder := path + "/").startswith(self.prefixes):
            return None
        mount, start = mount_of(folder, self.mounts), self._top
        if mount and self._home:
            if not mount.shares_files_with(self._home):
                return None
            folder, start = mount.source + folder[len(mount.point) :], self._source
        return folder[len(start) : -1] if folder.startswith(start) else None
