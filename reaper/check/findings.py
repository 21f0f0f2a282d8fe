"""What a check found."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from reaper.errors import ReaperError
from reaper.text import redact

Status = Literal["ok", "skipped", "warning", "failed"]


@dataclass(frozen=True)
class Finding:
    check: str
    status: Status
    detail: str


@dataclass
class Subject:
    """A root, or the audit log."""

    url: str
    findings: list[Finding] = field(default_factory=list)

    def add(self, check: str, status: Status, detail: str) -> None:
        self.findings.append(Finding(check, status, redact(detail)))

    def has(self, status: Status, check: str | None = None) -> bool:
        return any(f.status == status and check in (None, f.check) for f in self.findings)

    @contextmanager
    def trying(self, check: str, otherwise: Status = "failed", lead: str = "") -> Iterator[None]:
        """An error becomes the finding of `check`, and the next check goes ahead."""
        try:
            yield
        except ReaperError as error:
            self.add(check, otherwise, f"{lead}{error}")
