"""A run stays while a process on this host uses it, as /proc shows.

The process works in it, has one of its files open or mapped (which a lock needs), has bound a
socket in it, has its temporary directory in it, or has it or a part of it mounted.
"""

import os
import re
from collections import defaultdict
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path

from reaper.config.settings import Root
from reaper.evidence.usage import Usage, UsageWitness, note_use
from reaper.evidence.witness import CheckStatus
from reaper.kinds.host import open_files, process_ids
from reaper.model.names import may_hold_marker
from reaper.model.runs import Run
from reaper.stores.disk.cursor import ONLY_LOOKING
from reaper.stores.disk.mounts import RootView, read_mounts
from reaper.stores.disk.rights import capabilities
from reaper.util.tasks import Latest
from reaper.util.threads import each_that_answers, in_thread

_DELETED = " (deleted)"
_TEMPORARY = re.compile(rb"(?:^|\0)(TMPDIR|TMP|TEMP)=([^\0]+)")
# The inode and the name of a socket in /proc/net/unix. An abstract name, with @, is no file.
_SOCKET = re.compile(rb"^[0-9a-f]+:(?: \w+){5} +(\d+) ([^@].*)$", re.MULTILINE)
# The command line of a Reaper that only looks at runs or deletes them, unlike `reaper run`.
_SWEEPER = re.compile(
    rb"([^\0]*python[^\0/]*\0(-[^\0]*\0)*)?([^\0]*/)?reaper\0"
    rb"(sweep|apply|daemon|du|explain|report|check)\0"
)


class Processes(UsageWitness):
    name = "processes"

    def __init__(self, root: Root) -> None:
        super().__init__(root)
        self._stuck: set[str] = set()  # processes, and paths
        self.begin_sweep()

    def begin_sweep(self) -> None:
        self._surveys = Latest(partial(in_thread, _Survey, self.top, self._stuck))

    def concerns(self, run: Run) -> bool:
        return self.root.is_on_disk and self.root.asks_processes

    async def observe(self) -> Usage:
        return (await self._surveys.get()).usage

    async def check(self) -> tuple[CheckStatus, str] | None:
        if not self.root.is_on_disk:
            return None
        survey = await self._surveys.get()
        if not survey.listed:
            return "warning", "this host has no /proc, so an open file keeps no run. Pin such runs"
        # A /proc that is mounted with hidepid does not even list what it hides.
        if survey.hidden or not os.path.exists("/proc/1"):
            seen = survey.listed - survey.hidden
            count = f"{seen} of {survey.listed}" if survey.hidden else f"only its own {seen}"
            return "ok", (
                f"this user sees the open files of {count} processes, and the others keep no run. "
                + _how_to_see_all()
            )
        return "ok", f"this user sees the open files of all {survey.listed} processes"


def _how_to_see_all() -> str:
    held = capabilities() or set()
    if not (lacking := [c for c in ("CAP_SYS_PTRACE", "CAP_DAC_OVERRIDE") if c not in held]):
        return "It lacks no capability, so a container or a security module hides them"
    return f"To see all, run {'as root, or ' if os.geteuid() else ''}with {' and '.join(lacking)}"


