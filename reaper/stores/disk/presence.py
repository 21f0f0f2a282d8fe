"""Which filesystem a root lies on, and whether that is the one that is meant."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from reaper.errors import StoreError
from reaper.model.names import RESERVED
from reaper.stores.disk.mounts import Mount, mount_of, read_mounts
from reaper.util.paths import folders_above
from reaper.util.spare import state_directory
from reaper.util.urls import contains

# Those that no other host writes to, and whose answers cost no round trip.
_LOCAL = {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "overlay"}
FSTAB, UNITS = Path("/etc/fstab"), Path("/etc/systemd/system")


def is_remote(folder: str, mounts: Sequence[Mount]) -> bool:
    """Or may be, since a kind that is not known loses only some speed by that."""
    mount = mount_of(folder, mounts)
    return mount is not None and mount.kind not in _LOCAL


def require_mounted(root: str, *, allow_empty: bool) -> None:
    """Raise if this directory only lies beneath a filesystem that should be there."""
    folder = root.rstrip("/") + "/"
    if not (mount := mount_of(folder, read_mounts())):
        return
    if _is_gone_from_host(folder, mount):
        raise StoreError(
            f"the host has unmounted what this service sees at {mount.point[:-1]}. Take that out "
            "of the unit's ReadWritePaths= or BindPaths=, and restart the service"
        )
    memory = Path(state_directory(), "mount-" + hashlib.sha256(os.fsencode(root)).hexdigest()[:32])
    earlier = _read(memory)
    # The places on the way to the root where a mount would cover it.
    bare = [p for p in folders_above(folder) if len(p) > len(mount.point)]
    declared = _declared()
    for point in bare:
        if declared.get(point):
            raise StoreError(f"{point[:-1]} is not mounted, though {FSTAB} lists it. Mount it")
        if (point in declared or point == earlier) and _is_empty(root):
            if allow_empty:
                return
            raise StoreError(
                f"{point[:-1]} is not mounted, and the directory is empty. Mount it; if it is a "
                "mount no more, set allow_empty = true or give --allow-empty"
            )
    if mount.point != (earlier or "/") and not contains(root, str(memory)):
        with suppress(OSError):
            memory.parent.mkdir(parents=True, exist_ok=True)
            if memory.parent.stat().st_uid == os.geteuid():  # root may be checking for a service
                memory.write_bytes(os.fsencode(mount.point))


def _is_gone_from_host(folder: str, mount: Mount) -> bool:
    """A service's sandbox holds on to a filesystem that it has bound. The host may still have
    that one in another place, as the old scratch."""
    is_service = os.getppid() == 1 and "INVOCATION_ID" in os.environ
    hosts = mount_of(folder, read_mounts("1")) if is_service else None
    return hosts is not None and hosts.device != mount.device


def _declared() -> dict[str, bool]:
    """The mount points that this host names, and whether each must always be mounted."""
    points = {}
    for unit in UNITS.glob("*.mount"):
        for name, _, value in (line.partition("=") for line in _read(unit).splitlines()):
            if name.strip() == "Where":
                points[value.strip()] = False
    for fields in map(str.split, _read(FSTAB).splitlines()):
        if len(fields) > 2 and not fields[0].startswith("#"):
            options = "".join(fields[3:4]).split(",")
            points[fields[1].replace("\\040", " ")] = "noauto" not in options
    return {os.path.normpath(point) + "/": must for point, must in points.items()}


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""


def _is_empty(root: str) -> bool:
    with suppress(OSError), os.scandir(root) as entries:  # the scan reports an error
        return all(entry.name.startswith(RESERVED) for entry in entries)
    return False
