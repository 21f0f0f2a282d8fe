"""The errors that Reaper reports as a message instead of a traceback."""


class ReaperError(Exception):
    """Something went wrong, and the message says what, where, and what to do."""


class ConfigError(ReaperError):
    """A wrong call or configuration. Nothing was touched. Exit status 2."""


class Doubt(ReaperError):
    """Evidence could not be read, so the runs it concerns are kept. Exit status 1."""


class Flaw(Doubt):
    """Somebody wrote a file, or gave a name, that cannot be used. `max_hold` ends such a doubt."""


class StoreError(Doubt):
    """A request to a store failed."""


class NotAFile(StoreError, Flaw):
    """A link, a FIFO or a directory has the name of the file that was to be read."""


class NotAFolder(StoreError):
    """A link or a file has the name of the directory that was to be opened."""


class Denied(StoreError):
    """The store refused a request for lack of rights."""


class NoRoom(StoreError):
    """A write failed because the filesystem, or the quota, is full."""


class AuditError(ReaperError):
    """The audit log cannot be written, so nothing more may be deleted."""


class RestoreError(ReaperError):
    """A run cannot be brought back, and the message says why. Exit status 1."""
