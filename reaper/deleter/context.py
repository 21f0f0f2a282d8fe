"""What the waves of one root share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from reaper.audit.log import AuditLog
from reaper.config.settings import Root
from reaper.deleter.rivals import Rivals
from reaper.model.results import RunResult
from reaper.model.verdicts import Verdict
from reaper.scanner.scan import Scanner
from reaper.stores.base import Guard

if TYPE_CHECKING:
    from reaper.deleter.wave import Wave


class Trashes(Protocol):
    """What the deleter needs of a root's trash. `trash/base.py` says what each does."""

    def trashing(
        self, shared: "DeletionContext", verdicts: Sequence[Verdict], name: str
    ) -> "Wave": ...

    async def take_back(self, record: str, path: str, guard: Guard) -> bool: ...


@dataclass
class DeletionContext:
    root: Root
    scanner: Scanner
    audit: AuditLog
    advance: Callable[[int], None]  # hears how many more objects have been deleted
    record: Callable[[RunResult], None]
    problems: list[str]
    rivals: Rivals
    trash: Trashes
