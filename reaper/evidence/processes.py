"""A run stays while a process on this host works in it, or has one of its files open or mapped.

A lock needs one of the last two. Everything is read from /proc, and no path there is followed.
"""

import os
import re
import threading
import time
from contextlib import suppress
from pathlib import Path

from reaper.config.settings import Root
from reaper.evidence.usage import Usage, UsageWitness, note_use
from reaper.evidence.witness import CheckStatus
from reaper.model.names import may_hold_marker
from reaper.stores.disk.cursor import ONLY_LOOKING
from reaper.stores.disk.mounts import Mount, mount_of, read_mounts
from reaper.util.threads import each_that_answers, in_thread

_DELETED = " (deleted)"
# The command line of a Reaper that only looks at runs or deletes them, unlike `reaper run`.
_SWEEPER = re.compile(
    rb"([^\0]*python[^\0/]*\0(-[^\0]*\0)*)?([^\0]*/)?reaper\0"
    rb"(sweep|apply|daemon|du|explain|report|check)\0"
)


class Processes(UsageWitness):
    name = "processes"

    def __init__(self, root: Root) -> None:
        super().__init__(root)
        self._stuck: set[str] = set()  # processes
        self._lock = threading.Lock()
        self._latest: tuple[float, _Survey] | None = None  # with the time at which it began

    async def observe(self) -> Usage:
        return (await self._survey()).usage

    async def _survey(self) -> "_Survey":
        return await in_thread(self._since, time.monotonic())

    def _since(self, asked: float) -> "_Survey":
        """Waves that ask while one survey is under way share the next."""
        with self._lock:
            if self._latest is None or self._latest[0] <= asked:
                self._latest = time.monotonic(), _Survey(self.top, self._stuck)
            return self._latest[1]

    async def check(self) -> tuple[CheckStatus, str] | None:
        if not self.is_on_disk:
            return None
        survey = await self._survey()
        if not survey.listed:
            return "warning", "this host has no /proc, so an open file keeps no run. Pin such runs"
        # A /proc that is mounted with hidepid does not even list what it hides.
        if survey.hidden or not os.path.exists("/proc/1"):
            seen = survey.listed - survey.hidden
            count = f"{seen} of {survey.listed}" if survey.hidden else f"only its own {seen}"
            return "ok", (
                f"this user sees the open files of {count} processes, and the others keep no run. "
                "To see all, run as root, or with CAP_SYS_PTRACE and CAP_DAC_OVERRIDE"
            )
        return "ok", f"this user sees the open files of all {survey.listed} processes"


class _View:
    """Turns the paths of one mount namespace into paths in the root.

    A container, or a bind mount, shows the same directory of a device under another name.
    """

    def __init__(self, top: str, home: Mount | None, mounts: list[Mount]) -> None:
        self._top, self._home, self._mounts = top, home, mounts
        self._source = home.source + top[len(home.point) :] if home else top
        prefixes = {top}
        for mount in mounts:
            if home and mount.device == home.device:
                if self._source.startswith(mount.source):
                    prefixes.add(mount.point + self._source[len(mount.source) :])
                elif mount.source.startswith(self._source):
                    prefixes.add(mount.point)
        self.prefixes = tuple(prefixes)  # every path in the root starts with one of these

    def in_root(self, path: str) -> str | None:
        if not (folder := path + "/").startswith(self.prefixes):
            return None
        mount, start = mount_of(folder, self._mounts), self._top
        if mount and self._home:
            if mount.device != self._home.device:
                return None
            folder, start = mount.source + folder[len(mount.point) :], self._source
        return folder[len(start) : -1] if folder.startswith(start) else None


