"""Follows local paths through symbolic links, to find what they need under a root."""

import errno
import os
import stat
from functools import cached_property
from typing import NamedTuple

from reaper.stores.disk.mounts import RootView, read_mounts

_MAX_LINKS = 40  # As Linux allows.
_NOTHING_THERE = (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG)


class Chain(NamedTuple):
    end: str  # the real path at which it arrives, or breaks off
    passed: frozenset[str]  # the links on its way, and the directories that it leaves by ".."
    is_directory: bool


class CannotFollow(Exception):
    """Why it is not known where a path leads, as the rest of a sentence that names its source."""

    def __init__(self, so_far: Chain, error: OSError) -> None:
        super().__init__(
            f"points through {so_far.end!r}, which may be a link into the root and cannot be "
            f"examined: {error.strerror}. Give Reaper's user search rights on the directories "
            "above it."
        )
        self.so_far = so_far


class LocalRoot:
    """Remembers the directories it has walked, so one serves a single look at the disk."""

    def __init__(self, path: str) -> None:
        self._path = path.rstrip("/")
        self._directories = {"": Chain("", frozenset(), True)}
        self._real: dict[str, str] = {}  # directories that are no links
        self.links: dict[str, str] = {}  # the destination of each that was followed
        self._missing: set[str] = set()  # where a path broke off

    def no_links(self) -> set[str]:
        """The directories that were passed and the names that were missing."""
        return self._real.keys() | self._missing

    @cached_property
    def _status(self) -> os.stat_result | None:
        return _lstat(self._path)

    @cached_property
    def _view(self) -> RootView:
        return RootView(f"{self._path}/", mounts := read_mounts(), mounts)

    def paths(self, target: str) -> set[str]:
        """The paths, relative to the root, without which an absolute path cannot be opened.

        A run that holds only a link on the way is needed as much as the one that holds the data.
        """
        return self.needed_by(self.follow(target))

    def needed_by(self, chain: Chain) -> set[str]:
        return set(filter(None, map(self.relative, (chain.end, *chain.passed))))

    def contains(self, real: str) -> bool:
        """Whether a real path is the root or lies below it."""
        return f"{real}/".startswith(f"{self._path}/") or self._view.in_root(real) is not None

    def relative(self, real: str) -> str:
        """Empty unless a real path lies below the root."""
        if real.startswith(f"{self._path}/"):
            return real[len(self._path) + 1 :]
        return self._view.in_root(real) or ""

    def follow(self, target: str) -> Chain:
        """Raises CannotFollow."""
        directory, _, name = target.rpartition("/")
        if directory not in self._directories:
            self._directories[directory] = self._walk(self._directories[""], directory)
        return self._walk(self._directories[directory], name)

    def _walk(self, start: Chain, path: str) -> Chain:
        here, passed, is_directory = start
        links = 0
        names = path.split("/")[::-1]
        while names:
            name = names.pop()
            if name in ("", "."):
                continue
            if name == "..":
                passed |= {here}
                here = here.rpartition("/")[0]
                continue
            step = f"{here}/{name}"
            if step in self._real:
                here, is_directory = self._real[step], True
                continue
            try:
                status = _lstat(step)
                if status and stat.S_ISLNK(status.st_mode) and step not in self.links:
                    self.links[step] = os.readlink(step)
            except OSError as error:
                raise CannotFollow(Chain(step, passed, False), error) from error
            if status and stat.S_ISLNK(status.st_mode):
                passed |= {step}
                links += 1
                if links > _MAX_LINKS:
                    return Chain(step, passed, False)  # A loop leads no reader anywhere.
                names += self.links[step].split("/")[::-1]
                here = "" if self.links[step].startswith("/") else here
            elif status and stat.S_ISDIR(status.st_mode):
                # A bind mount gives the root a second real path.
                is_root = self._status and os.path.samestat(status, self._status)
                here = self._real[step] = self._path if is_root else step
                is_directory = True
            else:
                if is_directory and not status:
                    self._missing.add(step)
                here, is_directory = step, False
        return Chain(here, passed, is_directory)


def _lstat(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except ValueError:
        return None  # No file can have this name.
    except OSError as error:
        if error.errno in _NOTHING_THERE:
            return None
        raise