class _Survey:
    """One look at every process."""

    def __init__(self, top: str, stuck: set[str]) -> None:
        self._top, self._mounts = top, read_mounts()
        self._own_view = RootView(top, self._mounts, self._mounts)
        self._views: dict[object, RootView] = {}
        self._sockets: dict[str, dict[str, str]] = {}  # by network namespace
        self._uses: dict[str, dict[str, str]] = {}  # by process, then by path: how it is used
        # By a path as somebody typed it, with its links: the view, the process and the use.
        self._typed: dict[str, list[tuple[RootView, str, str]]] = defaultdict(list)
        pids, self._namespace = [], ""
        with suppress(OSError):
            self._namespace = os.readlink("/proc/self/ns/mnt")
            own = os.readlink("/proc/self")
            pids = [pid for pid in process_ids() if pid != own]
        self.listed, self.hidden = len(pids) + bool(self._namespace), 0
        visible = {}
        for pid in pids:
            try:
                visible[pid] = self._view_of(pid)
                self._read_links(pid, visible[pid])
            except PermissionError:
                self.hidden += 1
                self._view_of_table(pid, "")  # anyone may read that
            except OSError:
                pass  # it has ended
        self._read_host()
        # None of that ever waits. The rest does, on a page of a file or on a dead mount.
        each_that_answers(lambda pid: self._read_memory(pid, visible[pid]), visible, stuck)
        each_that_answers(self._resolve, list(self._typed), stuck)
        self.usage: Usage = {}
        for pid, uses in sorted(self._uses.copy().items(), reverse=True):
            if uses:
                self._note(pid, uses.copy())

    def _use(self, pid: str, path: str | None, how: str) -> None:
        """`how` has {} for the path. Without a `pid` it is a whole sentence."""
        if path:
            self._uses.setdefault(pid, {}).setdefault(path, how)

    def _use_typed(self, pid: str, view: RootView, path: str, how: str) -> None:
        if not path.startswith("/"):
            try:
                path = os.path.join(os.readlink(f"/proc/{pid}/cwd"), path)
            except OSError:
                return
        self._use(pid, view.in_root(os.path.normpath(path)), how)
        self._typed[path].append((view, pid, how))

    def _resolve(self, path: str) -> None:
        real = os.path.realpath(path)
        for view, pid, how in self._typed[path]:
            self._use(pid, view.in_root(real), how)

    def _view_of(self, pid: str) -> RootView:
        if (namespace := os.readlink(f"/proc/{pid}/ns/mnt")) == self._namespace:
            return self._own_view
        # Its table of mounts starts at its own root directory, while its links start above that.
        jail = os.readlink(f"/proc/{pid}/root").rstrip("/")
        if (namespace, jail) not in self._views:
            self._views[namespace, jail] = self._view_of_table(pid, jail)
        return self._views[namespace, jail]

    def _view_of_table(self, pid: str, jail: str) -> RootView:
        if (mounts := read_mounts(pid)) == self._mounts:
            return self._own_view
        if (key := (jail, *mounts)) not in self._views:
            mounts = [mount._replace(point=jail + mount.point) for mount in mounts]
            self._views[key] = RootView(self._top, self._mounts, mounts)
            self._read_mounts(pid, self._views[key], "has {} mounted")
        return self._views[key]

    def _read_mounts(self, pid: str, view: RootView, how: str) -> None:
        for path, point in view.parts.items():
            self._use(pid, path, f"{how} at {point}")
        for mount in view.mounts:
            # A container's overlay was mounted before it got its own view, or afterwards.
            for layer, then in product(mount.layers, {view, self._own_view}):
                self._use_typed(
                    pid, then, layer, f"{how} in an overlay at {mount.point[:-1] or '/'}"
                )

    def _read_host(self) -> None:
        """What needs no process, or none that this user may see."""
        self._read_mounts("", self._own_view, "this host has {} mounted")
        for path in _bound_sockets("self").values():
            self._use_typed("", self._own_view, path, "a process has bound the socket {}")
        for file in Path("/sys/block").glob("loop*/loop/backing_file"):
            with suppress(OSError):
                image = self._own_view.in_root(os.fsdecode(file.read_bytes()[:-1]))
                self._use("", image, f"{{}} is the image of /dev/{file.parts[3]}")

    def _read_links(self, pid: str, view: RootView) -> None:
        for name, how in ("cwd", "works in {}"), ("root", "works in {}"), ("exe", "runs {}"):
            with suppress(FileNotFoundError):
                self._use(pid, view.in_root(os.readlink(f"/proc/{pid}/{name}")), how)
        if (network := os.readlink(f"/proc/{pid}/ns/net")) not in self._sockets:
            self._sockets[network] = _bound_sockets(pid)
        for number, target in open_files(pid):
            if socket := self._sockets[network].get(target):
                self._use_typed(pid, view, socket, "has bound the socket {}")
            elif (path := view.in_root(target)) and not _is_only_looking(pid, number, target):
                self._use(pid, path, "has {} open")

    def _read_memory(self, pid: str, view: RootView) -> None:
        maps = os.fsdecode(Path(f"/proc/{pid}/maps").read_bytes())
        if any(prefix.replace("\n", r"\012")[:-1] in maps for prefix in view.prefixes):
            for target in {line[line.find("/") :] for line in maps.split("\n")}:
                for spelling in {target, target.replace(r"\012", "\n")}:
                    self._use(pid, view.in_root(spelling), "has {} mapped")
        if _SWEEPER.match(Path(f"/proc/{pid}/cmdline").read_bytes()):
            self._uses.pop(pid, None)
        for name, path in _TEMPORARY.findall(Path(f"/proc/{pid}/environ").read_bytes()):
            self._use_typed(pid, view, os.fsdecode(path), f"has {{}} as its {name.decode()}")

    def _note(self, pid: str, uses: dict[str, str]) -> None:
        name = "ended"
        with suppress(OSError):
            name = os.fsdecode(Path(f"/proc/{pid}/comm").read_bytes()).strip()
        who = pid and f"process {pid} ({name}) "
        for path, how in uses.items():
            # A file that was deleted is no longer in any run, whatever has its name now.
            if not path.endswith(_DELETED) or os.path.lexists(self._top + path):
                sentence = who + how.replace("{}", f'"{path}"', 1)
                note_use(self.usage, path, sentence, works_there=how.startswith("works"))


def _bound_sockets(pid: str) -> dict[str, str]:
    """The paths of those in a process's network namespace, by what its descriptors link to."""
    try:
        rows = _SOCKET.findall(Path(f"/proc/{pid}/net/unix").read_bytes())
    except OSError:
        return {}
    return {f"socket:[{int(inode)}]": os.fsdecode(path) for inode, path in rows}


def _is_only_looking(pid: str, number: str, target: str) -> bool:
    """Whether a descriptor is that of a Reaper's listing, or has since left that file."""
    try:
        info = Path(f"/proc/{pid}/fdinfo/{number}").read_bytes()
        is_reused = os.readlink(f"/proc/{pid}/fd/{number}") != target
    except PermissionError:
        raise
    except OSError:
        return True  # it was closed
    flags = int(found[1], 8) if (found := re.search(rb"flags:\s*([0-7]+)", info)) else 0
    # A lease on a file, as Samba takes, sets the same flag.
    if flags & ONLY_LOOKING and (flags & os.O_DIRECTORY or may_hold_marker(Path(target).name)):
        return True
    return is_reused
