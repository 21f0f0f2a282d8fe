"""What every trash does. By itself, this class is the trash of a store that has none."""

from collections.abc import Mapping, Sequence
from typing import Any

from reaper.deleter.context import DeletionContext
from reaper.deleter.wave import Wave
from reaper.errors import RestoreError, StoreError
from reaper.model.verdicts import Verdict
from reaper.stores.base import Guard, Store
from reaper.trash.records import Record, TrashedRun, read_records
from reaper.trash.waves import Due

NO_TRASH = "this store has no trash"


def refusal(cause: str) -> str:
    return (
        f"trash_for is set, but {cause}, so no run is deleted. Use an S3 or GCS bucket with "
        "plain versioning turned on, or remove trash_for and set warn_before instead"
    )


def excluded(key: str) -> str:
    return (
        f'the bucket keeps no versions of "{key}", so its run could not be restored, and stays. '
        "If the bucket excludes that prefix from versioning, undo that. Or remove the run by hand"
    )


class Trash:
    """Of one root. Paths are relative to that."""

    shares_keys = False  # whether all runs that ever had one path lie there, on top of each other
    waves_at_once = 24  # of emptying

    def __init__(self, store: Store) -> None:
        self.store = store

    # Going in

    async def lack(self, trash_for: float) -> str | None:
        """Why the store could not give any run back for that long. Raises StoreError."""
        return refusal("this store keeps no deleted objects")

    def excludes(self, key: str) -> bool:
        """Whether this key, or all of this folder, could not come back. Ask `lack` first."""
        return False

    def trashing(self, shared: DeletionContext, verdicts: Sequence[Verdict], name: str) -> Wave:
        raise StoreError(NO_TRASH)

    async def take_back(self, record: str, path: str, guard: Guard) -> bool:
        """Make a run whole again that could go only in part. Says whether it is."""
        return False

    # Looking

    async def records(self) -> tuple[list[Record], list[str]]:
        """With every run that they name, and why any cannot be read. Raises Doubt."""
        return await read_records(self.store)

    async def present(self, records: list[Record], under: str = "") -> list[Record]:
        """The same, with only the runs in the folder `under` that are still in the trash and that
        this user may see. In doubt a run is still there."""
        return records

    async def in_place(self, runs: Sequence[TrashedRun]) -> set[TrashedRun]:
        """Those that `present` gave, but that a closer look finds under their own names."""
        return set()

    async def contains(self, run: TrashedRun, companions: Sequence[str] = ()) -> bool:
        """Whether any of this one run is in it. `companions` are its record's. Raises Doubt."""
        return False

    async def lying_at(self, name: str) -> list[TrashedRun]:
        """The runs that had this name in the store's own directory, as far as they show without
        a record. Those of release 0.1 show no name. Raises Doubt."""
        return []

    async def strays(
        self, folders: Sequence[str], stored: list[Record], left: list[TrashedRun], *, mend: bool
    ) -> list[str]:
        """Notes on trash that no sweep of this root would empty. A scan has met these `folders`.
        Before it, the records were `stored`, and the sweeper's own runs in `left` were not where
        those say. With `mend`, it may write records. Raises Doubt."""
        return []

    # Coming out

    @classmethod
    def emptying(cls, due: Due, shared: DeletionContext, name: str) -> Wave:
        raise StoreError(NO_TRASH)

    async def is_back(self, run: TrashedRun) -> bool:
        """Whether a restore from this record has brought all of the run back."""
        return False

    async def restore(self, run: TrashedRun, home: Store) -> None:
        """`home` is the same store, seen from where the run is to be. If this returns, the run is
        whole there. Raises RestoreError or Doubt."""
        raise RestoreError(NO_TRASH)

    async def without_record(
        self, log: str, options: Mapping[str, Any]
    ) -> tuple[Store, TrashedRun]:
        """The run that was at the store's own directory, and its root, by this audit log.
        Raises RestoreError."""
        raise RestoreError(
            "it is not in the trash. It was never there, or has been emptied. "
            "`reaper trash ROOT` lists what is there"
        )
