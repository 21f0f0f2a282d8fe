"""What one root's sweep has to do for `warn_before` and `notify`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from reaper.audit.log import AuditLog
from reaper.errors import ReaperError
from reaper.model.results import RunResult
from reaper.model.verdicts import Verdict
from reaper.policy.waiting import needs_warning
from reaper.scanner.scan import Scanner
from reaper.sweep.assessment import Assessment
from reaper.sweep.scope import Scope
from reaper.warnings.delivery import Notifier
from reaper.warnings.digest import Digest
from reaper.warnings.warner import Warner


class WarningStage:
    def __init__(
        self,
        assessment: Assessment,
        scanner: Scanner,
        scope: Scope,
        audit: AuditLog,
        keep: Callable[[Verdict], None],
    ) -> None:
        """`keep` gets back each verdict that `holds` has taken."""
        root, store = assessment.root, scanner.store
        self._assessment, self._scope, self._audit = assessment, scope, audit
        self._layout, self._records = scanner.layout, assessment.warnings
        self._notifier = Notifier(root.notify)
        self._digest = Digest(root, store, self._notifier, scope.shard_name)
        self._warner = self._records and Warner(
            root, store, self._records, self._notifier, keep, assessment.now
        )
        self._problems: list[str] = []

    def holds(self, verdict: Verdict) -> bool:
        """Whether the verdict must wait until the run's owner has been warned."""
        if not self._warner or not needs_warning(verdict):
            return False
        self._warner.hold(verdict)
        return True

    def see(self, result: RunResult) -> None:
        if self._warner:
            self._warner.see(result)
        if self._notifier.has_root_url:
            self._digest.see(result)

    def notes(self, *, dry_run: bool) -> list[str]:
        if not self._warner or self._scope.as_of is not None:
            return []
        return self._warner.rehearse() if dry_run else self._warner.notes()

    async def finish(self, *, may_send: bool) -> None:
        """Once the deletions are done, or cut off."""
        shard, sweep = self._scope.shard, self._audit.sweep_id
        if self._warner:
            if may_send and self._assessment.saw_every_run:
                self._warner.forget_vanished(lambda p: not shard or shard.owns(self._layout, p))
            with self._trying("cannot record warnings"):
                await self._warner.save_ends(sweep)
                if may_send:
                    await self._warner.warn(
                        sweep, self._scope.shard_name, self._audit, self._digest
                    )
                    await self._warner.tidy()
        with self._trying("cannot keep the news for notify"):
            await self._digest.finish(may_send=may_send)

    def close(self) -> list[str]:
        """Give back what is still held. Returns the problems."""
        if self._warner:
            self._warner.close()
            self._problems += self._warner.problems
        return self._problems + self._notifier.problems()

    @contextmanager
    def _trying(self, failure: str) -> Iterator[None]:
        try:
            yield
        except ReaperError as error:
            self._problems.append(f"{failure}: {error}")
