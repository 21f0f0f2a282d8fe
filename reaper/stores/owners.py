"""Whose file counts. On a shared disk any user can make a file under one of Reaper's names.

Each store has one `Owners`, which its views share. A bucket has no uids: its policy says who may
write, so there every file is the sweeper's own.
"""

import os
import pwd
from contextlib import suppress
from functools import cache

from reaper.stores.entries import Entries, Entry
from reaper.util.users import name_of_uid

FIRST_ORDINARY_UID = 1000  # those below are root's and the services'
NOBODY = 65534  # whom NFS gives the files of a squashed user


def is_person(uid: int) -> bool:
    """Not a service, and not a uid without an account, such as a rootless container uses."""
    return FIRST_ORDINARY_UID <= uid != NOBODY and name_of_uid(uid) != str(uid)


class Owners:
    def __init__(self, sweeper: int | None = None) -> None:
        self.sweeper = sweeper  # the uid that the sweeper's files get. None on a bucket
        self._is_given = True

    @classmethod
    def on_disk(cls, sweeper: int | None) -> "Owners":
        """As that sweeper sees the files. Without one, the sweeper is this process."""
        owners = cls(os.geteuid() if sweeper is None else sweeper)
        owners._is_given = sweeper is not None
        return owners

    def saw(self, uid: int) -> None:
        """A file that this process has just made got this uid. An NFS server may map it."""
        if not self._is_given:
            self.sweeper = uid

    def is_own(self, uid: int | None) -> bool:
        """Whether a file is the sweeper's. Only those authorise a deletion."""
        return uid is None or uid == self.sweeper

    def is_ordinary(self, uid: int | None) -> bool:
        """Whether a file is a user's: not the sweeper's, root's or the service's."""
        return not self.is_own(uid) and uid not in (0, _service_uid())

    def is_in_charge(self, uid: int | None, directory: str) -> bool:
        """Whether only someone in charge of `directory` can have put a file of this uid in it.

        Raises OSError.
        """
        if self.sweeper is None:
            return True
        status = os.stat(directory)
        is_shared = status.st_mode & 0o022
        return uid is not None and (
            not is_shared or uid == status.st_uid or uid < FIRST_ORDINARY_UID
        )

    def split(self, files: Entries) -> tuple[list[Entry], list[Entry]]:
        """The sweeper's own files in what `Store.level` gave, and those of others."""
        own: list[Entry] = []
        foreign: list[Entry] = []
        for index, entry in enumerate(files.rows()):
            (own if self.is_own(files.uids[index] if files.uids else None) else foreign).append(
                entry
            )
        return own, foreign


@cache
def _service_uid() -> int | None:
    """That of the shipped units' user, whose files still count when root sweeps by hand."""
    with suppress(KeyError):
        return pwd.getpwnam("reaper").pw_uid
    return None
