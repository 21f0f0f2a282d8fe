"""Opens directories in a tree that other users can change at any moment.

Every path is opened one name at a time, relative to a descriptor and with O_NOFOLLOW, and nothing
crosses into another mount.
"""

import errno
import os
from contextlib import suppress

from .calls import LOCAL, Calls
from .times import moved_at

# This flag does nothing at `open`, but /proc shows it. So one sweep can tell that a directory is
# open only because another is listing it.
ONLY_LOOKING = os.O_ASYNC
# Each key holds its whole path, so the cost of a tree grows with the square of its depth.
MAX_DEPTH = 2048
_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW | ONLY_LOOKING

# The root's path, the folders in it that are mount points, and the device that it must still be on.
Top = tuple[str, frozenset[str]] | tuple[str, frozenset[str], int]


class Cursor:
    """Opens folders below a root, reusing the descriptors on the way to the previous one."""

    OPEN = 32  # so that any depth fits the limit on open files
    OPEN_REMOTELY = 4  # where a hundred cursors are at work
    STRIDE = 128  # one level in so many stays open, so that climbing back never starts at the root

    def __init__(self, top: Top, calls: Calls = LOCAL) -> None:
        self._path, self._mounts, self._expected = top[0], top[1], top[2:]
        self._fstat, self._most_open = (
            calls.fstat,
            self.OPEN_REMOTELY if calls.is_remote else self.OPEN,
        )
        self._trail: list[tuple[str, int, int, float]] = []  # folder, descriptor, depth, moved_at
        self._refusal: PermissionError | None = None  # if the root can only be passed through

    def __enter__(self) -> "Cursor":
        try:
            self._trail = [("", descriptor := self._open_root(), 0, 0)]
            self.device = self._fstat(descriptor).st_dev
            if self._expected and self._expected != (self.device,):
                raise FileNotFoundError
        except OSError as error:
            self.__exit__()
            if self._expected and isinstance(error, FileNotFoundError):
                raise OSError(errno.ESTALE, "the root was unmounted or removed meanwhile") from None
            raise
        return self

    def _open_root(self) -> int:
        descriptor = os.open("/", os.O_RDONLY)
        for name in filter(None, self._path.split("/")):
            try:
                # The directories above a root may be searchable but not readable.
                child = os.open(name, _DIRECTORY | getattr(os, "O_PATH", 0), dir_fd=descriptor)
            finally:
                os.close(descriptor)
            descriptor = child
        try:
            return os.open(".", _DIRECTORY, dir_fd=descriptor)
        except PermissionError as error:
            self._refusal = error
            return os.dup(descriptor)
        finally:
            os.close(descriptor)

    def __exit__(self, *_: object) -> None:
        while self._trail:
            os.close(self._trail.pop()[1])

    @property
    def moved_at(self) -> float:
        """The latest move that shows between the root and the folder that was last opened."""
        return self._trail[-1][3]

    def open(self, folder: str, *, create: bool = False) -> int:
        """A descriptor of `folder`, good until the next call."""
        if self._refusal and "/" not in folder:
            raise self._refusal
        trail = self._trail
        while not folder.startswith(trail[-1][0]):
            os.close(trail.pop()[1])
        reached, descriptor, depth, moved = trail[-1]
        for name in folder[len(reached) :].split("/")[:-1]:
            if name in ("", ".", ".."):
                raise OSError(errno.EINVAL, "the path is not below the root")
            if (depth := depth + 1) > MAX_DEPTH:
                raise OSError(
                    errno.ELOOP, f"it is more than {MAX_DEPTH:,} levels deep. Remove it by hand"
                )
            if create:
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=descriptor)
            reached += name + "/"
            descriptor = os.open(name, _DIRECTORY, dir_fd=descriptor)
            try:
                status = self._fstat(descriptor)
                if reached in self._mounts or status.st_dev != self.device:
                    raise OSError(errno.EXDEV, "it is another mount, which Reaper never enters")
            except OSError:
                os.close(descriptor)
                raise
            moved = max(moved, moved_at(status))
            trail.append((reached, descriptor, depth, moved))
            if len(trail) > self._most_open + depth // self.STRIDE:
                oldest = next(n for n, step in enumerate(trail) if step[2] % self.STRIDE)
                os.close(trail.pop(oldest)[1])
        return descriptor


def split(key: str) -> tuple[str, str]:
    cut = key.rfind("/") + 1
    return key[:cut], key[cut:]