class _Survey:
    """One look at every process."""

    def __init__(self, top: str, stuck: set[str]) -> None:
        self._top, mounts = top, read_mounts()
        self._home = mount_of(top, mounts)
        self._views: dict[tuple[str, str], _View] = {}
        self._own_view = _View(top, self._home, mounts)
        self._uses: dict[str, dict[str, str]] = {}  # by process, then by path: how it is used
        pids, self._namespace = [], ""
        with suppress(OSError):
            self._namespace = os.readlink("/proc/self/ns/mnt")
            pids = [name for name in os.listdir("/proc") if name.isdecimal()]
            pids.remove(os.readlink("/proc/self"))
        self.listed, self.hidden = len(pids) + bool(self._namespace), 0
        visible = {}
        for pid in pids:
            try:
                visible[pid] = self._view_of(pid)
                self._read_links(pid, visible[pid])
            except PermissionError:
                self.hidden += 1
            except OSError:
                pass  # it has ended
        # Reading links never waits. The rest does, while a process waits for a page of a file.
        each_that_answers(lambda pid: self._read_memory(pid, visible[pid]), visible, stuck)
        self.usage: Usage = {}
        for pid, uses in self._uses.copy().items():
            if uses:
                self._note(pid, uses.copy())

    def _view_of(self, pid: str) -> _View:
        if (namespace := os.readlink(f"/proc/{pid}/ns/mnt")) == self._namespace:
            return self._own_view
        # Its table of mounts starts at its own root directory, while its links start above that.
        jail = os.readlink(f"/proc/{pid}/root").rstrip("/")
        if (namespace, jail) not in self._views:
            mounts = [mount._replace(point=jail + mount.point) for mount in read_mounts(pid)]
            self._views[namespace, jail] = _View(self._top, self._home, mounts)
        return self._views[namespace, jail]

    def _read_links(self, pid: str, view: _View) -> None:
        uses = self._uses[pid] = {}
        for name, how in ("cwd", "works in {}"), ("root", "works in {}"), ("exe", "runs {}"):
            with suppress(FileNotFoundError):
                if path := view.in_root(os.readlink(f"/proc/{pid}/{name}")):
                    uses.setdefault(path, how)
        for number in os.listdir(f"/proc/{pid}/fd"):
            try:
                target = os.readlink(f"/proc/{pid}/fd/{number}")
                if (path := view.in_root(target)) and not _is_only_looking(pid, number, target):
                    uses.setdefault(path, "has {} open")
            except PermissionError:
                raise
            except OSError:
                continue  # it was closed, or its path is too long for /proc

    def _read_memory(self, pid: str, view: _View) -> None:
        uses = self._uses[pid]
        maps = os.fsdecode(Path(f"/proc/{pid}/maps").read_bytes())
        if any(prefix.replace("\n", r"\012")[:-1] in maps for prefix in view.prefixes):
            for target in {line[line.find("/") :] for line in maps.split("\n")}:
                for spelling in {target, target.replace(r"\012", "\n")}:
                    if path := view.in_root(spelling):
                        uses.setdefault(path, "has {} mapped")
        if uses and _SWEEPER.match(Path(f"/proc/{pid}/cmdline").read_bytes()):
            uses.clear()

    def _note(self, pid: str, uses: dict[str, str]) -> None:
        name = "ended"
        with suppress(OSError):
            name = os.fsdecode(Path(f"/proc/{pid}/comm").read_bytes()).strip()
        for path, how in uses.items():
            # A file that was deleted is no longer in any run, whatever has its name now.
            if not path.endswith(_DELETED) or os.path.lexists(self._top + path):
                note_use(self.usage, path, f"process {pid} ({name}) " + how.format(f'"{path}"'))


def _is_only_looking(pid: str, number: str, target: str) -> bool:
    """Whether a descriptor is that of a Reaper's listing, or has since gone to another file."""
    found = re.search(rb"flags:\s*([0-7]+)", Path(f"/proc/{pid}/fdinfo/{number}").read_bytes())
    flags = int(found[1], 8) if found else 0
    # A lease on a file, as Samba takes, sets the same flag.
    if flags & ONLY_LOOKING and (flags & os.O_DIRECTORY or may_hold_marker(Path(target).name)):
        return True
    return os.readlink(f"/proc/{pid}/fd/{number}") != target
